import { ignore } from '../../shared/async.ts';
import { toInfo, type ErrorInfo } from '../../shared/errors.ts';
import type { Runtime } from '../../shared/runtime.ts';
import type { SessionListSnapshot, WorkerStatus } from '../../shared/snapshots.ts';
import { Connection } from '../connection/connection.ts';
import type { Adapter, ListEvent } from '../connection/contract.ts';
import { Outbox } from '../outbox/outbox.ts';
import { SessionList } from '../sessions/session-list.ts';
import { CacheBackend } from '../storage/cache-backend.ts';
import { Cache, DEFAULT_BUDGET_BYTES } from '../storage/cache.ts';
import type { Tenure } from '../storage/fenced.ts';
import { OutboxStore } from '../storage/outbox-store.ts';
import { schemasFor } from '../storage/schemas.ts';
import { gone } from '../transcript/follower.ts';
import { Residents } from './residents.ts';

const NOT_STORED: ErrorInfo = { code: 'offline', message: 'This is not available offline.' };

export interface EngineOptions {
  readonly account: string;
  readonly adapter: Adapter;
  /** Aborting its signal disposes of the engine. */
  readonly tenure: Tenure;
  readonly cacheBytes?: number;
  /** Something that a tab shows may have changed. With `sessionId`, only that session's snapshot. */
  changed(sessionId?: string): void;
  logError(error: unknown): void;
}

/** One account's parts, and the wires between them. It starts when it is built. */
export class Engine {
  readonly runtime: Runtime;
  readonly signal: AbortSignal;
  readonly adapter: Adapter;
  readonly cache: Cache;
  readonly connection: Connection;
  readonly list: SessionList;
  readonly outbox: Outbox;
  readonly residents: Residents;
  readonly changed: () => void;
  readonly #outboxStore: OutboxStore;

  constructor(options: EngineOptions) {
    const { adapter, tenure } = options;
    const { runtime, signal } = tenure;
    const schemas = schemasFor(options.account);
    const changed = (sessionId?: string): void => {
      if (!signal.aborted) options.changed(sessionId);
    };
    const storageChanged = (cause: unknown): void => {
      if (cause) options.logError(new Error(`IndexedDB failed: ${toInfo(cause).message}`));
      changed();
    };
    this.runtime = runtime;
    this.signal = signal;
    this.adapter = adapter;
    this.changed = changed;

    const backend = new CacheBackend(tenure, schemas.cache, (cause) => {
      this.list.saveAgain();
      for (const [, transcript] of this.residents.all()) transcript.saveAgain();
      storageChanged(cause);
    });
    const cache = new Cache(backend, runtime, options.cacheBytes ?? DEFAULT_BUDGET_BYTES);
    const store = new OutboxStore(tenure, schemas.outbox, {
      makeRoom: () => backend.makeRoom(),
      wiped: () => this.outbox.saveAgain(),
      changed: storageChanged,
    });
    const list = new SessionList(cache, runtime, signal, () => changed());
    const { manager, puller } = list;

    const outbox = new Outbox({
      runtime,
      signal,
      store,
      provisionalRows: adapter.provisionalRows ?? false,
      accepted: (id) => manager.accepted(id),
      created: (summary) => puller.created(summary),
      promptsChanged: (id) => {
        this.residents.review(id);
        changed();
      },
      creationsChanged: () => {
        manager.setLocal(
          outbox.creations.list().map(({ id, title, createdAt }) => {
            return { id, title, blank: true, running: false, updatedAt: createdAt };
          }),
        );
        this.residents.reviewAll();
      },
    });
    const connection = new Connection(adapter, runtime, signal, {
      list: (event) => this.#receive(event),
      changed: () => {
        puller.setHost(connection.host);
        outbox.creations.setHost(connection.host);
        this.residents.reviewAll();
        changed();
      },
    });

    this.cache = cache;
    this.#outboxStore = store;
    this.list = list;
    this.outbox = outbox;
    this.connection = connection;
    this.residents = new Residents({
      runtime,
      signal,
      cache,
      connection,
      manager,
      outbox,
      changed,
    });

    // These reject only once the engine is disposed of.
    cache
      .open()
      // The sessions that tabs have asked for meanwhile are read first, however long the list.
      .then(() => Promise.all([cache.claim(), list.restore()]))
      .catch(ignore);
    outbox.load().catch(ignore);
    connection.run().catch(ignore);
  }

  /** Why the Host cannot be asked for what is not stored. While the first attempt lasts, it may. */
  get unreachable(): ErrorInfo | undefined {
    const { state, error } = this.connection;
    if (state === 'needs-auth') return error;
    return state === 'offline' ? NOT_STORED : undefined;
  }

  status(): WorkerStatus {
    return {
      connection: this.connection.state,
      storage: this.cache.inMemory || this.#outboxStore.failing ? 'memory' : 'disk',
      unsent: this.outbox.unsent,
      error: this.connection.error,
    };
  }

  sessions(): SessionListSnapshot {
    return this.list.view(this.unreachable);
  }

  /** A tab is back, or the network may be: check the connection and the list. */
  wake(): void {
    this.connection.wake();
    this.list.puller.refresh().catch(ignore);
  }

  #receive(event: ListEvent): void {
    this.list.puller.receive(event);
    if (event.type === 'added') {
      // It was asked for before the Host had it.
      const transcript = this.residents.get(event.summary.id);
      if (transcript?.isGone) transcript.repair();
    } else if (event.type === 'deleted') {
      const transcript = this.residents.get(event.id);
      if (transcript) transcript.markGone(gone());
      else this.cache.forget(event.id).catch(ignore);
    }
  }
}
