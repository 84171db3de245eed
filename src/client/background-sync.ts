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
    if (needed && !requested) void request();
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

async function request(): Promise<void> {
  const registration: ServiceWorkerRegistration & {
    sync?: { register(tag: string): Promise<void> };
  } = await navigator.serviceWorker.ready;
  // The user may have turned Background Sync off. What waits then leaves at the next visit.
  await registration.sync?.register(SYNC_TAG).catch(ignore);
}
