// Reads a transcript as the AI SDK's UI messages, for agent functions and for `useChat`.

import type { HostRow } from '../model.ts';
import { extrasOf, toUIParts } from './parts.ts';
import type { UIMessage, UIPart } from './types.ts';

export { toUIParts } from './parts.ts';
export type { UIExtras, UIMessage, UIPart, UIToolPart } from './types.ts';

export type MessageRow = Omit<HostRow, 'key' | 'time'>;
/** The rows that make up one message. */
export type MessageRows<Row = MessageRow> = [Row, ...Row[]];

export function toUIMessages(rows: readonly MessageRow[]): UIMessage[] {
  return groupByMessage(rows).map((group) => toUIMessage(group));
}

/** A prompt is one message, and so is all that an agent writes between two prompts. */
export function groupByMessage<Row extends MessageRow>(rows: readonly Row[]): MessageRows<Row>[] {
  const groups: MessageRows<Row>[] = [];
  for (const row of rows) {
    if (row.parts.length > 0 && row.parts.every((part) => part.type === 'notice')) continue;
    const last = groups.at(-1);
    if (last && roleOf(last[0]) === 'assistant' && roleOf(row) === 'assistant') last.push(row);
    else groups.push([row]);
  }
  return groups;
}

export function toUIMessage<Row extends MessageRow>(
  rows: MessageRows<Row>,
  partsOf: (row: Row) => UIPart[] = toUIParts,
): UIMessage {
  const [first] = rows;
  const extras = rows.flatMap((row) => extrasOf(row) ?? []);
  const metadata = extras.findLast((each) => each.metadata !== undefined)?.metadata;
  return {
    id: extras.at(-1)?.messageId ?? first.promptId ?? first.id,
    role: roleOf(first),
    ...(metadata !== undefined && { metadata }),
    parts: rows.flatMap((row) => partsOf(row)),
  };
}

function roleOf({ role }: MessageRow): UIMessage['role'] {
  if (role === 'user') return 'user';
  return role === 'system' ? 'system' : 'assistant';
}
