import { abortable, deferred, type Deferred } from '../../shared/async.ts';

/** Callers that wait for pages. They are settled in step with each page, so none is overfetched. */
export class Waiters {
  readonly #waiting = new Map<Deferred<void>, () => boolean>();

  get any(): boolean {
    return this.#waiting.size > 0;
  }

  async until(done: () => boolean, signal: AbortSignal): Promise<void> {
    const waiter = deferred();
    this.#waiting.set(waiter, done);
    try {
      await abortable(waiter.promise, signal);
    } finally {
      this.#waiting.delete(waiter);
    }
  }

  check(): void {
    for (const [waiter, done] of this.#waiting) {
      if (!done()) continue;
      this.#waiting.delete(waiter);
      waiter.resolve();
    }
  }

  fail(error: unknown): void {
    for (const waiter of this.#waiting.keys()) waiter.reject(error);
    this.#waiting.clear();
  }
}
