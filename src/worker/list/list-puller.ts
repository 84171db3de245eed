import {
  abortable,
  childOf,
  deferred,
  ignore,
  ignoreOnceAborted,
  type Deferred,
} from '../../shared/async.ts';
import { toInfo, type ErrorInfo } from '../../shared/errors.ts';
import { Journal } from '../../shared/journal.ts';
import type { Context } from '../context.ts';
import type { ListEvent, SessionSummary } from '../connection/contract.ts';
import { offline, type GuardedConnection } from '../connection/guard.ts';
import type { Manager } from './manager.ts';
import type { RowChange } from './summaries.ts';

type ListSource = Pick<GuardedConnection, 'list' | 'signal' | 'polling'>;

/** Keeps the Manager's list equal to the Host's: a baseline, with a journal replayed over it. */
export class ListPuller {
  /** Whether the list has been pulled since events may last have been missed. */
  live = false;
  everPulled = false;
  error: ErrorInfo | undefined;
  /** Set until the stored list has been looked for, since the adapter is given that. */
  restoring: Promise<void> | undefined;

  readonly #manager: Manager;
  readonly #context: Context;
  readonly #onChange: () => void;
  readonly #journal = new Journal<RowChange>();
  #connection: ListSource | undefined;
  /** Aborting it supersedes the pull in flight, or ends the wait to try again. */
  #pulling: AbortController | undefined;
  /** What callers of `refresh` wait for. If a pull is superseded, the new pull settles it. */
  #outcome: Deferred<void> | undefined;
  /** Sessions deleted during this connection. A late reply to `create` must not list one again. */
  readonly #deleted = new Set<string>();

  /** `onChange` is told when `live` or `error` may have changed. */
  constructor(manager: Manager, context: Context, onChange: () => void) {
    this.#onChange = onChange;
    this.#manager = manager;
    this.#context = context;
  }

  setConnection(connection: ListSource | undefined): void {
    if (connection === this.#connection) return;
    this.#connection = connection;
    this.#deleted.clear();
    this.error = undefined;
    this.#manager.setConnected(connection !== undefined, connection?.polling !== undefined);
    this.#broke();
  }

  /** Concurrent callers share one pull. */
  refresh(): Promise<void> {
    if (!this.#outcome) this.#pull();
    return this.#outcome?.promise ?? Promise.reject(offline());
  }

  receive(event: ListEvent): void {
    if (event.type === 'break') return this.#broke();
    if (event.type === 'deleted') this.#deleted.add(event.id);
    if (event.type !== 'projection') this.#journal.record(event);
    this.#manager.apply(event);
  }

  /** A session is about to be created, perhaps under the id of one that was deleted. */
  creating(id: string): void {
    this.#deleted.delete(id);
  }

  /** The reply to a `create`. Whatever events have said of that session is at least as new. */
  created(summary: SessionSummary): void {
    if (this.#manager.summary(summary.id) || this.#deleted.has(summary.id)) return;
    this.receive({ type: 'added', summary });
  }

  #broke(): void {
    this.live = false;
    this.#manager.eventsMissed();
    this.#pull();
    this.#onChange();
  }

  #pull(): void {
    const connection = this.#connection;
    this.#pulling?.abort();
    if (!connection) return this.#answer(offline());
    const { signal } = (this.#pulling = childOf(connection.signal));
    const attempt = async (): Promise<void> => {
      // Nobody has to wait for a pull, and `error` tells of one that fails.
      (this.#outcome ??= deferred()).promise.catch(ignore);
      try {
        if (this.restoring) await abortable(this.restoring, signal);
        await this.#journal.read(
          () => connection.list(this.#manager.asSent()),
          (baseline, events) => {
            signal.throwIfAborted();
            this.#manager.applyBaseline(baseline, events);
            this.live = this.everPulled = true;
            this.#finish(undefined);
          },
        );
      } catch (error) {
        if (!signal.aborted) this.#finish(error);
        throw error;
      }
    };
    this.#context.retries
      .run('Pulling the list', { signal, polling: connection.polling }, attempt)
      .catch(ignoreOnceAborted(signal));
  }

  #finish(error: unknown): void {
    this.error = error === undefined ? undefined : toInfo(error);
    this.#answer(error);
    this.#onChange();
  }

  #answer(error: unknown): void {
    if (error === undefined) this.#outcome?.resolve();
    else this.#outcome?.reject(error);
    this.#outcome = undefined;
  }
}
