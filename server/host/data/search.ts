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
import { assemble, KEY_END, toRow, type StoredRow } from '../records/rows.ts';

/** A read of SQLite stops the process, where one of PostgreSQL costs round trips. */
const READ_BYTES = { local: 256 * 1024, remote: 1024 * 1024 };
/** What a row is taken to count for, until that is known. */
const ROW_BYTES = 1280;
const READ_SESSIONS = 200;
/** How much of a word the database looks for. */
const PATTERN_CHARS = 32;
/** Other work gets a turn after this much has been matched. */
const SLICE_CHARS = 32 * 1024;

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

interface Likely extends StoredRow {
  /** With its pieces, if it streams. */
  row?: HostRow;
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
      const { low, likely } = await users.read(user, async (tx) => {
        const low = group[0].bytes > most ? await lowestToRead(tx, group[0].num, end, most) : 0;
        return { low, likely: await readLikely(tx, { nums, low, end }, words) };
      });
      const matches = (await matching(likely, words))
        .sort((a, b) => newestFirst(a.row, b.row))
        .slice(0, limit)
        .map(({ session, row }) => hitOf(ids.get(session)!, row, words));
      hits = [...hits, ...matches].sort(newestFirst).slice(0, limit);
      end = low;
      if (end === 0 || hits.length < limit) continue;
      const oldest = matches.at(-1)?.time;
      if (isOutdone(oldest ?? (await users.read(user, (tx) => timeAt(tx, group[0].num, low)))))
        break;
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
 * The span's rows that may match. The database rules out those that are all ASCII and lack the
 * longest word, since for them folding is only lower-casing. The collation keeps PostgreSQL from
 * doing that by a language's rules, and SQLite ignores it.
 */
async function readLikely(
  tx: SqlTransaction,
  { nums, low, end }: Span,
  words: readonly string[],
): Promise<Likely[]> {
  const [longest = ''] = literalOf(words).sort((a, b) => b.length - a.length);
  const pattern = `%${Array.from(longest).slice(0, PATTERN_CHARS).join('').replaceAll('%', '_')}%`;
  const likely = await tx.sql<Likely>`
    SELECT session, key, id, version, streaming, body FROM rows
    WHERE session IN ${nums} AND key >= ${low} AND key < ${end} AND body IS NOT NULL
      AND (ascii = 0 OR streaming = 1 OR lower(body COLLATE "C") LIKE ${pattern})`;
  for (const one of likely) if (one.streaming) [one.row] = await assemble(tx, one.session, [one]);
  return likely;
}

async function matching(likely: readonly Likely[], words: readonly string[]): Promise<Found[]> {
  const literal = literalOf(words);
  const found: Found[] = [];
  let chars = 0;
  for (const one of likely) {
    if ((chars += one.body.length) > SLICE_CHARS) chars = await setImmediate(0);
    const row = one.row ?? (hasAll(one.body, literal) && toRow(one));
    if (row && hasAll(textOf(row), words)) found.push({ session: one.session, row });
  }
  return found;
}

async function timeAt({ sql }: SqlTransaction, num: number, key: number): Promise<number> {
  const [stored] = await sql<StoredRow>`
    SELECT * FROM rows WHERE session = ${num} AND key >= ${key} AND body IS NOT NULL
    ORDER BY key LIMIT 1`;
  return stored ? toRow(stored).time : Infinity;
}

function newestFirst(a: Pick<HostRow, 'time' | 'key'>, b: Pick<HostRow, 'time' | 'key'>): number {
  return b.time - a.time || Number(b.key) - Number(a.key);
}
