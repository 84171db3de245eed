import { takenOver } from '../../shared/errors.ts';
import { sleep } from '../../shared/runtime.ts';
import type { Schema, Work } from './database.ts';
import { ReopeningDatabase, type DiskAccess } from './reopening.ts';

const EPOCH = 'epoch';
const WATCH_MS = 5000;

/** One worker's time as the account's owner. */
export interface Tenure extends DiskAccess {
  /** Unique to one tenure. A counter would restart, and so collide, when the database is deleted. */
  readonly epoch: string;
  /** Another owner has committed its epoch. */
  readonly onFenced: () => void;
}

/**
 * Stealing a lock does not stop the loser from writing, so every write checks the epoch inside its
 * own transaction. The first write commits this owner's.
 */
export class FencedDatabase {
  readonly #db: ReopeningDatabase;
  readonly #tenure: Tenure;
  readonly #onWiped: () => void;
  #claimed = false;

  /**
   * `onWiped` is called after a write finds that the database was deleted. `onLost` is called as
   * soon as the connection is lost, which may mean a deletion.
   */
  constructor(tenure: Tenure, schema: Schema, onWiped: () => void, onLost?: () => void) {
    this.#db = new ReopeningDatabase(tenure, schema, onLost);
    this.#tenure = tenure;
    this.#onWiped = onWiped;
  }

  read<T>(work: Work<T>): Promise<T> {
    return this.#db.transact('readonly', EPOCH, () => work);
  }

  async write<T>(work: Work<T>): Promise<T> {
    const { epoch } = this.#tenure;
    let wiped = false;
    const result = await this.#db.transact<string, T>('readwrite', EPOCH, (stored) => (tx) => {
      // A deletion may also come between this owner's first read and its first write.
      wiped = (this.#claimed || this.#db.hadFirst) && stored === undefined;
      this.#check(stored);
      if (stored !== epoch) tx.put(EPOCH, epoch);
      return work(tx);
    });
    this.#claimed = true;
    if (wiped) this.#onWiped();
    return result;
  }

  /** A write that only deletes. It commits no epoch, for which a full disk would have no room. */
  purge<T>(work: Work<T>): Promise<T> {
    return this.#db.transact<string, T>('readwrite', EPOCH, (stored) => {
      this.#check(stored);
      return work;
    });
  }

  /**
   * Checks now and then that the epoch is still this owner's. A worker that lost the lock before
   * its first write can commit its epoch after the new owner did, and go on writing for a moment.
   * If the new owner is idle, only this check makes it notice, and read what the other wrote.
   */
  async watch(): Promise<void> {
    const { runtime, signal } = this.#tenure;
    for (;;) {
      await sleep(runtime, WATCH_MS, signal);
      // A read that fails says nothing about the owner, and the next round reads again.
      this.#check(await this.read((tx) => tx.get<string>(EPOCH)).catch(() => undefined));
    }
  }

  #check(stored: string | undefined): void {
    if (!this.#claimed || stored === undefined || stored === this.#tenure.epoch) return;
    this.#tenure.onFenced();
    throw takenOver();
  }
}
