// What the log says became of a prompt.

import * as v from 'valibot';
import type { LogEvent } from './log.ts';

const Sent = v.object({ source: v.object({ rpcId: v.string() }) });
const Splice = v.object({
  target: v.string(),
  start: v.number(),
  removedCount: v.optional(v.number()),
  inserted: v.array(v.unknown()),
  outcome: v.optional(v.string()),
});

/**
 * `claimed`: a turn took it from the queue. `shown`: it has a row, which a crash could still undo.
 * `stored`: the model has answered since, and the Host saves its log before every model call.
 */
export type Fate = 'queued' | 'claimed' | 'shown' | 'stored' | 'lost';

export function promptIdOf(message: unknown): string | undefined {
  return v.is(Sent, message) ? message.source.rpcId : undefined;
}

/** The Host's own id for the prompt's latest entry in the queue. */
export function queueItemOf(promptId: string, events: readonly LogEvent[]): string | undefined {
  const item = events
    .flatMap(({ data }) => (v.is(Splice, data) ? data.inserted : []))
    .findLast((message) => promptIdOf(message) === promptId);
  return v.is(v.object({ id: v.string() }), item) ? item.id : undefined;
}

export function fateOf(promptId: string, events: readonly LogEvent[]): Fate | undefined {
  const isOurs = (message: unknown) => promptIdOf(message) === promptId;
  const row = events.findIndex(({ type, data }) => type === 'user/message' && isOurs(data));
  if (row >= 0) {
    return events.findLastIndex(({ type }) => type === 'assistant/chunk') > row
      ? 'stored'
      : 'shown';
  }

  // A splice names what it removes only by position, so each copy's place has to be tracked.
  // An edit, a move to the other queue and a resend all make a second copy.
  const copies: { fate: Fate; target: string; index: number }[] = [];
  for (const { type, data } of events) {
    if (type === 'turn/end') {
      for (const copy of copies) if (copy.fate === 'claimed') copy.fate = 'lost';
    }
    if (type !== 'agent/inbox/spliced' || !v.is(Splice, data)) continue;
    const { target, start, removedCount = 0, inserted, outcome } = data;
    for (const copy of copies) {
      if (copy.fate !== 'queued' || copy.target !== target || copy.index < start) continue;
      if (copy.index >= start + removedCount) copy.index += inserted.length - removedCount;
      else copy.fate = outcome === 'canceled' ? 'lost' : 'claimed';
    }
    const at = inserted.findIndex(isOurs);
    if (at >= 0) copies.push({ fate: 'queued', target, index: start + at });
  }
  return (copies.find(({ fate }) => fate !== 'lost') ?? copies[0])?.fate;
}
