import { Bell, childOf, onAbort } from '../../shared/async.ts';
import type { ErrorInfo } from '../../shared/errors.ts';
import type { Interval } from '../../shared/intervals.ts';
import { LINGER_MS } from '../../shared/limits.ts';
import type { ShownEnd } from '../../shared/protocol.ts';
import type { Connector } from '../connection/connector.ts';
import type { Context } from '../context.ts';
import type { SessionRef } from '../connection/contract.ts';
import type { GuardedConnection } from '../connection/guard.ts';
import type { Followed } from '../outbox/courier.ts';
import { awaitsCreation, existsForHost } from '../outbox/entry.ts';
import type { Outbox } from '../outbox/outbox.ts';
import { freshRows } from '../replica/ranges.ts';
import { Replica } from '../replica/replica.ts';
import type { Manager } from '../list/manager.ts';
import type { Cache } from '../storage/cache.ts';
import { Claims } from './claims.ts';
import { snapshotOf } from './snapshot.ts';
import { View, type Viewer } from './view.ts';

/** After this long the same turn can be stopped again, in case its agent did not listen. */
const STOP_MEMORY_MS = 3000;
/** Long enough for a Host to start its next queued prompt, which it may not do in one step. */
const BETWEEN_TURNS_MS = 10_000;
const MAX_QUEUE_CHECK_MS = 600_000;

/** Why a session is in memory. */
export type Reason = 'tab' | 'lingering' | 'outbox' | 'catch-up' | 'download' | 'call';

export interface SessionParts {
  readonly cache: Cache;
  readonly outbox: Outbox;
  readonly manager: Manager;
  readonly connector: Connector;
  /** Its replica, or its reasons to stay, have changed. */
  readonly onChange: (session: ResidentSession) => void;
}

/**
 * A session that the worker has in memory. It joins one id's replica, prompts and summary, and has
 * its tabs' windows. It lives for as long as it has a `Reason` to.
 */
export class ResidentSession {
  readonly id: string;
  readonly replica: Replica;
  readonly claims: Claims;
  /** Rings when its replica, its prompts or its connection have changed. */
  readonly changed = new Bell();
  /**
   * Its summary's stamp from just before the present follow began. The rows that this follow reads
   * are at least that new, so catch-up can safely record it.
   */
  stampAtFollow: string | undefined;

  readonly #context: Context;
  readonly #parts: SessionParts;
  readonly #lifetime: AbortController;
  readonly #views = new Set<View>();
  readonly #reasons = new Set<{ readonly reason: Reason }>();
  #cancelLinger: (() => void) | undefined;
  #cancelQueueCheck: (() => void) | undefined;
  /** The account's. */
  #connection: GuardedConnection | undefined;
  /** The same, once the Host can know of the session. */
  #followedOn: GuardedConnection | undefined;
  /** The stamp of the latest summary whose rows it has heard, though they may not be saved yet. */
  #heardStamp: string | undefined;
  #stop: { readonly turn: string | undefined; readonly done: Promise<void> } | undefined;

  constructor(id: string, context: Context, parts: SessionParts, isReplyShowing: () => boolean) {
    const { outbox, manager, cache } = parts;
    this.id = id;
    this.#lifetime = childOf(context.signal);
    this.#context = { ...context, signal: this.#lifetime.signal };
    this.#parts = parts;
    this.replica = new Replica(id, this.#context, cache, {
      changed: () => this.#show(),
      followed: () => outbox.dispatcher.hurry(id),
      broke: () => (this.stampAtFollow = manager.stamp(id)),
      gone: (error) => this.#gone(error),
      echoed: (rows) => outbox.dispatcher.echoed(id, rows),
      delivered: (promptId, delivery) => outbox.dispatcher.delivered(id, promptId, delivery),
      transient: (value) => this.#views.forEach(({ viewer }) => viewer.transient(value)),
      isReplyShowing,
    });
    this.claims = new Claims(this.replica, this.#lifetime.signal);
    onAbort(this.#lifetime.signal, () => this.#cancelQueueCheck?.());
  }

  /** Reads its stored rows, and follows it if there is a connection. */
  start(connection: GuardedConnection | undefined): void {
    this.#parts.manager.open(this.id);
    this.replica.loadNewest();
    this.setConnection(connection);
  }

  get unreachable(): ErrorInfo | undefined {
    return this.#parts.connector.unreachable;
  }

  /** The way for its prompts, while it is followed. */
  get followed(): Followed | undefined {
    const { id, replica } = this;
    const ref = (): SessionRef => this.#parts.manager.ref(id);
    const { askedFollow, follow } = replica;
    return (
      askedFollow && {
        ...askedFollow,
        isRead: follow !== undefined,
        ref,
        freshRows: () => freshRows(replica.ranges),
      }
    );
  }

  get reasons(): Reason[] {
    const reasons = new Set(Array.from(this.#reasons, ({ reason }) => reason));
    if (this.#views.size > 0) reasons.add('tab');
    if (this.#cancelLinger) reasons.add('lingering');
    if (this.#parts.outbox.isOnItsWay(this.id)) reasons.add('outbox');
    if (this.downloading) reasons.add('download');
    return [...reasons];
  }

  get isNeeded(): boolean {
    return this.#views.size > 0 || this.reasons.length > 0;
  }

  /** Whether a tab has it open, or has just left it. */
  get isRead(): boolean {
    return this.#views.size > 0 || this.#cancelLinger !== undefined;
  }

  /** A kept session fills its own gaps, for as long as there is a Host and a disk with room. */
  get downloading(): boolean {
    const { replica } = this;
    const { inMemory, full } = this.#parts.cache;
    return (
      replica.keepWanted && !replica.whole && this.#followedOn !== undefined && !inMemory && !full
    );
  }

  /** Whether its rows are as new as the list says. */
  get isCurrent(): boolean {
    const { manager } = this.#parts;
    return this.#heardStamp === manager.stamp(this.id) || manager.isCovered(this.id);
  }

  get keptOffline(): boolean {
    const { keepWanted, whole } = this.replica;
    return keepWanted && whole && (this.isCurrent || !this.#parts.manager.isKnownBehind(this.id));
  }

  /** Whether a tab that shows this has been shown all that the agent is known to have said or asked. */
  hasShownAll({ row, requestIds }: ShownEnd): boolean {
    const { ranges, requests } = this.replica;
    const last = ranges.spans.at(-1)?.rows.at(-1);
    // What a streaming row has gained since is part of a turn that will be marked when it ends.
    const isAsNew = last?.streaming || (!row?.streaming && row?.version === last?.version);
    const asked = this.#parts.manager.summary(this.id)?.needsAnswer ? requests.list : [];
    return (
      this.isCurrent &&
      row?.key === last?.key &&
      isAsNew &&
      asked.every(({ id }) => requestIds.includes(id))
    );
  }

  /** Returns a function that withdraws the reason. */
  keepFor(reason: Reason): () => void {
    const entry = { reason };
    this.#reasons.add(entry);
    this.#show();
    return () => {
      this.#reasons.delete(entry);
      this.#show();
    };
  }

  /** Opens a window on it for a tab. */
  addView(viewer: Viewer): View {
    const { cache, connector } = this.#parts;
    const view: View = new View(this.replica, connector, this.#context, viewer, {
      moved: () => this.#show(),
      snapshot: () => snapshotOf(this, view, this.#parts),
      closed: () => this.#removeView(view),
    });
    this.#views.add(view);
    cache.open.add(this.id);
    this.replica.markOpened();
    if (this.replica.isGone) this.replica.check();
    this.#show();
    return view;
  }

  #removeView(view: View): void {
    this.#views.delete(view);
    void this.replica.save();
    if (this.#views.size === 0) this.#parts.cache.open.delete(this.id);
    this.#cancelLinger?.();
    this.#cancelLinger = this.#context.runtime.after(LINGER_MS, () => {
      this.#cancelLinger = undefined;
      this.#show();
    });
    this.#show();
  }

  /** Stops the turn that ran when the row `seen` was the newest. A later turn goes on. */
  stop(connection: GuardedConnection, seen: string | undefined): Promise<void> {
    const rows = this.replica.ranges.spans.at(-1)?.rows ?? [];
    const turn = rows.findLast(({ role }) => role === 'user')?.key;
    if (seen !== undefined && turn !== undefined && turn > seen) return Promise.resolve();
    // On a Host that cannot check `seen`, a second stop for one turn might reach the next.
    if (this.#stop && this.#stop.turn === turn) return this.#stop.done;
    const stop = { turn, done: connection.stop(this.#parts.manager.ref(this.id), seen) };
    const forget = (): void => {
      if (this.#stop === stop) this.#stop = undefined;
    };
    this.#stop = stop;
    stop.done.then(() => this.#context.runtime.after(STOP_MEMORY_MS, forget), forget);
    return stop.done;
  }

  setConnection(connection: GuardedConnection | undefined): void {
    this.#connection = connection;
    this.laneChanged();
  }

  /** What waits in the outbox for it has changed. */
  laneChanged(): void {
    this.#follow();
    this.#watchQueue();
    this.#show();
  }

  /** The stamp of one running turn is that of the next, so what was heard must be confirmed anew. */
  replied(): void {
    this.#heardStamp = undefined;
  }

  summaryChanged(): void {
    this.#follow();
    this.#watchQueue();
    this.#noteHeard();
    for (const { viewer } of this.#views) viewer.changed();
  }

  /** The list then forgets what is stored, so it is told again once the rows are written anew. */
  cacheChanged(): void {
    this.replica.cacheChanged();
    if (this.#heardStamp !== undefined) this.#markOnceSaved();
  }

  end(): void {
    void this.replica.save();
    this.#lifetime.abort();
    this.#parts.manager.drop(this.id);
  }

  /** A session that waits to be created is empty, and is not followed before its creation has left. */
  #follow(): void {
    const { id, replica } = this;
    const { outbox, manager } = this.#parts;
    const exists = existsForHost(outbox.operations.lane(id));
    if (!exists) replica.assumeEmpty();
    if (!this.#followedOn) this.stampAtFollow = manager.stamp(id);
    this.#followedOn = exists ? this.#connection : undefined;
    replica.setConnection(this.#followedOn, manager.ref(id));
  }

  #show(): void {
    if (this.#lifetime.signal.aborted) return;
    this.#fitWindows();
    this.#noteHeard();
    this.#announce();
  }

  /** Fits each window to the rows as they are now. Those are kept fresh, and the others let go. */
  #fitWindows(): void {
    const { replica } = this;
    const views = Array.from(this.#views);
    const shown = views.flatMap((view): Interval | [] => view.settle() ?? []);
    replica.want(shown, this.downloading);
    if (!views.some(({ busy }) => busy)) replica.trim(shown);
  }

  /** Tells the tabs, and whatever waits on this session. */
  #announce(): void {
    for (const { viewer } of this.#views) viewer.changed();
    this.claims.changed.ring();
    this.changed.ring();
    this.#parts.onChange(this);
  }

  /** A session that is followed has the rows that its summary tells of. Once saved, the list says so. */
  #noteHeard(): void {
    const { id, replica } = this;
    const { manager } = this.#parts;
    const stamp = manager.stamp(id);
    if (stamp === this.#heardStamp || !replica.follow || !replica.requests.current) return;
    // On some Hosts the list's news overtakes the end of the reply.
    const isCut =
      replica.ranges.spans.at(-1)?.rows.at(-1)?.streaming && !manager.summary(id)?.running;
    if (isCut && stamp !== this.stampAtFollow) return;
    this.#heardStamp = stamp;
    this.#markOnceSaved();
  }

  #markOnceSaved(): void {
    const { id, replica } = this;
    const { manager, cache } = this.#parts;
    const stamp = this.#heardStamp;
    void replica.save().then(() => {
      if (!cache.inMemory && stamp === this.#heardStamp) manager.markStored(id, { covered: stamp });
    });
  }

  #gone(error: ErrorInfo): void {
    const { outbox } = this.#parts;
    if (this.#lifetime.signal.aborted || awaitsCreation(outbox.operations.lane(this.id))) return;
    this.replica.erase();
    outbox.gone(this.id, error);
  }

  /**
   * A prompt can leave a Host's queue with no event, as when a withdrawal that seemed to fail
   * arrives late. The sign of that is a prompt that stays queued while the agent is idle.
   */
  #watchQueue(): void {
    const { id } = this;
    const { outbox, manager } = this.#parts;
    const queued = outbox.operations.lane(id).some(({ record }) => record.state === 'queued');
    if (queued && !manager.summary(id)?.running) {
      if (!this.#cancelQueueCheck) this.#checkQueueAfter(BETWEEN_TURNS_MS);
    } else {
      this.#cancelQueueCheck?.();
      this.#cancelQueueCheck = undefined;
    }
  }

  /**
   * Asks the Host about queued prompts after `delayMs`, and then at doubling intervals, because a
   * Host may pause its queue for as long as it likes.
   */
  #checkQueueAfter(delayMs: number): void {
    this.#cancelQueueCheck = this.#context.runtime.after(delayMs, () => {
      this.#checkQueueAfter(Math.min(2 * delayMs, MAX_QUEUE_CHECK_MS));
      this.#parts.outbox.dispatcher.checkQueued(this.id);
    });
  }
}
