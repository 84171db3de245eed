import { childOf, ignoreOnceAborted, Queue } from '../../shared/async.ts';
import { within } from '../context.ts';
import { Outbox } from '../outbox/outbox.ts';
import { Cache } from '../storage/cache.ts';
import type { Identities, Ownership } from './identities.ts';
import { OutboxStore } from '../storage/outbox-store.ts';
import type { StorageContext } from '../storage/recovering.ts';
import type { schemasFor } from '../storage/schemas.ts';
import type { Platform, WorkerSettings } from './platform.ts';

export interface AccountContext extends StorageContext, Platform {
  /** Set in the service worker, which has the account only while no tab does. */
  readonly guest?: boolean;
}

interface IdentityStoreOptions {
  readonly context: AccountContext;
  readonly settings: WorkerSettings;
  readonly schemas: ReturnType<typeof schemasFor>;
  readonly identities: Identities;
  /** The caches of all the account's identities. Any of them may be evicted to save a prompt. */
  readonly caches: Set<Cache>;
}

/**
 * All that is stored for one identity. While another identity shows, this store still accepts and
 * counts its own prompts.
 */
export class IdentityStore implements Ownership {
  identity: string | undefined;
  readonly context: AccountContext;
  readonly cache: Cache;
  readonly outbox: Outbox;
  /** Keeps operations in their order while one of them waits to learn what the Host supports. */
  readonly arrivals = new Queue();
  readonly #lifetime: AbortController;
  readonly #caches: Set<Cache>;

  constructor(
    identity: string | undefined,
    { context: parent, settings, schemas, identities, caches }: IdentityStoreOptions,
  ) {
    this.identity = identity;
    this.#lifetime = childOf(parent.signal);
    const context = { ...within(parent, this.#lifetime.signal), disk: identities.diskFor(this) };
    this.context = context;
    this.cache = new Cache(context, schemas.cache, settings.cacheBytes);
    this.#caches = caches.add(this.cache);
    this.outbox = new Outbox(context, {
      store: new OutboxStore(context, schemas.outbox, caches),
      locks: context.locks,
      provisionalRows: settings.adapter.provisionalRows ?? false,
    });
    this.outbox.load().catch(ignoreOnceAborted(context.signal));
  }

  close(): void {
    this.#caches.delete(this.cache);
    this.#lifetime.abort();
  }
}
