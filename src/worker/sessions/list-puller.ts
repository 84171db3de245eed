import { ignore } from '../../shared/async.ts';
import { toInfo, type ErrorInfo } from '../../shared/errors.ts';
import { backoffMs, sleep, type Runtime } from '../../shared/runtime.ts';
import type { ListEvent, SessionSummary } from '../connection/contract.ts';
import { offline, type Host } from '../connection/host.ts';
import type { Manager } from './manager.ts';
import type { RowChange } from './summaries.ts';

type ListHost = Pick<Host, 'list' | 'signal'>;

interface Pull {
  readonly journal: RowChange[];
  done: Promise<void>;
}

/** Keeps the Manager's list equal to the Host's: a baseline, with a journal replayed over it. */
export class ListPuller {
  /** Whether the list has been pulled since events may last have been missed. */
  live = false;
  everPulled = false;
  error: ErrorInfo | undefined;

  readonly #manager: Manager;
  readonly #runtime: Runtime;
  readonly #onChange: () => void;
  #host: ListHost | undefined;
  #pull: Pull | undefined;
  #failures = 0;
  /** On this connection. The reply to a `create` can come after the session's deletion. */
  readonly #deleted = new Set<string>();

  constructor(manager: Manager, runtime: Runtime, onChange: () => void) {
    this.#manager = manager;
    this.#runtime = runtime;
    this.#onChange = onChange;
  }

  setHost(host: ListHost | undefined): void {
    if (host === this.#host) return;
    this.#host = host;
    this.#deleted.clear();
    this.#failures = 0;
    this.error = undefined;
    if (host) this.#manager.reconnected();
    this.#supersede();
  }

  /** Concurrent callers share one pull. */
  refresh(): Promise<void> {
    if (!this.#host) return Promise.reject(offline());
    if (this.#pull) return this.#pull.done;
    const pull: Pull = { journal: [], done: Promise.resolve() };
    this.#pull = pull;
    pull.done = this.#run(this.#host, pull);
    return pull.done;
  }

  receive(event: ListEvent): void {
    if (event.type === 'break') return this.#supersede();
    if (event.type === 'deleted') this.#deleted.add(event.id);
    if (event.type !== 'projection') this.#pull?.journal.push(event);
    this.#manager.apply(event);
  }

  /** The reply to a `create`. Whatever events have said of that session is at least as new. */
  created(summary: SessionSummary): void {
    if (this.#manager.has(summary.id) || this.#deleted.has(summary.id)) return;
    this.receive({ type: 'added', summary });
  }

  #supersede(): void {
    this.live = false;
    this.#pull = undefined;
    this.refresh().catch(ignore);
    this.#onChange();
  }

  async #run(host: ListHost, pull: Pull): Promise<void> {
    try {
      const baseline = await host.list();
      if (this.#pull === pull) {
        this.#manager.applyBaseline(baseline, pull.journal);
        this.live = this.everPulled = true;
        this.#failures = 0;
        return this.#finish(undefined);
      }
    } catch (error) {
      if (this.#pull === pull) {
        const failure = toInfo(error);
        this.#finish(failure);
        // Only the latest failure tries again, or each refresh would start a loop of its own.
        sleep(this.#runtime, backoffMs(this.#runtime, this.#failures++), host.signal)
          .then(() => (this.error === failure ? this.refresh() : undefined))
          .catch(ignore);
        throw error;
      }
    }
    // Superseded. Its callers get the outcome of the pull that replaced it.
    if (this.#pull || !this.live) return this.refresh();
  }

  #finish(error: ErrorInfo | undefined): void {
    this.#pull = undefined;
    this.error = error;
    this.#onChange();
  }
}
