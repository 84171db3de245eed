import { expose, type Remote } from 'comlink';
import {
  abortable,
  abortError,
  Bell,
  childOf,
  ignore,
  ignoreOnceAborted,
  onAbort,
} from '../../shared/async.ts';
import { fromInfo, hasCode, signedOut, ThroughlineError, toInfo } from '../../shared/errors.ts';
import type { Locks } from '../../shared/locks.ts';
import {
  fromResult,
  type Batch,
  type Presence,
  type Result,
  type Scope,
  type TabApi,
  type Welcome,
  type WorkerApi,
} from '../../shared/protocol.ts';
import { backoffMs, sleep, type Runtime } from '../../shared/runtime.ts';
import type { ConnectOptions } from '../api.ts';
import { workerLost, type Dialer } from './dialer.ts';
import type { Registry } from './registry.ts';
import { remoteOf } from './remote.ts';
import { Watchdog } from './watchdog.ts';

const PATIENCE_TICKS = 8;
/** How long a displaced tab waits, so that it sees what the newer tab wrote to the registry. */
const DISPLACED_PAUSE_MS = 100;

export interface Attachment {
  readonly remote: Remote<WorkerApi>;
  /** Whose data it showed when the tab attached. */
  readonly identity: string | undefined;
  /** Aborts when this worker no longer serves the tab. */
  readonly signal: AbortSignal;
}

export interface LinkEvents {
  attached(attachment: Attachment): void;
  batch(batch: Batch): void;
  /** `failure` is set when no worker could be had at all. */
  detached(failure: ThroughlineError | undefined): void;
  /** May come again after `outdated`, when the account signs out. */
  ended(reason: ThroughlineError): void;
}

export interface LinkOptions {
  readonly runtime: Runtime;
  readonly locks: Locks | undefined;
  readonly dialer: Dialer;
  readonly registry: Registry;
  readonly scope: Scope;
  readonly credentials?: ConnectOptions['credentials'];
}

/** Keeps a tab attached to a worker: it starts one, watches it, and replaces it. */
export class Link {
  attachment: Attachment | undefined;
  /** Why no worker could be had, until one is. */
  failure: ThroughlineError | undefined;
  /** Rings on attaching, and on a failure that waiting will not mend. */
  readonly attached = new Bell();

  readonly #options: LinkOptions;
  readonly #events: LinkEvents;
  readonly #lifetime = new AbortController();
  #running: AbortController | undefined;
  #everServed = false;
  #presence: Presence = { inView: true, since: 0 };

  constructor(options: LinkOptions, events: LinkEvents) {
    this.#options = options;
    this.#events = events;
    onAbort(this.signal, () => events.ended(abortError(this.signal)));
  }

  /** Aborts with the final reason: `closed`, `outdated` or `signed-out`. */
  get signal(): AbortSignal {
    return this.#lifetime.signal;
  }

  resume(): void {
    if (this.#running) return;
    this.#presence = { ...this.#presence, since: this.#options.runtime.now() };
    this.#running = childOf(this.signal);
    const { signal } = this.#running;
    this.#run(signal).catch(ignoreOnceAborted(signal));
  }

  /** Tells the worker that the tab has come into view or got the focus, or has been hidden. */
  look(inView: boolean): void {
    const since = inView ? this.#options.runtime.now() : this.#presence.since;
    this.#presence = { inView, since };
    // The next worker is told when the tab attaches.
    this.attachment?.remote.look(inView).catch(ignore);
  }

  /** A page in the back-forward cache would keep its locks, and with them its sessions open. */
  suspend(): void {
    this.#running?.abort(workerLost('The page was hidden.'));
    this.#running = undefined;
    this.#options.dialer.hangUp?.();
  }

  end(reason: ThroughlineError): void {
    if (reason.code === 'signed-out') this.#options.registry.recordSignOut();
    this.#lifetime.abort(reason);
    this.suspend();
  }

  /**
   * Call it when another tab has written to the registry. A tab that has ended as outdated is still
   * told of a sign-out, because it is still showing the account's text.
   */
  recheck(): void {
    try {
      this.#options.registry.check();
    } catch (error) {
      const cause = error as ThroughlineError;
      if (!this.signal.aborted) this.end(cause);
      else if (cause.code === 'signed-out') this.#events.ended(cause);
    }
  }

  /**
   * Attaches again whenever an attempt ends. It does not use `Retries`, because a worker that has
   * served or gone silent is replaced with no wait, and some causes end the link for good.
   */
  async #run(running: AbortSignal): Promise<void> {
    const { runtime, registry } = this.#options;
    let afterSilence = false;
    for (let failures = 0; ;) {
      const { cause, served, displaced } = await this.#attempt(running, afterSilence, failures);
      running.throwIfAborted();
      afterSilence = cause.code === 'timeout';
      failures = served ? 0 : failures + 1;
      try {
        if (cause.code === 'signed-out' && registry.startedBlank && !this.#everServed) {
          // With no stored count of sign-outs, this tab has reached the worker of an earlier
          // sign-in. Treating that worker as silent makes the next attempt use a new name.
          registry.check();
          afterSilence = true;
        } else if (hasCode(cause, 'outdated', 'signed-out')) throw cause;
        if (displaced) {
          await sleep(runtime, DISPLACED_PAUSE_MS, running);
          registry.checkAfterDisplacement();
        }
      } catch (error) {
        if (running.aborted) return;
        return this.end(error as ThroughlineError);
      }
      if (served || afterSilence) continue;
      // One failure is usually a worker that was replaced at that very moment.
      if (failures > 1) {
        this.failure = cause;
        this.#events.detached(cause);
        if (cause.code !== 'worker-lost') this.attached.ring();
      }
      await sleep(runtime, backoffMs(runtime, failures - 1), running);
    }
  }

  /** Resolves when the attempt is over. */
  async #attempt(
    running: AbortSignal,
    afterSilence: boolean,
    failures: number,
  ): Promise<{ cause: ThroughlineError; served: boolean; displaced: boolean }> {
    const { runtime, locks, dialer, registry, scope, credentials } = this.#options;
    const attempt = childOf(running);
    const { signal } = attempt;
    const end = (cause: ThroughlineError): void => attempt.abort(cause);
    let served = false;
    let displaced = false;
    // Each silent attempt in a row gets more time, in case the script is loading on a slow network.
    const patience = PATIENCE_TICKS * 2 ** Math.min(afterSilence ? failures : 0, 3);
    const watchdog = new Watchdog(runtime, signal, patience, () =>
      end(new ThroughlineError('timeout', 'The worker does not answer.')),
    );

    try {
      registry.check();
      const tabLock = locks && `throughline:tab:${runtime.uuid()}`;
      const dialing = Promise.all([
        dialer.dial({ signal, afterSilence, end }),
        locks?.acquire(tabLock!, { signal }),
      ]);
      const [endpoint] = await abortable(dialing, signal);
      const remote = remoteOf<WorkerApi>(endpoint, signal);
      // A worker that cannot be told has died, or will notice by itself that the tab has gone.
      onAbort(signal, () => void remote.detach().catch(ignore));
      watchdog.heard();
      watchdog.ping = () => remote.ping();

      let batches = 0;
      const api: TabApi = {
        deliver: (batch) => {
          if (signal.aborted) return;
          watchdog.heard();
          if (batch.number === ++batches) this.#events.batch(batch);
          else end(workerLost('A batch of patches went missing.'));
        },
        credentials: () => tokenFrom(credentials),
        dismiss: (reason) => {
          displaced = reason === 'displaced';
          end(reason === 'signed-out' ? signedOut() : workerLost());
        },
        logError: (text) => console.error(`Throughline worker: ${text}`),
      };
      expose(api, endpoint);

      const presence = this.#presence;
      const { workerLock, identity } = fromResult(
        await abortable<Result<Welcome>>(remote.attach(scope, tabLock, presence), signal),
      );
      signal.throwIfAborted();
      // No browser reports a closed port, but the worker's lock comes free when it dies. The wait
      // for that lock rejects if this attempt ends first.
      if (workerLock) locks?.acquire(workerLock, { signal }).then(() => end(workerLost()), ignore);
      served = this.#everServed = true;
      this.failure = undefined;
      this.attachment = { remote, identity, signal };
      onAbort(signal, () => {
        this.attachment = undefined;
        this.#events.detached(undefined);
      });
      if (presence !== this.#presence) this.look(this.#presence.inView);
      this.#events.attached(this.attachment);
      this.attached.ring();
      await abortable(new Promise(ignore), signal);
    } catch (error) {
      end(fromInfo(toInfo(error, 'worker-lost')));
    }
    return { cause: abortError(signal), served, displaced };
  }
}

/** Logs a failure here, because the worker just asks the next tab and reports nothing. */
async function tokenFrom(credentials: LinkOptions['credentials']): Promise<string | undefined> {
  try {
    return await credentials?.();
  } catch (error) {
    console.error('Throughline: `credentials` failed.', error);
    return undefined;
  }
}
