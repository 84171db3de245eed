import { ignore, Queue } from '../../shared/async.ts';
import { backoffMs, sleep } from '../../shared/runtime.ts';
import { isQuotaError, type Schema, type Work } from './database.ts';
import { FencedDatabase, type Tenure } from './fenced.ts';
import { MemoryDatabase } from './memory.ts';
import { chooseVictims, deleteHistories, listUsage, totalBytes } from './usage.ts';

/** More than the smallest write, so that a full disk is not taken for a mended one. */
const PROBE_CHARS = 64 * 1024;

/**
 * Where the cache's transactions run, strictly in order, so that a read sees every earlier write.
 * When IndexedDB fails for good they run in memory, until it works again.
 */
export class CacheBackend {
  readonly #disk: FencedDatabase;
  readonly #tenure: Tenure;
  readonly #onReset: (cause?: unknown) => void;
  readonly #queue = new Queue();
  #memory: MemoryDatabase | undefined;
  #failures = 0;

  /** `onReset` says that what was written before may not be there. */
  constructor(tenure: Tenure, schema: Schema, onReset: (cause?: unknown) => void) {
    this.#disk = new FencedDatabase(tenure, schema, onReset);
    this.#tenure = tenure;
    this.#onReset = onReset;
  }

  get inMemory(): boolean {
    return this.#memory !== undefined;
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
          if (!isQuotaError(error) || !(await this.#evict(false))) throw error;
        }
      }
    });
  }

  /** Frees some disk for the outbox, and says whether there was any to free. */
  makeRoom(): Promise<boolean> {
    return this.#queue.run(() => this.#evict(true)).catch(() => false);
  }

  #run<T>(mode: 'readonly' | 'readwrite', work: Work<T>, onDisk: () => Promise<T>): Promise<T> {
    return this.#queue.run(async () => {
      if (!this.#memory) {
        try {
          return await onDisk();
        } catch (error) {
          if (this.#tenure.signal.aborted) throw error;
          this.#memory = new MemoryDatabase();
          this.#onReset(error);
          this.#returnToDisk().catch(ignore);
        }
      }
      return this.#memory.transact(mode, work);
    });
  }

  #evict(evenKept: boolean): Promise<boolean> {
    return this.#disk.purge(async (tx) => {
      const victims = chooseVictims(await listUsage(tx), (await totalBytes(tx)) / 4, evenKept);
      if (victims.length > 0) deleteHistories(tx, victims);
      return victims.length > 0;
    });
  }

  async #returnToDisk(): Promise<void> {
    const { runtime, signal } = this.#tenure;
    for (let works = false; !works;) {
      await sleep(runtime, 4 * backoffMs(runtime, this.#failures++), signal);
      works = await this.#disk
        .write(async (tx) => tx.put('probe', 'x'.repeat(PROBE_CHARS)))
        .then(() => this.#disk.write(async (tx) => tx.delete('probe')))
        .then(
          () => true,
          () => false,
        );
    }
    await this.#queue.run(async () => {
      this.#memory = undefined;
      this.#onReset();
    });
  }
}
