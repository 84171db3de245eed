import { ThroughlineError } from './errors.ts';

export function abortError(signal: AbortSignal): ThroughlineError {
  return signal.reason instanceof ThroughlineError
    ? signal.reason
    : new ThroughlineError('aborted', 'The call was aborted.', { cause: signal.reason });
}

/**
 * A signal has one listener, however many wait on it: the engine waits once for each open session
 * and each call in flight, and Node takes more than ten listeners for a leak.
 */
const waiting = new WeakMap<AbortSignal, Set<() => void>>();

function waitingOn(signal: AbortSignal): Set<() => void> {
  const known = waiting.get(signal);
  if (known) return known;
  const callbacks = new Set<() => void>();
  const callAll = (): void => {
    for (const callback of callbacks) callback();
    callbacks.clear();
  };
  waiting.set(signal, callbacks);
  signal.addEventListener('abort', callAll, { once: true });
  return callbacks;
}

/** Calls back when `signal` aborts, or now if it has. Returns a function that stops listening. */
export function onAbort(signal: AbortSignal | undefined, callback: () => void): () => void {
  if (signal?.aborted) callback();
  if (!signal || signal.aborted) return ignore;
  const callbacks = waitingOn(signal).add(callback);
  return () => void callbacks.delete(callback);
}

/** Settles as `promise` does, or rejects as soon as `signal` aborts. */
export function abortable<T>(promise: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  if (!signal) return promise;
  return new Promise((resolve, reject) => {
    const stop = onAbort(signal, () => reject(abortError(signal)));
    promise.then(resolve, reject).then(stop, stop);
  });
}

/** A controller that also aborts with `parent`. Abort it when done, so that `parent` lets go. */
export function childOf(parent: AbortSignal): AbortController {
  const child = new AbortController();
  onAbort(
    child.signal,
    onAbort(parent, () => child.abort(parent.reason)),
  );
  return child;
}

export interface Deferred<T> {
  readonly promise: Promise<T>;
  readonly resolve: (value: T) => void;
  readonly reject: (error: unknown) => void;
}

export function deferred<T = void>(): Deferred<T> {
  let settle!: Omit<Deferred<T>, 'promise'>;
  const promise = new Promise<T>((resolve, reject) => void (settle = { resolve, reject }));
  return { promise, ...settle };
}

/** Lets loops sleep until something that they depend on may have changed. */
export class Bell {
  readonly #waiting = new Set<() => void>();

  /** A wait that `signal` ends leaves nothing behind, however long the bell stays silent. */
  next(signal?: AbortSignal): Promise<void> {
    return new Promise((resolve, reject) => {
      const wake = (): void => {
        stopListening();
        resolve();
      };
      this.#waiting.add(wake);
      const stopListening = onAbort(signal, () => {
        this.#waiting.delete(wake);
        reject(abortError(signal!));
      });
    });
  }

  ring(): void {
    for (const wake of this.#waiting) wake();
    this.#waiting.clear();
  }
}

/** Runs tasks one at a time, in the order given. */
export class Queue {
  #last: Promise<unknown> = Promise.resolve();

  run<T>(task: () => Promise<T>): Promise<T> {
    const result = this.#last.then(task);
    // The caller gets the failure through `result`. The next task runs either way.
    this.#last = result.then(ignore, ignore);
    return result;
  }
}

/** Does nothing. Where it swallows a failure, a comment beside the call says why that is safe. */
export function ignore(): void {}

/** For work that rejects when `signal` calls it off. Any other failure is a bug, and is let through. */
export function ignoreOnceAborted(signal: AbortSignal): (error: unknown) => void {
  return (error) => {
    if (!signal.aborted) throw error;
  };
}
