import { abortError, onAbort } from './async.ts';
import { ThroughlineError } from './errors.ts';

export interface LockRequest {
  /** Aborting gives up the wait, or releases the lock. */
  readonly signal: AbortSignal;
  readonly steal?: boolean;
  /** Rejects with `busy` instead of waiting. */
  readonly ifAvailable?: boolean;
  readonly onStolen?: () => void;
}

export interface Locks {
  /** Resolves once the lock is held. */
  acquire(name: string, request: LockRequest): Promise<void>;
}

/** Undefined where the platform has no Web Locks, as on plain HTTP. */
export function webLocks(): Locks | undefined {
  const locks = globalThis.navigator?.locks as LockManager | undefined;
  return (
    locks && {
      acquire: (name, { signal, steal, ifAvailable, onStolen }) =>
        new Promise((resolve, reject) => {
          if (signal.aborted) throw abortError(signal);
          let held = false;
          // The platform refuses `steal` or `ifAvailable` together with `signal`.
          locks
            .request(name, steal || ifAvailable ? { steal, ifAvailable } : { signal }, (lock) => {
              if (!lock) throw new ThroughlineError('busy', 'Another worker owns this account.');
              held = true;
              if (signal.aborted) reject(abortError(signal));
              else resolve();
              return new Promise<void>((release) => void onAbort(signal, release));
            })
            .catch((error: unknown) => {
              if (!held) reject(error);
              else if (!signal.aborted) onStolen?.();
            });
        }),
    }
  );
}
