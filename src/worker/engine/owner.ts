import { abortable, childOf } from '../../shared/async.ts';
import { ThroughlineError, toInfo } from '../../shared/errors.ts';
import type { Dismissal, Scope } from '../../shared/protocol.ts';
import { deadline } from '../../shared/runtime.ts';
import { leaseLocks } from '../storage/lease.ts';
import { schemasFor } from '../storage/schemas.ts';
import { Engine } from './engine.ts';
import { configure, type Platform, type WorkerOptions } from './platform.ts';

const WIPE_LIMIT_MS = 10_000;

export interface OwnerEvents {
  /** The engine is gone, and its tabs must let go of it. */
  ended(reason: Dismissal): void;
  changed(sessionId?: string): void;
  credentials(): Promise<string | undefined>;
  logError(error: unknown): void;
}

interface Claim {
  readonly account: string;
  /** Aborting it gives up the lock. */
  readonly lifetime: AbortController;
  /** Aborting it ends the engine alone. */
  readonly serving: AbortController;
  readonly engine: Promise<Engine>;
  /** Whether it waits in line for the lock. */
  queued: boolean;
}

/** Runs an engine for as long as this worker is the account's one owner, across builds too. */
export class Owner {
  readonly #platform: Platform;
  readonly #options: WorkerOptions;
  readonly #events: OwnerEvents;
  #claim: Claim | undefined;
  #signedOut = false;

  constructor(platform: Platform, options: WorkerOptions, events: OwnerEvents) {
    this.#platform = platform;
    this.#options = options;
    this.#events = events;
  }

  /**
   * Resolves once this worker owns the account. Without `steal` it waits for the owner to end.
   * `confirm` runs once the lock is held, and may refuse before anything is opened.
   */
  async claim(scope: Scope, steal: boolean, confirm?: () => Promise<void>): Promise<Engine> {
    if (this.#signedOut) throw new ThroughlineError('signed-out', 'This account has signed out.');
    if (this.#claim && !(steal && this.#claim.queued)) return this.#claim.engine;
    this.#claim?.lifetime.abort();

    const lifetime = new AbortController();
    const serving = childOf(lifetime.signal);
    const engine = this.#start(scope, steal, { lifetime, serving }, confirm);
    const claim = { account: scope.account, lifetime, serving, engine, queued: !steal };
    this.#claim = claim;
    try {
      return await engine;
    } catch (error) {
      lifetime.abort();
      if (this.#claim === claim) this.#claim = undefined;
      throw error;
    } finally {
      claim.queued = false;
    }
  }

  /** Disposes of the engine and wipes the account. This worker then serves nobody. */
  async signOut(engine: Engine, discardUnsent: boolean): Promise<void> {
    if (!discardUnsent) await engine.outbox.requireAllSent();
    engine.signal.throwIfAborted();
    const { account, serving } = this.#claim!;
    const { disk, runtime } = this.#platform;
    this.#signedOut = true;
    // The lock is kept, or a worker that waits for it would fill the databases again.
    serving.abort(new ThroughlineError('signed-out', 'This account has signed out.'));
    try {
      const { cache, outbox } = schemasFor(account);
      const removals = [cache, outbox].map(({ name }) => disk.remove(name));
      await deadline(runtime, Promise.all(removals), WIPE_LIMIT_MS, 'IndexedDB');
    } catch (error) {
      const message = `Signed out, but what is stored may remain: ${toInfo(error).message}`;
      throw new ThroughlineError('storage', message);
    } finally {
      // A timer, so that the caller's reply is posted before its tab is sent away.
      runtime.after(0, () => this.#events.ended('signed-out'));
    }
  }

  async #start(
    { account, params }: Scope,
    steal: boolean,
    { lifetime, serving }: Pick<Claim, 'lifetime' | 'serving'>,
    confirm: (() => Promise<void>) | undefined,
  ): Promise<Engine> {
    const { runtime, disk } = this.#platform;
    const events = this.#events;
    const { signal } = serving;
    const displaced = (): void => {
      if (signal.aborted) return;
      lifetime.abort(new ThroughlineError('worker-lost', 'Another worker has taken over.'));
      this.#claim = undefined;
      events.ended('displaced');
    };

    const locks = this.#platform.locks ?? leaseLocks(disk, schemasFor(account).lease, runtime);
    const request = { signal: lifetime.signal, steal, onStolen: displaced };
    await locks.hold(`throughline:owner:${account}`, request);
    if (confirm) await abortable(confirm(), signal);
    signal.throwIfAborted();
    return new Engine({
      account,
      ...configure(this.#options, { account, params, credentials: () => events.credentials() }),
      tenure: { disk, runtime, signal, epoch: runtime.uuid(), onFenced: displaced },
      changed: (sessionId) => events.changed(sessionId),
      logError: (error) => events.logError(error),
    });
  }
}
