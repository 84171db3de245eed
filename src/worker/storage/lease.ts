import { ignoreOnceAborted } from '../../shared/async.ts';
import { digest } from '../../shared/digest.ts';
import type { LockRequest, Locks } from '../../shared/locks.ts';
import { sleep, type Runtime } from '../../shared/runtime.ts';
import type { Disk, Schema } from './database.ts';
import { ReopeningDatabase } from './reopening.ts';

const RENEW_MS = 1000;
const TERM_MS = 3500;

interface Lease {
  readonly holder: string;
  readonly renewedAt: number;
}

/**
 * Locks by a lease in IndexedDB, where there are no Web Locks. Two workers may briefly both believe
 * that they hold one, which is safe because every write checks the owner's epoch.
 */
export function leaseLocks(disk: Disk, schema: Schema, runtime: Runtime): Locks {
  return {
    async acquire(name: string, { signal, steal, onStolen }: LockRequest) {
      const db = new ReopeningDatabase({ runtime, signal }, () => disk.open(schema));
      const key = digest(name);
      const holder = runtime.uuid();

      const take = (may: (lease: Lease) => boolean): Promise<boolean> =>
        db
          .transact<Lease, boolean>('readwrite', key, (lease) => async (tx) => {
            if (lease && lease.holder !== holder && !may(lease)) return false;
            tx.put(key, { holder, renewedAt: runtime.now() } satisfies Lease);
            return true;
          })
          // Without IndexedDB nobody can be elected, and there is nothing stored to protect.
          .catch(() => true);

      // The distance either way, because the clock may have been set back.
      const expired = (lease: Lease): boolean =>
        Math.abs(runtime.now() - lease.renewedAt) > TERM_MS;
      while (!(await take(steal ? () => true : expired))) await sleep(runtime, RENEW_MS, signal);
      signal.throwIfAborted();

      void (async () => {
        do await sleep(runtime, RENEW_MS, signal);
        while (await take(() => false));
        onStolen?.();
      })().catch(ignoreOnceAborted(signal));
    },
  };
}
