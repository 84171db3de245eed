import { SYNC_TAG } from '../shared/protocol.ts';
import { browserPlatform } from './browser-platform.ts';
import { sendWhatWaits } from './account/guest.ts';
import type { WorkerOptions } from './account/platform.ts';

interface SyncEvent extends Event {
  readonly tag: string;
  waitUntil(work: Promise<unknown>): void;
}

/** Call it once, at the top of the service worker, with the same options as `startWorker`. */
export function startBackgroundSync(options: WorkerOptions): void {
  addEventListener('sync', (event) => {
    const sync = event as SyncEvent;
    if (sync.tag === SYNC_TAG) sync.waitUntil(sendWhatWaits(browserPlatform(), options));
  });
}

export { keepPageOffline, type OfflinePageOptions } from './offline-page.ts';
