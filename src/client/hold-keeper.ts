import { abortable, ignore, onAbort } from '../shared/async.ts';
import { hasCode } from '../shared/errors.ts';
import type { Calls } from './calls.ts';
import type { Link, LinkOptions } from './link/link.ts';

/** This tab's holds on prompts. Each is a lock, so that any worker can tell when the tab is gone. */
export class HoldKeeper {
  readonly #link: Link;
  readonly #calls: Calls;
  readonly #options: Pick<LinkOptions, 'runtime' | 'locks'>;
  readonly #held = new Set<() => void>();

  constructor(link: Link, calls: Calls, options: Pick<LinkOptions, 'runtime' | 'locks'>) {
    this.#link = link;
    this.#calls = calls;
    this.#options = options;
  }

  async take(
    sessionId: string,
    promptId: string,
    signal: AbortSignal | undefined,
  ): Promise<() => void> {
    const { runtime, locks } = this.#options;
    const calls = this.#calls.fixed();
    const input = { sessionId, promptId, hold: `throughline:hold:${runtime.uuid()}` };
    const holding = new AbortController();
    const tell = (again?: true): Promise<void> =>
      calls.repeating('hold', { ...input, again }, holding.signal);
    // It fails once the hold has ended in the worker, as through a retry.
    const renew = (): void =>
      void tell(true).catch((error: unknown) => hasCode(error, 'not-pending') && release());
    const { running } = this.#link;
    const release = (): void => {
      if (holding.signal.aborted) return;
      holding.abort();
      this.#held.delete(renew);
      // If no worker hears this, the lock tells the next one.
      calls.repeating('release', input).catch(ignore);
    };
    // An outdated tab can no longer send the edit, but its user is still typing it.
    const stopListening = onAbort(running, () => hasCode(running.reason, 'outdated') || release());
    onAbort(holding.signal, stopListening);
    try {
      await abortable(
        Promise.resolve(locks?.acquire(input.hold, { signal: holding.signal })).then(() => tell()),
        signal,
      );
    } catch (error) {
      release();
      throw error;
    }
    if (!holding.signal.aborted) this.#held.add(renew);
    return release;
  }

  /** Without Web Locks, a new worker keeps a stored hold only for a while. */
  takeAgain(): void {
    for (const renew of this.#held) renew();
  }
}
