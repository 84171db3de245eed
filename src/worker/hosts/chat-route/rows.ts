// Turns as rows, and back. A UI message has no place in an order, and its id may be empty or change
// when it is saved, so a row is named by where it lies:
//
//   000012.0001.k3f9a.00002      turn . message . whose it is . part
//
// The third field tells a row from one that lay there before an edit. A key is also the row's id.

import { digest } from '../../../shared/digest.ts';
import type { HostRow, JsonObject } from '../../../shared/model.ts';
import {
  toRows,
  toUIMessages,
  toUIParts,
  type UIMessage,
} from '../../../shared/ui-messages/index.ts';
import { timeOf } from './backend.ts';
import { CUT, isStreaming, mintedReplyId, promptIdOf, replyOf, type Turn } from './turns.ts';

/** Stands for the message in a notice's key, and sorts after all of them. */
const NOTICES = 'end';

const pad = (count: number, digits: number): string => String(count).padStart(digits, '0');

export const turnIndexOf = (key: string): number => Number.parseInt(key);

/** The part of a key that the rows of one message share. */
export const messageKeyOf = (key: string): string => key.slice(0, key.lastIndexOf('.'));

export const isNotice = ({ key }: HostRow): boolean => key.split('.')[1] === NOTICES;

export function rowsOf(turn: Turn, index: number): HostRow[] {
  const { messages, replyId, notices = [], withdrawn, unsaved } = turn;
  const named = (place: string, name: string, part: number): Pick<HostRow, 'id' | 'key'> => {
    const key = [pad(index, 6), place, digest(name), pad(part, 5)].join('.');
    return { id: key, key };
  };
  const promptId = promptIdOf(turn);

  const rows = messages.flatMap((message, place) => {
    const isPrompt = message.role === 'user';
    const isReply = message === replyOf(turn);
    const name = isPrompt ? promptId : (isReply && replyId) || message.id || mintedReplyId(turn);
    return toRows(message).map((content, part): HostRow => {
      const row = { ...named(pad(place, 4), name, part), ...content, time: timeIn(message) };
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
    rows.push({ ...named(NOTICES, promptId, part), role: 'system', parts: [notice], time });
  }
  return rows;
}

/** The turns that an earlier worker showed. A reply that was streaming then has been cut. */
export function turnsIn(stored: readonly HostRow[]): Turn[] {
  const groups: HostRow[][] = [];
  for (const row of stored) {
    if (/^\d+\.0000\.\w+\.00000$/.test(row.key)) groups.push([row]);
    else groups.at(-1)?.push(row);
  }
  return groups.map((rows) => {
    const { promptId, data } = rows[0]!;
    const parts = rows.flatMap((row) => row.parts);
    const { route } = Object(data) as { route?: Pick<Turn, 'replyId' | 'withdrawn' | 'unsaved'> };
    // A placeholder must never be posted in place of what it stands for.
    const isIntact = parts.every(({ type }) => type !== 'placeholder');
    const turn: Turn = {
      messages: toUIMessages(rows),
      promptId,
      replyId: route?.replyId,
      withdrawn: route?.withdrawn,
      notices: parts
        .filter((part) => part.type === 'notice')
        .filter(({ text }) => text !== CUT.text),
      unsaved: isIntact ? route?.unsaved : undefined,
    };
    return isStreaming(turn) ? { ...turn, unsaved: { ...turn.unsaved!, stream: 'cut' } } : turn;
  });
}

function grows(row: HostRow): boolean {
  return toUIParts(row).some((part) => 'state' in part && part.state?.endsWith('streaming'));
}

/** UI messages have no time, but many apps add one. */
function timeIn(message: UIMessage): number {
  const times = [message, message.metadata].map((each) => timeOf(Object(each).createdAt));
  return times[0] ?? times[1] ?? 0;
}
