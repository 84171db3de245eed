// Keeps one session up to date.
//
//   subscribe ──▶ read the newest rows ──▶ followed: fetch what is wanted, a page at a time
//     ▲                    ▲                 │   │
//     │                    └──── `check` ────┘   │ a break, or a call that fails
//     └── at once, or after a wait if it keeps ◀─┤
//         happening                              └─ the Host lacks the session ──▶ gone

import {
  abortable,
  childOf,
  deferred,
  ignore,
  onAbort,
  type Deferred,
} from '../../shared/async.ts';
import { hasCode, ThroughlineError, toInfo, type ErrorInfo } from '../../shared/errors.ts';
import { START } from '../../shared/intervals.ts';
import type { Json, Row } from '../../shared/model.ts';
import { STABLE_MS } from '../../shared/retry.ts';
import type { Context } from '../context.ts';
import type { Delivery, SessionEvent, SessionRef } from '../connection/contract.ts';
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

/** `ResidentSession`'s constructor makes it. */
export interface ReplicaListener {
  /** Its rows, its requests or its state. */
  changed(): void;
  /** Prompts can leave now, or can be looked for too. */
  followed(): void;
  /** Events may be missed from now on. */
  broke(): void;
  gone(error: ErrorInfo): void;
  /** The Host has reported these rows, each of which shows a prompt. */
  echoed(rows: readonly Row[]): void;
  delivered(promptId: string, delivery: Delivery | 'lost'): void;
  transient(value: Json): void;
  /** Whether some tab is being shown a reply as it comes, in any session. */
  isReplyShowing(): boolean;
}

interface FollowerParts {
  readonly listener: ReplicaListener;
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

/** One try at following, from its subscription until its break. */
interface Attempt {
  readonly connection: GuardedConnection;
  readonly stop: AbortController;
  readonly complete: Deferred<void>;
  /** Where older pages can be asked from. */
  edges: readonly Edge[];
  /** By prompt id, the rows that came before the first page. It may lack them, if they have gone. */
  readonly early: Map<string, Row>;
  /** What ended it. A break leaves this undefined. */
  failure?: unknown;
}

export class Follower {
  ref: SessionRef;
  follow: Follow | undefined;
  /** On a Host that keeps order: the follow that has been asked for, and that a prompt can go behind. */
  asked: Pick<Follow, 'connection' | 'signal'> | undefined;
  /** Why the last follow failed, until one works. */
  error: ErrorInfo | undefined;
  /** When a row last came by itself, and not in a page. */
  heardAt = -Infinity;

  readonly #context: Context;
  readonly #parts: FollowerParts;
  readonly #pace: Pace;
  /**
   * The stream's last `token`: the fresh rows are at least that new. It is kept across breaks,
   * so that the Host can be asked what has changed since.
   */
  #checkpoint: string | undefined;
  /** The last page's checkpoint, and the count of row events when that page was asked for. */
  #page: { readonly checkpoint: string; readonly rowEvents: number } | undefined;
  #rowEvents = 0;
  #woken = deferred();
  #checkDue = false;
  /** The list has shown the session while the present follow was still being asked for. */
  #justListed = false;

  constructor(id: string, context: Context, parts: FollowerParts) {
    this.ref = { id };
    this.#context = context;
    this.#parts = parts;
    this.#pace = new Pace(context.runtime, () => parts.listener.changed());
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
    if (hasCode(error, 'gone')) this.#parts.listener.gone(this.error);
    this.#parts.listener.changed();
  }

  /** Resolves with the error that ended the follow, or with undefined after a break. */
  async #followOnce(connection: GuardedConnection, parent: AbortSignal): Promise<unknown> {
    const { history, wants, listener } = this.#parts;
    const attempt: Attempt = {
      connection,
      stop: childOf(parent),
      complete: deferred(),
      edges: [],
      early: new Map(),
    };
    const { signal } = attempt.stop;
    onAbort(signal, () => {
      this.follow = this.asked = undefined;
      history.broke();
      listener.broke();
      listener.changed();
    });
    try {
      const stored = history.ranges.spans.at(-1)?.rows;
      const hear = (event: SessionEvent): void => this.#hearOrEnd(attempt, event);
      const subscribing = abortable(connection.follow(this.ref, hear, signal, stored), signal);
      if (connection.keepsOrder) await this.#readBehind(attempt, subscribing);
      else await subscribing;
      for (;;) {
        signal.throwIfAborted();
        if (!this.follow || this.#checkDue) {
          await this.#fetchNewest(attempt);
          continue;
        }
        const plan = wants.next(history.ranges, attempt.edges, connection.pageAt !== undefined);
        if (plan) await this.#fetch(attempt, () => fetchPlanned(connection, this.ref, plan));
        else await wants.bell.next(signal);
      }
    } catch (error) {
      end(attempt, error);
    }
    return attempt.failure;
  }

  /** Asks for the newest rows, and lets prompts leave, without waiting for the subscription. */
  #readBehind(attempt: Attempt, subscribing: Promise<void>): Promise<void> {
    const { connection, stop } = attempt;
    subscribing.catch((error: unknown) => end(attempt, error));
    const reading = this.#fetchNewest(attempt, subscribing);
    if (!stop.signal.aborted) this.asked = { connection, signal: stop.signal };
    this.#parts.listener.followed();
    return reading;
  }

  /**
   * Resolves once the rows are in. The waiting requests are asked for at the same time. Neither
   * answer counts unless `subscribing` works.
   */
  #fetchNewest(attempt: Attempt, subscribing?: Promise<void>): Promise<void> {
    const { history, requests, saver, listener } = this.#parts;
    const { connection, stop, complete } = attempt;
    this.#checkDue = false;
    const rows = this.#fetch(attempt, () =>
      after(subscribing, fetchLatest(connection, this.ref, history.ranges, this.#since())),
    );
    requests
      .pull(() => after(subscribing, connection.requests(this.ref)), stop.signal)
      .then(
        () => {
          saver.schedule('page');
          complete.resolve();
          listener.changed();
        },
        (error: unknown) => end(attempt, error),
      );
    return rows;
  }

  #fetch(attempt: Attempt, request: () => Promise<Fetched>): Promise<void> {
    const { signal } = attempt.stop;
    const rowEvents = this.#rowEvents;
    return this.#parts.history.fetch(
      () => abortable(request(), signal),
      signal,
      (page, rows) => {
        if (page.token !== undefined) this.#page = { checkpoint: page.token, rowEvents };
        this.#pageApplied(attempt, page, rows);
      },
    );
  }

  #pageApplied(attempt: Attempt, { proof, edge }: Fetched, rows: readonly Row[]): void {
    const { wants, saver, listener } = this.#parts;
    const { connection, stop, complete } = attempt;
    const isFirst = !this.follow;
    attempt.edges = attempt.edges.filter(({ from }) => from !== proof.from).concat(edge ?? []);
    this.follow ??= { connection, signal: stop.signal, complete: complete.promise };
    this.error = undefined;
    // A download ends at the start of history, so no later page would share that write.
    saver.schedule(isFirst || wants.asked || proof.from === START ? 'page' : 'background');
    saver.noteFiles(rows);
    wants.pageApplied();
    if (listener.isReplyShowing()) wants.restDownload(this.#context.runtime);
    this.#echo([...attempt.early.values(), ...rows]);
    attempt.early.clear();
    if (isFirst) listener.followed();
    listener.changed();
  }

  #hearOrEnd(attempt: Attempt, event: SessionEvent): void {
    try {
      if (event.type === 'break') end(attempt);
      else this.#hear(attempt, event);
    } catch (error) {
      // To go on without this event would leave a hole.
      end(attempt, error);
    }
  }

  #hear({ early }: Attempt, event: Exclude<SessionEvent, { type: 'break' }>): void {
    const { history, requests, saver, listener } = this.#parts;
    switch (event.type) {
      case 'gone':
        throw gone();
      case 'delivery':
        if (event.delivery === 'lost') early.delete(event.promptId);
        return listener.delivered(event.promptId, event.delivery);
      case 'token':
        // A checkpoint is ignored until the newest rows have been read. Otherwise it would claim changes
        // that this worker never saw.
        if (this.follow) this.#checkpoint = event.token;
        return;
      case 'upsert': {
        const row = admitRow(event.row);
        this.#rowEvents++;
        this.heardAt = this.#context.runtime.now();
        const inSpan = history.hear({ type: 'upsert', row });
        saver.noteFiles([row]);
        saver.schedule(row.streaming ? 'streaming' : 'settled');
        // Once the newest rows are read, a row that no span takes lies below them, and never shows.
        if (inSpan || this.follow) this.#echo([row]);
        else if (row.promptId !== undefined) early.set(row.promptId, row);
        return this.#pace.changed(row);
      }
      case 'remove':
        this.#rowEvents++;
        history.hear(event);
        break;
      case 'transient':
        return listener.transient(event.value);
      default:
        requests.receive(event);
    }
    saver.schedule('settled');
    listener.changed();
  }

  /**
   * An older event may arrive after a page and undo part of it, which the page's checkpoint would then
   * vouch for. So that one is used only if no row event has come since the page was asked for.
   */
  #since(): string | undefined {
    return this.#page?.rowEvents === this.#rowEvents ? this.#page.checkpoint : this.#checkpoint;
  }

  #echo(rows: readonly Row[]): void {
    const echoes = rows.filter(({ promptId }) => promptId !== undefined);
    if (echoes.length > 0) this.#parts.listener.echoed(echoes);
  }
}

/** If both fail, the failure of `earlier` is the one that counts. */
function after<T>(earlier: Promise<void> | undefined, answer: Promise<T>): Promise<T> {
  answer.catch(ignore);
  return earlier?.then(() => answer) ?? answer;
}

function end(attempt: Attempt, failure?: unknown): void {
  if (!attempt.stop.signal.aborted) attempt.failure = failure;
  attempt.stop.abort();
}

export function gone(): ThroughlineError {
  return new ThroughlineError('gone', 'The Host does not have this session.');
}
