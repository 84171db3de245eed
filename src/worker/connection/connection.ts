import { abortable, Bell, deferred, ignore, onAbort } from '../../shared/async.ts';
import {
  fromInfo,
  hasCode,
  ThroughlineError,
  toInfo,
  type ErrorInfo,
} from '../../shared/errors.ts';
import { backoffMs, deadline, sleep, type Runtime } from '../../shared/runtime.ts';
import type { Report, WorkerStatus } from '../../shared/snapshots.ts';
import type { Adapter, ListEvent } from './contract.ts';
import { guard, offline, type Host } from './host.ts';

const CONNECT_LIMIT_MS = 20_000;
const PROBE_EVERY_MS = 5000;
const MIN_PATIENCE_MS = 5000;
const MAX_PATIENCE_MS = 50_000;
/** A connection that ends sooner counts as a failure, so that a flapping Host is backed off from. */
const STABLE_MS = 2000;
const EVENTS_KEPT = 50;

export interface ConnectionEvents {
  /** `state` or `host` has changed. */
  changed(): void;
  list(event: ListEvent): void;
}

/** Keeps one connection to the Host for as long as `signal` lasts. */
export class Connection {
  state: WorkerStatus['connection'] = 'connecting';
  error: ErrorInfo | undefined;
  host: Host | undefined;
  log: Report['connectionEvents'] = [];

  readonly #adapter: Adapter;
  readonly #runtime: Runtime;
  readonly #signal: AbortSignal;
  readonly #events: ConnectionEvents;
  readonly #settled = new Bell();
  /** Resolved by a hint. One that comes during an attempt still cuts the following wait short. */
  #woken = deferred();
  #attempts = 0;
  #heard = false;
  #patienceMs = MIN_PATIENCE_MS;

  constructor(adapter: Adapter, runtime: Runtime, signal: AbortSignal, events: ConnectionEvents) {
    this.#adapter = adapter;
    this.#runtime = runtime;
    this.#signal = signal;
    this.#events = events;
  }

  async run(): Promise<void> {
    for (let failures = 0; !this.#signal.aborted; failures++) {
      if ((await this.#connectOnce()) >= STABLE_MS) failures = 0;
      const delayMs = backoffMs(this.#runtime, failures);
      await sleep(this.#runtime, delayMs, this.#signal, this.#woken.promise).catch(ignore);
    }
  }

  /** Probes now if connected, and tries again now if not. */
  wake(): void {
    this.#woken.resolve();
  }

  /** The Host, for a call that is never queued. Only the very first attempt is waited for. */
  async required(): Promise<Host> {
    if (this.state === 'connecting') await this.#settled.next(this.#signal);
    if (this.host) return this.host;
    throw this.error && this.state === 'needs-auth' ? fromInfo(this.error) : offline();
  }

  /** The Host, after one attempt that began no earlier than this call if it is not connected. */
  async retried(): Promise<Host> {
    const attempts = this.#attempts;
    this.wake();
    while (!this.host) {
      await this.#settled.next(this.#signal);
      if (this.#attempts > attempts) break;
    }
    return this.required();
  }

  /** Resolves, once the connection has ended, how long it was up. */
  async #connectOnce(): Promise<number> {
    const runtime = this.#runtime;
    const lifetime = new AbortController();
    const { signal } = lifetime;
    let onlineAt: number | undefined;
    this.#attempts++;
    this.#woken = deferred();

    const end = (cause: unknown): void => {
      if (signal.aborted) return;
      // Calls in flight learn only `offline`: `needs-auth` would claim that they did nothing.
      lifetime.abort(offline());
      this.host = undefined;
      this.#enter(
        hasCode(cause, 'needs-auth') ? 'needs-auth' : 'offline',
        toInfo(cause, 'offline'),
      );
    };
    const heard = (): void => void (this.#heard = true);
    const stopListening = onAbort(this.#signal, () => end(offline()));

    try {
      const list = (event: ListEvent): void => {
        if (signal.aborted) return;
        heard();
        this.#events.list(event);
      };
      const opening = abortable(this.#adapter.connect({ list, closed: end }, signal), signal);
      const raw = await deadline(runtime, opening, CONNECT_LIMIT_MS, 'The Host');
      signal.throwIfAborted();
      if (this.#adapter.provisionalRows && !raw.lookup) {
        throw new ThroughlineError('invalid', 'An adapter with `provisionalRows` needs `lookup`.');
      }
      onlineAt = runtime.now();
      const host = guard(raw, signal, runtime, { heard, needsAuth: end });
      this.host = host;
      this.#enter('online', undefined);
      await this.#watch(host);
    } catch (error) {
      end(error);
    }
    stopListening();
    return onlineAt === undefined ? 0 : runtime.now() - onlineAt;
  }

  /** Ends by throwing. It probes a busy connection too: the probe is where a lost last frame shows. */
  async #watch(host: Host): Promise<never> {
    for (;;) {
      await sleep(this.#runtime, PROBE_EVERY_MS, host.signal, this.#woken.promise);
      this.#woken = deferred();
      const probe = host.probe();
      for (let answered = false; !answered;) {
        this.#heard = false;
        const startedAt = this.#runtime.now();
        try {
          await deadline(this.#runtime, probe, this.#patienceMs, 'The Host');
          answered = true;
          const neededMs = Math.max(MIN_PATIENCE_MS, 2 * (this.#runtime.now() - startedAt));
          this.#patienceMs = Math.min(this.#patienceMs, Math.max(neededMs, this.#patienceMs / 2));
        } catch (error) {
          // The answer may be queued behind other traffic, which shows as well that the Host lives.
          if (hasCode(error, 'timeout') && this.#heard) continue;
          // One large frame on a slow link looks like silence. Without this it could never arrive.
          this.#patienceMs = Math.min(MAX_PATIENCE_MS, 2 * this.#patienceMs);
          throw error;
        }
      }
    }
  }

  #enter(state: WorkerStatus['connection'], error: ErrorInfo | undefined): void {
    if (this.#signal.aborted) return;
    if (state !== this.state || error?.code !== this.error?.code) {
      this.log = [...this.log, { time: this.#runtime.now(), state, error }].slice(-EVENTS_KEPT);
    }
    this.state = state;
    this.error = error;
    this.#events.changed();
    this.#settled.ring();
  }
}
