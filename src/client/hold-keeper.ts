import { abortable, ignore, onAbort } from '../shared/async.ts';
import { hasCode } from '../shared/errors.ts';
import type { Calls } from './calls.ts';
import type { Link, LinkOptions } from './link/link.ts';

/** This tab's holds on prompts. Each is a lock, so that any worker can tell when the tab is gone. */
export class HoldKeeper {
  readonly #link: Link;
  readonly #calls: Calls;
  readonly #options: Pick<LinkOptions, 'runtime' | 'locks'>;
  readonly #held = new Set<() => Promise<void>>();

  constructor(link: Link, calls: Calls, options: Pick<LinkOptions, 'runtime' | 'locks'>) {
    this.#link = link;
    this.#calls = calls;
    this.#options = options;
  }

  async take(promptId: string, signal: AbortSignal | undefined): Promise<() => void> {
    const { runtime, locks } = this.#options;
    const calls = this.#calls.fixed();
    const input = { promptId, hold: `throughline:hold:${runtime.uuid()}` };
    const holding = new AbortController();
    const tell = (): Promise<void> => calls.repeating('hold', input, holding.signal);
    const { running } = this.#link;
    const release = (): void => {
      if (holding.signal.aborted) return;
      holding.abort();
      this.#held.delete(tell);
      // If no worker hears this, the lock tells the next one.
      calls.repeating('release', input).catch(ignore);
    };
    // An outdated tab can no longer send the edit, but its user is still typing it.
    const stopListening = onAbort(running, () => hasCode(running.reason, 'outdated') || release());
    onAbort(holding.signal, stopListening);
    try {
      await abortable(
        Promise.resolve(locks?.hold(input.hold, { signal: holding.signal })).then(tell),
        signal,
      );
    } catch (error) {
      release();
      throw error;
    }
    if (!holding.signal.aborted) this.#held.add(tell);
    return release;
  }

  /** Without Web Locks, a new worker keeps a stored hold only for a while. */
  takeAgain(): void {
    // It fails for a prompt that has been discarded or edited since.
    for (const tell of this.#held) tell().catch(ignore);
  }
}
