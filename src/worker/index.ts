import type { Endpoint } from 'comlink';
import { browserPlatform } from './browser-platform.ts';
import type { WorkerOptions } from './account/platform.ts';
import { Hub } from './tabs/hub.ts';

/** Call it once, at the top of the script that runs as the SharedWorker and as its fallback. */
export function startWorker(options: WorkerOptions): void {
  const hub = new Hub(browserPlatform(), options, { build: self.location.href, name: self.name });

  self.addEventListener('error', (event) => hub.logError(event.error ?? event.message));
  self.addEventListener('unhandledrejection', (event) => hub.logError(event.reason));
  if ('onconnect' in self) {
    addEventListener('connect', (event) => hub.serve((event as MessageEvent).ports[0]!));
  } else {
    hub.offer(self as Endpoint);
  }
}

export { ThroughlineError } from '../shared/errors.ts';
export type {
  Answer,
  CreateOptions,
  DataPart,
  FilePart,
  HostRow,
  Json,
  JsonObject,
  LinkedFile,
  Part,
  PendingRequest,
  Preview,
  Prompt,
  PromptFile,
  PromptPart,
  Replacement,
  ToolPart,
} from '../shared/model.ts';
export { toRows, toUIMessages } from '../shared/ui-messages/index.ts';
export type { NewRow, UIMessage } from '../shared/ui-messages/index.ts';
export type { SearchHit } from '../shared/snapshots.ts';
export type * from './connection/contract.ts';
