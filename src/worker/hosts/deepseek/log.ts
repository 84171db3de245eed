// A session's event log, and reading it in whole steps.

import * as v from 'valibot';
import { ThroughlineError } from '../../../shared/errors.ts';
import { parse } from '../../../shared/wire/http.ts';
import type { Rpc } from './rpc.ts';

export const Seq = v.pipe(v.number(), v.integer());

/** Only `seq` is needed to keep an event's place. The fold shows what else is amiss. */
export const LogEvent = v.object({
  seq: Seq,
  type: v.fallback(v.string(), ''),
  time: v.fallback(v.number(), 0),
  data: v.optional(v.unknown()),
  ignorable: v.optional(v.unknown()),
  surfaceOp: v.optional(v.unknown()),
});
export type LogEvent = v.InferOutput<typeof LogEvent>;

export const Projections = v.fallback(
  v.optional(v.object({ asOfSeq: v.number(), values: v.record(v.string(), v.unknown()) })),
  undefined,
);
export type Projections = v.InferOutput<typeof Projections>;

const HistoryPage = v.object({
  events: v.array(v.fallback(v.nullable(v.object({ event: LogEvent })), null)),
  hasMore: v.boolean(),
  projections: Projections,
});

/** An unbroken run of events in which every row that begins is also complete, or still live. */
export interface Stretch {
  readonly events: readonly LogEvent[];
  readonly hasMore: boolean;
  readonly projections?: Projections;
}

export interface Reach {
  /** The first sequence number to leave out. Without it, the stretch ends at the log's end. */
  readonly before?: number;
  /** The stretch must begin at this sequence number or earlier. */
  readonly from?: number;
  readonly messages?: number;
}

/** No row spans one of these events. */
export function isBoundary({ type }: LogEvent): boolean {
  return /^(turn|step)\/(start|end)$/.test(type);
}

/**
 * The Host cuts its pages at messages, in mid-step. What precedes the first boundary is left to the
 * next read, so that a row never depends on where a page was cut.
 */
export async function readLog(
  rpc: Pick<Rpc, 'call'>,
  sessionId: string,
  { before, from = Infinity, messages = 4 }: Reach = {},
): Promise<Stretch> {
  let events: LogEvent[] = [];
  let projections: Projections;
  for (let maxMessages = messages; ; maxMessages = Math.max(messages, 50)) {
    const beforeSeq = events[0]?.seq ?? before;
    const reply = await rpc.call('session.history', { sessionId, beforeSeq, maxMessages });
    const page = parse(HistoryPage, reply, 'history');
    const older = numbered(page.events, beforeSeq);
    events = [...older, ...events];
    projections ??= page.projections;
    if (!page.hasMore) return { events, hasMore: false, projections };
    if (!older[0] || older[0].seq >= (beforeSeq ?? Infinity)) {
      throw new ThroughlineError('host-error', "The Host's history does not lead to its start.");
    }
    const start = events.findIndex(isBoundary);
    if (start >= 0 && events[start]!.seq <= from) {
      return { events: events.slice(start), hasMore: true, projections };
    }
  }
}

/** Sequence numbers are dense, so an unreadable entry takes its number from its neighbours. */
function numbered(entries: ({ event: LogEvent } | null)[], before = entries.length): LogEvent[] {
  const known = entries.findIndex(Boolean);
  const first = known < 0 ? before - entries.length : entries[known]!.event.seq - known;
  return entries.map((entry, i) => entry?.event ?? { seq: first + i, type: '', time: 0 });
}
