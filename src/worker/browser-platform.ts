import { webLocks } from '../shared/locks.ts';
import { realRuntime } from '../shared/runtime.ts';
import type { Platform } from './account/platform.ts';
import { indexedDb } from './storage/indexed-db.ts';

export function browserPlatform(): Platform {
  return { runtime: realRuntime, disk: indexedDb, locks: webLocks(), savesData };
}

/** Only Chromium has `navigator.connection.saveData`. */
function savesData(): boolean {
  return (navigator as { connection?: { saveData?: boolean } }).connection?.saveData === true;
}
