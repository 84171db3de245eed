// Reads a transcript as UI messages, a page of rows to a transaction.

import { setImmediate } from 'node:timers/promises';
import { PAGE_ROWS } from '../../../src/shared/limits.ts';
import type { HostRow, Part } from '../../../src/shared/model.ts';
import {
  groupByMessage,
  toUIMessages,
  type MessageRows,
  type UIMessage,
} from '../../../src/shared/ui-messages/index.ts';
import type { KeyPageRequest } from '../../../src/worker/connection/contract.ts';
import { toBase64, urlOf } from '../../agents/function/files.ts';
import type { SqlTransaction } from '../../stores/store.ts';
import type { NodeContext } from '../context.ts';
import { readWholeFile } from '../records/files.ts';
import type { Read } from '../records/history.ts';
import { readPage, readPageAt } from '../records/rows.ts';
import { findSession, gone, type SessionKey, type StoredSession } from '../records/sessions.ts';

export interface MessagePage {
  /** Oldest first. */
  readonly messages: UIMessage[];
  /** The cursor of the page before this one. Absent at the start of history. */
  readonly next?: string;
}

/** The newest `limit` messages below `cursor`. Throws `gone`. */
export async function readMessages(
  context: NodeContext,
  user: string,
  sessionId: string,
  { limit = Infinity, cursor }: { readonly limit?: number; readonly cursor?: string },
): Promise<MessagePage> {
  for (;;) {
    const session = await context.users.read(user, (tx) => findSession(tx, user, sessionId));
    const groups = await newestGroups(context, session, limit + 1, cursor);
    const page = groups.slice(-limit);
    const messages = await toMessages(context, session, page.flat());
    // An edit between two reads would leave a hole.
    if (await readerOf(context, session)((tx) => hasLostRows(tx, session))) continue;
    return groups.length > limit ? { messages, next: page[0]?.[0].key } : { messages };
  }
}

/** Every message, oldest first, with few in memory at a time. */
export async function* eachMessage(
  context: NodeContext,
  session: SessionKey,
): AsyncGenerator<UIMessage, undefined> {
  const read = readerOf(context, session);
  let unfinished: HostRow[] = [];
  for (let key: string | undefined = ''; key !== undefined;) {
    const request: KeyPageRequest = { key, before: 0, after: PAGE_ROWS };
    const { rows, hasNewer } = await read((tx) => readPageAt(tx, session.num, request));
    key = hasNewer ? `${rows.at(-1)?.key}+` : undefined;
    const groups = groupByMessage([...unfinished, ...rows]);
    unfinished = (hasNewer && groups.pop()) || [];
    for (const group of groups) yield* await toMessages(context, session, group);
  }
}

/** Stored files become data URLs, as the SDK's own client sends them. */
export async function toMessages(
  context: NodeContext,
  session: SessionKey,
  rows: readonly HostRow[],
): Promise<UIMessage[]> {
  const read = readerOf(context, session);
  // The URLs of parts that name one file then share its text.
  const encoded = new Map<string, string>();
  async function base64Of(ref: string): Promise<string> {
    const text = encoded.get(ref) ?? toBase64(await readWholeFile(read, session.num, ref));
    encoded.set(ref, text);
    return text;
  }
  const filled: HostRow[] = [];
  for (const row of rows) {
    const parts: Part[] = [];
    for (const part of row.parts) {
      if (part.type !== 'file' || typeof part.ref !== 'string') parts.push(part);
      else parts.push({ ...part, url: urlOf(part, await base64Of(part.ref)) });
    }
    filled.push({ ...row, parts });
  }
  return toUIMessages(filled);
}

/** The rows of at least `count` messages, if there are as many. The oldest may lack its beginning. */
async function newestGroups(
  context: NodeContext,
  session: SessionKey,
  count: number,
  from: string | undefined,
): Promise<MessageRows<HostRow>[]> {
  const newestFirst: MessageRows<HostRow>[] = [];
  const read = readerOf(context, session);
  let cursor = from;
  do {
    const { rows, older } = await read((tx) => readPage(tx, session.num, { cursor }));
    newestFirst.push(...groupByMessage([...rows, ...(newestFirst.pop() ?? [])]).reverse());
    cursor = older;
  } while (cursor !== undefined && newestFirst.length < count);
  return newestFirst.reverse();
}

/** Each read lets other work in first, and throws `gone` once the session has been deleted. */
function readerOf({ users }: NodeContext, { num, owner, id }: SessionKey): Read {
  return async (work) => {
    await setImmediate();
    return users.read(owner, async (tx) => {
      if ((await findSession(tx, owner, id)).num !== num) throw gone(id);
      return work(tx);
    });
  };
}

async function hasLostRows({ sql }: SqlTransaction, was: StoredSession): Promise<boolean> {
  const removed = await sql`
    SELECT 1 FROM rows WHERE session = ${was.num} AND rev > ${was.rev} AND body IS NULL LIMIT 1`;
  return removed.length > 0;
}
