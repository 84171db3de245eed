// Each identity has a slot: a cache and an outbox. The first one that an account meets gets the slot
// with the plain names, and with it whatever was stored before any identity was known. The slot of
// each later one has that identity in its names.

import { ignore } from '../../shared/async.ts';
import { forIdentity } from '../../shared/stored/keys.ts';
import type { IdentityRecord } from '../../shared/stored/records.ts';
import type { Cache } from '../storage/cache.ts';
import type { Schema } from '../storage/database.ts';
import type { Kind, Slot } from '../storage/owned.ts';
import { schemasFor } from '../storage/schemas.ts';
import { Identities } from './identities.ts';
import type { AccountContext, WorkerSettings } from './platform.ts';
import { Store } from './store.ts';

/** Stands for a Host whose adapter names no identity. */
const UNNAMED = '';
/** Only this many identities, the most recently seen, keep their history. Unsent prompts all stay. */
const MAX_IDENTITIES = 8;
const KINDS = ['cache', 'outbox'] as const;

/** An account's stores, by identity. */
export class AccountStores {
  /** A worker has to show something before it knows whose, so this one is opened ahead of its identity. */
  readonly initial: Store;

  readonly #account: string;
  readonly #settings: WorkerSettings;
  readonly #context: AccountContext;
  readonly #identities: Identities;
  readonly #byIdentity = new Map<string, Store>();
  readonly #caches = new Set<Cache>();
  #initialIdentity: string | undefined;
  #lastAnswered: string | undefined;
  #recordApplied = false;

  constructor(account: string, settings: WorkerSettings, context: AccountContext) {
    this.#account = account;
    this.#settings = settings;
    this.#context = context;
    this.#identities = new Identities(context, account);
    this.initial = this.#open(() => this.#initialIdentity);
  }

  all(): Store[] {
    return this.#initialIdentity === undefined ? [this.initial] : [...this.#byIdentity.values()];
  }

  identityOf(store: Store): string | undefined {
    return [...this.#byIdentity].find(([, each]) => each === store)?.[0];
  }

  /** The one place where an identity gets its store, which it then keeps. */
  of(identity: string): Store {
    const known = this.#byIdentity.get(identity);
    if (known) return known;
    // A Host that names nobody uses the first slot for as long as no named one has.
    if (identity === UNNAMED && this.#first === undefined) return this.initial;
    const isInitial = this.#initialIdentity === undefined;
    const store = isInitial ? this.initial : this.#open(() => identity);
    this.#initialIdentity ??= identity;
    this.#byIdentity.set(identity, store);
    if (isInitial) this.#context.tell({ topic: 'identity' });
    else store.load();
    return store;
  }

  /** The store of an identity that a tab showed. The record goes first, since it says who shows now. */
  async named(identity: string): Promise<Store> {
    if (!this.#byIdentity.has(identity)) await this.read().catch(ignore);
    return this.of(identity);
  }

  /** Whether it is certain that the account has no other store than `initial`. */
  async isSingle(): Promise<boolean> {
    await this.read().catch(ignore);
    return this.#recordApplied && this.all().every((store) => store === this.initial);
  }

  /** The store of the Host that has just answered. */
  answered(identity: string | undefined): Store {
    return this.of((this.#lastAnswered = identity ?? UNNAMED));
  }

  /** Reads the record, and opens the stores that it lists. No database opens before that. */
  async read(): Promise<IdentityRecord> {
    const record = await this.#identities.read();
    this.#context.signal.throwIfAborted();
    if (this.#recordApplied) return record;
    this.#recordApplied = true;
    for (const identity of [this.#lastAnswered, ...record.seen, record.seen[0] ?? record.first]) {
      if (identity !== undefined) this.of(identity);
    }
    return record;
  }

  /** The unsent prompts of all identities. Undefined if some of them cannot be read. */
  async countUnsent(): Promise<number | undefined> {
    // If the record cannot be read, nor can any outbox.
    await this.read().catch(ignore);
    const known = await Promise.all(this.all().map(({ outbox }) => outbox.isKnown()));
    return known.every(Boolean) ? this.unsent : undefined;
  }

  get unsent(): number {
    return this.all().reduce((sum, { outbox }) => sum + outbox.unsent.prompts, 0);
  }

  /** The names of all databases that this worker may have opened for the account. */
  databaseNames(): string[] {
    const schemas = schemasFor(this.#account);
    const later = [...this.#byIdentity.keys()];
    return KINDS.map((kind) => schemas[kind].name)
      .flatMap((name) => [name, ...later.map((identity) => forIdentity(name, identity))])
      .concat(schemas.identities.name);
  }

  /** Makes the store that `shown` gives the one that shows offline, and retires the longest unseen. */
  async recordShown(shown: () => Store): Promise<void> {
    await this.read();
    const { params } = this.#settings;
    await this.#identities.update((before) => {
      const isNew = Object.keys(params).length > 0 || before.params !== undefined;
      const record = isNew ? { ...before, params } : before;
      const identity = this.identityOf(shown());
      return identity === undefined ? record : this.#listing(record, identity, 'first');
    });
    for (const identity of this.#identities.record!.seen.slice(MAX_IDENTITIES)) {
      const store = this.#byIdentity.get(identity);
      if (store && (await store.outbox.isKnown()) && store !== shown())
        await this.#retire(identity, store);
    }
  }

  /** Whose the first slot is. If the record names nobody, that is the first whom this worker met. */
  get #first(): string | undefined {
    return this.#identities.record?.first ?? this.#initialIdentity;
  }

  #open(identityOf: () => string | undefined): Store {
    // A prompt is written before it is sent, so none is sent for an identity that is not on record.
    const onRecord = async (): Promise<string | undefined> => {
      const { seen } = await this.read();
      const identity = identityOf();
      if (identity === undefined || seen.includes(identity)) return identity;
      await this.#identities.update((record) => this.#listing(record, identity, 'last'));
      return identity;
    };
    const slot: Slot = {
      schema: async (kind) => {
        const { first } = await this.read();
        // A later slot with no record beside it reads as a lost record, and nobody then gets the first.
        if (first === undefined && identityOf() !== this.#first) await onRecord();
        return this.#schema(kind, identityOf());
      },
      identity: onRecord,
    };
    return new Store(this.#context, this.#settings, slot, this.#caches);
  }

  #schema(kind: Kind, identity: string | undefined): Schema {
    const schema = schemasFor(this.#account)[kind];
    if (identity === undefined || identity === this.#first) return schema;
    return { ...schema, name: forIdentity(schema.name, identity) };
  }

  /** The record with that identity in it. One that is there already is never moved to the last place. */
  #listing(record: IdentityRecord, identity: string, place: 'first' | 'last'): IdentityRecord {
    const first = this.#first!;
    const known = record.first === undefined ? [first] : record.seen;
    const seen = place === 'first' ? [identity, ...known] : [...known, identity];
    return { ...record, first, seen: [...new Set(seen)] };
  }

  async #retire(identity: string, store: Store): Promise<void> {
    const remove = (kind: Kind): Promise<void> =>
      this.#context.disk.remove(this.#schema(kind, identity).name);
    if (store.outbox.operations.all().length > 0) return remove('cache');
    store.close();
    this.#byIdentity.delete(identity);
    await Promise.all(KINDS.map(remove));
    await this.#identities.update((record) => ({
      ...record,
      seen: record.seen.filter((other) => other !== identity || this.#byIdentity.has(other)),
    }));
  }
}
