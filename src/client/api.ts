import type {
  Answer,
  CreateOptions,
  FilePart,
  Json,
  JsonObject,
  PromptPart,
  Row,
} from '../shared/model.ts';
import type {
  Report,
  SearchResult,
  SessionListSnapshot,
  SessionSnapshot,
  Status,
} from '../shared/snapshots.ts';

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
  /**
   * Resolves the new session's id. Working offline, and giving an `id`, need a Host that takes
   * client-chosen ids. With an `id` it may resolve before the Host has answered, as it does offline,
   * and repeating that id changes nothing.
   */
  create(options?: CreateOptions & { readonly id?: string } & Abortable): Promise<string>;
  /** Pulls the list again. While disconnected, it first tries to connect, with fresh credentials. */
  refresh(options?: Abortable): Promise<void>;
  /** A Host-specific request over the one connection. */
  call(method: string, params?: Json, options?: Abortable): Promise<Json | undefined>;
  /**
   * Searches the stored messages, online or not, and the Host's too if it can and answers in time.
   * A newer search of this tab aborts an older one.
   */
  search(query: string, options?: SearchOptions): Promise<SearchResult>;
  inspect(options?: Abortable): Promise<Report>;
  /** Wipes the account, for all its tabs. Fails with `unsent-prompts` unless told to discard them. */
  signOut(options?: { readonly discardUnsent?: boolean } & Abortable): Promise<void>;
  /** Detaches this tab. Other tabs, and what is stored, are not touched. */
  close(): void;
}

export interface SearchOptions extends Abortable {
  readonly sessionId?: string;
  /** The most hits to give. The default is 20. */
  readonly limit?: number;
  /** Gets the stored hits as soon as they are found, ahead of the Host's. */
  readonly onStored?: (result: SearchResult) => void;
}

export interface NewFile {
  readonly type: 'file';
  readonly data: Blob;
  /** The default is that of a `File`. */
  readonly name?: string;
  /** The default is the Blob's `type`. */
  readonly mediaType?: string;
}

/** A file part of a row, or of a pending prompt, may be passed on as it is. */
export type PromptInput = string | readonly (PromptPart | NewFile | FilePart)[];

export interface SendOptions extends Abortable {
  /** The prompt's id, unique in its session. Repeating it changes nothing. */
  readonly id?: string;
  readonly options?: JsonObject;
  /** Goes along to a Host that `supports.messages`, and to no other. */
  readonly data?: JsonObject;
  /** The id of an earlier prompt's row. The Host drops that row and all after it, and runs this. */
  readonly replaces?: string;
}

export interface RetryOptions extends Omit<SendOptions, 'id' | 'replaces'> {
  readonly edit?: PromptInput;
  /**
   * A replacement keeps the aim that it was written with, unless this gives another. `null` sends
   * it as a new prompt. A row's id drops that row and all after it, as this tab shows them now.
   */
  readonly replaces?: string | null;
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
  readonly stopped: 'satisfied' | 'start' | 'bound' | 'moved';
}

export interface Session extends Store<SessionSnapshot> {
  readonly id: string;
  /**
   * Resolves once the prompt is in the outbox. If it rejects, the caller still owns the text. But
   * after `aborted`, `timeout` or `worker-lost` it may have been saved, and then shows in `pending`.
   */
  send(prompt: PromptInput, options?: SendOptions): Promise<SendResult>;
  /** The bytes of a file part of a row, or of a pending prompt. */
  file(part: FilePart, options?: Abortable): Promise<Blob>;
  /** Shows at once, and waits in the outbox like a prompt. */
  rename(title: string, options?: Abortable): Promise<void>;
  /** Shows at once, and waits in the outbox like a prompt. Its unsent prompts go with it. */
  delete(options?: Abortable): Promise<void>;
  /** Needs a subscriber. Fails with `offline` when the next rows are not stored. */
  loadOlder(options?: LoadOlderOptions): Promise<LoadOlderResult>;
  /** Shows a page more of what `hasNewer` says is there. It fails as `loadOlder` does. */
  loadNewer(options?: Abortable): Promise<void>;
  /** Shows the page around the row with this key, and pins the window there. Needs a subscriber. */
  jumpTo(key: string, options?: Abortable): Promise<void>;
  /** Goes back to one page of the newest rows. */
  jumpToLatest(options?: Abortable): Promise<void>;
  /**
   * Clears `unread`, in every tab, and on every device if the Host keeps marks. While this tab has
   * the session open, it does so only if the tab shows the agent's latest reply.
   */
  markRead(options?: Abortable): Promise<void>;
  /** Stops the turn that this tab shows. If a later one has begun, it does nothing. */
  stop(options?: Abortable): Promise<void>;
  /** Hears the values that the Host tells without storing them. It counts as a subscriber. */
  onTransient(listener: (value: Json) => void): () => void;
  /**
   * Resolves true for one caller among all tabs, which should then answer the request. If that one
   * aborts `signal`, or its tab ends, the next gets true. Resolves false once the request has closed.
   */
  claim(requestId: string, options?: Abortable): Promise<boolean>;
  answer(requestId: string, answer: Answer, options?: Abortable): Promise<void>;
  /**
   * Sends a held, uncertain, rejected or lost prompt. With `edit`, new text takes its place in the
   * order, under a new id. With `edit`, `options` or `data`, it works on a waiting prompt too.
   */
  retry(promptId: string, options?: RetryOptions): Promise<void>;
  /** Drops a prompt that the Host does not have, or withdraws a queued one where the Host allows. */
  discard(promptId: string, options?: Abortable): Promise<void>;
  /**
   * Keeps a prompt, and those behind it, from leaving, as while it is edited. It shows as `held`,
   * also after this tab has closed, until the function that each hold resolves is called, or any tab
   * retries or discards it.
   */
  hold(promptId: string, options?: Abortable): Promise<() => void>;
  /**
   * Keeps the whole history stored from now on, and resolves once it is. Without a connection it
   * rejects, and the download goes on when there is one. Aborting `signal` takes the wish back.
   */
  keepOffline(options?: Abortable): Promise<void>;
  /** Lets the history be evicted again, and aborts any tab's `keepOffline` in progress. */
  stopKeepingOffline(options?: Abortable): Promise<void>;
}
