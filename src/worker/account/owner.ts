import { abortable, childOf, onAbort } from '../../shared/async.ts';
import { signedOut, takenOver, ThroughlineError, toInfo } from '../../shared/errors.ts';
import type { Dismissal, Scope } from '../../shared/protocol.ts';
import { Retries } from '../../shared/retry.ts';
import { deadline } from '../../shared/runtime.ts';
import type { Credentials } from '../connection/contract.ts';
import { isDue } from '../outbox/entry.ts';
import { leaseLocks } from '../storage/lease.ts';
import { belongsTo, LEASE } from '../storage/schemas.ts';
import { Account } from './account.ts';
import { configure, type Change, type Platform, type WorkerOptions } from './platform.ts';

const WIPE_LIMIT_MS = 10_000;

export const ownerLock = (account: string): string => `throughline:owner:${account}`;
/**
 * The service worker holds this lock as well as the owner's, and leaves when this one is stolen.
 */
export const guestLock = (account: string): string => `throughline:guest:${account}`;

export interface OwnerListener {
  readonly credentials: Credentials;
  tell(change: Change): void;
  /** This worker no longer owns the account, and its tabs must let go. */
  ended(reason: Dismissal): void;
}

interface Bid {
  /** Aborting it gives up the lock. */
  readonly lifetime: AbortController;
  /** Aborting it ends the Account alone. */
  readonly serving: AbortController;
  readonly started: Promise<Account>;
  /** Whether it waits in line for the lock. */
  queued: boolean;
}

/** Runs an Account for as long as this worker is the account's one owner, across builds too. */
export class Owner {
  /** The one that runs now, if any. */
  account: Account | undefined;

  readonly #platform: Platform;
  readonly #options: WorkerOptions;
  readonly #listener: OwnerListener;
  #bid: Bid | undefined;
  #signedOut = false;

  constructor(platform: Platform, options: WorkerOptions, listener: OwnerListener) {
    this.#platform = platform;
    this.#options = options;
    this.#listener = listener;
  }

  /**
   * Resolves once this worker owns the account. Without `steal` it waits for the owner to end.
   * `confirm` runs once the lock is held, and may refuse before anything is opened.
   */
  async acquire(scope: Scope, steal: boolean, confirm?: () => Promise<void>): Promise<Account> {
    if (this.#signedOut) throw signedOut();
    if (this.#bid && !(steal && this.#bid.queued)) return this.#bid.started;
    this.#bid?.lifetime.abort();

    const lifetime = new AbortController();
    const serving = childOf(lifetime.signal);
    const started = this.#start(scope, steal, { lifetime, serving }, confirm);
    const bid = { lifetime, serving, started, queued: !steal };
    this.#bid = bid;
    try {
      return await started;
    } catch (error) {
      lifetime.abort();
      if (this.#bid === bid) this.#bid = undefined;
      throw error;
    } finally {
      bid.queued = false;
    }
  }

  /** Ends the Account and wipes all its identities. This worker then serves nobody. */
  async signOut(account: Account, discardUnsent: boolean): Promise<void> {
    const unsent = discardUnsent ? 0 : await account.stores.countUnsent();
    if (unsent !== 0) {
      const count = unsent ?? 'unknown, as the outbox cannot be read';
      throw new ThroughlineError('unsent-prompts', `Prompts that have not been sent: ${count}.`);
    }
    const due = discardUnsent
      ? []
      : account.stores.all().flatMap(({ outbox }) => outbox.operations.all().filter(isDue));
    if (due.some(({ record }) => record.kind !== 'create')) {
      throw new ThroughlineError('unsent-prompts', 'A rename or a deletion has not been sent.');
    }
    account.signal.throwIfAborted();
    const { disk, runtime } = this.#platform;
    this.#signedOut = true;
    // The lock is kept, or a worker that waits for it would fill the databases again.
    this.#bid!.serving.abort(signedOut());
    const wipe = async (): Promise<unknown> => {
      const names = (await disk.names()).filter((name) => belongsTo(account.name, name));
      // One that is being created may not be listed yet.
      const known = [...names, ...account.stores.databaseNames()];
      return Promise.all(Array.from(new Set(known), (name) => disk.remove(name)));
    };
    try {
      await deadline(runtime, wipe(), WIPE_LIMIT_MS, 'IndexedDB');
    } catch (error) {
      const message = `Signed out, but what is stored may remain: ${toInfo(error).message}`;
      throw new ThroughlineError('storage', message);
    } finally {
      // A timer, so that the caller's reply is posted before its tab is sent away.
      runtime.after(0, () => this.#listener.ended('signed-out'));
    }
  }

  async #start(
    { account, params }: Scope,
    steal: boolean,
    { lifetime, serving }: Pick<Bid, 'lifetime' | 'serving'>,
    confirm: (() => Promise<void>) | undefined,
  ): Promise<Account> {
    const { runtime, disk } = this.#platform;
    const { signal } = serving;
    const displaced = (): void => {
      if (signal.aborted) return;
      lifetime.abort(takenOver());
      this.#bid = undefined;
      this.#listener.ended('displaced');
    };

    const locks = this.#platform.locks ?? leaseLocks(disk, LEASE, runtime);
    const request = { signal: lifetime.signal, steal, onStolen: displaced };
    const holding = locks.acquire(ownerLock(account), request);
    // Without `steal`, this worker waits for another tab's worker to end. It does not wait for the
    // service worker: stealing the guest lock makes that leave.
    const eviction =
      !steal &&
      this.#platform.locks?.acquire(guestLock(account), { signal: lifetime.signal, steal: true });
    await Promise.all([holding, eviction]);
    if (confirm) await abortable(confirm(), signal);
    signal.throwIfAborted();
    const { credentials } = this.#listener;
    const settings = configure(this.#options, { account, params, credentials });
    const tell = (change: Change): void => {
      if (!signal.aborted) this.#listener.tell(change);
    };
    const started = new Account(account, settings, {
      ...this.#platform,
      signal,
      tell,
      retries: new Retries(runtime),
      epoch: runtime.uuid(),
      onFenced: displaced,
      onStorageChange(cause) {
        if (cause)
          tell({ topic: 'error', error: new Error(`IndexedDB failed: ${toInfo(cause).message}`) });
        tell({ topic: 'status' });
      },
    });
    this.account = started;
    onAbort(signal, () => this.account === started && (this.account = undefined));
    started.open();
    started.connect();
    return started;
  }
}
