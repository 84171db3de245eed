import type { Endpoint } from 'comlink';
import { webLocks } from '../shared/locks.ts';
import { realRuntime } from '../shared/runtime.ts';
import type { WorkerOptions } from './engine/platform.ts';
import { indexedDb } from './storage/indexed-db.ts';
import { Hub } from './tabs/hub.ts';

/** Call it once, at the top of the script that runs as the SharedWorker and as its fallback. */
export function startWorker(options: WorkerOptions): void {
  const platform = { runtime: realRuntime, disk: indexedDb, locks: webLocks(), savesData };
  const hub = new Hub(platform, options, { build: self.location.href, name: self.name });

  self.addEventListener('error', (event) => hub.logError(event.error ?? event.message));
  self.addEventListener('unhandledrejection', (event) => hub.logError(event.reason));
  if ('onconnect' in self) {
    addEventListener('connect', (event) => hub.serve((event as MessageEvent).ports[0]!));
  } else {
    hub.offer(self as Endpoint);
  }
}

/** Only Chromium tells. */
function savesData(): boolean {
  return (navigator as { connection?: { saveData?: boolean } }).connection?.saveData === true;
}

export { ThroughlineError } from '../shared/errors.ts';
export type {
  Answer,
  CreateOptions,
  FilePart,
  HostRow,
  Json,
  JsonObject,
  Part,
  PendingRequest,
  Preview,
  Prompt,
  PromptFile,
} from '../shared/model.ts';
export type * from './connection/contract.ts';
