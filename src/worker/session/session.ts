import { Bell, childOf, onAbort } from '../../shared/async.ts';
import type { Interval } from '../../shared/intervals.ts';
import { LINGER_MS } from '../../shared/limits.ts';
import { within, type Context } from '../context.ts';
import type { GuardedConnection } from '../connection/guard.ts';
import type { Outbox } from '../outbox/outbox.ts';
import type { Follow } from '../replica/follower.ts';
import { freshRows } from '../replica/ranges.ts';
import { Replica } from '../replica/replica.ts';
import type { Manager } from '../list/manager.ts';
import type { Cache } from '../storage/cache.ts';
import { Claims } from './claims.ts';
import { Viewport } from './view.ts';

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
}

/**
 * A session that the worker has in memory: its replica, its tabs' windows, and its links to the
 * outbox and the list. It lives for as long as it has a `Reason` to.
 */
export class ResidentSession {
  readonly id: string;
  readonly replica: Replica;
  readonly claims: Claims;
  /** Rings after each review. */
  readonly reviewed = new Bell();
  /**
   * Its summary's stamp from just before the present follow began. The rows that this follow reads
   * are at least that new, so catch-up can safely record it.
   */
  stampAtFollow: string | undefined;

  readonly #context: Context;
  readonly #parts: SessionParts;
  readonly #lifetime: AbortController;
  readonly #viewports = new Set<Viewport>();
  readonly #reasons = new Set<{ readonly reason: Reason }>();
  #cancelLinger: (() => void) | undefined;
  #cancelQueueCheck: (() => void) | undefined;
  #connection: GuardedConnection | undefined;
  #follow: Follow | undefined;
  #erased = false;
  #stop: { readonly turn: string | undefined; readonly done: Promise<void> } | undefined;

  constructor(id: string, context: Context, parts: SessionParts) {
    this.id = id;
    this.#lifetime = childOf(context.signal);
    this.#context = within(context, this.#lifetime.signal);
    this.#parts = parts;
    parts.manager.open(id);
    this.replica = new Replica(id, this.#context, parts.cache);
    this.claims = new Claims(this.replica, this.#lifetime.signal);
    onAbort(this.#lifetime.signal, () => this.#cancelQueueCheck?.());
  }

  get reasons(): Reason[] {
    const reasons = new Set(Array.from(this.#reasons, ({ reason }) => reason));
    if (this.#viewports.size > 0) reasons.add('tab');
    if (this.#cancelLinger) reasons.add('lingering');
    if (this.#parts.outbox.isOnItsWay(this.id)) reasons.add('outbox');
    if (this.downloading) reasons.add('download');
    return [...reasons];
  }

  get isNeeded(): boolean {
    return this.#viewports.size > 0 || this.reasons.length > 0;
  }

  /** Whether a tab has it open, or has just left it. */
  get isRead(): boolean {
    return this.#viewports.size > 0 || this.#cancelLinger !== undefined;
  }

  /** A kept session fills its own gaps, for as long as there is a Host and a disk with room. */
  get downloading(): boolean {
    const { replica } = this;
    const { inMemory, full } = this.#parts.cache;
    return (
      replica.keepWanted && !replica.whole && this.#connection !== undefined && !inMemory && !full
    );
  }

  /** Returns a function that withdraws the reason. */
  keepFor(reason: Reason): () => void {
    const entry = { reason };
    this.#reasons.add(entry);
    this.#reasonsChanged();
    return () => {
      this.#reasons.delete(entry);
      this.#reasonsChanged();
    };
  }

  addViewport(): Viewport {
    const viewport = new Viewport(this.id, this.replica, this.#context);
    this.#viewports.add(viewport);
    this.#parts.cache.open.add(this.id);
    this.replica.markOpened();
    if (this.replica.isGone) this.replica.check();
    this.#reasonsChanged();
    return viewport;
  }

  removeViewport(viewport: Viewport): void {
    viewport.close();
    this.#viewports.delete(viewport);
    void this.replica.save();
    if (this.#viewports.size === 0) this.#parts.cache.open.delete(this.id);
    this.#cancelLinger?.();
    this.#cancelLinger = this.#context.runtime.after(LINGER_MS, () => {
      this.#cancelLinger = undefined;
      this.#reasonsChanged();
    });
    this.#reasonsChanged();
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

  /** Brings its parts in line with each other. Any change to one of them leads here. */
  review(connection: GuardedConnection | undefined): void {
    const { id, replica } = this;
    const { outbox, manager } = this.#parts;
    const creation = outbox.operations.lane(id)[0]?.record.kind === 'create';
    if (creation) replica.assumeEmpty();
    if (!this.#connection && !replica.follow) this.stampAtFollow = manager.stamp(id);
    this.#connection = creation ? undefined : connection;
    replica.setConnection(this.#connection, manager.ref(id));

    if (replica.isGone && !this.#erased) replica.erase();
    this.#erased = replica.isGone;
    if (replica.isGone) outbox.gone(id, replica.error!);

    const viewports = Array.from(this.#viewports);
    const shown = viewports.flatMap((viewport): Interval | [] => viewport.settle() ?? []);
    replica.want(shown, this.downloading);
    if (!viewports.some(({ busy }) => busy)) replica.trim(shown);

    const { follow } = replica;
    if (follow !== this.#follow) {
      this.#follow = follow;
      if (!follow) this.stampAtFollow = manager.stamp(id);
      else
        outbox.dispatcher.open(id, {
          ...follow,
          ref: () => manager.ref(id),
          freshRows: () => freshRows(replica.ranges),
        });
    }
    this.#watchQueue();
    this.claims.changed.ring();
    this.reviewed.ring();
  }

  end(): void {
    void this.replica.save();
    this.#lifetime.abort();
    this.#parts.manager.drop(this.id);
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

  #reasonsChanged(): void {
    this.#context.bus.emit({ type: 'residence', id: this.id });
  }
}
