import { abortable, Bell, ignoreOnceAborted } from '../../shared/async.ts';
import { fromInfo } from '../../shared/errors.ts';
import { END, START } from '../../shared/intervals.ts';
import { PAGE_ROWS } from '../../shared/limits.ts';
import { sleep } from '../../shared/runtime.ts';
import { between } from '../../shared/span.ts';
import { isWholeWithFiles, type Usage } from '../../shared/stored/records.ts';
import type { GuardedConnection } from '../connection/guard.ts';
import type { Context } from '../context.ts';
import { freshEdge } from '../replica/ranges.ts';
import type { SessionList } from '../list/session-list.ts';
import type { Cache } from '../storage/cache.ts';
import type { ResidentSession } from './session.ts';
import type { ResidentSessions } from './sessions.ts';

const AT_ONCE = 2;
const MAX_ROWS = 5 * PAGE_ROWS;
const MAX_ATTEMPTS = 5;
/** Of the unread sessions, the most recently updated are covered, up to this many. */
const MAX_UNREAD = 200;
/** The longest that an unread mark waits for its rows. */
const WITHHOLD_MS = 5000;
/** Changes come in bursts, and the tabs' own requests should leave first. */
const REVIEW_DELAY_MS = 100;
/** A tab's request that takes longer than this no longer holds the catch-up back. */
const YIELD_LIMIT_MS = 10_000;

interface CatchUpParts {
  readonly cache: Cache;
  readonly list: SessionList;
  readonly sessions: ResidentSessions;
  /** How many of the most recently updated sessions to cover just now. */
  readonly recent: () => number;
}

/**
 * Visits the sessions that no tab has open: the recent, the unread and the kept ones when they have changed,
 * and stored ones that the list lacks, which are erased if the Host confirms them gone.
 */
export class CatchUp {
  readonly #context: Context;
  readonly #parts: CatchUpParts;
  readonly #visiting = new Set<string>();
  /** Rings when a visit that waits for its turn may go on. */
  readonly #turn = new Bell();
  /** Kept sessions, each with whether it has a gap. */
  readonly #kept = new Map<string, boolean>();
  readonly #unlisted = new Set<string>();
  /** Unlisted sessions that the Host still has. */
  readonly #confirmed = new Set<string>();
  /**
   * Sessions whose visits kept failing, each with its stamp at the time. One is tried again when
   * its stamp changes, or on a new connection.
   */
  readonly #abandoned = new Map<string, string | undefined>();
  /** For each unread mark that waits for its rows, a function that cancels the limit on that wait. */
  readonly #withholding = new Map<string, () => void>();
  #connection: GuardedConnection | undefined;
  #active = 0;
  #scheduled = false;
  #storedChecked = false;

  constructor(context: Context, parts: CatchUpParts) {
    this.#context = context;
    this.#parts = parts;
  }

  /** Call it when the list may have come to lack a stored session. */
  checkStored(): void {
    this.#storedChecked = false;
    this.reviewSoon();
  }

  reviewSoon(): void {
    this.#turn.ring();
    if (this.#scheduled) return;
    this.#scheduled = true;
    this.#context.runtime.after(REVIEW_DELAY_MS, () => {
      this.#scheduled = false;
      this.#review().catch(ignoreOnceAborted(this.#context.signal));
    });
  }

  /** Keeps the unread mark back until the reply is stored, so that whoever sees it can read offline. */
  replied(id: string): void {
    const { list, sessions, recent } = this.#parts;
    if (sessions.get(id)?.isRead || recent() === 0 || list.manager.row(id)?.unread) return;
    list.manager.withhold(id, true);
    this.#withholding.get(id)?.();
    const giveUp = (): void => {
      this.#withholding.delete(id);
      list.manager.withhold(id, false);
    };
    this.#withholding.set(id, this.#context.runtime.after(WITHHOLD_MS, giveUp));
  }

  /** Updates `#kept` from a resident session, which is more current than the disk. */
  note({ id, replica }: ResidentSession): void {
    if (replica.keepWanted) this.#kept.set(id, !replica.whole);
    else if (replica.restored) this.#kept.delete(id);
    this.reviewSoon();
  }

  async #review(): Promise<void> {
    const { cache, list, sessions } = this.#parts;
    const { connection } = sessions;
    if (
      !connection ||
      !list.current ||
      cache.inMemory ||
      cache.full ||
      this.#context.signal.aborted
    )
      return;
    if (connection !== this.#connection) this.#abandoned.clear();
    this.#connection = connection;
    if (!this.#storedChecked) {
      this.#storedChecked = true;
      this.#sortOut(await cache.usages());
    }
    for (const id of [...this.#recentIds(), ...this.#kept.keys(), ...this.#unlisted]) {
      if (!this.#visiting.has(id) && this.#isDue(id)) this.#start(id, connection);
    }
  }

  #sortOut(usages: readonly Usage[]): void {
    const { list, sessions } = this.#parts;
    for (const { id, kept, extent } of usages) {
      if (kept && !sessions.get(id)) this.#kept.set(id, !isWholeWithFiles(extent));
      if (list.manager.summary(id)) this.#confirmed.delete(id);
      else if (!this.#confirmed.has(id)) this.#unlisted.add(id);
    }
  }

  #recentIds(): string[] {
    const recent = this.#parts.recent();
    const { manager } = this.#parts.list;
    const ids: string[] = [];
    let unread = 0;
    for (const { id } of recent > 0 ? manager.rows() : []) {
      const wanted = ids.length < recent || (manager.isUnread(id) && unread++ < MAX_UNREAD);
      if (wanted && manager.summary(id)) ids.push(id);
    }
    return ids;
  }

  #isDue(id: string): boolean {
    const { list, sessions } = this.#parts;
    const stamp = list.manager.stamp(id);
    const session = sessions.get(id);
    if (this.#abandoned.has(id) && this.#abandoned.get(id) === stamp) return false;
    if (!session) {
      const hasGap = this.#kept.get(id) === true;
      return hasGap || this.#unlisted.has(id) || !list.manager.hasCaughtUp(id);
    }
    // A resident session is followed already. It is visited only to record that it has caught up,
    // and only if that needs no request.
    const proven = session.replica.follow !== undefined && session.stampAtFollow === stamp;
    return proven && !list.manager.hasCaughtUp(id) && reachesBack(session);
  }

  #start(id: string, connection: GuardedConnection): void {
    const { list, sessions } = this.#parts;
    const { signal } = connection;
    let attempts = 0;
    const attempt = async (): Promise<void> => {
      if (++attempts > MAX_ATTEMPTS) return void this.#abandoned.set(id, list.manager.stamp(id));
      do {
        while (this.#active >= AT_ONCE) await this.#turn.next(signal);
        await this.#yieldToTabs(signal);
        if (connection.polling) await connection.polling.wanted(signal);
      } while (this.#active >= AT_ONCE);
      const wanted = this.#kept.has(id) || this.#unlisted.has(id) || this.#recentIds().includes(id);
      if (!wanted || !this.#isDue(id)) return;
      this.#active++;
      await sessions
        .during(id, 'catch-up', (session) => this.#visit(session, signal))
        .finally(() => this.#active--);
    };
    this.#visiting.add(id);
    void this.#context.retries
      .run(`Catching up on ${id}`, { signal }, () => attempt().finally(() => this.#turn.ring()))
      .catch(ignoreOnceAborted(signal))
      .then(() => {
        this.#visiting.delete(id);
        this.reviewSoon();
      });
  }

  async #visit(session: ResidentSession, signal: AbortSignal): Promise<void> {
    const { id, replica } = session;
    const { manager } = this.#parts.list;
    while (!replica.follow && !replica.error) await session.changed.next(signal);
    const { follow, error } = replica;
    const stamp = session.stampAtFollow;
    if (!follow && !replica.isGone) throw fromInfo(error!);
    if (follow) {
      await abortable(follow.complete, follow.signal);
      while (stamp !== undefined && !reachesBack(session)) {
        await this.#yieldToTabs(follow.signal);
        // A tab has opened it, and opening should fetch only one page. It is visited again later.
        if (session.isRead) return;
        await replica.fetch({ type: 'interval', from: START, until: END }, follow.signal);
      }
      await replica.save();
    }
    if (this.#unlisted.delete(id) && follow) this.#confirmed.add(id);
    manager.markStored(id, { caughtUp: stamp });
  }

  async #yieldToTabs(signal: AbortSignal): Promise<void> {
    const { runtime } = this.#context;
    const until = runtime.now() + YIELD_LIMIT_MS;
    const waits = ({ isRead, replica }: ResidentSession): boolean => isRead && replica.busy;
    while (this.#parts.sessions.all().some(waits) && runtime.now() < until) {
      await sleep(runtime, REVIEW_DELAY_MS, signal);
    }
  }
}

/**
 * Whether enough has been fetched: the fresh rows reach the start of history, a user's prompt or
 * the rows stored before, or there are `MAX_ROWS` of them.
 */
function reachesBack({ replica }: ResidentSession): boolean {
  const edge = freshEdge(replica.ranges) ?? START;
  if (edge === START) return true;
  const { rows } = replica.ranges.spans.at(-1)!;
  const fresh = between(rows, edge);
  if (fresh.length >= MAX_ROWS || fresh.some(({ role }) => role === 'user')) return true;
  const older = between(rows, START, edge);
  const meets = older.length > 0 || (replica.covered?.at(-1)?.from ?? edge) < edge;
  // A reply that was stored while it streamed is not whole until it has been read again.
  return meets && !older.some(({ streaming }) => streaming);
}
