import { deferred, ignore, ignoreOnceAborted } from '../../shared/async.ts';
import type { WorkerStatus } from '../../shared/snapshots.ts';
import { forIdentity } from '../../shared/stored/keys.ts';
import type { Change } from '../context.ts';
import { Connector } from '../connection/connector.ts';
import { Demand } from '../connection/demand.ts';
import type { Cache } from '../storage/cache.ts';
import { Identities, UNNAMED } from './identities.ts';
import { schemasFor } from '../storage/schemas.ts';
import { Engine } from './engine.ts';
import { IdentityStore, type AccountContext } from './store.ts';
import type { WorkerSettings } from './platform.ts';

/**
 * Only this many identities, the most recently seen, keep their history. Unsent prompts all stay.
 */
const MAX_IDENTITIES = 8;

/**
 * One account: its connection, a store for each Host and user that has answered there, and an
 * Engine on the store of the one that answered last.
 */
export class Account {
  readonly name: string;
  readonly settings: WorkerSettings;
  readonly context: AccountContext;
  readonly connector: Connector;
  engine: Engine;

  readonly #demand = new Demand(() => this.engine.store.outbox.isSending);
  readonly #identities: Identities;
  readonly #stores = new Set<IdentityStore>();
  readonly #caches = new Set<Cache>();
  /** Resolves once the record of identities is read, or once that has failed for the first time. */
  readonly #firstRead: Promise<unknown>;
  readonly #allOpen = deferred();

  constructor(name: string, settings: WorkerSettings, context: AccountContext) {
    this.name = name;
    this.settings = settings;
    this.context = context;
    this.#identities = new Identities(context, schemasFor(name).identities);
    this.connector = new Connector(settings.adapter, this.#demand, context);
    // The stores meet the same failure, and report it.
    this.#firstRead = this.#identities.read().catch(ignore);
    this.engine = new Engine(this.#open(undefined), this.connector, settings);
    context.bus.listen(context.signal, (change) => this.#hear(change));
    this.#review();
  }

  connect(): void {
    this.connector.run().catch(ignoreOnceAborted(this.signal));
  }

  get signal(): AbortSignal {
    return this.context.signal;
  }

  /** Whose data the tabs show. Undefined for as long as no adapter has named anybody. */
  get identity(): string | undefined {
    return this.#isNobodys(this.engine.store) ? undefined : this.engine.store.identity;
  }

  get stores(): IdentityStore[] {
    return Array.from(this.#stores);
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
      unsentElsewhere: this.#unsent() - outbox.unsent.prompts,
      error: this.connector.error,
    };
  }

  /** The store of the identity that a tab showed. */
  async storeOf(identity: string | undefined): Promise<IdentityStore> {
    const { store } = this.engine;
    if (identity === undefined || identity === store.identity) return store;
    await this.#firstRead;
    // The current store is given to this identity only if no Host has answered for it yet.
    const found = this.#claim(identity, this.engine.store.identity === undefined);
    this.#review();
    return found;
  }

  /** Waits for the record of identities to be read, however long that takes. */
  async allStores(): Promise<IdentityStore[]> {
    await this.#allOpen.promise;
    return this.stores;
  }

  /** The store that an operation has been through, if the account has more than one. */
  async storeThatHad(sessionId: string, id: string): Promise<IdentityStore | undefined> {
    await this.#firstRead;
    this.#openAllSeen();
    const { stores } = this;
    if (stores.length < 2) return undefined;
    const had = await Promise.all(stores.map(({ outbox }) => outbox.hasHad(sessionId, id)));
    return stores[had.indexOf(true)];
  }

  /** The unsent prompts of all its identities. Undefined if some of them cannot be read. */
  async countUnsent(): Promise<number | undefined> {
    await this.#firstRead;
    this.#openAllSeen();
    const known = await Promise.all(this.stores.map(({ outbox }) => outbox.isKnown()));
    return known.every(Boolean) ? this.#unsent() : undefined;
  }

  /** The names of all databases that this worker may have opened for the account. */
  databaseNames(): string[] {
    const { cache, outbox, identities } = schemasFor(this.name);
    const later = this.stores.flatMap(({ identity }) => identity ?? []);
    return [cache, outbox]
      .flatMap(({ name }) => [name, ...later.map((identity) => forIdentity(name, identity))])
      .concat(identities.name);
  }

  #hear(change: Change): void {
    if (change.type === 'reached') this.#reached(change.identity ?? UNNAMED);
    else if (change.type === 'list-event') this.engine.receive(change.event);
    else if (change.type === 'outbox') this.#demand.changed.ring();
    else if (change.type === 'connection') this.engine.setConnection(this.connector.connection);
  }

  #reached(identity: string): void {
    const before = this.engine;
    const store = this.#claim(identity, this.#isNobodys(before.store));
    if (store !== before.store) {
      before.end();
      this.engine = new Engine(store, this.connector, this.settings);
    }
    this.context.bus.emit({ type: 'identity' });
    this.#review();
  }

  /**
   * Finds or opens that identity's store. With `mayAdopt`, a store that belongs to nobody yet is
   * given to it, along with whatever was saved there before any identity was known.
   */
  #claim(identity: string, mayAdopt: boolean): IdentityStore {
    const { store } = this.engine;
    store.identity ??= this.#identities.record?.seen[0];
    const own = this.stores.find((other) => other.identity === identity);
    if (own) return own;
    if (identity !== UNNAMED) this.#identities.firstHere ??= identity;
    if (!mayAdopt || !this.#isNobodys(store)) return this.#open(identity);
    store.identity = identity;
    return store;
  }

  #isNobodys({ identity }: IdentityStore): boolean {
    const { record } = this.#identities;
    return identity === undefined || (identity === UNNAMED && record?.first === undefined);
  }

  #open(identity: string | undefined): IdentityStore {
    const { context, settings } = this;
    const store = new IdentityStore(identity, {
      context,
      settings,
      schemas: schemasFor(this.name),
      identities: this.#identities,
      caches: this.#caches,
    });
    this.#stores.add(store);
    return store;
  }

  #openAllSeen(): void {
    const seen = this.#identities.record?.seen ?? [];
    this.engine.store.identity ??= seen[0];
    for (const identity of seen) {
      if (!this.stores.some((store) => store.identity === identity)) this.#open(identity);
    }
  }

  #unsent(): number {
    return this.stores.reduce((sum, { outbox }) => sum + outbox.unsent.prompts, 0);
  }

  /** Brings the record of identities and the stores in line with each other. */
  #review(): void {
    const { retries, signal, bus } = this.context;
    const review = async (): Promise<void> => {
      await this.#identities.read();
      this.#openAllSeen();
      this.#allOpen.resolve();
      bus.emit({ type: 'identity' });
      // A guest changes nothing about what the tabs will show, and drops no store.
      if (this.context.guest) return;
      await this.#identities.setParams(this.settings.params);
      const { identity } = this.engine.store;
      if (identity !== undefined) await this.#identities.markSeen(identity);
      for (const old of this.#identities.record!.seen.slice(MAX_IDENTITIES))
        await this.#retire(old);
    };
    retries.run('Recording identities', { signal }, review).catch(ignoreOnceAborted(this.signal));
  }

  async #retire(identity: string): Promise<void> {
    const store = this.stores.find((other) => other.identity === identity);
    if (!store || !(await store.outbox.isKnown()) || store === this.engine.store) return;
    const { disk } = this.context;
    const { cache, outbox } = schemasFor(this.name);
    const nameOf = (name: string): string => this.#identities.nameOf(name, identity);
    if (store.outbox.operations.all().length > 0) return disk.remove(nameOf(cache.name));
    store.close();
    this.#stores.delete(store);
    await Promise.all([cache, outbox].map(({ name }) => disk.remove(nameOf(name))));
    if (!this.stores.some((other) => other.identity === identity))
      await this.#identities.forget(identity);
  }
}
