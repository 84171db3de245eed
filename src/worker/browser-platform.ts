import { webLocks } from '../shared/locks.ts';
import { realRuntime, sleep } from '../shared/runtime.ts';
import type { Platform } from './account/platform.ts';
import { indexedDb } from './storage/indexed-db.ts';

const FRAME_MS = 16;

export function browserPlatform(): Platform {
  const frame = (): Promise<void> => sleep(realRuntime, FRAME_MS);
  return { runtime: realRuntime, disk: indexedDb, locks: webLocks(), savesData, frame };
}

/** Only Chromium has `navigator.connection.saveData`. */
function savesData(): boolean {
  return (navigator as { connection?: { saveData?: boolean } }).connection?.saveData === true;
}
