// Reads a transcript, of any Host, as UI messages.

import { arranged } from './fields.ts';
import { extrasOf, toUIParts } from './parts.ts';
import type { MessageRow, MessageRows, UIMessage, UIPart } from './types.ts';

export function toUIMessages(rows: readonly MessageRow[], partsOf = toUIParts): UIMessage[] {
  return groupByMessage(rows).map((group) => toUIMessage(group, partsOf));
}

/** A prompt is one message. So is all that an agent writes after it, unless its rows say otherwise. */
export function groupByMessage<Row extends MessageRow>(rows: readonly Row[]): MessageRows<Row>[] {
  const groups: MessageRows<Row>[] = [];
  for (const row of rows.filter(isOfMessage)) {
    const last = groups.at(-1);
    if (last && roleOf(last[0]) === 'assistant' && !beginsMessage(row)) last.push(row);
    else groups.push([row]);
  }
  return groups;
}

/** Whether the row itself shows that it is the first of a message. */
export function beginsMessage(row: MessageRow): boolean {
  return isOfMessage(row) && (roleOf(row) !== 'assistant' || extrasOf(row)?.head !== undefined);
}

export function toUIMessage<Row extends MessageRow>(
  rows: MessageRows<Row>,
  partsOf: (row: Row) => UIPart[] = toUIParts,
): UIMessage {
  const [first] = rows;
  const extras = rows.map(extrasOf).filter((each) => each !== undefined);
  const head = extras[0]?.head;
  // A reply is read at each of its pieces, and `flatMap` is slow over thousands of rows.
  const parts: UIPart[] = [];
  for (const row of rows) for (const part of partsOf(row)) parts.push(part);
  const known = {
    id: extras.at(-1)?.messageId ?? first.promptId ?? first.id,
    role: roleOf(first),
    metadata: extras.findLast((each) => each.metadata !== undefined)?.metadata,
    parts,
  };
  // A prompt's extras are its client's word, which must not make it an assistant's message.
  return { ...arranged({ ...head?.fields, ...known }, head?.keys), ...arranged(known) };
}

/** A notice is the Host's, and a prompt with nothing in it only tells the agent to go on. */
function isOfMessage(row: MessageRow): boolean {
  if (row.parts.length === 0) return row.role !== 'user' || extrasOf(row) !== undefined;
  return row.parts.some((part) => part.type !== 'notice');
}

function roleOf({ role }: MessageRow): UIMessage['role'] {
  if (role === 'user') return 'user';
  return role === 'system' ? 'system' : 'assistant';
}
