import type { Answer, CreateOptions, Json, JsonObject, PromptPart, Row } from '../shared/model.ts';
import type { Report, SessionListSnapshot, SessionSnapshot, Status } from '../shared/snapshots.ts';

/** Fits `useSyncExternalStore`. A snapshot never changes, and its unchanged parts keep identity. */
export interface Store<T> {
  readonly subscribe: (listener: () => void) => () => void;
  readonly getSnapshot: () => T;
}

export interface Abortable {
  /** Stops the waiting. What has already reached the worker or the Host may still happen. */
  readonly signal?: AbortSignal;
}

export interface ConnectOptions {
  /** Scopes storage, locks and the connection. */
  readonly account: string;
  /** Starts the shared worker. Pass `name` on to it. */
  readonly worker: (options: { readonly name: string }) => SharedWorker;
  /** Starts the same script as a dedicated worker, where there is no SharedWorker. */
  readonly fallback?: () => Worker;
  /** Asked for a token on every attempt to connect. */
  readonly credentials?: () => Promise<string | undefined> | string | undefined;
  /** Handed to the worker's `host` function. Those of the tab that started the worker count. */
  readonly params?: JsonObject;
}

export interface Sync {
  readonly status: Store<Status>;
  readonly sessions: Store<SessionListSnapshot>;
  /** Cheap and pure. Subscribing is what opens the session. */
  session(id: string): Session;
  /** Resolves the new session's id. Offline it fails, unless the Host takes client-chosen ids. */
  create(options?: CreateOptions & Abortable): Promise<string>;
  /** Pulls the list again. While disconnected, it first tries to connect, with fresh credentials. */
  refresh(options?: Abortable): Promise<void>;
  /** A Host-specific request over the one connection. */
  call(method: string, params?: Json, options?: Abortable): Promise<Json | undefined>;
  inspect(options?: Abortable): Promise<Report>;
  /** Wipes the account, for all its tabs. Fails with `unsent-prompts` unless told to discard them. */
  signOut(options?: { readonly discardUnsent?: boolean } & Abortable): Promise<void>;
  /** Detaches this tab. Other tabs, and what is stored, are not touched. */
  close(): void;
}

export interface SendResult {
  readonly id: string;
  /** False when the prompt could not be written to disk. It is then sent from memory. */
  readonly saved: boolean;
}

export interface LoadOlderOptions extends Abortable {
  /** Keep paging until a newly shown row satisfies this. Without it, one page is loaded. */
  readonly until?: (row: Row) => boolean;
  /** The most pages to load for `until`. The default is 10. */
  readonly maxPages?: number;
}

export interface LoadOlderResult {
  readonly stopped: 'satisfied' | 'start' | 'bound';
}

export interface Session extends Store<SessionSnapshot> {
  readonly id: string;
  /** Resolves once the prompt is in the outbox. If it rejects, the caller still owns the text. */
  send(
    prompt: string | readonly PromptPart[],
    options?: { readonly options?: JsonObject } & Abortable,
  ): Promise<SendResult>;
  /** Needs a subscriber. Fails with `offline` when the next rows are not stored. */
  loadOlder(options?: LoadOlderOptions): Promise<LoadOlderResult>;
  stop(options?: Abortable): Promise<void>;
  answer(requestId: string, answer: Answer, options?: Abortable): Promise<void>;
  /**
   * Sends an uncertain, rejected or lost prompt again. With `edit`, which a waiting prompt takes
   * too, new text takes its place in the order, under a new id.
   */
  retry(
    promptId: string,
    options?: { readonly edit?: string | readonly PromptPart[] } & Abortable,
  ): Promise<void>;
  /** Drops a waiting, uncertain, rejected or lost prompt. */
  discard(promptId: string, options?: Abortable): Promise<void>;
  /** Fetches the whole history and spares it from eviction. Aborting `signal` cancels both. */
  keepOffline(options?: Abortable): Promise<void>;
  /** Lets the history be evicted again, and aborts any tab's `keepOffline` in progress. */
  stopKeepingOffline(options?: Abortable): Promise<void>;
}
