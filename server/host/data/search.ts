// Scans one user's rows, newest sessions first. Each read is short and a transaction of its own, so a
// search holds up no stream.

import { setImmediate } from 'node:timers/promises';
import { abortError } from '../../../src/shared/async.ts';
import type { HostRow } from '../../../src/shared/model.ts';
import type { SearchHit } from '../../../src/shared/snapshots.ts';
import { hasAll, hitOf, literalOf, textOf, wordsOf } from '../../../src/shared/words.ts';
import type { HostHits, SearchRequest } from '../../../src/worker/connection/contract.ts';
import type { SqlTransaction } from '../../stores/store.ts';
import type { NodeContext } from '../context.ts';
import { assemble, KEY_END, type StoredRow } from '../records/rows.ts';

/** A read of SQLite stops the process, where one of PostgreSQL costs round trips. */
const READ_BYTES = { local: 256 * 1024, remote: 1024 * 1024 };
/** What a row is taken to count for, until that is known. */
const ROW_BYTES = 1280;
const READ_SESSIONS = 200;

interface Searched {
  readonly num: number;
  readonly id: string;
  readonly bytes: number;
  /** None of its rows is later than this. */
  readonly newest: number;
}

/** The rows of some sessions, from key `low` up to `end`. */
interface Span {
  readonly nums: readonly number[];
  readonly low: number;
  readonly end: number;
}

interface Found {
  readonly session: number;
  readonly row: HostRow;
}

export async function searchRows(
  { db, users, signal: life }: NodeContext,
  user: string,
  { query, limit, sessionId }: SearchRequest,
  signal = life,
): Promise<HostHits> {
  const words = wordsOf(query);
  if (words.length === 0) return { hits: [], complete: true };
  const literal = literalOf(words);
  const sessions = await users.read(user, (tx) => sessionsOf(tx, user, sessionId));
  const ids = new Map(sessions.map(({ num, id }) => [num, id]));
  const most = db.cluster ? READ_BYTES.remote : READ_BYTES.local;
  let hits: SearchHit[] = [];
  const isOutdone = (time: number): boolean => hits.length === limit && hits.at(-1)!.time >= time;

  for (const group of groupsOf(sessions, most)) {
    if (isOutdone(group[0].newest)) break;
    const nums = group.map(({ num }) => num);
    for (let end = KEY_END; end > 0;) {
      await setImmediate();
      if (signal.aborted) throw abortError(signal);
      const { low, found, time } = await users.read(user, async (tx) => {
        const low = group[0].bytes > most ? await lowestToRead(tx, group[0].num, end, most) : 0;
        // With enough hits, the rows are read to learn whether the rest is too old to matter.
        const wanted = hits.length === limit || (await mayHave(tx, { nums, low, end }, literal));
        return { low, ...(wanted && (await readLikely(tx, { nums, low, end }, literal))) };
      });
      const matches = (found ?? [])
        .filter(({ row }) => hasAll(textOf(row), words))
        .sort((a, b) => newestFirst(a.row, b.row))
        .slice(0, limit)
        .map(({ session, row }) => hitOf(ids.get(session)!, row, words));
      hits = [...hits, ...matches].sort(newestFirst).slice(0, limit);
      end = isOutdone(time ?? Infinity) ? 0 : low;
    }
  }
  return { hits, complete: hits.length < limit };
}

/** A turn moves `updated_at` only when it starts and ends, so a session that a node holds comes first. */
async function sessionsOf(
  { sql }: SqlTransaction,
  user: string,
  only: string | undefined,
): Promise<Searched[]> {
  return sql<Searched>`
    SELECT num, id, bytes,
      CASE WHEN node IS NULL THEN updated_at ELSE ${Number.MAX_SAFE_INTEGER} END AS newest
    FROM sessions WHERE owner = ${user} AND deleted = 0 AND id = coalesce(${only ?? null}, id)
    ORDER BY newest DESC`;
}

/** As many sessions as fit one read, or else one alone. */
function groupsOf(sessions: readonly Searched[], most: number): [Searched, ...Searched[]][] {
  const groups: [Searched, ...Searched[]][] = [];
  let bytes = 0;
  for (const session of sessions) {
    const last = groups.at(-1);
    if (last && last.length < READ_SESSIONS && (bytes += session.bytes) <= most) {
      last.push(session);
    } else {
      groups.push([session]);
      bytes = session.bytes;
    }
  }
  return groups;
}

/** The key down to which one read goes. It is 0 for the last. */
async function lowestToRead(
  { sql }: SqlTransaction,
  num: number,
  end: number,
  most: number,
): Promise<number> {
  for (let count = Math.ceil(most / ROW_BYTES); ;) {
    const [read] = await sql<{ low: number; rows: number; bytes: number }>`
      SELECT min(key) AS low, count(*) AS rows, CAST(sum(bytes) AS BIGINT) AS bytes FROM (
        SELECT key, bytes FROM rows WHERE session = ${num} AND key < ${end}
        ORDER BY key DESC LIMIT ${count}) newest`;
    const { low, rows, bytes } = read!;
    if (rows <= 1 || bytes <= most) return rows < count ? 0 : low;
    count = Math.floor((0.9 * rows * most) / bytes) || 1;
  }
}

/**
 * Whether a row in the span may match. Both drivers hand over one long text far faster than many
 * records, and faster still if it is all ASCII, so the other rows make a text of their own.
 */
async function mayHave(
  { sql }: SqlTransaction,
  { nums, low, end }: Span,
  literal: readonly string[],
): Promise<boolean> {
  const texts = await sql<{ text: string; streaming: number }>`
    SELECT string_agg(body, ${'\n'}) AS text, max(streaming) AS streaming FROM rows
    WHERE session IN ${nums} AND key >= ${low} AND key < ${end} AND body IS NOT NULL
    GROUP BY length(body) = octet_length(body)`;
  return texts.some(
    ({ text, streaming }) =>
      streaming === 1 ||
      (hasAll(text, literal) && text.split('\n').some((body) => hasAll(body, literal))),
  );
}

/** The span's rows that may match, and the time of its oldest. */
async function readLikely(
  tx: SqlTransaction,
  { nums, low, end }: Span,
  literal: readonly string[],
): Promise<{ found: Found[]; time: number | undefined }> {
  const stored = await tx.sql<StoredRow>`
    SELECT * FROM rows
    WHERE session IN ${nums} AND key >= ${low} AND key < ${end} AND body IS NOT NULL ORDER BY key`;
  const found: Found[] = [];
  for (const one of stored) {
    if (!one.streaming && !hasAll(one.body, literal)) continue;
    const [row] = await assemble(tx, one.session, [one]);
    found.push({ session: one.session, row: row! });
  }
  return { found, time: stored[0] && (JSON.parse(stored[0].body) as HostRow).time };
}

function newestFirst(a: Pick<HostRow, 'time' | 'key'>, b: Pick<HostRow, 'time' | 'key'>): number {
  return b.time - a.time || Number(b.key) - Number(a.key);
}
