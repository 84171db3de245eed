import { abortable } from './async.ts';
import { ThroughlineError } from './errors.ts';

/** Time and chance, passed in so that everything can run under a seeded scheduler. */
export interface Runtime {
  now(): number;
  /** Returns a function that cancels the timer. */
  after(delayMs: number, callback: () => void): () => void;
  random(): number;
  uuid(): string;
}

export const realRuntime: Runtime = {
  now: () => Date.now(),
  after(delayMs, callback) {
    const timer = setTimeout(callback, delayMs);
    return () => clearTimeout(timer);
  },
  random: () => Math.random(),
  // Plain HTTP has no `crypto.randomUUID`.
  uuid() {
    const hex = Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) =>
      byte.toString(16).padStart(2, '0'),
    ).join('');
    return hex.replace(/(.{8})(.{4}).(.{3}).(.{3})/, '$1-$2-4$3-8$4-');
  },
};

/** Waits for `delayMs`, or for `early` if that resolves first. */
export function sleep(
  runtime: Runtime,
  delayMs: number,
  signal?: AbortSignal,
  early?: Promise<unknown>,
): Promise<void> {
  let cancel!: () => void;
  const over = new Promise<void>((resolve, reject) => {
    cancel = runtime.after(delayMs, resolve);
    early?.then(() => resolve(), reject);
  });
  return abortable(over, signal).finally(cancel);
}

/** Rejects with `timeout` if `promise` has not settled in time. `what` starts the message. */
export function deadline<T>(
  runtime: Runtime,
  promise: Promise<T>,
  limitMs: number,
  what: string,
): Promise<T> {
  return new Promise((resolve, reject) => {
    const cancel = runtime.after(limitMs, () =>
      reject(new ThroughlineError('timeout', `${what} did not answer in ${limitMs / 1000} s.`)),
    );
    promise.then(resolve, reject).then(cancel, cancel);
  });
}

/** Like `deadline`, but the time starts again if `work.progress` has grown meanwhile. */
export async function unlessStalled<T>(
  runtime: Runtime,
  promise: Promise<T>,
  limitMs: number,
  what: string,
  work: { readonly progress: number },
): Promise<T> {
  let settled = false;
  const watched = promise.finally(() => (settled = true));
  for (;;) {
    const before = work.progress;
    try {
      return await deadline(runtime, watched, limitMs, what);
    } catch (error) {
      if (settled || work.progress === before) throw error;
    }
  }
}

/** Doubles from about 200 ms to about `longestMs`, with jitter so that clients do not return in step. */
export function backoffMs(runtime: Runtime, failures: number, longestMs = 10_000): number {
  return Math.min(longestMs, 250 * 2 ** failures) * (0.6 + 0.4 * runtime.random());
}
