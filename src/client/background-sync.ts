import { ignore } from '../shared/async.ts';
import { SYNC_TAG } from '../shared/protocol.ts';
import type { Status } from '../shared/snapshots.ts';
import type { Store } from './api.ts';

/** Asks the browser to wake the service worker, whenever this tab may not get to send what waits. */
export function requestBackgroundSync(status: Store<Status>, signal: AbortSignal): void {
  let requested = false;
  const review = (): void => {
    const { unsent, unsentChanges, connection } = status.getSnapshot();
    const needed = unsent + unsentChanges > 0 && (connection !== 'online' || document.hidden);
    // The user may have turned Background Sync off. What waits then leaves at the next visit.
    if (needed && !requested) navigator.serviceWorker.ready.then(register).catch(ignore);
    requested = needed;
  };
  status.subscribe(review);
  // An event that fired while this tab was open found the account owned, so hiding asks anew.
  const visibilityChanged = (): void => {
    requested = false;
    review();
  };
  document.addEventListener('visibilitychange', visibilityChanged, { signal });
}

function register({
  sync,
}: ServiceWorkerRegistration & { sync?: { register(tag: string): Promise<void> } }): unknown {
  return sync?.register(SYNC_TAG);
}
