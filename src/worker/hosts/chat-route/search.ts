// The app's `search` says which chats may match. Their rows are then matched as stored ones are.

import { hasCode } from '../../../shared/errors.ts';
import type { SearchHit } from '../../../shared/snapshots.ts';
import { hasAll, hitOf, textOf, wordsOf } from '../../../shared/words.ts';
import type { HostHits, SearchRequest } from '../../connection/contract.ts';
import { callHook, idOf, messagesOf, objectsOf, readMessages } from './backend.ts';
import type { Link } from './link.ts';
import { rowsOfAll } from './rows.ts';
import { merge, toTurns, type Turn } from './turns.ts';

/** Each chat that comes without its messages costs a request. */
const MAX_READS = 10;

/** `shownIn` gives a chat's turns if they are in memory, whose rows may have other names. */
export function search(
  link: Link,
  { query, limit, sessionId }: SearchRequest,
  shownIn: (id: string) => readonly Turn[],
  signal: AbortSignal,
): Promise<HostHits> {
  const words = wordsOf(query);
  return link.read(async (settings) => {
    const found =
      sessionId === undefined
        ? await callHook(settings, 'search', { query, limit }, signal).catch((error: unknown) => {
            if (!hasCode(error, 'gone')) throw error;
            return [];
          })
        : [{ id: sessionId }];
    const chats = objectsOf(found, 'search()').map(({ id, messages }, index) => ({
      id: idOf(id, `search()[${index}].id`),
      messages: messages && messagesOf(messages, `search()[${index}].messages`),
    }));
    const unread = chats.filter(({ messages }) => !messages)[MAX_READS];
    const taken = unread ? chats.slice(0, chats.indexOf(unread)) : chats;

    const byChat = taken.map(async ({ id, messages }): Promise<SearchHit[]> => {
      const saved = toTurns(messages || ((await readMessages(settings, id, signal)) ?? []));
      const rows = rowsOfAll(merge(shownIn(id), saved, () => false));
      const matching = rows.filter((row) => hasAll(textOf(row), words));
      return matching.toReversed().map((row) => hitOf(id, row, words));
    });
    const hits = (await Promise.all(byChat)).flat().sort((a, b) => b.time - a.time);
    return { hits: hits.slice(0, limit), complete: !unread && hits.length <= limit };
  });
}
