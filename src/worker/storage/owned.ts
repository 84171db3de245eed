import { ignoreOnceAborted } from '../../shared/async.ts';
import { takenOver, ThroughlineError } from '../../shared/errors.ts';
import { sleep } from '../../shared/runtime.ts';
import type { Context } from '../context.ts';
import type { Disk, Schema, Transaction, Work } from './database.ts';
import { ReopeningDatabase } from './reopening.ts';

const EPOCH = 'epoch';
/** The key under which a database says whose it is. */
export const IDENTITY = 'identity';
const WATCH_MS = 5000;
/** The size of the test write. The cache's is large, so that a nearly full disk does not pass. */
const PROBE_CHARS = { cache: 64 * 1024, outbox: 1 };

export type Kind = keyof typeof PROBE_CHARS;

/** The context of a worker while it owns the account. */
export interface StorageContext extends Context {
  readonly disk: Disk;
  /** Unique to this spell of ownership. A counter would restart when the database is deleted. */
  readonly epoch: string;
  /** Another worker has committed its epoch. */
  readonly onFenced: () => void;
  /** A database has failed (with `cause`), works again, or was deleted. */
  readonly onStorageChange: (cause?: unknown) => void;
}

/** Where one identity's databases lie. */
export interface Slot {
  schema(kind: Kind): Promise<Schema>;
  /** Resolves once the identity is on record. Undefined if the slot is nobody's yet. */
  identity(): Promise<string | undefined>;
}

/**
 * An identity's cache or outbox. Every write checks, inside its own transaction, that this worker
 * still owns the account: stealing a lock does not stop the loser from writing. The first write
 * commits this worker's epoch, and the identity, which never changes afterwards.
 *
 *   working ── `failed` ──▶ failing ── a test write passes, or `worked` ──▶ working
 */
export class OwnedDatabase {
  failing = false;

  readonly #context: StorageContext;
  readonly #slot: Slot;
  readonly #kind: Kind;
  readonly #db: ReopeningDatabase;
  readonly #onChange: () => void;
  /** What this worker's last write committed. */
  #committed: { readonly identity: string | undefined } | undefined;
  #probing = false;
  #failures = 0;

  /** `onChange` is called when it fails, recovers or is deleted, and so may lack earlier writes. */
  constructor(context: StorageContext, slot: Slot, kind: Kind, onChange: () => void) {
    this.#context = context;
    this.#slot = slot;
    this.#kind = kind;
    this.#onChange = onChange;
    // A lost connection counts as a deletion. While offline there may be no write to discover that
    // waiting prompts or a kept session are gone.
    this.#db = new ReopeningDatabase(context, async () =>
      context.disk.open(await slot.schema(kind), () => this.#changed()),
    );
  }

  read<T>(work: Work<T>): Promise<T> {
    return this.#db.transact('readonly', EPOCH, () => work);
  }

  async write<T>(work: Work<T>): Promise<T> {
    const { epoch } = this.#context;
    const identity = await this.#slot.identity();
    let wiped = false;
    const result = await this.#db.transact<string, T>(
      'readwrite',
      EPOCH,
      (stored) => async (tx) => {
        // A deletion may also come between this worker's first read and its first write.
        wiped = (this.#committed !== undefined || this.#db.hadFirst) && stored === undefined;
        this.#checkEpoch(stored);
        if (stored !== epoch) tx.put(EPOCH, epoch);
        if (stored !== epoch || identity !== this.#committed?.identity) await sign(tx, identity);
        return work(tx);
      },
    );
    this.#committed = { identity };
    if (wiped) this.#changed();
    return result;
  }

  /** A write that only deletes. It commits no epoch, for which a full disk would have no room. */
  purge<T>(work: Work<T>): Promise<T> {
    return this.#db.transact<string, T>('readwrite', EPOCH, (stored) => {
      this.#checkEpoch(stored);
      return work;
    });
  }

  /**
   * Checks now and then that the epoch is still this worker's. One that lost the lock before its
   * first write can commit its epoch after the new owner did, and go on writing for a moment.
   * If the new owner is idle, only this check makes it notice, and read what the other wrote.
   */
  async watch(): Promise<void> {
    const { runtime, signal } = this.#context;
    for (;;) {
      await sleep(runtime, WATCH_MS, signal);
      // A read that fails says nothing about the owner, and the next round reads again.
      this.#checkEpoch(await this.read((tx) => tx.get<string>(EPOCH)).catch(() => undefined));
    }
  }

  failed(cause: unknown): void {
    if (this.failing || this.#context.signal.aborted) return;
    this.failing = true;
    this.#changed(cause);
    if (!this.#probing) this.#probe(cause).catch(ignoreOnceAborted(this.#context.signal));
  }

  worked(): void {
    if (!this.failing) return;
    this.failing = false;
    this.#changed();
  }

  async #probe(error: unknown): Promise<void> {
    const { retries, signal } = this.#context;
    const filler = 'x'.repeat(PROBE_CHARS[this.#kind]);
    // A disk that passes the probe and then fails again is left alone for longer each time.
    const after = { error, failures: this.#failures++ };
    this.#probing = true;
    await retries.run(`Writing the ${this.#kind}`, { signal, after }, async () => {
      if (!this.failing) return;
      await this.write(async (tx) => tx.put('probe', filler));
      await this.write(async (tx) => tx.delete('probe'));
    });
    this.#probing = false;
    this.worked();
  }

  #checkEpoch(stored: string | undefined): void {
    if (!this.#committed || stored === undefined || stored === this.#context.epoch) return;
    this.#context.onFenced();
    throw takenOver();
  }

  #changed(cause?: unknown): void {
    if (this.#context.signal.aborted) return;
    this.#onChange();
    this.#context.onStorageChange(cause);
  }
}

async function sign(tx: Transaction, identity: string | undefined): Promise<void> {
  const signed = await tx.get<string>(IDENTITY);
  if (signed === identity) return;
  if (signed === undefined) return tx.put(IDENTITY, identity);
  throw new ThroughlineError('storage', 'This store belongs to another Host or user.');
}
