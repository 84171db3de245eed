import type { ErrorInfo } from './errors.ts';
import type { Json, JsonObject, Open, PendingPrompt, PendingRequest, Row } from './model.ts';

export interface WorkerStatus {
  readonly connection: Open<'connecting' | 'online' | 'offline' | 'needs-auth'>;
  /** `memory` means that IndexedDB failed, and that what is new will not outlive the worker. */
  readonly storage: Open<'disk' | 'memory'>;
  /** Prompts, in all sessions, that the Host has not taken. */
  readonly unsent: number;
  /** Why the connection is down, or why this tab has no worker. */
  readonly error?: ErrorInfo;
}

export interface Status extends WorkerStatus {
  /** After `outdated`, `signed-out` or `closed`, only a new `connect` syncs again. */
  readonly tab: Open<'attaching' | 'attached' | 'outdated' | 'signed-out' | 'closed'>;
  readonly missing: readonly Open<'shared-worker' | 'web-locks' | 'service-worker'>[];
}

/** What a list row and its session both show. */
export interface SessionState {
  readonly id: string;
  readonly title?: string;
  /** Nothing has happened in it yet: show it as "New session". */
  readonly blank: boolean;
  readonly running: boolean;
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
  readonly pending: readonly PendingPrompt[];
  readonly requests: readonly PendingRequest[];
  /** Whether its stored history is spared from eviction. */
  readonly keptOffline: boolean;
  /** Present while `keepOffline` fetches: how many rows it has so far. */
  readonly download?: { readonly rows: number };
  readonly error?: ErrorInfo;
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
  /** Sessions that a tab has open, or that have a prompt on its way. */
  readonly resident: readonly {
    readonly id: string;
    readonly following: boolean;
    readonly rowsInMemory: number;
    /** How far back pages have been read since live events may last have been missed. */
    readonly freshFrom?: string;
  }[];
  readonly outbox: readonly {
    readonly id: string;
    readonly sessionId: string;
    readonly state: PendingPrompt['state'];
    readonly saved: boolean;
  }[];
  readonly storage: {
    readonly mode: WorkerStatus['storage'];
    readonly bytes: number;
    readonly budgetBytes: number;
  };
  /** The most recent last. */
  readonly connectionEvents: readonly {
    readonly time: number;
    readonly state: WorkerStatus['connection'];
    readonly error?: ErrorInfo;
  }[];
}
