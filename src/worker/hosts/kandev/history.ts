// Reading a session's stored messages.

import * as v from 'valibot';
import { ask, type KandevApi, listOf } from './api.ts';
import { type KandevMessage, readMessage } from './rows.ts';

const MOST_ROWS = 100;
const Messages = v.object({ messages: listOf(v.unknown()), has_more: v.boolean() });

export interface MessageBatch {
  readonly messages: readonly KandevMessage[];
  readonly more: boolean;
}

async function listMessages(
  link: KandevApi,
  sessionId: string,
  query: object,
): Promise<MessageBatch> {
  const reply = await ask(link, 'message.list', { session_id: sessionId, ...query }, Messages);
  return { messages: reply.messages.map(readMessage), more: reply.has_more };
}

/** The newest first: Kandev sorts before it applies the limit. */
export function newest(link: KandevApi, sessionId: string, limit: number, before?: string) {
  return listMessages(link, sessionId, { limit: Math.min(limit, MOST_ROWS), before, sort: 'desc' });
}

export function oldest(link: KandevApi, sessionId: string, limit: number, after?: string) {
  return listMessages(link, sessionId, { limit: Math.min(limit, MOST_ROWS), after, sort: 'asc' });
}

/** Every message, from the newest down, fetched as the caller goes on. */
export async function* backwards(
  link: KandevApi,
  sessionId: string,
): AsyncGenerator<KandevMessage> {
  let before: string | undefined;
  do {
    const { messages, more } = await newest(link, sessionId, MOST_ROWS, before);
    yield* messages;
    before = more ? messages.at(-1)?.id : undefined;
  } while (before);
}
