// Stored messages as pages of rows.

import { hasCode, ThroughlineError } from '../../../shared/errors.ts';
import type { HostRow } from '../../../shared/model.ts';
import type { KeyPage, KeyPageRequest, Page, PageRequest } from '../../connection/contract.ts';
import type { ToolCalls } from './calls.ts';
import { backwards, type MessageBatch, newest, oldest } from './history.ts';
import { eachFew, type KandevApi, sessionPath } from './api.ts';
import { keyOf, type KandevMessage, toRow } from './rows.ts';

/** Messages in Kandev's order, and whether it has more on either side. */
interface Run {
  readonly messages: readonly KandevMessage[];
  readonly hasOlder: boolean;
  readonly hasNewer: boolean;
}

export class Pages {
  readonly #link: KandevApi;
  readonly #calls: ToolCalls;

  constructor(link: KandevApi, calls: ToolCalls) {
    this.#link = link;
    this.#calls = calls;
  }

  async below(sessionId: string, { cursor, limit }: PageRequest): Promise<Page> {
    const link = this.#link;
    const batch = await newest(link, sessionId, limit, cursor).catch(async (error: unknown) => {
      if (cursor === undefined || !hasCode(error, 'host-error', 'rejected')) throw error;
      // An unknown cursor fails like any other fault. It is to blame if a read without it works.
      await newest(link, sessionId, 1);
      throw new ThroughlineError('bad-cursor', 'Kandev no longer has the row to page from.');
    });
    return this.#complete(sessionId, batch);
  }

  async at(sessionId: string, request: KeyPageRequest): Promise<KeyPage> {
    const { key, before, after } = request;
    const run = (await this.#around(sessionId, request)) ?? (await this.#scan(sessionId, request));
    const { messages } = run;
    const above = messages.findIndex((message) => (keyOf(message) ?? '') >= key);
    const split = above < 0 ? messages.length : above;
    const [start, end] = [Math.max(0, split - before), split + after];
    const hasOlder = run.hasOlder || start > 0;
    const batch = { messages: messages.slice(start, end).toReversed(), more: hasOlder };
    const { rows } = await this.#complete(sessionId, batch);
    return { rows, hasOlder, hasNewer: run.hasNewer || end < messages.length };
  }

  /** Kandev pages from a row's id, which a key ends with. Undefined if the key is near no row. */
  async #around(sessionId: string, request: KeyPageRequest): Promise<Run | undefined> {
    const { key, before, after } = request;
    const link = this.#link;
    const id = /^\S+ ([\w-]+)/.exec(key)?.[1];
    if (!id) return undefined;
    try {
      // Cursors are exclusive, so the row itself is reached from the one below it.
      const lower = await newest(link, sessionId, Math.max(1, before), id);
      const upper = await oldest(link, sessionId, after + 1, lower.messages[0]?.id);
      const own = upper.messages.find((message) => message.id === id);
      if (!own || !key.startsWith(keyOf(own) ?? '\uffff')) return undefined;
      const messages = [...lower.messages.toReversed(), ...upper.messages];
      return { messages, hasOlder: lower.more, hasNewer: upper.more };
    } catch (error) {
      // Kandev's error for an unknown id looks like any other. The caller falls back to a scan,
      // which meets a real fault again.
      if (hasCode(error, 'host-error', 'rejected')) return undefined;
      throw error;
    }
  }

  async #scan(sessionId: string, { key, before }: KeyPageRequest): Promise<Run> {
    const messages: KandevMessage[] = [];
    let below = 0;
    for await (const message of backwards(this.#link, sessionId)) {
      messages.push(message);
      if ((keyOf(message) ?? key) < key && ++below > before) break;
    }
    return { messages: messages.reverse(), hasOlder: below > before, hasNewer: false };
  }

  async #complete(sessionId: string, batch: MessageBatch): Promise<Page> {
    const calls = this.#calls;
    if (batch.messages.length === 0) {
      // A deleted session reads as an empty one. This throws `gone` for it.
      await this.#link.http(sessionPath(sessionId));
      return { rows: [] };
    }
    await eachFew(batch.messages, (message) => calls.outputs.read(sessionId, message));
    for (const message of batch.messages) calls.note(message);
    return toPage(batch, (message, key) => calls.row(message, key));
  }
}

/** A message without a readable id or time is placed right after the one before it. */
export function toPage({ messages, more }: MessageBatch, rowOf = toRow): Page {
  const rows: HostRow[] = [];
  for (const message of messages.toReversed()) {
    const own = keyOf(message);
    const previous = rows.at(-1)?.key;
    // It has no key, and the message that would place it is on the next older page. That page will
    // show it.
    if (!own && !previous && more) continue;
    const key = own ?? `${previous ?? ''}!`;
    rows.push(rowOf({ ...message, id: message.id || key }, key));
  }
  if (!more) return { rows };
  if (rows[0]) return { rows, older: rows[0].id };
  throw new ThroughlineError('host-error', 'Kandev sent a page with no readable row.');
}
