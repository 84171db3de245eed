// Search scans the stored chunks. An index would take longer to build and to load than a scan does.

import { abortError } from '../../shared/async.ts';
import { END, START } from '../../shared/intervals.ts';
import type { Row } from '../../shared/model.ts';
import type { SearchQuery } from '../../shared/protocol.ts';
import type { SearchResult } from '../../shared/snapshots.ts';
import { decodeChunk, type ChunkRecord } from '../../shared/stored/records.ts';
import type { Cache } from '../storage/cache.ts';
import { chunksWithin, readAmendments } from '../storage/chunks.ts';
import { hasAll, hitOf, literalOf, textOf, wordsOf } from '../../shared/words.ts';

/** Each read is a transaction of its own, so a write waits for one of these at most. */
const MAX_CHUNKS_PER_READ = 32;

/** How far the search has come in one session, going back in time. */
interface Cursor {
  readonly id: string;
  edge: string;
  /** No row that is left is later than this. */
  newestAt: number;
  chunksPerRead: number;
}

interface Match {
  readonly sessionId: string;
  readonly row: Row;
}

export async function search(
  cache: Cache,
  { query, sessionId, limit }: SearchQuery,
  except: readonly string[],
  signal: AbortSignal,
): Promise<SearchResult> {
  const words = wordsOf(query);
  const literal = literalOf(words);
  const usages = words.length > 0 ? await cache.usages() : [];
  // The cursor with the latest rows comes last.
  const cursors = usages
    .filter(({ id }) => id === (sessionId ?? id) && !except.includes(id))
    .map(({ id, extent }): Cursor => {
      return { id, edge: END, newestAt: extent?.newestAt ?? Number.MAX_VALUE, chunksPerRead: 2 };
    })
    .sort((a, b) => a.newestAt - b.newestAt);
  const searched = { sessions: 0, rows: 0 };
  let matches: Match[] = [];

  for (let cursor; (cursor = cursors.at(-1));) {
    if (signal.aborted) throw abortError(signal);
    if (matches.length === limit && matches.at(-1)!.row.time >= cursor.newestAt) break;
    cursors.pop();
    if (cursor.edge === END) searched.sessions++;
    const chunks = await readOn(cache, cursor);
    for (const { record, amendments } of chunks) {
      searched.rows += record.count;
      if (amendments.length === 0 && !hasAll(String(record.rows), literal)) continue;
      const rows = decodeChunk(record, amendments)?.rows ?? [];
      for (const row of rows.toReversed()) {
        if (hasAll(textOf(row), words)) matches.push({ sessionId: cursor.id, row });
      }
      cursor.newestAt = Math.min(cursor.newestAt, rows[0]?.time ?? Infinity);
    }
    matches = matches.sort((a, b) => b.row.time - a.row.time).slice(0, limit);

    const edge = chunks.at(-1)?.record.from;
    if (typeof edge !== 'string' || edge === START || edge >= cursor.edge) continue;
    cursor.edge = edge;
    cursor.chunksPerRead = Math.min(MAX_CHUNKS_PER_READ, 4 * cursor.chunksPerRead);
    const { newestAt } = cursor;
    cursors.splice(cursors.findLastIndex((other) => other.newestAt <= newestAt) + 1, 0, cursor);
  }

  const hits = matches.map((match) => hitOf(match.sessionId, match.row, words));
  return { hits, searched, complete: cursors.length === 0 && hits.length < limit };
}

function readOn(
  cache: Cache,
  { id, edge, chunksPerRead }: Cursor,
): Promise<{ record: ChunkRecord; amendments: string[] }[]> {
  return cache.read(async (tx) => {
    const records = await tx.last<ChunkRecord>(chunksWithin(id, START, edge), chunksPerRead);
    return Promise.all(
      records.map(async (record) => ({ record, amendments: await readAmendments(tx, id, record) })),
    );
  });
}
