import { ignoreOnceAborted } from '../../shared/async.ts';
import type { Context } from '../changes.ts';
import type { Schema } from './database.ts';
import { FencedDatabase, type Tenure } from './fenced.ts';

/** For the cache, more than the smallest write, so that a full disk is not taken for a mended one. */
const PROBE_CHARS = { cache: 64 * 1024, outbox: 1 };

export type StorageContext = Context & Tenure;

/**
 * How both databases get over a failure: they probe until a write works. Each turn of events is a
 * `storage` change, on which whoever uses the database writes again what it may have lost.
 */
export class RecoveringDatabase extends FencedDatabase {
  failing = false;
  readonly #context: StorageContext;
  readonly #database: keyof typeof PROBE_CHARS;
  #probing = false;
  #failures = 0;

  constructor(context: StorageContext, database: keyof typeof PROBE_CHARS, schema: Schema) {
    const wiped = (): void => context.changes.emit({ topic: 'storage', database });
    // Offline, no write would come to find that the waiting prompts, or a kept session, are gone.
    super(context, schema, wiped, wiped);
    this.#context = context;
    this.#database = database;
  }

  failed(cause: unknown): void {
    if (this.failing || this.#context.signal.aborted) return;
    this.failing = true;
    this.#context.changes.emit({ topic: 'storage', database: this.#database, cause });
    if (!this.#probing) this.#probe(cause).catch(ignoreOnceAborted(this.#context.signal));
  }

  worked(): void {
    if (!this.failing) return;
    this.failing = false;
    this.#context.changes.emit({ topic: 'storage', database: this.#database });
  }

  async #probe(error: unknown): Promise<void> {
    const { retries, signal } = this.#context;
    const filler = 'x'.repeat(PROBE_CHARS[this.#database]);
    // A disk that passes the probe and then fails again is left alone for longer each time.
    const after = { error, failures: this.#failures++ };
    this.#probing = true;
    await retries.run(`Writing the ${this.#database}`, { signal, after }, async () => {
      if (!this.failing) return;
      await this.write(async (tx) => tx.put('probe', filler));
      await this.write(async (tx) => tx.delete('probe'));
    });
    this.#probing = false;
    this.worked();
  }
}
