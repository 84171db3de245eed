// Kandev searches one session at a time, for one run of characters. It is asked for the query's
// longest word, and our matcher judges the rows that it names.

import * as v from 'valibot';
import type { SearchHit } from '../../../shared/snapshots.ts';
import { hasAll, hitOf, textOf, wordsOf } from '../../../shared/words.ts';
import type { HostHits, SearchRequest } from '../../connection/contract.ts';
import { ask, eachFew, type KandevApi, listOf, text } from './api.ts';
import type { Pages } from './pages.ts';
import { epochMs, orderKey } from './stamps.ts';

/** Each costs a call. */
const MOST_SESSIONS = 500;
/** Each costs two calls. */
const MOST_ROWS = 100;

const Found = v.object({ hits: listOf(v.object({ id: v.string(), created_at: text })) });

/** `listed` has the ids of the sessions, the most recently updated first. */
export async function search(
  link: KandevApi,
  pages: Pages,
  listed: readonly string[],
  { query, limit, sessionId: only }: SearchRequest,
  signal: AbortSignal,
): Promise<HostHits> {
  const words = wordsOf(query);
  const longest = query.split(/\s+/).reduce((a, b) => (b.length > a.length ? b : a));
  const named: { sessionId: string; key: string; time: number }[] = [];
  await eachFew(only ? [only] : listed.slice(0, MOST_SESSIONS), async (sessionId) => {
    signal.throwIfAborted();
    const asked = { session_id: sessionId, query: longest, limit: MOST_ROWS };
    for (const { id, created_at } of (await ask(link, 'message.search', asked, Found)).hits) {
      const key = orderKey(created_at, id);
      if (key) named.push({ sessionId, key, time: epochMs(created_at) });
    }
  });

  const hits: SearchHit[] = [];
  const newest = named.sort((a, b) => b.time - a.time).slice(0, MOST_ROWS);
  await eachFew(newest, async ({ sessionId, key }) => {
    signal.throwIfAborted();
    if (hits.length > limit) return;
    const [row] = (await pages.at(sessionId, { key, before: 0, after: 1 })).rows;
    if (row?.key === key && hasAll(textOf(row), words)) hits.push(hitOf(sessionId, row, words));
  });
  const askedAll = only !== undefined || listed.length <= MOST_SESSIONS;
  return {
    hits: hits.sort((a, b) => b.time - a.time).slice(0, limit),
    complete: askedAll && named.length < MOST_ROWS && hits.length <= limit,
  };
}
