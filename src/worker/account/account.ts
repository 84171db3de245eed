import { ignoreOnceAborted } from '../../shared/async.ts';
import type { WorkerStatus } from '../../shared/snapshots.ts';
import { Connector } from '../connection/connector.ts';
import { Engine } from './engine.ts';
import type { AccountContext, WorkerSettings } from './platform.ts';
import type { Store } from './store.ts';
import { AccountStores } from './stores.ts';

/**
 * One account: its connection, a store for each Host and user that has answered there, and an
 * Engine on the store of the one that answered last.
 */
export class Account {
  readonly name: string;
  readonly settings: WorkerSettings;
  readonly context: AccountContext;
  readonly connector: Connector;
  readonly stores: AccountStores;
  engine: Engine;

  constructor(name: string, settings: WorkerSettings, context: AccountContext) {
    this.name = name;
    this.settings = settings;
    this.context = context;
    this.stores = new AccountStores(name, settings, context);
    this.connector = new Connector(settings.adapter, context, {
      isSending: () => this.engine.store.outbox.isSending,
      reached: (identity) => this.#show(this.stores.answered(identity)),
      listEvent: (event) => this.engine.receive(event),
      changed: () => this.engine.connectionChanged(),
    });
    this.engine = new Engine(this.stores.initial, this.connector, settings);
  }

  /** Reads what is stored. */
  open(): void {
    this.stores.initial.load();
    this.engine.start();
    this.#recordShown();
  }

  connect(): void {
    this.connector.run().catch(ignoreOnceAborted(this.signal));
  }

  get signal(): AbortSignal {
    return this.context.signal;
  }

  /** Whose data the tabs show. Undefined for as long as no adapter has named anybody. */
  get identity(): string | undefined {
    return this.stores.identityOf(this.engine.store);
  }

  status(): WorkerStatus {
    const { cache, outbox } = this.engine.store;
    return {
      connection: this.connector.state,
      storage: cache.inMemory || outbox.store.failing ? 'memory' : 'disk',
      unsent: outbox.unsent.prompts,
      unsentChanges: outbox.unsent.errands,
      supports: outbox.supports,
      identity: this.identity,
      unsentElsewhere: this.stores.unsent - outbox.unsent.prompts,
      error: this.connector.error,
    };
  }

  #show(store: Store): void {
    if (store !== this.engine.store) {
      this.engine.end();
      this.engine = new Engine(store, this.connector, this.settings);
      this.engine.start();
      this.context.tell({ topic: 'identity' });
    }
    this.#recordShown();
  }

  #recordShown(): void {
    const { retries, signal, guest } = this.context;
    // A guest changes nothing about what the tabs will show, and drops no store.
    if (guest) return;
    retries
      .run('Recording identities', { signal }, () =>
        this.stores.recordShown(() => this.engine.store),
      )
      .catch(ignoreOnceAborted(signal));
  }
}
