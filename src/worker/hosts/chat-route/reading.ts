import type { Runtime } from '../../../shared/runtime.ts';

/** How long an asking may go unanswered before it is repeated. */
const PATIENCE_MS = 60_000;

/** One thing that is asked of the server again and again. Only the newest asking's answer counts. */
export class Reading<T> {
  /** When the answer that counts was asked for. */
  askedAt = -Infinity;

  readonly #runtime: Runtime;
  readonly #ask: () => Promise<T>;
  readonly #apply: (answer: T) => void;
  #pending: Promise<void> | undefined;
  #pendingSince = 0;
  #patienceMs = PATIENCE_MS;
  #askings = 0;

  constructor(runtime: Runtime, ask: () => Promise<T>, apply: (answer: T) => void) {
    this.#runtime = runtime;
    this.#ask = ask;
    this.#apply = apply;
  }

  isNewerThan(ageMs: number): boolean {
    return Math.abs(this.#runtime.now() - this.askedAt) < ageMs;
  }

  /** What has been read, or is being read, no longer counts. */
  outdate(): void {
    this.askedAt = -Infinity;
    this.#pending = undefined;
    this.#askings++;
  }

  /** Asks only if no answer counts, or it is this old. */
  async ensure(ageMs = Infinity): Promise<void> {
    if (!this.isNewerThan(ageMs)) await this.refresh();
  }

  /**
   * Shares an asking that is under way. An old one may be on a dead connection, or only slow, so
   * it is repeated, and whichever answers first counts.
   */
  refresh(): Promise<void> {
    if (!this.#pending) return this.renew();
    if (this.#runtime.now() - this.#pendingSince < this.#patienceMs) return this.#pending;
    this.#patienceMs = 2 * (this.#runtime.now() - this.#pendingSince);
    return (this.#pending = Promise.race([this.#pending, this.#read()]));
  }

  /** Resolves with an answer that was asked for no earlier than this call. */
  renew(): Promise<void> {
    this.#askings++;
    this.#pendingSince = this.#runtime.now();
    this.#patienceMs = PATIENCE_MS;
    return (this.#pending = this.#read());
  }

  #read(): Promise<void> {
    const asking = this.#askings;
    const askedAt = this.#runtime.now();
    return Promise.allSettled([this.#ask()]).then(([outcome]) => {
      if (asking !== this.#askings) return this.#pending ?? this.ensure();
      this.#askings++;
      this.#pending = undefined;
      if (outcome.status === 'rejected') throw outcome.reason;
      this.askedAt = askedAt;
      return this.#apply(outcome.value);
    });
  }
}
