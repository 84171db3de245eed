import { abortable, deferred } from '../../shared/async.ts';
import type { ConformanceDriver } from './driver.ts';
import { Ledger } from './ledger.ts';

const POLL_MS = 40;

/** One run of one case: its deadline, and a place for listeners to report what they catch. */
export class Trial {
  readonly driver: ConformanceDriver;
  readonly ledger = new Ledger();
  readonly #end = new AbortController();
  readonly #failure = deferred<never>();
  #awaited: string | undefined;

  constructor(driver: ConformanceDriver) {
    this.driver = driver;
  }

  /** Aborts when the case ends, which closes its connections. */
  get signal(): AbortSignal {
    return this.#end.signal;
  }

  async run(body: (trial: Trial) => Promise<void>): Promise<void> {
    const { timeoutMs = 30_000 } = this.driver;
    const deadline = setTimeout(() => {
      const awaited = this.#awaited ?? 'a call to the adapter or the driver returns';
      this.#failure.reject(new Error(`Waited ${timeoutMs} ms in vain until ${awaited}.`));
    }, timeoutMs);
    try {
      await Promise.race([body(this), this.#failure.promise]);
      this.ledger.assertUnchanged();
    } finally {
      clearTimeout(deadline);
      this.#end.abort();
    }
  }

  /** Fails the case if `task` does. An adapter could swallow what its listener throws. */
  guard(task: () => Promise<void> | void): void {
    (async () => task())().catch(this.#failure.reject);
  }

  /** Polls `find` until it gives something. An `Error` stands for "not yet", and says why. */
  async until<T>(
    what: string,
    find: () => Promise<T | Error> | T | Error,
  ): Promise<NonNullable<T>> {
    for (;;) {
      this.#awaited ??= what;
      const found = await abortable(Promise.resolve(find()), this.signal);
      if (found && !(found instanceof Error)) {
        this.#awaited = undefined;
        return found;
      }
      this.#awaited = found instanceof Error ? `${what}: ${found.message}` : what;
      await this.pause();
    }
  }

  pause(): Promise<void> {
    return abortable(new Promise((resolve) => setTimeout(resolve, POLL_MS)), this.signal);
  }
}

export interface Case {
  readonly name: string;
  readonly applies?: (driver: ConformanceDriver) => unknown;
  readonly body: (trial: Trial) => Promise<void>;
}
