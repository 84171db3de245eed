import { setImmediate } from 'node:timers/promises';
import { deferred, ignore, type Deferred } from '../../src/shared/async.ts';
import { backoffMs, realRuntime, sleep } from '../../src/shared/runtime.ts';

const MAX_RETRY_MS = 2000;

export interface LoopOptions {
  /** Ends the loop for good. */
  readonly signal: AbortSignal;
  /** Hears the first failure of each run of them. */
  readonly failed: (error: unknown) => void;
  /** The least time from the start of one pass to the next, in which more work gathers. */
  readonly intervalMs?: number;
}

/**
 * Does its work when asked, one pass at a time, and tries again for as long as that fails. It does
 * not use `Retries`, because a retry is just the next pass, which callers who ask meanwhile share.
 */
export class Loop {
  readonly #work: () => Promise<void>;
  readonly #options: LoopOptions;
  #next: Deferred<void> | undefined;
  #active = false;

  constructor(work: () => Promise<void>, options: LoopOptions) {
    this.#work = work;
    this.#options = options;
  }

  wake(): void {
    void this.pass();
  }

  /** Settles as the next pass does, which begins after this call. */
  pass(): Promise<void> {
    if (!this.#next) {
      this.#next = deferred();
      // Not everyone waits for it, and `failed` has the error.
      this.#next.promise.catch(ignore);
    }
    const { promise } = this.#next;
    if (!this.#active) void this.#run();
    return promise;
  }

  async #run(): Promise<void> {
    const { signal, failed, intervalMs = 0 } = this.#options;
    this.#active = true;
    for (let failures = 0; this.#next;) {
      // Lets all that is asked in one tick share a pass.
      await setImmediate();
      const pass = this.#next;
      this.#next = undefined;
      let nextAt = performance.now() + intervalMs;
      try {
        signal.throwIfAborted();
        await this.#work();
        failures = 0;
        pass.resolve();
      } catch (error) {
        pass.reject(error);
        if (signal.aborted) continue;
        if (failures === 0) failed(error);
        nextAt = performance.now() + Math.min(MAX_RETRY_MS, backoffMs(realRuntime, failures++));
        this.wake();
      }
      const restMs = nextAt - performance.now();
      // An abort only cuts the rest short.
      if (restMs > 0) await sleep(realRuntime, restMs, signal).catch(ignore);
    }
    this.#active = false;
  }
}
