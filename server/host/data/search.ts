// Scans one user's rows, newest sessions first. Each read is short and a transaction of its own, so a
// search holds up no stream.

import { setImmediate } from 'node:timers/promises';
import { abortError } from '../../../src/shared/async.ts';
import type { HostRow } from '../../../src/shared/model.ts';
import type { SearchHit } from '../../../src/shared/snapshots.ts';
import { excerpt, hasAll, textOf, wordsOf } from '../../../src/shared/words.ts';
import type { HostHits, SearchRequest } from '../../../src/worker/connection/contract.ts';
import type { SqlTransaction } from '../../stores/store.ts';
import type { NodeContext } from '../context.ts';
import { readStreaming, toKey } from '../records/rows.ts';

const READ_BYTES = 512 * 1024;
const READ_ROWS = 1000;
const READ_SESSIONS = 200;

interface Searched {
  readonly num: number;
  readonly id: string;
  readonly bytes: number;
  /** None of its rows is later than this. */
  readonly newest: number;
}

interface Found {
  readonly session: number;
  readonly row: HostRow;
}

export async function searchRows(
  { users, signal: life }: NodeContext,
  user: string,
  { query, limit, sessionId }: SearchRequest,
  signal = life,
): Promise<HostHits> {
  const words = wordsOf(query);
  if (words.length === 0) return { hits: [], complete: true };
  // A row whose JSON lacks one of these need not be parsed. JSON would escape the others.
  const literal = words.filter((word) => JSON.stringify(word) === `"${word}"`);
  const sessions = await users.read(user, (tx) => sessionsOf(tx, user, sessionId));
  const ids = new Map(sessions.map(({ num, id }) => [num, id]));
  let hits: SearchHit[] = [];
  const isOutdone = (time: number): boolean => hits.length === limit && hits.at(-1)!.time >= time;

  for (const group of groupsOf(sessions)) {
    if (isOutdone(group[0].newest)) break;
    for (let end = Number.MAX_SAFE_INTEGER; end > 0;) {
      await setImmediate();
      if (signal.aborted) throw abortError(signal);
      const { low, lines, streaming } = await users.read(user, (tx) => readBelow(tx, group, end));
      const likely = lines.filter((line) => hasAll(line, literal)).map(fromLine);
      const matches = [...likely, ...streaming]
        .filter(({ row }) => hasAll(textOf({ ...row, renderKey: '' }), words))
        .sort((a, b) => newestFirst(a.row, b.row))
        .slice(0, limit)
        .map(({ session, row }) => toHit(ids.get(session)!, row, words));
      hits = [...hits, ...matches].sort(newestFirst).slice(0, limit);
      end = low;
      // The rows that are left are no later than any of these.
      const edge = end > 0 && lines[0];
      if (edge && isOutdone(fromLine(edge).row.time)) break;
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
function groupsOf(sessions: readonly Searched[]): [Searched, ...Searched[]][] {
  const groups: [Searched, ...Searched[]][] = [];
  let bytes = 0;
  for (const session of sessions) {
    const last = groups.at(-1);
    if (last && last.length < READ_SESSIONS && (bytes += session.bytes) <= READ_BYTES) {
      last.push(session);
    } else {
      groups.push([session]);
      bytes = session.bytes;
    }
  }
  return groups;
}

/**
 * The rows from key `low` up to `end`. Those that are at rest come as the lines of one text, which
 * both drivers hand over several times as fast as a record each.
 */
async function readBelow(
  tx: SqlTransaction,
  group: readonly [Searched, ...Searched[]],
  end: number,
): Promise<{ low: number; lines: string[]; streaming: Found[] }> {
  const nums = group.map(({ num }) => num);
  const low = group[0].bytes > READ_BYTES ? await lowestToRead(tx, group[0].num, end) : 0;
  const [read] = await tx.sql<{ lines: string | null }>`
    SELECT string_agg(session || ${'\t'} || key || ${'\t'} || id || ${'\t'} || body, ${'\n'}) AS lines
    FROM rows WHERE session IN ${nums} AND key >= ${low} AND key < ${end} AND streaming = 0`;
  const open = await tx.sql<{ session: number }>`
    SELECT DISTINCT session FROM rows WHERE session IN ${nums} AND streaming = 1`;
  const streaming: Found[] = [];
  for (const { session } of open) {
    for (const row of await readStreaming(tx, session)) {
      if (Number(row.key) >= low && Number(row.key) < end) streaming.push({ session, row });
    }
  }
  return { low, lines: read?.lines?.split('\n') ?? [], streaming };
}

/** 0 once no row is left. */
async function lowestToRead({ sql }: SqlTransaction, num: number, end: number): Promise<number> {
  const [lowest] = await sql<{ key: number | null }>`
    SELECT min(key) AS key FROM (
      SELECT key, sum(bytes) OVER (ORDER BY key DESC) - bytes AS above FROM (
        SELECT key, bytes FROM rows WHERE session = ${num} AND key < ${end}
        ORDER BY key DESC LIMIT ${READ_ROWS}) newest) summed
    WHERE above < ${READ_BYTES}`;
  return lowest?.key ?? 0;
}

function fromLine(line: string): Found {
  const [session, key, id, body = ''] = line.split('\t');
  return { session: Number(session), row: { ...JSON.parse(body), id, key: toKey(Number(key)) } };
}

function newestFirst(a: Pick<HostRow, 'time' | 'key'>, b: Pick<HostRow, 'time' | 'key'>): number {
  return b.time - a.time || Number(b.key) - Number(a.key);
}

function toHit(sessionId: string, row: HostRow, words: readonly string[]): SearchHit {
  const { id: rowId, key, role, time } = row;
  return {
    sessionId,
    rowId,
    key,
    role,
    time,
    ...excerpt(textOf({ ...row, renderKey: '' }), words),
  };
}
