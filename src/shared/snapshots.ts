import type { ErrorInfo } from './errors.ts';
import type { Json, JsonObject, Open, PendingPrompt, PendingRequest, Row } from './model.ts';

/** What a Host can do beyond chat. */
export interface Supports {
  readonly rename: boolean;
  readonly delete: boolean;
  readonly withdraw: boolean;
  readonly files: boolean;
  readonly replace: boolean;
  /** Prompts with `data`, data parts and linked files. */
  readonly messages: boolean;
}

export const SUPPORTS_NOTHING: Supports = {
  rename: false,
  delete: false,
  withdraw: false,
  files: false,
  replace: false,
  messages: false,
};

export interface WorkerStatus {
  readonly connection: Open<'connecting' | 'online' | 'offline' | 'needs-auth'>;
  /** `memory` means that IndexedDB failed, and that what is new will not outlive the worker. */
  readonly storage: Open<'disk' | 'memory'>;
  /** Prompts, in all sessions, that the Host has not taken. */
  readonly unsent: number;
  /** Creations, renames and deletions that the Host has not answered. */
  readonly unsentChanges: number;
  /** As the Host last said, so it is known offline too. */
  readonly supports: Supports;
  /** Names the Host and the user whose data shows. Absent until an adapter has named one. */
  readonly identity?: string;
  /** Unsent prompts that wait for another Host or user to answer again. */
  readonly unsentElsewhere: number;
  /** Why the connection is down, or why this tab has no worker. */
  readonly error?: ErrorInfo;
}

export interface Status extends WorkerStatus {
  /** After `outdated`, `signed-out` or `closed`, only a new `connect` syncs again. */
  readonly tab: Open<'attaching' | 'attached' | 'outdated' | 'signed-out' | 'closed'>;
  readonly missing: readonly Open<
    'shared-worker' | 'web-locks' | 'service-worker' | 'background-sync'
  >[];
}

/** What a list row and its session both show. */
export interface SessionState {
  readonly id: string;
  readonly title?: string;
  /** Nothing has happened in it yet: show it as "New session". */
  readonly blank: boolean;
  /** False while there is no connection, since nobody can tell. */
  readonly running: boolean;
  /** Its agent has finished or asked beyond what `markRead` has covered. */
  readonly unread: boolean;
  /** A rename or a deletion that the Host refused, and that was taken back. `discard(id)` clears it. */
  readonly refused?: {
    readonly id: string;
    readonly operation: Open<'rename' | 'delete'>;
    readonly error: ErrorInfo;
  };
  /** Set on a subagent's session. */
  readonly parentId?: string;
  /** Host-specific values that change apart from the list, by name. */
  readonly projections?: JsonObject;
}

export interface SessionListRow extends SessionState {
  /** Epoch milliseconds on the Host's clock. */
  readonly updatedAt: number;
  /** A permission request or a question waits for an answer. */
  readonly needsAnswer: boolean;
  /** How many of its prompts wait, or need the user. */
  readonly unsent: number;
  /** Why the Host does not have this session. Its row stays for as long as it has unsent prompts. */
  readonly error?: ErrorInfo;
  readonly data?: Json;
}

export interface SessionListSnapshot {
  /** `error` means that there is nothing to show; `error.code` is `offline` if nothing is stored. */
  readonly phase: Open<'loading' | 'cached' | 'live' | 'error'>;
  /** Most recently updated first. */
  readonly rows: readonly SessionListRow[];
  readonly error?: ErrorInfo;
}

export interface SessionSnapshot extends SessionState {
  /**
   * With `cached` or `live`, no rows and no `hasOlder` means an empty session. `error` means that
   * there is nothing to show; `error.code` is `offline` if the session is not available offline.
   */
  readonly phase: Open<'loading' | 'cached' | 'live' | 'gone' | 'error'>;
  /** One unbroken run in the Host's order. */
  readonly rows: readonly Row[];
  readonly hasOlder: boolean;
  /** Only after `jumpTo`. */
  readonly hasNewer: boolean;
  /** With `hasNewer`: the key of the session's newest known row, which `jumpTo` takes too. */
  readonly newestKey?: string;
  /** Whether `jumpTo` has placed the window, so that it stays put when a gap opens above it. */
  readonly pinned: boolean;
  /** The keys of the nearest stored rows past a gap at either edge of the window. */
  readonly beyondGap?: { readonly older?: string; readonly newer?: string };
  readonly pending: readonly PendingPrompt[];
  readonly requests: readonly PendingRequest[];
  /** The user wants it kept offline. */
  readonly keepWanted: boolean;
  /** It is wanted, its whole history is stored with its files, and nothing newer is known of. */
  readonly keptOffline: boolean;
  /** Present while the gaps of a kept session are being filled: how many rows are stored so far. */
  readonly download?: { readonly rows: number };
  readonly error?: ErrorInfo;
}

export interface SearchHit extends Pick<Row, 'key' | 'role' | 'time'> {
  readonly sessionId: string;
  readonly rowId: string;
  /** Plain text around the first match. */
  readonly snippet: string;
  /** Where the query's words lie in `snippet`, ascending. */
  readonly marks: readonly (readonly [start: number, end: number])[];
}

export interface SearchResult {
  /** Newest first. */
  readonly hits: readonly SearchHit[];
  /** How much of what is stored was read. */
  readonly searched: { readonly sessions: number; readonly rows: number };
  /** False if it stopped at its limit, so that there may be more hits. */
  readonly complete: boolean;
  /** Set if the Host has searched too, so that rows which are not stored were covered. */
  readonly fromHost?: true;
}

export interface RangeReport {
  /** Keys from `from` up to, but not including, `until`. An empty `from` is the start of history. */
  readonly from: string;
  readonly until: string;
  readonly rows: number;
}

export interface StoredSessionReport {
  readonly id: string;
  /** Ascending. Between two ranges, and below a first one that is not at the start, is a gap. */
  readonly ranges: readonly RangeReport[];
  readonly bytes: number;
  readonly keepWanted: boolean;
  readonly keptOffline: boolean;
}

/** Plain data about the worker, for debugging. It holds no message text and no credentials. */
export interface Report {
  readonly worker: { readonly id: string; readonly build: string; readonly startedAt: number };
  readonly tabs: readonly {
    readonly id: string;
    readonly self: boolean;
    readonly sessions: readonly string[];
  }[];
  readonly stored: readonly StoredSessionReport[];
  /** The sessions that the worker has in memory. */
  readonly resident: readonly {
    readonly id: string;
    /** What keeps it there. */
    readonly holds: readonly Open<
      'tab' | 'lingering' | 'outbox' | 'catch-up' | 'download' | 'call'
    >[];
    readonly following: boolean;
    readonly rowsInMemory: number;
    /** How far back pages have been read since live events may last have been missed. */
    readonly freshFrom?: string;
  }[];
  readonly outbox: readonly {
    readonly id: string;
    readonly sessionId: string;
    readonly operation: Open<'prompt' | 'create' | 'rename' | 'delete'>;
    readonly state: PendingPrompt['state'];
    readonly saved: boolean;
    /** What it waits for, in words. */
    readonly reason: string;
  }[];
  readonly storage: {
    readonly mode: WorkerStatus['storage'];
    readonly bytes: number;
    readonly budgetBytes: number;
  };
  /** The latest failure of each piece of work that had to be tried again, the most recent last. */
  readonly failures: readonly {
    readonly time: number;
    readonly what: string;
    readonly error: ErrorInfo;
  }[];
  /** The most recent last. */
  readonly connectionEvents: readonly {
    readonly time: number;
    readonly state: WorkerStatus['connection'];
    readonly error?: ErrorInfo;
  }[];
}
