import { childOf, ignoreOnceAborted, Queue } from '../../shared/async.ts';
import { Outbox } from '../outbox/outbox.ts';
import { Cache } from '../storage/cache.ts';
import type { Slot } from '../storage/owned.ts';
import type { AccountContext, WorkerSettings } from './platform.ts';

/**
 * All that is stored in one slot. While another identity shows, it still accepts and counts its own
 * prompts.
 */
export class Store {
  readonly context: AccountContext;
  readonly cache: Cache;
  readonly outbox: Outbox;
  /** Keeps operations in their order while one of them waits to learn what the Host supports. */
  readonly arrivals = new Queue();
  readonly #lifetime: AbortController;
  readonly #caches: Set<Cache>;

  /** `caches` are those of all the account's stores. Any of them may be evicted to save a prompt. */
  constructor(parent: AccountContext, settings: WorkerSettings, slot: Slot, caches: Set<Cache>) {
    this.#lifetime = childOf(parent.signal);
    const context = { ...parent, signal: this.#lifetime.signal };
    this.context = context;
    this.cache = new Cache(context, slot, settings.cacheBytes);
    this.#caches = caches.add(this.cache);
    this.outbox = new Outbox(context, {
      slot,
      cache: this.cache,
      caches,
      provisionalRows: settings.adapter.provisionalRows ?? false,
      onChange: () => context.tell({ topic: 'status' }),
    });
  }

  load(): void {
    this.outbox.load().catch(ignoreOnceAborted(this.context.signal));
  }

  close(): void {
    this.#caches.delete(this.cache);
    this.#lifetime.abort();
  }
}
