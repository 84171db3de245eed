import * as v from 'valibot';
import { parse, readJson } from '../../../shared/wire/http.ts';
import type { PageRequest } from '../../connection/contract.ts';
import { type Api, sessionPath } from './api.ts';
import { keyBelow, keyOf } from './ids.ts';
import { type OpenCodeMessage, readMessage, unreadable } from './messages.ts';

/** Our cursor is OpenCode's, then the key of the message that it points below. */
const SEPARATOR = '|';

/** One page of messages as OpenCode has stored them. */
export async function readPage(
  api: Api,
  sessionId: string,
  { cursor, limit }: PageRequest,
): Promise<{ messages: OpenCodeMessage[]; older?: string }> {
  const [before, ceiling] = cursor?.split(SEPARATOR) ?? [];
  const query = new URLSearchParams({ limit: String(limit), ...(before && { before }) });
  const response = await api.fetch(`${sessionPath(sessionId)}/message?${query.toString()}`, {
    errors: { 404: 'gone', ...(before && { 400: 'bad-cursor' }) },
  });
  const messages = place(parse(v.array(v.unknown()), await readJson(response), 'page'), ceiling);
  const next = response.headers.get('x-next-cursor');
  return { messages, ...(next && messages[0] && { older: next + SEPARATOR + messages[0].key }) };
}

/**
 * Gives a page's entries ascending keys. Time and id normally do that, but a client that sends a
 * message again rewrites its time while it keeps its place, and an entry may have no readable time.
 */
export function place(entries: readonly unknown[], ceiling?: string): OpenCodeMessage[] {
  const read = entries.map(readMessage);
  const latest = Math.max(1, ...read.map((message) => message?.time ?? 0));
  let above = ceiling ?? keyOf(latest + read.length + 1, '');
  return read
    .toReversed()
    .map((entry) => {
      const message = entry ?? unreadable(`unreadable-${parseInt(above, 10)}`);
      above = message.time && message.key < above ? message.key : keyBelow(above, message.id);
      return { ...message, key: above };
    })
    .reverse();
}

/** Whether the prompt of the newest turn lies above the key `seen`. */
export async function turnBeganAfter(api: Api, sessionId: string, seen: string): Promise<boolean> {
  const unseen: OpenCodeMessage[] = [];
  let cursor: string | undefined;
  let reply: OpenCodeMessage | undefined;
  do {
    const { messages, older } = await readPage(api, sessionId, { cursor, limit: 10 });
    unseen.unshift(...messages.filter(({ key }) => key > seen));
    reply ??= messages.findLast(({ role }) => role === 'agent');
    cursor = messages[0] && messages[0].key > seen ? older : undefined;
  } while (cursor);
  // A prompt above a reply that is being written only waits for its turn.
  return unseen.some(({ role, key }) => role === 'user' && !(reply?.open && key > reply.key));
}
