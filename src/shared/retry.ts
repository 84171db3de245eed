// The loop with which the worker tries again. Two loops elsewhere have rules of their own, and
// share only its delays (`backoffMs`): a tab's `Link`, and the Host library's `Loop`.
//
//   attempt ── returns ──▶ done
//    ▲   │ throws
//    │   ▼
//    wait, longer after each failure ── signal aborts ──▶ rejects

import { abortError } from './async.ts';
import { toInfo } from './errors.ts';
import { backoffMs, sleep, type Runtime } from './runtime.ts';
import type { Report } from './snapshots.ts';

const FAILURES_KEPT = 50;

/** A connection or a follow that ends sooner than this has failed, and the next one waits longer. */
export const STABLE_MS = 2000;

/** How to spare a Host whose requests cost money. */
export interface Polling {
  readonly everyMs: number;
  /** Resolves once a tab is in view, or something is on its way to the Host. */
  wanted(signal: AbortSignal): Promise<void>;
}

export interface RetryOptions {
  readonly signal: AbortSignal;
  /** Asked after each failure. The wait is cut short when what it returns resolves. */
  readonly wake?: () => Promise<unknown>;
  /** Waits then grow to its interval, and last until the Host is wanted. */
  readonly polling?: Polling;
  /** For work that has failed already: why, and how often. A wait then comes first. */
  readonly after?: { readonly error: unknown; readonly failures: number };
}

export class Retries {
  /** The most recent last. */
  failures: Report['failures'] = [];
  readonly #runtime: Runtime;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  /** `what` names the work in the record. An attempt that calls `progressed` resets the wait. */
  async run<T>(
    what: string,
    { signal, wake, polling, after }: RetryOptions,
    attempt: (progressed: () => void) => Promise<T>,
  ): Promise<T> {
    const runtime = this.#runtime;
    let failures = after?.failures ?? 0;
    const progressed = (): void => void (failures = 0);
    const pause = async (error: unknown): Promise<void> => {
      const failure = { time: runtime.now(), what, error: toInfo(error) };
      // Only the latest of each kind, or a night offline would push all the others out.
      const others = this.failures.filter((other) => other.what !== what);
      this.failures = [...others, failure].slice(-FAILURES_KEPT);
      await sleep(runtime, backoffMs(runtime, failures++, polling?.everyMs), signal, wake?.());
      if (polling) await polling.wanted(signal);
    };
    if (after) await pause(after.error);
    while (!signal.aborted) {
      try {
        return await attempt(progressed);
      } catch (error) {
        if (!signal.aborted) await pause(error);
      }
    }
    throw abortError(signal);
  }
}
