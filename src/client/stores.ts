import { toInfo, type ThroughlineError } from '../shared/errors.ts';
import type { PendingPrompt } from '../shared/model.ts';
import { share } from '../shared/patch.ts';
import type {
  SessionListSnapshot,
  SessionSnapshot,
  Status,
  WorkerStatus,
} from '../shared/snapshots.ts';
import type { Store } from './api.ts';
import { Cell } from './cell.ts';
import { Mirror } from './mirror.ts';
import { TopicStore } from './topic-store.ts';

/** Everything that a tab shows, and what becomes of it when the worker changes. */
export class Stores {
  readonly mirror = new Mirror();
  readonly status: Cell<Status>;
  readonly list: TopicStore<SessionListSnapshot> = new TopicStore(this.mirror, {
    initial: { phase: 'loading', rows: [] },
    topic: () => ({ type: 'sessions' }),
    released: () => this.#ended && this.list.failed(this.#ended, false),
  });
  readonly #sessions = new Map<string, TopicStore<SessionSnapshot>>();
  readonly #recover: (sessionId: string, prompt: PendingPrompt) => void;
  #ended: ThroughlineError | undefined;

  /** `recover` is given each prompt that only the memory of a worker now gone had held. */
  constructor(
    missing: Status['missing'],
    recover: (sessionId: string, prompt: PendingPrompt) => void,
  ) {
    this.#recover = recover;
    this.status = new Cell<Status>({
      tab: 'attaching',
      connection: 'connecting',
      storage: 'disk',
      unsent: 0,
      missing,
    });
    this.mirror.subscribe<WorkerStatus>({
      topic: () => ({ type: 'status' }),
      receive: (status) => {
        this.#setStatus({ error: undefined, ...status, tab: 'attached' });
        return status;
      },
    });
  }

  /** Holds nothing until it is subscribed to. All handles of one id share a window. */
  session(id: string): Store<SessionSnapshot> {
    const initial: SessionSnapshot = {
      id,
      phase: 'loading',
      blank: false,
      running: false,
      rows: [],
      hasOlder: false,
      pending: [],
      requests: [],
      keptOffline: false,
    };
    return {
      getSnapshot: () => this.#sessions.get(id)?.cell.value ?? initial,
      subscribe: (listener) => {
        const store = this.#sessions.get(id) ?? this.#openSession(initial);
        return store.cell.subscribe(listener);
      },
    };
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
    this.mirror.attach(undefined);
    for (const store of this.#topics()) {
      store.detached();
      store.failed(reason, wipe);
    }
    const unsent = wipe ? 0 : this.status.value.unsent;
    this.#setStatus({ tab: reason.code, connection: 'offline', unsent, error: toInfo(reason) });
  }

  #openSession(initial: SessionSnapshot): TopicStore<SessionSnapshot> {
    const { id } = initial;
    const store = new TopicStore(this.mirror, {
      initial,
      topic: ({ rows }) => ({ type: 'session', id, from: rows[0]?.key }),
      resumed: ({ pending }) => {
        for (const prompt of pending) if (!prompt.saved) this.#recover(id, prompt);
      },
      released: () => this.#sessions.delete(id),
    });
    if (this.#ended) store.failed(this.#ended, false);
    this.#sessions.set(id, store);
    return store;
  }

  #topics(): Pick<TopicStore<SessionSnapshot>, 'detached' | 'failed'>[] {
    return [this.list, ...this.#sessions.values()];
  }

  #setStatus(change: Partial<Status>): void {
    this.status.set(share(this.status.value, { ...this.status.value, ...change }));
  }
}
