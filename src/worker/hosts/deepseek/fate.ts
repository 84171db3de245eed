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

export function fateOf(promptId: string, events: readonly LogEvent[]): Fate | undefined {
  const isOurs = (message: unknown) => promptIdOf(message) === promptId;
  const row = events.findIndex(({ type, data }) => type === 'user/message' && isOurs(data));
  if (row >= 0) {
    return events.findLastIndex(({ type }) => type === 'assistant/chunk') > row
      ? 'stored'
      : 'shown';
  }

  // A splice names what it removes only by position, so the prompt's place has to be tracked.
  let fate: Fate | undefined;
  let place = { target: '', index: 0 };
  for (const { type, data } of events) {
    if (type === 'turn/end' && fate === 'claimed') fate = 'lost';
    if (type !== 'agent/inbox/spliced' || !v.is(Splice, data)) continue;
    const { target, start, removedCount = 0, inserted, outcome } = data;
    if (inserted.some(isOurs)) {
      fate = 'queued';
      place = { target, index: start + inserted.findIndex(isOurs) };
    } else if (fate === 'queued' && target === place.target && start <= place.index) {
      if (place.index >= start + removedCount) place.index += inserted.length - removedCount;
      else fate = outcome === 'canceled' ? 'lost' : 'claimed';
    }
  }
  return fate;
}
