import { ignore, Queue } from '../../shared/async.ts';
import type { Usage } from '../../shared/stored/records.ts';
import { isQuotaError, type Schema, type Work } from './database.ts';
import { MemoryDatabase } from './memory.ts';
import { RecoveringDatabase, type StorageContext } from './recovering.ts';
import {
  bytesOf,
  chooseVictims,
  deleteHistories,
  listUsage,
  putWishAlone,
  totalBytes,
} from './usage.ts';

/** How long downloads wait before they try a full disk again. */
const FULL_MS = 60_000;

export interface Need {
  readonly evenKept?: boolean;
  /** Nothing is evicted unless it frees this much. Without it, a quarter of the cache goes. */
  readonly bytes?: number;
}

/**
 * Where the cache's transactions run, strictly in order, so that a read sees every earlier write.
 * While IndexedDB fails they run in memory.
 */
export class CacheDatabase {
  /** The sessions that tabs have open, whose history goes last. */
  readonly open = new Set<string>();
  /** Whether the disk has lately been found full, with nothing left that may be evicted. */
  full = false;

  readonly #disk: RecoveringDatabase;
  readonly #context: StorageContext;
  readonly #queue = new Queue();
  #memory: MemoryDatabase | undefined;

  constructor(context: StorageContext, schema: Schema) {
    this.#disk = new RecoveringDatabase(context, 'cache', schema);
    this.#context = context;
  }

  get inMemory(): boolean {
    return this.#disk.failing;
  }

  read<T>(work: Work<T>): Promise<T> {
    return this.#run('readonly', work, () => this.#disk.read(work));
  }

  write<T>(work: Work<T>): Promise<T> {
    return this.#run('readwrite', work, async () => {
      for (;;) {
        try {
          return await this.#disk.write(work);
        } catch (error) {
          if (!isQuotaError(error) || !(await this.#evict({}))) throw error;
        }
      }
    });
  }

  /** For what is not worth an eviction, or a move to memory: on a full disk it is not written. */
  writeIfRoom(work: Work<unknown>): Promise<unknown> {
    return this.#run('readwrite', work, () =>
      this.#disk.write(work).catch((error: unknown) => {
        if (!isQuotaError(error)) throw error;
      }),
    );
  }

  /** Frees some disk for the outbox, and says whether there was any to free. */
  makeRoom(need: Need): Promise<boolean> {
    // A cache that cannot be purged has no room to give.
    return this.#queue.run(() => this.#evict(need)).catch(() => false);
  }

  #run<T>(mode: 'readonly' | 'readwrite', work: Work<T>, onDisk: () => Promise<T>): Promise<T> {
    return this.#queue.run(async () => {
      if (!this.inMemory) {
        this.#memory = undefined;
        try {
          return await onDisk();
        } catch (error) {
          if (this.#context.signal.aborted) throw error;
          if (isQuotaError(error)) this.#foundFull();
          this.#disk.failed(error);
        }
      }
      return (this.#memory ??= new MemoryDatabase()).transact(mode, work);
    });
  }

  #foundFull(): void {
    if (this.full) return;
    this.full = true;
    this.#context.runtime.after(FULL_MS, () => {
      this.full = false;
      this.#context.bus.emit({ type: 'storage', database: 'cache' });
    });
  }

  async #evict({ evenKept = false, bytes }: Need): Promise<boolean> {
    const victims = await this.#disk.purge(async (tx) => {
      const usages = (await listUsage(tx)).filter((usage) => usage.bytes > 0);
      const tiers: ((usage: Usage) => boolean)[] = [
        ({ id, kept }) => !kept && !this.open.has(id),
        ({ kept }) => !kept,
        () => evenKept,
      ];
      const candidates = tiers.map((tier) => usages.filter(tier)).find(({ length }) => length > 0);
      const chosen = chooseVictims(candidates ?? [], bytes ?? (await totalBytes(tx)) / 4);
      if (chosen.length === 0 || bytesOf(chosen) < (bytes ?? 0)) return [];
      deleteHistories(tx, chosen);
      return chosen;
    });
    const kept = victims.filter((usage) => usage.kept);
    if (kept.length > 0) {
      this.#foundFull();
      // Remember that these sessions are to be kept offline, so that they are downloaded again. If
      // even that small write fails, it is given up: the room was made for a prompt, which matters
      // more.
      await this.#disk
        .write(async (tx) => kept.forEach((usage) => putWishAlone(tx, usage)))
        .catch(ignore);
    }
    for (const { id } of victims) this.#context.bus.emit({ type: 'evicted', id });
    return victims.length > 0;
  }
}
