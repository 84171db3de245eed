import { abortable, childOf, deferred, onAbort } from '../../shared/async.ts';
import { hasCode, ThroughlineError, toInfo, type ErrorInfo } from '../../shared/errors.ts';
import { START } from '../../shared/intervals.ts';
import type { Row } from '../../shared/model.ts';
import { STABLE_MS } from '../../shared/retry.ts';
import type { Context } from '../context.ts';
import type { SessionEvent, SessionRef } from '../connection/contract.ts';
import type { GuardedConnection } from '../connection/guard.ts';
import { admitRow } from './admit.ts';
import type { History } from './history.ts';
import { Pace } from './pace.ts';
import { fetchLatest, fetchPlanned, type Fetched } from './pager.ts';
import type { Edge } from './plan.ts';
import type { Saver } from './saver.ts';
import type { WaitingRequests } from './waiting-requests.ts';
import type { Wants } from './wants.ts';

/**
 * How many follows in a row may end quickly and still be restarted without a wait. Breaks are
 * routine on some Hosts, and a cursor goes bad whenever its row is deleted.
 */
const FREE_BREAKS = 2;

interface FollowerParts {
  readonly history: History;
  readonly requests: WaitingRequests;
  readonly wants: Wants;
  readonly saver: Saver;
}

/** One subscription to a session, from the moment that its newest rows have been read. */
export interface Follow {
  readonly connection: GuardedConnection;
  /** Aborts at the next break. */
  readonly signal: AbortSignal;
  /** Resolves once the waiting requests have been read too. */
  readonly complete: Promise<void>;
}

/**
 * Keeps one session up to date. It subscribes to the session's events, reads the newest rows, and
 * then fetches whatever is wanted and missing, one page at a time. After a break it starts again.
 */
export class Follower {
  ref: SessionRef;
  follow: Follow | undefined;
  /** Why the last follow failed, until one works. */
  error: ErrorInfo | undefined;

  readonly #context: Context;
  readonly #parts: FollowerParts;
  readonly #pace: Pace;
  /**
   * The stream's last token: the fresh rows are at least that new. Tokens are kept across breaks,
   * so that the Host can be asked what has changed since.
   */
  #token: string | undefined;
  /** The last page's token, and the count of row events when that page was asked for. */
  #page: { readonly token: string; readonly rowEvents: number } | undefined;
  #rowEvents = 0;
  #woken = deferred();
  #checkDue = false;
  /** The list has shown the session while the present follow was still being asked for. */
  #justListed = false;

  constructor(id: string, context: Context, parts: FollowerParts) {
    this.ref = { id };
    this.#context = context;
    this.#parts = parts;
    this.#pace = new Pace(context.runtime, () => this.#changed());
  }

  /** Resolves if the session is gone. Rejects when `signal` aborts. */
  run(connection: GuardedConnection, signal: AbortSignal): Promise<void> {
    const { runtime, retries } = this.#context;
    const wake = (): Promise<void> => (this.#woken = deferred()).promise;
    const { polling } = connection;
    let quickBreaks = 0;
    return retries.run(
      `Following ${this.ref.id}`,
      { signal, wake, polling },
      async (progressed) => {
        for (;;) {
          const startedAt = runtime.now();
          this.#justListed = false;
          const error = await this.#followOnce(connection, signal);
          signal.throwIfAborted();
          if (hasCode(error, 'gone') && this.#justListed) continue;
          if (runtime.now() - startedAt >= STABLE_MS) {
            quickBreaks = 0;
            progressed();
          }
          const free = quickBreaks++ < FREE_BREAKS;
          if (free && (error === undefined || hasCode(error, 'bad-cursor'))) continue;
          if (error !== undefined) this.fail(error);
          if (hasCode(error, 'gone')) return;
          throw error ?? new ThroughlineError('host-error', 'The stream of events keeps breaking.');
        }
      },
    );
  }

  /** Reads the newest rows and the requests again, with no break. It also ends a wait to retry. */
  check(): void {
    this.#checkDue = this.follow !== undefined;
    this.#parts.wants.bell.ring();
    this.#woken.resolve();
  }

  listed(): void {
    this.#justListed = this.follow === undefined;
  }

  fail(error: unknown): void {
    this.error = toInfo(error);
    this.#parts.wants.fail(error);
    this.#changed();
  }

  /** Resolves with the error that ended the follow, or with undefined after a break. */
  async #followOnce(connection: GuardedConnection, parent: AbortSignal): Promise<unknown> {
    const { history, requests, wants, saver } = this.#parts;
    const following = childOf(parent);
    const { signal } = following;
    let failure: unknown;
    const end = (error?: unknown): void => {
      if (!signal.aborted) failure = error;
      following.abort();
    };
    onAbort(signal, () => {
      this.follow = undefined;
      history.broke();
      this.#changed();
    });

    const listener = (event: SessionEvent): void => {
      try {
        if (event.type === 'break') end();
        else this.#hear(event);
      } catch (error) {
        // To go on without this event would leave a hole.
        end(error);
      }
    };
    let edges: readonly Edge[] = [];
    const complete = deferred();
    const fetch = (request: () => Promise<Fetched>): Promise<void> => {
      const rowEvents = this.#rowEvents;
      return history.fetch(
        () => abortable(request(), signal),
        signal,
        ({ proof, edge, token }, rows) => {
          edges = edges.filter(({ from }) => from !== proof.from).concat(edge ?? []);
          if (token !== undefined) this.#page = { token, rowEvents };
          // A download ends at the start of history, so no later page would share that write.
          const urgent = !this.follow || wants.asked || proof.from === START;
          this.follow ??= { connection, signal, complete: complete.promise };
          this.error = undefined;
          saver.schedule(urgent ? 'page' : 'background');
          wants.pageApplied();
          this.#echo(rows);
          this.#changed();
        },
      );
    };

    const fetchNewest = (): Promise<void> => {
      this.#checkDue = false;
      const latest = fetch(() => fetchLatest(connection, this.ref, history.ranges, this.#since()));
      requests
        .pull(() => connection.requests(this.ref), signal)
        .then(() => {
          saver.schedule('page');
          complete.resolve();
          this.#changed();
        }, end);
      return latest;
    };

    try {
      const stored = history.ranges.spans.at(-1)?.rows;
      await abortable(connection.follow(this.ref, listener, signal, stored), signal);
      for (;;) {
        signal.throwIfAborted();
        if (!this.follow || this.#checkDue) {
          await fetchNewest();
          continue;
        }
        const plan = wants.next(history.ranges, edges, connection.pageAt !== undefined);
        if (plan) await fetch(() => fetchPlanned(connection, this.ref, plan));
        else await wants.bell.next(signal);
      }
    } catch (error) {
      end(error);
    }
    return failure;
  }

  #hear(event: Exclude<SessionEvent, { type: 'break' }>): void {
    const { history, requests, saver } = this.#parts;
    switch (event.type) {
      case 'gone':
        throw gone();
      case 'delivery': {
        const { promptId, delivery } = event;
        const { id } = this.ref;
        return this.#context.bus.emit({ type: 'delivery', id, promptId, delivery });
      }
      case 'token':
        // A token is ignored until the newest rows have been read. Otherwise it would claim changes
        // that this worker never saw.
        if (this.follow) this.#token = event.token;
        return;
      case 'upsert': {
        const row = admitRow(event.row);
        this.#rowEvents++;
        const admitted = history.hear({ type: 'upsert', row });
        saver.schedule(row.streaming ? 'streaming' : 'settled');
        // Once the newest rows are read, a row that no span takes lies below them, and never shows.
        if (admitted || this.follow) this.#echo([row]);
        return this.#pace.changed(row);
      }
      case 'remove':
        this.#rowEvents++;
        history.hear(event);
        break;
      case 'transient':
        return this.#context.bus.emit({ type: 'transient', id: this.ref.id, value: event.value });
      default:
        requests.receive(event);
    }
    saver.schedule('settled');
    this.#changed();
  }

  /**
   * An older event may arrive after a page and undo part of it, which the page's token would then
   * vouch for. So that token is used only if no row event has come since the page was asked for.
   */
  #since(): string | undefined {
    return this.#page?.rowEvents === this.#rowEvents ? this.#page.token : this.#token;
  }

  #echo(rows: readonly Row[]): void {
    const echoes = rows.filter(({ promptId }) => promptId !== undefined);
    const { id } = this.ref;
    if (echoes.length > 0) this.#context.bus.emit({ type: 'echo', id, rows: echoes });
  }

  #changed(): void {
    this.#context.bus.emit({ type: 'transcript', id: this.ref.id });
  }
}

export function gone(): ThroughlineError {
  return new ThroughlineError('gone', 'The Host does not have this session.');
}
