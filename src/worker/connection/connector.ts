import { abortable, Bell, childOf, deferred, ignore, onAbort } from '../../shared/async.ts';
import {
  fromInfo,
  hasCode,
  ThroughlineError,
  toInfo,
  type ErrorInfo,
} from '../../shared/errors.ts';
import { STABLE_MS, type Polling } from '../../shared/retry.ts';
import { deadline, sleep } from '../../shared/runtime.ts';
import type { Report, WorkerStatus } from '../../shared/snapshots.ts';
import type { Context } from '../context.ts';
import type { Adapter, HostConnection, HostListener, ListEvent } from './contract.ts';
import { Demand } from './demand.ts';
import { guard, offline, type GuardedConnection } from './guard.ts';
import { anotherIdentity, IdentityCheck } from './identity-check.ts';

const CONNECT_LIMIT_MS = 20_000;
const PROBE_EVERY_MS = 5000;
const MIN_PATIENCE_MS = 5000;
const MAX_PATIENCE_MS = 50_000;
const EVENTS_KEPT = 50;
const NOT_STORED: ErrorInfo = { code: 'offline', message: 'This is not available offline.' };

export interface ConnectorListener {
  /** Whether anything waits that needs the Host. */
  isSending(): boolean;
  /** A connection has opened to this Host and user. It comes before any of that one's events. */
  reached(identity: string | undefined): void;
  listEvent(event: ListEvent): void;
  /** Its state, or its connection. */
  changed(): void;
}

/** Keeps one connection to the Host for as long as its context lasts. */
export class Connector {
  state: WorkerStatus['connection'] = 'connecting';
  error: ErrorInfo | undefined;
  connection: GuardedConnection | undefined;
  log: Report['connectionEvents'] = [];

  readonly demand: Demand;

  readonly #adapter: Adapter;
  readonly #listener: ConnectorListener;
  readonly #polling: Polling | undefined;
  readonly #context: Context;
  readonly #settled = new Bell();
  /** Resolved by `wake`. A call during an attempt also cuts short the wait after that attempt. */
  #woken = deferred();
  #attempts = 0;
  #attemptedAt = -Infinity;
  /** A page has come since the present attempt began, perhaps with another cookie. */
  #doubted = false;
  #heard = false;
  #patienceMs = MIN_PATIENCE_MS;

  constructor(adapter: Adapter, context: Context, listener: ConnectorListener) {
    const demand = new Demand(() => listener.isSending());
    const everyMs = adapter.pollEveryMs;
    this.#polling = everyMs ? { everyMs, wanted: (signal) => demand.wanted(signal) } : undefined;
    this.demand = demand;
    this.#adapter = adapter;
    this.#listener = listener;
    this.#context = context;
  }

  /** Why the Host cannot be reached. Undefined when online, and during the first attempt. */
  get unreachable(): ErrorInfo | undefined {
    if (this.state === 'needs-auth') return this.error;
    return this.state === 'offline' ? NOT_STORED : undefined;
  }

  /** Rejects when the context ends. */
  run(): Promise<never> {
    const { retries, signal } = this.#context;
    const wake = (): Promise<void> => this.#woken.promise;
    return retries.run(
      'Connecting',
      { signal, wake, polling: this.#polling },
      async (progressed) => {
        if ((await this.#connectOnce()) >= STABLE_MS) progressed();
        throw fromInfo(this.error ?? toInfo(offline()));
      },
    );
  }

  /** Probes now if connected, and tries again now if not. */
  wake(): void {
    this.#woken.resolve();
  }

  /** A tab has come into view or got the focus, or the last one has been hidden. */
  look(inView: boolean): void {
    if (!inView && !this.demand.inView) return;
    this.demand.inView = inView;
    this.demand.changed.ring();
    this.connection?.looking?.(inView);
  }

  /**
   * Finds out afresh who answers, and connects again if that is someone else. A connection that was
   * begun after `since` has the cookie of that time already.
   */
  checkIdentity(since = Infinity): void {
    if (since < this.#attemptedAt && this.#attemptedAt <= this.#context.runtime.now()) return;
    this.#doubted = true;
    this.connection?.identityCheck.start();
  }

  /**
   * The Host, for a call that is never queued. Only the very first attempt is waited for. It fails
   * if `shown` aborts meanwhile, since another identity has then answered.
   */
  async required(shown?: AbortSignal): Promise<GuardedConnection> {
    if (this.state === 'connecting') await this.#settled.next(this.#context.signal);
    while (this.connection?.identityCheck.pending) await this.connection.identityCheck.pending;
    if (shown?.aborted) throw anotherIdentity();
    if (this.connection) return this.connection;
    const { error } = this;
    throw error && (this.state === 'needs-auth' || error.code === 'offline')
      ? fromInfo(error)
      : offline();
  }

  /** The Host, after one attempt that began no earlier than this call if it is not connected. */
  async retried(): Promise<GuardedConnection> {
    const attempts = this.#attempts;
    this.wake();
    while (!this.connection) {
      await this.demand.during(this.#settled.next(this.#context.signal));
      if (this.#attempts > attempts) break;
    }
    return this.required();
  }

  /** Resolves, once the connection has ended, how long it was up. */
  async #connectOnce(): Promise<number> {
    const { runtime } = this.#context;
    const lifetime = new AbortController();
    const { signal } = lifetime;
    let onlineAt: number | undefined;
    this.#attempts++;
    this.#attemptedAt = runtime.now();
    this.#doubted = false;
    this.#woken = deferred();

    const end = (cause: unknown): void => {
      if (signal.aborted) return;
      // Calls in flight fail with `offline`, whatever the cause. `needs-auth` would promise that
      // the Host did not act on them, which is not known.
      lifetime.abort(offline());
      this.connection = undefined;
      this.#enter(
        hasCode(cause, 'needs-auth') ? 'needs-auth' : 'offline',
        toInfo(cause, 'offline'),
      );
    };
    const watcher = { heard: (): void => void (this.#heard = true), needsAuth: end, progress: 0 };
    const stopListening = onAbort(this.#context.signal, () => end(offline()));
    // Until the Host has said who it is, nobody knows whose list its events are about.
    let early: ListEvent[] | undefined = [];
    const listener: HostListener = {
      list: (event) => {
        if (signal.aborted) return;
        watcher.heard();
        if (early) early.push(event);
        else this.#listener.listEvent(event);
      },
      closed: end,
      progress() {
        watcher.heard();
        watcher.progress++;
      },
    };

    try {
      const raw = await this.#open(listener, signal);
      signal.throwIfAborted();
      if (this.#adapter.provisionalRows && !raw.lookup) {
        throw new ThroughlineError('invalid', 'An adapter with `provisionalRows` needs `lookup`.');
      }
      if (typeof (raw.identity ?? '') !== 'string') {
        throw new ThroughlineError('invalid', "An adapter's `identity` must be a string.");
      }
      onlineAt = runtime.now();
      this.#listener.reached(raw.identity);
      for (const event of early) this.#listener.listEvent(event);
      early = undefined;
      const guarded = guard(raw, signal, runtime, watcher);
      const ask = (): Promise<string | undefined> =>
        guarded.identify?.() ?? this.#identifyByConnecting(signal);
      const identityCheck = new IdentityCheck(raw.identity, ask, (cause) => {
        if (!signal.aborted) this.wake();
        end(cause);
      });
      const connection = { ...guarded, identityCheck, polling: this.#polling };
      this.connection = connection;
      if (this.#doubted) identityCheck.start();
      connection.looking?.(this.demand.inView);
      this.#enter('online', undefined);
      await (this.#polling ? this.#poll(connection, this.#polling) : this.#watch(connection));
    } catch (error) {
      end(error);
    }
    stopListening();
    return onlineAt === undefined ? 0 : runtime.now() - onlineAt;
  }

  #open(listener: HostListener, signal: AbortSignal): Promise<HostConnection> {
    const opening = abortable(this.#adapter.connect(listener, signal), signal);
    return deadline(this.#context.runtime, opening, CONNECT_LIMIT_MS, 'The Host');
  }

  /** For an adapter without `identify`: a second connection is opened, only to see whom it reaches. */
  async #identifyByConnecting(signal: AbortSignal): Promise<string | undefined> {
    const brief = childOf(signal);
    try {
      return (await this.#open({ list: ignore, closed: ignore, progress: ignore }, brief.signal))
        .identity;
    } finally {
      brief.abort();
    }
  }

  /** Asks for news while a tab is in view, until that fails. Silence says nothing of such a Host. */
  async #poll(connection: GuardedConnection, { everyMs }: Polling): Promise<never> {
    const { signal } = connection;
    for (;;) {
      await sleep(this.#context.runtime, everyMs, signal, this.#woken.promise);
      while (!this.demand.inView) await this.demand.changed.next(signal);
      this.#woken = deferred();
      await connection.probe();
    }
  }

  /**
   * Probes the Host until that fails, and then throws. A busy connection is probed too, because
   * some adapters notice only in a probe that the last frame was lost.
   */
  async #watch(connection: GuardedConnection): Promise<never> {
    for (;;) {
      await sleep(this.#context.runtime, PROBE_EVERY_MS, connection.signal, this.#woken.promise);
      this.#woken = deferred();
      const probe = connection.probe();
      for (let answered = false; !answered;) {
        this.#heard = false;
        const startedAt = this.#context.runtime.now();
        try {
          await deadline(this.#context.runtime, probe, this.#patienceMs, 'The Host');
          answered = true;
          const neededMs = Math.max(MIN_PATIENCE_MS, 2 * (this.#context.runtime.now() - startedAt));
          this.#patienceMs = Math.min(this.#patienceMs, Math.max(neededMs, this.#patienceMs / 2));
        } catch (error) {
          // The answer may be queued behind other traffic, which shows as well that the Host lives.
          if (hasCode(error, 'timeout') && this.#heard) continue;
          // One large frame on a slow link looks like silence. So the next connection waits twice
          // as long, or that frame could never arrive.
          this.#patienceMs = Math.min(MAX_PATIENCE_MS, 2 * this.#patienceMs);
          throw error;
        }
      }
    }
  }

  #enter(state: WorkerStatus['connection'], error: ErrorInfo | undefined): void {
    if (this.#context.signal.aborted) return;
    if (state !== this.state || error?.message !== this.error?.message) {
      this.log = [...this.log, { time: this.#context.runtime.now(), state, error }].slice(
        -EVENTS_KEPT,
      );
    }
    this.state = state;
    this.error = error;
    this.#listener.changed();
    this.#settled.ring();
  }
}
