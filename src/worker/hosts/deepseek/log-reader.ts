// One follow of one session.
//
// The socket and HTTP are not ordered against each other, so both feed one fold, which takes each
// event once and in sequence. What is emitted therefore never falls behind a page.

import { ThroughlineError } from '../../../shared/errors.ts';
import { PAGE_ROWS } from '../../../shared/limits.ts';
import type { Json, PendingRequest } from '../../../shared/model.ts';
import type { Page, PageRequest, SessionEvent } from '../../connection/contract.ts';
import { Deliveries } from './deliveries.ts';
import { Fold, foldAll, nameOf } from './fold.ts';
import { type LogEvent, type Projections, type Reach, readLog, type Stretch } from './log.ts';
import type { Rpc } from './rpc.ts';

export class LogReader {
  readonly id: string;
  readonly deliveries: Deliveries;
  readonly #rpc: Rpc;
  #listener: ((event: SessionEvent) => void) | undefined;
  #isChild = false;
  /** Absent until `start` has read the step under way. */
  #fold: Fold | undefined;
  #last: LogEvent | undefined;
  /** What `start` read, with the events since, until it has served as the first page. */
  #first: { readonly events: LogEvent[]; readonly hasMore: boolean } | undefined;
  /** Events that wait for an earlier one, by sequence number. */
  readonly #ahead = new Map<number, LogEvent>();
  #catchingUp = false;

  constructor(rpc: Rpc, id: string, listener: (event: SessionEvent) => void) {
    this.id = id;
    this.#rpc = rpc;
    this.#listener = listener;
    this.deliveries = new Deliveries(rpc, this);
  }

  /** The sequence number that comes next. */
  get next(): number {
    return (this.#last?.seq ?? -1) + 1;
  }

  /** Reads the latest page, which has the step under way: a reply that is streaming comes whole. */
  async start(hasParent: boolean): Promise<Projections> {
    const reach = { messages: PAGE_ROWS + 1 };
    const { events, hasMore, projections } = await readLog(this.#rpc, this.id, reach);
    this.#first = { events: [...events], hasMore };
    this.#isChild = hasParent || Boolean(projections?.values.subagent);
    this.#fold = new Fold(this.#isChild);
    for (const event of events) this.#fold.apply(event);
    this.#last = events.at(-1);
    this.take([...this.#ahead.values()]);
    return projections;
  }

  inputOf(callId: string): Json | undefined {
    return this.#fold?.inputOf(callId);
  }

  /**
   * A request shows its call, which it takes from the fold. While the fold is behind, the request is
   * left to the engine's read of all requests, which comes after each follow.
   */
  ask(request: PendingRequest): void {
    if (!this.#fold) return;
    if (this.#ahead.size > 0) this.break();
    else this.emit({ type: 'request', request });
  }

  stop(): void {
    this.#listener = undefined;
  }

  emit(event: SessionEvent): void {
    this.#listener?.(event);
  }

  break(): void {
    this.emit({ type: 'break' });
    this.stop();
  }

  take(events: readonly LogEvent[]): void {
    for (const event of events) {
      if (event.seq >= this.next) this.#ahead.set(event.seq, event);
      else this.#ahead.delete(event.seq);
    }
    if (!this.#fold) return;
    for (let event; (event = this.#ahead.get(this.next));) {
      this.#ahead.delete(event.seq);
      this.#last = event;
      this.#first?.events.push(event);
      for (const row of this.#fold.apply(event)) this.emit({ type: 'upsert', row });
      this.deliveries.event(event);
    }
    if (this.#ahead.size > 0) this.catchUp();
  }

  /** Fills a gap from the history. Loading a cold session adds events that are never pushed. */
  catchUp(): void {
    if (this.#catchingUp || !this.#fold || !this.#listener) return;
    this.#catchingUp = true;
    const before = this.next;
    const wasAhead = this.#ahead.size > 0;
    this.#readTail().then(
      () => {
        this.#catchingUp = false;
        if (wasAhead && this.next === before) this.break();
        else this.take([]);
      },
      () => this.break(),
    );
  }

  async page({ cursor, limit }: PageRequest): Promise<Page> {
    if (cursor !== undefined && !/^\d{1,15}$/.test(cursor)) {
      throw new ThroughlineError('bad-cursor', 'The cursor is not one of this Host.');
    }
    // The page's first message lies before its first boundary, and is left to the next page.
    const messages = limit + 1;
    const readBefore = (before: number) => readLog(this.#rpc, this.id, { before, messages });
    const opening = limit === PAGE_ROWS ? this.#first : undefined;
    this.#first = undefined;
    let stretch = await (cursor
      ? readBefore(Number(cursor))
      : (opening ?? this.#readTail({ messages })));
    for (let closed = cursor !== undefined; ; closed = true) {
      const rows = foldAll(stretch.events, this.#isChild, closed);
      if (!stretch.hasMore) return { rows };
      const first = stretch.events[0]!.seq;
      if (rows.length > 0) return { rows, older: String(first) };
      stretch = await readBefore(first);
    }
  }

  async eventsFrom(from: number): Promise<readonly LogEvent[]> {
    const { events } = await this.#readTail({ from });
    return events.filter(({ seq }) => seq >= from);
  }

  /** Reads up to the log's end, and brings the live fold there. */
  async #readTail({ from = Infinity, messages }: Reach = {}): Promise<Stretch> {
    const last = this.#last;
    const reach = { messages, from: Math.min(from, last?.seq ?? 0) };
    const stretch = await readLog(this.#rpc, this.id, reach);
    const again = stretch.events.find(({ seq }) => seq === last?.seq);
    // The log has lost what we saw: the Host has crashed, and the sockets have yet to say so.
    if (last && (!again || nameOf(again) !== nameOf(last))) this.break();
    this.take(stretch.events);
    return stretch;
  }
}
