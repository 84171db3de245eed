import { toInfo, type ThroughlineError } from '../shared/errors.ts';
import { END, justAbove } from '../shared/intervals.ts';
import { LINGER_MS, PAGE_ROWS } from '../shared/limits.ts';
import type { PendingPrompt } from '../shared/model.ts';
import { share } from '../shared/patch.ts';
import type { Place } from '../shared/protocol.ts';
import type { Runtime } from '../shared/runtime.ts';
import {
  SUPPORTS_NOTHING,
  type SessionListSnapshot,
  type SessionSnapshot,
  type Status,
  type WorkerStatus,
} from '../shared/snapshots.ts';
import type { Session } from './api.ts';
import { Cell } from './cell.ts';
import type { FirstPaint } from './first-paint.ts';
import type { Attachment } from './link/link.ts';
import { Mirror } from './mirror.ts';
import { TopicStore } from './topic-store.ts';

export type SessionStore = Pick<Session, 'subscribe' | 'getSnapshot' | 'onTransient'>;

/** Everything that a tab shows, and what becomes of it when the worker changes. */
export class Stores {
  firstIdentity: string | undefined;
  readonly mirror = new Mirror();
  readonly status: Cell<Status>;
  readonly list: TopicStore<SessionListSnapshot> = new TopicStore<SessionListSnapshot>(
    this.mirror,
    {
      initial: { phase: 'loading', rows: [] },
      topic: () => ({ type: 'sessions' }),
      released: () => this.#ended && this.list.failed(this.#ended, false),
    },
  );
  readonly #sessions = new Map<string, TopicStore<SessionSnapshot>>();
  /** What sessions showed when they were left a moment ago, so that going back shows it at once. */
  readonly #justLeft = new Map<string, SessionSnapshot>();
  readonly #newestKnown = new Map<string, string | undefined>();
  readonly #runtime: Runtime;
  #ended: ThroughlineError | undefined;
  /** Until a worker has answered, or the link has ended. */
  #paint: FirstPaint | undefined;

  constructor(missing: Status['missing'], runtime: Runtime, paint: FirstPaint | undefined) {
    this.#runtime = runtime;
    this.#paint = paint;
    this.status = new Cell<Status>({
      tab: 'attaching',
      connection: 'connecting',
      storage: 'disk',
      unsent: 0,
      unsentElsewhere: 0,
      unsentChanges: 0,
      supports: SUPPORTS_NOTHING,
      missing,
    });
    this.mirror.subscribe<WorkerStatus>({
      topic: () => ({ type: 'status' }),
      receive: (status) => {
        this.#paint = undefined;
        const shown = this.status.value.identity;
        const { identity = shown } = status;
        if (identity !== shown) {
          if (shown !== undefined) this.#clear();
          // Rows from before any identity was known may belong to another one.
          else for (const store of this.#topics()) store.dropInherited();
          this.mirror.repeatAll();
        }
        this.#setStatus({ error: undefined, ...status, identity, tab: 'attached' });
        return status;
      },
    });
  }

  get identity(): string | undefined {
    return this.status.value.identity;
  }

  /** Holds nothing until it is subscribed to. All handles of one id share a window. */
  session(id: string): SessionStore {
    const initial: SessionSnapshot = {
      id,
      phase: 'loading',
      blank: false,
      running: false,
      unread: false,
      rows: [],
      hasOlder: false,
      hasNewer: false,
      pinned: false,
      keepWanted: false,
      pending: [],
      requests: [],
      keptOffline: false,
    };
    const open = (): TopicStore<SessionSnapshot> =>
      this.#sessions.get(id) ?? this.#openSession(initial);
    return {
      getSnapshot: () => this.#sessions.get(id)?.cell.value ?? this.#justLeft.get(id) ?? initial,
      // The first listener makes the `TopicStore` subscribe at the worker.
      subscribe: (listener) => open().cell.subscribe(listener),
      onTransient: (listener) => open().onTransient(listener),
    };
  }

  isOpen(id: string): boolean {
    return this.#sessions.has(id);
  }

  /**
   * The key of the newest row that the user knows of. For a window that has jumped away, that is
   * the newest one when it left: what has come since was never shown.
   */
  newestKnown(id: string): string | undefined {
    return this.#newestKnown.get(id) ?? this.#justLeft.get(id)?.rows.at(-1)?.key;
  }

  /** The prompts that are shown, and are not on disk. */
  unsaved(): (PendingPrompt & { sessionId: string })[] {
    return Array.from(this.#sessions).flatMap(([sessionId, { cell }]) =>
      cell.value.pending.filter(({ saved }) => !saved).map((prompt) => ({ ...prompt, sessionId })),
    );
  }

  attached(attachment: Attachment): void {
    this.firstIdentity ??= attachment.identity;
    this.mirror.attach(attachment);
  }

  detached(failure: ThroughlineError | undefined): void {
    this.mirror.attach(undefined);
    if (this.#ended) return;
    const connection = failure ? 'offline' : 'connecting';
    this.#setStatus({ tab: 'attaching', connection, error: failure && toInfo(failure) });
    for (const store of this.#topics()) {
      store.detached();
      if (failure) store.failed(failure, false);
    }
  }

  ended(reason: ThroughlineError): void {
    const wipe = reason.code === 'signed-out';
    this.#ended = reason;
    this.#paint = undefined;
    this.#justLeft.clear();
    this.mirror.attach(undefined);
    for (const store of this.#topics()) {
      store.detached();
      store.failed(reason, wipe);
    }
    const wiped = wipe && { unsent: 0, unsentElsewhere: 0, unsentChanges: 0, identity: undefined };
    this.#setStatus({ tab: reason.code, connection: 'offline', ...wiped, error: toInfo(reason) });
  }

  #openSession(initial: SessionSnapshot): TopicStore<SessionSnapshot> {
    const { id } = initial;
    // What shows before the worker answers. The worker is not asked to restore it as a window.
    let early = this.#justLeft.get(id);
    this.#justLeft.delete(id);
    const store = new TopicStore(this.mirror, {
      initial,
      topic: (shown) => ({
        type: 'session',
        id,
        place: shown === early ? undefined : this.#placeOf(shown),
      }),
      released: (shown) => {
        this.#newestKnown.delete(id);
        this.#sessions.delete(id);
        this.#remember(shown);
      },
    });
    store.cell.onChange = ({ hasNewer, newestKey, rows }) => {
      const known = hasNewer ? (this.#newestKnown.get(id) ?? newestKey) : rows.at(-1)?.key;
      this.#newestKnown.set(id, known);
    };
    if (early) store.cell.set(early);
    else {
      void this.#paint?.read(id).then((paint) => {
        if (!paint || !this.#paint) return;
        // What the user does to these rows must go to their identity, whoever answers.
        this.#setStatus({ identity: paint.identity });
        store.cell.set((early = { ...initial, ...paint.session }));
      });
    }
    if (this.#ended) store.failed(this.#ended, false);
    this.#sessions.set(id, store);
    return store;
  }

  #placeOf({ rows, hasNewer, pinned }: SessionSnapshot): Place | undefined {
    if (rows.length === 0) return undefined;
    const until = hasNewer ? justAbove(rows.at(-1)!.key) : END;
    return { from: rows[0]!.key, until, pinned, identity: this.status.value.identity };
  }

  #remember(shown: SessionSnapshot): void {
    const { id, rows, phase, hasNewer } = shown;
    if (hasNewer || this.#ended || (phase !== 'live' && phase !== 'cached')) return;
    const more = rows.length > PAGE_ROWS && {
      rows: rows.slice(-PAGE_ROWS),
      hasOlder: true,
      beyondGap: undefined,
    };
    const left = {
      ...shown,
      ...more,
      phase: 'cached',
      pinned: false,
      pending: shown.pending.filter(({ saved }) => saved),
    };
    this.#justLeft.set(id, left);
    this.#runtime.after(
      LINGER_MS,
      () => this.#justLeft.get(id) === left && this.#justLeft.delete(id),
    );
  }

  /** Another Host or user has answered, and nothing of the last one may show beside its data. */
  #clear(): void {
    this.#justLeft.clear();
    for (const store of this.#topics()) store.reset();
  }

  #topics(): Pick<
    TopicStore<SessionSnapshot>,
    'detached' | 'dropInherited' | 'failed' | 'reset'
  >[] {
    return [this.list, ...this.#sessions.values()];
  }

  #setStatus(change: Partial<Status>): void {
    this.firstIdentity ??= change.identity;
    this.status.set(share(this.status.value, { ...this.status.value, ...change }));
  }
}
