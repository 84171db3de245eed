import { abortError, deferred, ignore, onAbort } from '../../shared/async.ts';
import { hasCode, ThroughlineError } from '../../shared/errors.ts';
import type { Context } from '../context.ts';
import { isQuotaError, type Database, type Work } from './database.ts';

export const START_LIMIT_MS = 4000;

type Lifetime = Pick<Context, 'runtime' | 'signal'>;

/**
 * A database that opens on demand, reopens once when a transaction fails, and gives up on one that
 * cannot start, as happens behind a frozen worker's write.
 */
export class ReopeningDatabase {
  /** Whether any transaction has found a value under its `firstKey`. */
  hadFirst = false;

  readonly #lifetime: Lifetime;
  readonly #open: () => Promise<Database>;
  #opening: Promise<Database> | undefined;

  constructor(lifetime: Lifetime, open: () => Promise<Database>) {
    this.#lifetime = lifetime;
    this.#open = open;
    onAbort(lifetime.signal, () => this.close());
  }

  /**
   * Every transaction first reads `firstKey`, whose answer shows that it has started. A write waits
   * for that answer and is given the value. A read does not wait, and is given undefined.
   */
  async transact<First, T>(
    mode: 'readonly' | 'readwrite',
    firstKey: string,
    work: (first: First | undefined) => Work<T>,
  ): Promise<T> {
    try {
      return await this.#attempt(mode, firstKey, work);
    } catch (error) {
      if (error instanceof ThroughlineError || isQuotaError(error)) throw error;
      return this.#attempt(mode, firstKey, work);
    }
  }

  async #attempt<First, T>(
    mode: 'readonly' | 'readwrite',
    firstKey: string,
    work: (first: First | undefined) => Work<T>,
  ): Promise<T> {
    const { runtime, signal } = this.#lifetime;
    if (signal.aborted) throw abortError(signal);
    const opening = (this.#opening ??= this.#openAnew());
    const started = deferred();
    let abandoned = false;

    const result = opening.then((db) =>
      db.transact(mode, async (tx) => {
        const first = tx.get<First>(firstKey).then((value) => {
          // The caller was told that nothing was written, so a late start must write nothing.
          if (abandoned || signal.aborted) throw new ThroughlineError('aborted', 'Abandoned.');
          started.resolve();
          this.hadFirst ||= value !== undefined;
          return value;
        });
        if (mode === 'readwrite') return work(await first)(tx);
        return (await Promise.all([first, work(undefined)(tx)]))[1];
      }),
    );
    result.catch(started.reject);

    const cancel = runtime.after(START_LIMIT_MS, () => {
      abandoned = true;
      started.reject(new ThroughlineError('timeout', 'IndexedDB does not answer.'));
    });
    try {
      await started.promise.finally(cancel);
      return await result;
    } catch (error) {
      const broken = hasCode(error, 'timeout') || !(error instanceof ThroughlineError);
      if (broken && !isQuotaError(error) && this.#opening === opening) this.close();
      throw error;
    }
  }

  /** A failure is not remembered, since whatever caused it may pass, a full disk too. */
  #openAnew(): Promise<Database> {
    const opening = this.#open();
    opening.catch(() => this.#opening === opening && this.close());
    return opening;
  }

  close(): void {
    // If opening failed, there is nothing to close, and the transaction has reported it.
    this.#opening?.then((db) => db.close(), ignore);
    this.#opening = undefined;
  }
}
