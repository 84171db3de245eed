// The adapter contract. An adapter is the only code that knows a Host's wire protocol: it validates
// what it receives, folds deltas into whole rows, and throws `ThroughlineError`s. Everything it
// hands over is plain JSON that it never changes afterwards.
//
// The engine does the rest: reconnecting, deadlines, giving up on calls when the connection ends,
// and ordering replies against events.

import type {
  Answer,
  CreateOptions,
  FilePart,
  HostRow,
  Json,
  KnownState,
  PendingRequest,
  Prompt,
  PromptFile,
} from '../../shared/model.ts';
import type { SearchHit } from '../../shared/snapshots.ts';

export type { KnownState };

/** Asks a tab for a token. Call it on every `connect`, and never store or log the result. */
export type Credentials = () => Promise<string | undefined>;

export interface Adapter {
  /** `create` takes an id and is idempotent, so sessions can be created offline. */
  readonly clientSessionIds?: boolean;
  /**
   * A prompt's row can be seen before the Host has stored it. The prompt's text is then kept until
   * the adapter reports it `stored`. Without this flag, seeing the row is enough. It needs `lookup`,
   * since a break can swallow that report.
   */
  readonly provisionalRows?: boolean;
  /**
   * For a Host that is asked for its news, and where each request costs money. It is then probed
   * this often while a tab is in view, when one comes into view or the network returns, and never
   * while all tabs are hidden. The probe is what asks for news, and reports them as events.
   */
  readonly pollEveryMs?: number;
  /**
   * Opens one connection, and resolves once list events flow. Aborting `signal` closes it, also
   * while it opens. Throws `needs-auth`, `incompatible-host` or `offline`.
   */
  connect(listener: HostListener, signal: AbortSignal): Promise<HostConnection>;
}

export interface HostListener {
  list(event: ListEvent): void;
  /** The connection ended, for any reason but the abort of its signal. */
  closed(error: Error): void;
  /** Part of a large message has moved. The Host is then alive, and calls get more time. */
  progress?(): void;
}

/** Any method may throw `needs-auth`, which ends the connection. */
export interface HostConnection {
  /**
   * Whose data this connection serves: one Host's store, as one user sees it. Any string that is
   * the same on every connection to them, and holds no secret. Each identity has a store of its own
   * in the browser. If another Host or user may answer a later call, that call must fail with
   * `offline` and do nothing.
   */
  readonly identity?: string;
  /** Whether `send` takes prompts with file parts. */
  readonly takesFiles?: boolean;
  /** Whether `send` takes prompts with `replaces`. The dropped rows are reported as removed. */
  readonly replaces?: boolean;
  /** Whether `send` takes prompts with `data`, with data parts, and with files given by a link. */
  readonly takesMessages?: boolean;
  /**
   * Whether calls are carried out in the order in which they were made, so that one need not wait
   * for the call that it depends on: `create`, `follow`, the pages, `requests`, `upload` and `send`.
   * Events may then come before `follow` has resolved.
   */
  readonly keepsOrder?: boolean;
  /**
   * The identity that a new request would reach now, since a connection can outlive the cookie that
   * opened it. Called when a page loads or returns to the foreground. Throws `needs-auth` for nobody.
   * Without it, the engine finds out by opening a second connection for a moment.
   */
  identify?(): Promise<string | undefined>;
  /** Told on connecting, when a tab comes into view or gets the focus, and when the last is hidden. */
  looking?(inView: boolean): void;
  /** Resolves if the Host is alive on every channel that carries events. */
  probe(): Promise<void>;
  /**
   * Every session, subagents included, in any order. `stored` is what this browser has of the list,
   * for an adapter that can then fetch less.
   */
  list(stored?: readonly SessionSummary[]): Promise<readonly SessionSummary[]>;
  /** `id` is given only to an adapter with `clientSessionIds`. */
  create(request: CreateOptions & { readonly id?: string }): Promise<SessionSummary>;
  /**
   * Resolves when the Host has acknowledged: every later change then reaches `listener` in order,
   * or a `break` does. Aborting `signal` unfollows, and a new follow of the same session may start
   * at once. Throws `gone` for a session that the Host confirms it does not have.
   * `stored` is the newest rows that this browser has, for a Host that may not save all it streams.
   */
  follow(
    session: SessionRef,
    listener: (event: SessionEvent) => void,
    signal: AbortSignal,
    stored?: readonly HostRow[],
  ): Promise<void>;
  /**
   * The newest rows, or those just below `cursor`. Called only while following. The page reflects
   * every event delivered before the call. Throws `bad-cursor` if the Host refuses the cursor.
   */
  page(session: SessionRef, request: PageRequest): Promise<Page>;
  /** The rows on both sides of a key, under the rules of `page`. The key is any string. */
  pageAt?(session: SessionRef, request: KeyPageRequest): Promise<KeyPage>;
  /**
   * Stands in for the latest page, and under its rules, on a Host that can vouch for what has not
   * changed. It needs `pageAt`. `stored` is the newest rows that this browser has, for an adapter
   * that can then fetch less. They may be of any age, so only the Host can say which still hold.
   */
  changes?(
    session: SessionRef,
    request: ChangesRequest,
    stored?: readonly HostRow[],
  ): Promise<Changes>;
  /**
   * Picks the way to send a prompt, which the engine commits to disk before calling `send`. It may
   * wait for a moment at which sending is safe, or throw `busy` to be asked again.
   */
  route(session: SessionRef): Route | Promise<Route>;
  /**
   * Called only while following. `rejected`, `busy`, `gone` and `needs-auth` promise that the Host
   * did not take the prompt; after `busy` the engine asks for a route again. Any other error leaves
   * the outcome unknown. `files` has the bytes of its file parts, by id.
   */
  send(
    session: SessionRef,
    prompt: Prompt,
    route: Route,
    files?: ReadonlyMap<string, Blob>,
  ): Promise<Delivery>;
  /**
   * Looks for a prompt in the history and in the Host's queue, and resolves undefined if it is in
   * neither. Called only while following, perhaps on a later connection than the send.
   */
  lookup?(session: SessionRef, prompt: Prompt, route: Route): Promise<Delivery | undefined>;
  /**
   * `seen` is the key of the newest row that the user had seen. A turn whose prompt lies above it
   * began later, and must go on. The engine checks that too, but only the Host can without a race.
   */
  stop(session: SessionRef, seen?: string): Promise<void>;
  /** The requests that wait now. Called once after each follow. */
  requests(session: SessionRef): Promise<readonly PendingRequest[]>;
  /** Throws `not-pending` if the request was answered or withdrawn already. */
  answer(session: SessionRef, requestId: string, answer: Answer): Promise<void>;
  /** Takes a prompt out of the Host's queue. Resolves false if it has begun, or is not there. */
  withdraw?(session: SessionRef, prompt: Prompt, route: Route): Promise<boolean>;
  /**
   * It may be repeated, with the same `operationId`. Throws `rejected` for a title that the Host
   * will not have.
   */
  rename?(session: SessionRef, title: string, operationId?: string): Promise<void>;
  /**
   * It may be repeated, so `gone` counts as success. A Host that can tell throws `rejected` if the
   * session has a prompt that the user did not know of.
   */
  delete?(session: SessionRef, known?: KnownState): Promise<void>;
  /** Raises the user's `readUpTo` on all their devices. It never lowers it, and may be repeated. */
  markRead?(session: SessionRef, upTo: number): Promise<void>;
  /** Searches all of the user's rows, by the matcher in `shared/words.ts`. */
  search?(request: SearchRequest, signal: AbortSignal): Promise<HostHits>;
  /**
   * For a Host that takes files ahead of their prompt. The result is stored as the part's `ref`
   * before the prompt's first attempt. It may be repeated for the same file, and may then resume.
   * It must not hold up other calls. Throws `rejected` for a file that the Host will not have.
   */
  upload?(session: SessionRef, file: PromptFile, data: Blob, transfer: Transfer): Promise<Json>;
  /** The bytes of a row's file part that has a `ref`. */
  download?(session: SessionRef, file: FilePart, transfer: Transfer): Promise<Blob>;
  /** A Host-specific request. */
  call?(method: string, params: Json | undefined): Promise<Json | undefined>;
}

export interface SearchRequest {
  readonly query: string;
  readonly limit: number;
  readonly sessionId?: string;
}

export interface HostHits {
  /** Newest first. */
  readonly hits: readonly SearchHit[];
  /** False if it stopped at the limit. */
  readonly complete: boolean;
}

export interface Transfer {
  readonly signal: AbortSignal;
  /** Tells how many bytes have moved so far. */
  readonly progress: (bytes: number) => void;
}

export interface SessionRef {
  readonly id: string;
  /** From the session's summary. Absent if it was opened before the list had it. */
  readonly address?: Json;
}

export interface SessionSummary {
  readonly id: string;
  readonly title?: string;
  /** As the Host says it. The engine adds what it has seen itself. */
  readonly blank: boolean;
  readonly running: boolean;
  readonly needsAnswer?: boolean;
  /** Epoch milliseconds on the Host's clock. */
  readonly updatedAt: number;
  /**
   * From a Host with `markRead`: the `updatedAt` at which its agent last finished or asked. A
   * follower must get the rows and requests before the summary that tells of them.
   */
  readonly repliedAt?: number;
  /** From such a Host: the `updatedAt` up to which the user has read, on any device. */
  readonly readUpTo?: number;
  readonly parentId?: string;
  /** How the session is reached, such as through its parent. It comes back in `SessionRef`. */
  readonly address?: Json;
  readonly projections?: Readonly<Record<string, Projection>>;
  readonly data?: Json;
}

/**
 * A named value that changes apart from the list; per name the higher `seq` wins. The engine reads
 * two: `title`, a string, and `listMetadata`, whose `blank: false` turns blank off.
 */
export interface Projection {
  readonly value: Json;
  readonly seq: number;
}

export type ListEvent =
  /** A new session, or the whole new summary of a known one. */
  | { readonly type: 'added'; readonly summary: SessionSummary }
  /** Changes the given fields of a listed session, and never adds one. */
  | ({ readonly type: 'status'; readonly id: string } & Partial<
      Pick<
        SessionSummary,
        'title' | 'blank' | 'running' | 'needsAnswer' | 'updatedAt' | 'repliedAt' | 'readUpTo'
      >
    >)
  | ({ readonly type: 'projection'; readonly id: string; readonly name: string } & Projection)
  /** No longer listed, though it may still be readable. A subagent keeps its row, and goes idle. */
  | { readonly type: 'removed'; readonly id: string }
  /** A confirmed deletion: the row and the stored history go. */
  | { readonly type: 'deleted'; readonly id: string }
  /** List events may have been missed, so the engine pulls the list again. */
  | { readonly type: 'break' };

export type RowEvent =
  | { readonly type: 'upsert'; readonly row: HostRow }
  | { readonly type: 'remove'; readonly id: string };

export type SessionEvent =
  | RowEvent
  | { readonly type: 'request'; readonly request: PendingRequest }
  | { readonly type: 'request-closed'; readonly id: string }
  /** For the tabs that show the session now, after the rows that came before it. It is not stored. */
  | { readonly type: 'transient'; readonly value: Json }
  /** News of a sent prompt. Report `stored` after its row. `lost` means that the Host dropped it. */
  | { readonly type: 'delivery'; readonly promptId: string; readonly delivery: Delivery | 'lost' }
  /**
   * Every change up to this token has been delivered, so `changes` may be asked from it. Send one
   * after row events: the token of `changes` itself is not used once a row event has come.
   */
  | { readonly type: 'token'; readonly token: string }
  /** Events may have been missed. Deliver it after all that came before the loss. Ends the follow. */
  | { readonly type: 'break' }
  /** A confirmed deletion. */
  | { readonly type: 'gone' };

export interface PageRequest {
  /** The `older` of the page above. */
  readonly cursor?: string;
  /** A wish: a page may hold fewer rows or more. */
  readonly limit: number;
}

export interface Page {
  /** Ascending, with none left out. Empty only at the start of history. */
  readonly rows: readonly HostRow[];
  /** Opaque. It reaches the rows just below this page's first, and is absent at the start. */
  readonly older?: string;
}

/** The counts are wishes, but a side that is asked for and has rows must give at least one. */
export interface KeyPageRequest {
  readonly key: string;
  /** How many rows below `key`. */
  readonly before: number;
  /** How many rows from `key` upward, its own included. */
  readonly after: number;
}

export interface KeyPage {
  /** Ascending, with none left out between them and `key`. */
  readonly rows: readonly HostRow[];
  /** Whether there are rows below both `key` and this page. */
  readonly hasOlder: boolean;
  /** Whether there are rows from `key` upward that this page lacks. */
  readonly hasNewer: boolean;
}

export interface ChangesRequest {
  /** From earlier `changes`, or a `token` event, perhaps on another connection. */
  readonly since?: string;
  readonly limit: number;
}

export interface Changes {
  /** Stands for the transcript as this answer shows it. */
  readonly token: string;
  /**
   * No row below this key was added, changed or removed after `since`. It is empty when the Host
   * cannot tell, as with no token or one from before a restored backup.
   */
  readonly changedFrom: string;
  /** The newest rows from `changedFrom` upward, ascending. None, if nothing has changed. */
  readonly rows: readonly HostRow[];
  /** Whether rows between `changedFrom` and the first of `rows` were left out. */
  readonly partial: boolean;
}

export interface Route {
  readonly name: string;
  /** Whether the Host runs a prompt once however often its id is sent on this route. */
  readonly deduplicates: boolean;
  /** Whatever a later `send` or `lookup` of this attempt needs. */
  readonly data?: Json;
}

/**
 * `accepted`: taken, but a crash could still lose it. `queued`: waiting in the Host's queue.
 * `stored`: durable, with a row in the transcript.
 */
export type Delivery = 'accepted' | 'queued' | 'stored';
