// What a tab and the worker say to each other over Comlink. Each side exposes its half on the same
// endpoint, and no proxy is ever passed, so a BroadcastChannel serves as well as a port.

import { fromInfo, toInfo, type ErrorInfo } from './errors.ts';
import type { Interval } from './intervals.ts';
import type {
  Answer,
  CreateOptions,
  FilePart,
  Json,
  JsonObject,
  Prompt,
  PromptPart,
  Replacement,
  Row,
} from './model.ts';
import type { Patch } from './patch.ts';
import type { Report, SearchResult } from './snapshots.ts';

/** Part of the worker's name, so that tabs never reach a worker that speaks another version. */
export const PROTOCOL_VERSION = 3;

/** Of the Background Sync event that tabs ask for and the service worker answers. */
export const SYNC_TAG = 'throughline';

export interface WorkerInfo {
  readonly id: string;
  /** The script's URL, which bundlers make differ between builds. */
  readonly build: string;
  readonly name: string;
}

export interface Scope {
  readonly account: string;
  readonly params: JsonObject;
}

export type Topic =
  | { readonly type: 'status' }
  | { readonly type: 'sessions' }
  | { readonly type: 'session'; readonly id: string; readonly place?: Place };

/** The window that a tab had on an earlier worker, and whose data it showed. */
export interface Place extends Interval {
  readonly pinned: boolean;
  readonly identity: string | undefined;
}

/** Without SharedWorker, what a tab asks of its own dedicated worker. */
export interface CandidateApi {
  identify(): WorkerInfo;
  /** Stands for election. Resolves once elected, and from then on answers the tabs in `lobby`. */
  stand(scope: Scope, lobby: string, steal: boolean): Promise<Result<void>>;
}

/** Without SharedWorker, what a dedicated worker asks of its own tab. */
export interface NominatorApi {
  /** Fails if the tab was signed out, or became outdated, while its worker waited for election. */
  confirm(): Promise<Result<void>>;
}

export interface Presence {
  readonly inView: boolean;
  /** When the page loaded, or last came into view. Its cookie may be new since then. */
  readonly since: number;
}

export interface Welcome {
  /** Held by the worker for as long as it lives. */
  readonly workerLock: string | undefined;
  /** Whose data shows, so that the tab's first call can name it. */
  readonly identity: string | undefined;
}

/** `Hub.serve` serves it, and the commands are in src/worker/tabs/commands.ts. */
export interface WorkerApi {
  identify(): WorkerInfo;
  /** `tabLock` is held by the tab for as long as it lives. */
  attach(scope: Scope, tabLock: string | undefined, presence: Presence): Promise<Result<Welcome>>;
  subscribe(subscription: number, topic: Topic): void;
  unsubscribe(subscription: number): void;
  /**
   * Resolves after the patches that show the command's effect have been posted. `identity` is the
   * one that the tab showed when the user acted.
   */
  run(
    call: number,
    name: keyof Commands,
    input: unknown,
    identity?: string,
    repeated?: boolean,
  ): Promise<Result<unknown>>;
  cancel(call: number): void;
  ping(): void;
  /** A hint that the network is back, or that the tab has returned to the foreground. */
  wake(): void;
  /** The tab has come into view or got the focus, or has been hidden. */
  look(inView: boolean): void;
  detach(): void;
}

/** `Link` serves it, and hands each batch to `Mirror`. */
export interface TabApi {
  /** The reply is the acknowledgement, and the next batch waits for it. */
  deliver(batch: Batch): void;
  credentials(): Promise<string | undefined>;
  dismiss(reason: Dismissal): void;
  logError(text: string): void;
}

export type Dismissal = 'displaced' | 'signed-out' | 'silent';

export interface Batch {
  /** Counts from 1 for each attachment. A subscription's first patch is a whole snapshot. */
  readonly number: number;
  readonly patches: readonly (readonly [subscription: number, patch: Patch])[];
  /** Values that are told once, after the patches, and are part of no snapshot. */
  readonly transients?: readonly (readonly [subscription: number, value: Json])[];
}

/**
 * How a prompt enters the outbox. `disk` may be repeated on a new worker. `memory` is for when
 * that was refused. `recovered` hands back one that an earlier worker held only in memory.
 */
export type SaveMode = 'disk' | 'memory' | 'recovered';

export interface SearchQuery {
  readonly query: string;
  readonly sessionId?: string;
  readonly limit: number;
}

/** The end of a session, as a tab shows it. */
export interface ShownEnd {
  readonly row?: Pick<Row, 'key' | 'version' | 'streaming'>;
  readonly requestIds: readonly string[];
}

export interface Hold {
  /** A release ends this hold, and no other. */
  readonly id: string;
  readonly sessionId: string;
  readonly promptId: string;
}

/** One caller's wish to be the one that answers a request. */
export interface Claim {
  readonly id: string;
  readonly sessionId: string;
  readonly requestId: string;
}

export interface Commands {
  create(input: CreateOptions & { id?: string }): string;
  refresh(input: undefined): void;
  call(input: { method: string; params?: Json }): Json | undefined;
  inspect(input: undefined): Report;
  signOut(input: { discardUnsent: boolean }): void;
  /** Resolves false if the prompt was certainly not taken, because it cannot be saved. */
  send(input: {
    sessionId: string;
    prompt: Prompt;
    mode: SaveMode;
    files?: ReadonlyMap<string, Blob>;
  }): boolean;
  errand(input: { kind: 'rename' | 'delete'; id: string; sessionId: string; title?: string }): void;
  file(input: { sessionId: string; part: FilePart }): Blob;
  /** What is absent stays as it is. `replaces: null` makes a plain prompt of a replacement. */
  retry(input: {
    sessionId: string;
    promptId: string;
    newId: string;
    edit?: readonly PromptPart[];
    options?: Prompt['options'];
    data?: Prompt['data'];
    files?: ReadonlyMap<string, Blob>;
    replaces?: Replacement | null;
  }): void;
  discard(input: { sessionId: string; promptId: string }): void;
  hold(input: Hold): void;
  release(input: Hold): void;
  loadOlder(input: { sessionId: string }): void;
  loadNewer(input: { sessionId: string }): void;
  /** Moves the window to the rows around `key`, or to the newest rows if there is no key. */
  jump(input: { sessionId: string; key?: string }): void;
  search(input: SearchQuery): SearchResult;
  /** Undefined if the Host cannot search, or does not answer in time. */
  searchHost(input: SearchQuery): Pick<SearchResult, 'hits' | 'complete'> | undefined;
  /** Without `shown`, all of the session counts as read. */
  markRead(input: { sessionId: string; shown?: ShownEnd }): void;
  /** `seen` is the key of the newest row that the tab showed. */
  stop(input: { sessionId: string; seen?: string }): void;
  answer(input: { sessionId: string; requestId: string; answer: Answer }): void;
  /** Stands in line for a request. It resolves when the request closes: cancel it to leave sooner. */
  joinLine(input: Claim): void;
  /** Resolves true once that claim is the first in line, or false once the request has closed. */
  awaitTurn(input: Claim): boolean;
  keepOffline(input: { sessionId: string; keep: boolean }): void;
}

export type Input<Name extends keyof Commands> = Parameters<Commands[Name]>[0];
export type Output<Name extends keyof Commands> = ReturnType<Commands[Name]>;

/** Comlink would strip a thrown error of its code. */
export type Result<T> = { readonly value: T } | { readonly error: ErrorInfo };

export async function toResult<T>(task: () => T | Promise<T>): Promise<Result<T>> {
  try {
    return { value: await task() };
  } catch (error) {
    return { error: toInfo(error) };
  }
}

export function fromResult<T>(result: Result<T>): T {
  if ('error' in result) throw fromInfo(result.error);
  return result.value;
}

/** Without SharedWorker, tabs find the elected worker on a BroadcastChannel. */
export type LobbyMessage =
  | { readonly type: 'hello'; readonly tab: string }
  /** The worker now serves that tab on a BroadcastChannel named `channel`. */
  | {
      readonly type: 'welcome';
      readonly tab: string;
      readonly worker: string;
      readonly channel: string;
    }
  | { readonly type: 'elected'; readonly worker: string };
