// Reading a session's stored messages.

import * as v from 'valibot';
import { hasCode, ThroughlineError } from '../../../shared/errors.ts';
import type { HostRow } from '../../../shared/model.ts';
import type { Page, PageRequest } from '../../connection/contract.ts';
import { ask, type Link, listOf } from './link.ts';
import { keyOf, type Message, readMessage, toRow } from './rows.ts';

const MOST_ROWS = 100;
const Messages = v.object({ messages: listOf(v.unknown()), has_more: v.boolean() });

interface Batch {
  readonly messages: readonly Message[];
  readonly more: boolean;
}

/** From the oldest on, unless `query` sorts otherwise. */
export async function listMessages(link: Link, sessionId: string, query: object): Promise<Batch> {
  const reply = await ask(link, 'message.list', { session_id: sessionId, ...query }, Messages);
  return { messages: reply.messages.map(readMessage), more: reply.has_more };
}

/** The newest first: Kandev sorts before it applies the limit. */
export function newest(link: Link, sessionId: string, limit: number, before?: string) {
  return listMessages(link, sessionId, { limit: Math.min(limit, MOST_ROWS), before, sort: 'desc' });
}

/** Every message, from the newest down, fetched as the caller goes on. */
export async function* backwards(link: Link, sessionId: string): AsyncGenerator<Message> {
  let before: string | undefined;
  do {
    const { messages, more } = await newest(link, sessionId, MOST_ROWS, before);
    yield* messages;
    before = more ? messages.at(-1)?.id : undefined;
  } while (before);
}

export async function readPage(link: Link, sessionId: string, request: PageRequest): Promise<Page> {
  const { cursor, limit } = request;
  const batch = await newest(link, sessionId, limit, cursor).catch(async (error: unknown) => {
    if (cursor === undefined || !hasCode(error, 'host-error', 'rejected')) throw error;
    // An unknown cursor fails like any other fault. It is to blame if a read without it works.
    await newest(link, sessionId, 1);
    throw new ThroughlineError('bad-cursor', 'Kandev no longer has the row to page from.');
  });
  // A deleted session reads as an empty one. This throws `gone` for it.
  if (batch.messages.length === 0) await link.http(sessionPath(sessionId));
  return toPage(batch);
}

export function sessionPath(sessionId: string): string {
  return `/task-sessions/${encodeURIComponent(sessionId)}`;
}

/** A message without a readable id or time is placed right after the one before it. */
export function toPage({ messages, more }: Batch): Page {
  const rows: HostRow[] = [];
  for (const message of messages.toReversed()) {
    const own = keyOf(message);
    const previous = rows.at(-1)?.key;
    // What comes before it is on the next page, and so it will be too.
    if (!own && !previous && more) continue;
    const key = own ?? `${previous ?? ''}!`;
    rows.push(toRow({ ...message, id: message.id || key }, key));
  }
  if (!more) return { rows };
  if (rows[0]) return { rows, older: rows[0].id };
  throw new ThroughlineError('host-error', 'Kandev sent a page with no readable row.');
}
