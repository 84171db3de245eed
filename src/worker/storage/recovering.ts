import { ignoreOnceAborted } from '../../shared/async.ts';
import type { Context } from '../context.ts';
import type { Schema } from './database.ts';
import { FencedDatabase, type Tenure } from './owned.ts';

/** The size of the test write. The cache's is large, so that a nearly full disk does not pass. */
const PROBE_CHARS = { cache: 64 * 1024, outbox: 1 };

export type StorageContext = Context & Tenure;

/**
 * A database that, after a failure, tries a test write until one works. It emits `storage` when it
 * fails, recovers or is deleted, and its users then write again whatever may have been lost.
 */
export class RecoveringDatabase extends FencedDatabase {
  failing = false;
  readonly #context: StorageContext;
  readonly #database: keyof typeof PROBE_CHARS;
  #probing = false;
  #failures = 0;

  constructor(context: StorageContext, database: keyof typeof PROBE_CHARS, schema: Schema) {
    const wiped = (): void => context.bus.emit({ type: 'storage', database });
    // A lost connection is reported as a deletion too. While offline there may be no write to
    // discover that waiting prompts or a kept session are gone.
    super(context, schema, wiped, wiped);
    this.#context = context;
    this.#database = database;
  }

  failed(cause: unknown): void {
    if (this.failing || this.#context.signal.aborted) return;
    this.failing = true;
    this.#context.bus.emit({ type: 'storage', database: this.#database, cause });
    if (!this.#probing) this.#probe(cause).catch(ignoreOnceAborted(this.#context.signal));
  }

  worked(): void {
    if (!this.failing) return;
    this.failing = false;
    this.#context.bus.emit({ type: 'storage', database: this.#database });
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
