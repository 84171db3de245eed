import { childOf, ignore, onAbort } from '../../shared/async.ts';
import { END, START, type Interval } from '../../shared/intervals.ts';
import { PAGE_ROWS } from '../../shared/limits.ts';
import type { Json } from '../../shared/model.ts';
import type { Place } from '../../shared/protocol.ts';
import type { SessionSnapshot } from '../../shared/snapshots.ts';
import type { Connector } from '../connection/connector.ts';
import type { Context } from '../context.ts';
import type { Want } from '../replica/plan.ts';
import { isUnbroken } from '../replica/ranges.ts';
import type { Replica } from '../replica/replica.ts';
import type { RangeQuery } from '../storage/stored-ranges.ts';
import {
  atLatestPage,
  beyondNewer,
  beyondOlder,
  claimOf,
  latestWindow,
  resumedWindow,
  settled,
  windowAround,
  withNewer,
  withOlder,
  type Window,
} from '../windows/window.ts';

/** The tab behind a view. `Tab.#openView` makes it. */
export interface Viewer {
  /** Its snapshot may have changed. */
  changed(): void;
  transient(value: Json): void;
}

/** What a view asks of its `ResidentSession`. */
interface ViewOwner {
  moved(): void;
  snapshot(): SessionSnapshot;
  closed(): void;
}

/** One tab's subscription to a session. It moves a window over rows from memory, else the disk, else the Host. */
export class View {
  readonly viewer: Viewer;
  /** Undefined until there is something to show. */
  window: Window | undefined;
  /** Whether it is waiting for the rows that its tab showed on an earlier worker. */
  resuming = false;

  readonly #session: ViewOwner;
  readonly #connector: Connector;
  readonly #replica: Replica;
  readonly #context: Context;
  readonly #lifetime: AbortController;
  #wasLive: boolean;
  #moves = 0;
  #lookingAhead = false;
  /** A later jump supersedes every move that is still under way. */
  #jump: AbortController;

  constructor(
    replica: Replica,
    connector: Connector,
    context: Context,
    viewer: Viewer,
    session: ViewOwner,
  ) {
    this.viewer = viewer;
    this.#session = session;
    this.#connector = connector;
    this.#replica = replica;
    this.#wasLive = replica.ranges.live;
    this.#context = context;
    this.#lifetime = childOf(context.signal);
    this.#jump = childOf(this.#lifetime.signal);
  }

  /** Whether it may be about to show rows that it does not show yet. */
  get busy(): boolean {
    return this.#moves > 0;
  }

  snapshot(): SessionSnapshot {
    return this.#session.snapshot();
  }

  close(): void {
    this.#lifetime.abort();
    this.#session.closed();
  }

  /**
   * Makes a move at once, since stored rows need no connection. If that fails while the worker is
   * still connecting, it waits for the connection and tries once more.
   */
  async patiently(move: () => Promise<void>, signal: AbortSignal): Promise<void> {
    try {
      await move();
    } catch (error) {
      if (this.#connector.state !== 'connecting' || signal.aborted) throw error;
      await this.#connector.required(this.#context.signal);
      await move();
    }
  }

  /**
   * Fits the window to the ranges as they are now, and returns the keys to keep fresh for it. It has
   * the disk read past an edge whose far side is not known.
   */
  settle(): Interval | undefined {
    const { ranges } = this.#replica;
    const arrived = ranges.live && !this.#wasLive;
    this.#wasLive = ranges.live;
    if (this.resuming) return undefined;
    if (arrived) this.window = atLatestPage(this.window, ranges);
    this.window = (this.window && settled(this.window, ranges)) ?? latestWindow(ranges);
    if (!this.window) return undefined;
    if (!this.#lookingAhead && this.#unloadedEdges().length > 0) {
      this.#lookingAhead = true;
      void this.#lookAhead().finally(() => (this.#lookingAhead = false));
    }
    return claimOf(this.window, ranges);
  }

  /**
   * Restores the window that the tab had on an earlier worker. `applies` says whether that was for
   * this identity, and is called only after the disk has been read, when the identity is known.
   */
  resume(place: Place, applies: () => boolean): Promise<void> {
    const { from, until, pinned } = place;
    this.resuming = true;
    this.window = undefined;
    return this.#move(this.#lifetime.signal, async (signal) => {
      const query: RangeQuery = pinned
        ? { direction: 'newer', key: from, through: until, minRows: 1 }
        : { direction: 'older', key: END, through: from, minRows: 1 };
      const resumed = (): Window | undefined => resumedWindow(this.#replica.ranges, place);
      try {
        await this.#replica.load(query, signal);
        if (!applies()) return;
        const whole = (): Window | undefined =>
          !pinned || isUnbroken(this.#replica.ranges, place) ? resumed() : undefined;
        this.window = whole();
        // Some of its rows were never stored, or have been evicted, or the disk is slow. It makes do
        // with fewer only if the Host fails after the disk has answered.
        while (pinned && !this.window) {
          const diskHasAnswered = !this.#replica.loading;
          await this.#connector
            .required(this.#context.signal)
            .then(() => this.#showWhen(whole, () => ({ type: 'interval', from, until }), signal))
            .catch(ignore);
          if (this.window || diskHasAnswered) break;
          await this.#replica.afterReads(signal);
          this.window = whole();
        }
        this.window ??= resumed();
      } finally {
        this.resuming = false;
      }
    });
  }

  loadOlder(signal: AbortSignal): Promise<void> {
    return this.#move(signal, async (moving) => {
      if (!this.window) await this.#replica.afterReads(moving);
      const before = this.window?.from;
      const older = (): Window | undefined => {
        const { window } = this;
        // Another call, or a window that had nothing to show, may have moved it meanwhile.
        if (!window || before === undefined || window.from < before) return window;
        return withOlder(window, this.#replica.ranges);
      };
      const key = (): string => this.window?.from ?? END;
      await this.#replica.load({ direction: 'older', key: key(), minRows: PAGE_ROWS + 1 }, moving);
      await this.#showWhen(older, () => ({ type: 'interval', from: START, until: key() }), moving);
    });
  }

  loadNewer(signal: AbortSignal): Promise<void> {
    return this.#move(signal, async (moving) => {
      const before = this.window?.until;
      if (before === undefined) return;
      const newer = (): Window | undefined => {
        const { window } = this;
        if (window?.until === END) return { ...window, pinned: false };
        return window && window.until <= before ? withNewer(window, this.#replica.ranges) : window;
      };
      await this.#replica.load({ direction: 'newer', key: before, minRows: PAGE_ROWS + 1 }, moving);
      const want = (): Want => {
        const span = this.#replica.ranges.spans.findLast(({ from }) => from < before);
        return { type: 'newer', key: span?.until ?? before };
      };
      await this.#showWhen(newer, want, moving);
    });
  }

  /** Moves the window to the rows around `key`, or to the newest rows if there is no key. */
  jump(key: string | undefined, signal: AbortSignal): Promise<void> {
    this.#jump.abort();
    this.#jump = childOf(this.#lifetime.signal);
    return this.#move(signal, async (moving) => {
      const replica = this.#replica;
      if (key === undefined) {
        await replica.afterReads(moving);
        this.window = latestWindow(replica.ranges);
        return;
      }
      void replica.load({ direction: 'older', key, minRows: PAGE_ROWS + 1 });
      await replica.load({ direction: 'newer', key, minRows: PAGE_ROWS / 2 + 1 }, moving);
      const around = (): Window | undefined => windowAround(replica.ranges, key);
      await this.#showWhen(around, () => ({ type: 'around', key }), moving);
    });
  }

  /** A move that is superseded, or whose window has closed, has nothing left to do, and resolves. */
  async #move(signal: AbortSignal, move: (signal: AbortSignal) => Promise<void>): Promise<void> {
    const superseded = this.#jump.signal;
    const moving = childOf(superseded);
    const stopListening = onAbort(signal, () => moving.abort(signal.reason));
    this.#moves++;
    try {
      await move(moving.signal);
      this.#session.moved();
      if (this.#unloadedEdges().length > 0) await this.#lookAhead();
    } catch (error) {
      if (!superseded.aborted) throw error;
    } finally {
      stopListening();
      moving.abort();
      this.#moves--;
      this.#session.moved();
    }
  }

  /** Fetches until `next` gives a window, and shows that in the same step. */
  async #showWhen(
    next: () => Window | undefined,
    want: () => Want,
    signal: AbortSignal,
  ): Promise<void> {
    for (let wanted = true; ; wanted = await this.#replica.fetch(want(), signal)) {
      signal.throwIfAborted();
      const window = next();
      if (window) this.window = window;
      if (window || !wanted) return this.#session.moved();
    }
  }

  /** Reads past the window's edges, where it is not known yet whether stored rows lie beyond a gap. */
  async #lookAhead(): Promise<void> {
    await Promise.all(this.#unloadedEdges().map((query) => this.#replica.load(query)));
  }

  #unloadedEdges(): RangeQuery[] {
    const { window } = this;
    const { ranges, restored } = this.#replica;
    if (!window || !restored || this.#lifetime.signal.aborted) return [];
    const edges = { older: beyondOlder(window, ranges), newer: beyondNewer(window, ranges) };
    return (['older', 'newer'] as const).flatMap((direction) => {
      const edge = edges[direction];
      return edge.type === 'unloaded' ? [{ direction, key: edge.key, minRows: 1 }] : [];
    });
  }
}
