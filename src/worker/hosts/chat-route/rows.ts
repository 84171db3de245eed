// Turns as rows, and back. A UI message has no place in an order, and its id may be empty or change
// when it is saved, so a row is named by where it lies:
//
//   000012.0001.1x0c4e.k3f9a.00002      turn . message . lineage . name . part
//
// The lineage stands for every prompt up to this turn's, and the name for the message. They tell a
// row from one that lay there before an edit or a regeneration. A key is also the row's id.

import { digest } from '../../../shared/digest.ts';
import type { HostRow, JsonObject } from '../../../shared/model.ts';
import {
  extrasOf,
  toRows,
  toUIMessages,
  type UIMessage,
} from '../../../shared/ui-messages/index.ts';
import { timeOf } from './backend.ts';
import {
  CUT,
  isStreaming,
  mintedReplyId,
  promptIdOf,
  promptOf,
  replyOf,
  textOf,
  type Turn,
} from './turns.ts';

/** Stands for the message in a notice's key, and sorts after all of them. */
const NOTICES = 'end';

const pad = (count: number, digits: number): string => String(count).padStart(digits, '0');

export const turnIndexOf = (key: string): number => Number.parseInt(key);

/** Whether a user whose newest row was `seen` has seen every message of `rows`. */
export function hasSeenAll(rows: readonly HostRow[], seen: string): boolean {
  const keys = rows.map(({ key }) => key.split('.'));
  const [turn, place = '', lineage, name] = keys.findLast((key) => key[1] !== NOTICES) ?? [];
  const [seenTurn, seenPlace = '', seenLineage, seenName] = seen.split('.');
  if (turn !== seenTurn || lineage !== seenLineage) return false;
  return place === seenPlace ? name === seenName : place < seenPlace;
}

const prints = new WeakMap<UIMessage, string>();

/** `before` is the lineage of the turn before. */
export function lineageOf(turn: Turn, before = ''): string {
  const prompt = promptOf(turn);
  if (!prompt) return digest(before);
  // A turn is drawn again for each piece of its reply, and a prompt may be long.
  if (!prints.has(prompt)) prints.set(prompt, digest(`${prompt.id} ${textOf(prompt)}`));
  return digest(before + prints.get(prompt));
}

export function rowsOfAll(turns: readonly Turn[]): HostRow[] {
  let lineage: string | undefined;
  return turns.flatMap((turn, index) => rowsOf(turn, index, (lineage = lineageOf(turn, lineage))));
}

export function rowsOf(turn: Turn, index: number, lineage: string): HostRow[] {
  const { messages, replyId, notices = [], withdrawn, unsaved } = turn;
  const keysAt = (place: string, name: string): ((part: number) => string) => {
    const start = [pad(index, 6), place, lineage, digest(name)].join('.');
    return (part) => `${start}.${pad(part, 5)}`;
  };
  const promptId = promptIdOf(turn);

  const rows = messages.flatMap((message, place) => {
    const isPrompt = message.role === 'user';
    const isReply = message === replyOf(turn);
    const name = isPrompt ? promptId : (isReply && replyId) || message.id || mintedReplyId(turn);
    const [keyOf, time] = [keysAt(pad(place, 4), name), timeIn(message)];
    return toRows(message).map((content, part): HostRow => {
      const key = keyOf(part);
      const row = { id: key, key, ...content, time };
      if (isPrompt && promptId) return { ...row, promptId };
      return isReply && isStreaming(turn) && grows(row) ? { ...row, streaming: true } : row;
    });
  });
  // What only this browser knows of the turn is stored with it, and so outlives the worker.
  const [first] = rows;
  if (first && (replyId ?? withdrawn ?? unsaved)) {
    const route = JSON.parse(JSON.stringify({ replyId, withdrawn, unsaved })) as JsonObject;
    rows[0] = { ...first, data: { ...(first.data as JsonObject), route } };
  }
  const time = rows.at(-1)?.time ?? 0;
  for (const [part, notice] of [
    ...notices,
    ...(unsaved?.stream === 'cut' ? [CUT] : []),
  ].entries()) {
    const key = keysAt(NOTICES, promptId)(part);
    rows.push({ id: key, key, role: 'system', parts: [notice], time });
  }
  return rows;
}

/** The turns that an earlier worker showed. A reply that was streaming then has been cut. */
export function turnsIn(stored: readonly HostRow[]): Turn[] {
  const groups: HostRow[][] = [];
  for (const row of stored) {
    if (/^\d+\.0000\.\w+\.\w+\.00000$/.test(row.key)) groups.push([row]);
    else groups.at(-1)?.push(row);
  }
  // A placeholder must never be posted in place of what it stands for.
  const isIntact = ({ parts }: HostRow): boolean =>
    parts.every(({ type }) => type !== 'placeholder');
  const intact = groups.filter((rows) => rows.every(isIntact));
  return intact.map((rows) => {
    const { promptId, data } = rows[0]!;
    const parts = rows.flatMap((row) => row.parts);
    const { route } = Object(data) as { route?: Pick<Turn, 'replyId' | 'withdrawn' | 'unsaved'> };
    const turn: Turn = {
      messages: toUIMessages(rows),
      promptId,
      replyId: route?.replyId,
      withdrawn: route?.withdrawn,
      notices: parts
        .filter((part) => part.type === 'notice')
        .filter(({ text }) => text !== CUT.text),
      unsaved: route?.unsaved,
    };
    return isStreaming(turn) ? { ...turn, unsaved: { ...turn.unsaved!, stream: 'cut' } } : turn;
  });
}

function grows(row: HostRow): boolean {
  const state = extrasOf(row)?.part?.state;
  return state === 'streaming' || state === 'input-streaming';
}

/** UI messages have no time, but many apps add one. */
function timeIn(message: UIMessage): number {
  const times = [message, message.metadata].map((each) => timeOf(Object(each).createdAt));
  return times[0] ?? times[1] ?? 0;
}
