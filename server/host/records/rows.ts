// Reads transcripts. A streaming row is its body plus its pieces, so a piece costs the disk the same
// however long the row has grown. A removed row stays without a body, as proof of the change.

import { ThroughlineError } from '../../../src/shared/errors.ts';
import { PAGE_ROWS } from '../../../src/shared/limits.ts';
import type { HostRow, Part } from '../../../src/shared/model.ts';
import type {
  Changes,
  ChangesRequest,
  KeyPage,
  KeyPageRequest,
  Page,
} from '../../../src/worker/connection/contract.ts';
import { edited, PAGE_BYTES, type WireRow } from '../../../src/worker/hosts/embedded/protocol.ts';
import type { SqlTransaction } from '../../stores/store.ts';
import type { StoredSession } from './sessions.ts';

const KEY_DIGITS = 15;
export const KEY_END = 10 ** KEY_DIGITS;

export interface StoredRow {
  readonly session: number;
  readonly key: number;
  readonly id: string;
  readonly version: number;
  readonly streaming: number;
  readonly body: string;
}

export interface StoredPiece {
  readonly session: number;
  readonly row_id: string;
  readonly version: number;
  readonly edits: string;
}

export interface Sized {
  readonly key: number;
  readonly bytes: number;
}

export function toKey(key: number): string {
  return String(key).padStart(KEY_DIGITS, '0');
}

/** The cursor is a key, so it outlives its row. */
export async function readPage(
  tx: SqlTransaction,
  session: number,
  { cursor, limit = PAGE_ROWS }: { cursor?: string; limit?: number },
): Promise<Page> {
  if (cursor !== undefined && (cursor.length !== KEY_DIGITS || /\D/.test(cursor))) {
    throw new ThroughlineError('bad-cursor', 'This Host did not give out that cursor.');
  }
  const { rows, more } = await newest(tx, session, 0, Number(cursor ?? KEY_END), limit);
  return more ? { rows, older: rows[0]?.key } : { rows };
}

export async function readPageAt(
  tx: SqlTransaction,
  session: number,
  { key, before, after }: KeyPageRequest,
): Promise<KeyPage> {
  const at = firstKeyFrom(key);
  const below = await newest(tx, session, 0, at, before);
  const sizes = await tx.sql<Sized>`
    SELECT key, bytes FROM rows WHERE session = ${session} AND key >= ${at} AND body IS NOT NULL
    ORDER BY key LIMIT ${Math.min(after, PAGE_ROWS) + 1}`;
  const above = await readFirst(tx, session, sizes, after);
  return { rows: [...below.rows, ...above.rows], hasOlder: below.more, hasNewer: above.more };
}

export async function readChanges(
  tx: SqlTransaction,
  session: StoredSession,
  { since = '', limit }: ChangesRequest,
): Promise<Changes> {
  const known = /^\d{1,15}$/.test(since) && (await wasRevision(tx, session, Number(since)));
  const from = known ? await lowestChange(tx, session, Number(since)) : undefined;
  const { rows, more } = await newest(tx, session.num, from ?? 0, KEY_END, limit);
  const changedFrom = from === undefined ? '' : toKey(from);
  return { token: String(session.rev), changedFrom, rows, partial: more };
}

/**
 * Whether the session ever stood at `rev`. Revisions count up by one, but each new writer skips
 * ahead to the clock, and records the skip. So those that a restored backup has lost lie above the
 * current one or inside a skip.
 */
export async function wasRevision(
  { sql }: SqlTransaction,
  session: Pick<StoredSession, 'num' | 'rev'>,
  rev: number,
): Promise<boolean> {
  if (rev >= session.rev) return rev === session.rev;
  const [skip] = await sql<{ low: number }>`
    SELECT low FROM skips WHERE session = ${session.num} AND high > ${rev} ORDER BY high LIMIT 1`;
  return !skip || rev <= skip.low;
}

export async function readTranscript(tx: SqlTransaction, session: number): Promise<HostRow[]> {
  return between(tx, session, 0, KEY_END);
}

export async function readRow(
  tx: SqlTransaction,
  session: number,
  id: string,
): Promise<HostRow | undefined> {
  const stored = await tx.sql<StoredRow>`
    SELECT * FROM rows WHERE session = ${session} AND id = ${id} AND body IS NOT NULL`;
  return (await assemble(tx, session, stored))[0];
}

/** The rows of a prompt's turn that have an open tool call. */
export async function readOpenCalls(
  tx: SqlTransaction,
  session: number,
  prompt: string,
): Promise<HostRow[]> {
  const stored = await tx.sql<StoredRow>`
    SELECT * FROM rows WHERE session = ${session} AND key > (
        SELECT key FROM prompts p CROSS JOIN rows r
        WHERE p.session = ${session} AND p.id = ${prompt} AND r.session = p.session AND r.id = row_id)
      AND (body LIKE '%"state":"pending"%' OR body LIKE '%"state":"running"%')`;
  const rows = await assemble(tx, session, stored);
  return rows.filter(({ parts }) => parts.some((part) => stoppedIfOpen(part) !== part));
}

/** A tool call that is still open when its turn ends will never finish. */
export function stoppedIfOpen(part: Part): Part {
  const open = part.type === 'tool' && (part.state === 'pending' || part.state === 'running');
  return open ? { ...part, state: 'stopped' } : part;
}

/** The rows that stream or grow. */
export async function readStreaming(tx: SqlTransaction, session: number): Promise<WireRow[]> {
  const stored = await tx.sql<StoredRow>`
    SELECT * FROM rows WHERE session = ${session} AND streaming = 1`;
  return assemble(
    tx,
    session,
    stored.sort((a, b) => a.key - b.key),
  );
}

/** Without its pieces. */
export function toRow({ id, key, version, streaming, body }: StoredRow): HostRow {
  const row: WireRow = { id, key: toKey(key), version, ...JSON.parse(body) };
  return streaming && !row.growing ? { ...row, streaming: true } : row;
}

/** For the column `ascii`. It is 0 also for rows that are older than the column. */
export function asciiFlag(body: string): number {
  return Buffer.byteLength(body) === body.length ? 1 : 0;
}

export async function assemble(
  { sql }: SqlTransaction,
  session: number,
  stored: readonly StoredRow[],
): Promise<HostRow[]> {
  const rows = new Map(stored.map((one) => [one.id, toRow(one)]));
  if (stored.some(({ streaming }) => streaming)) {
    const pieces = await sql<StoredPiece>`
      SELECT * FROM pieces WHERE session = ${session} ORDER BY rev`;
    for (const { row_id, version, edits } of pieces) {
      const row = rows.get(row_id);
      if (row) rows.set(row_id, { ...edited(row, JSON.parse(edits)), version });
    }
  }
  return [...rows.values()];
}

/** With no change, the key just above the newest row. */
async function lowestChange(
  { sql }: SqlTransaction,
  { num, last_key }: StoredSession,
  since: number,
): Promise<number> {
  // Adding 0 keeps the databases from walking the whole transcript in order of key.
  const lowest = await sql<{ key: number | null }>`
    SELECT min(key + 0) AS key FROM rows WHERE session = ${num} AND rev > ${since}
    UNION ALL
    SELECT min(key + 0) FROM rows WHERE session = ${num}
      AND id IN (SELECT row_id FROM pieces WHERE session = ${num} AND rev > ${since})`;
  return Math.min(last_key + 1, ...lowest.flatMap(({ key }) => key ?? []));
}

/** The newest rows from `low` up to just below `end`. */
async function newest(
  tx: SqlTransaction,
  session: number,
  low: number,
  end: number,
  limit: number,
): Promise<{ rows: HostRow[]; more: boolean }> {
  const sizes = await tx.sql<Sized>`
    SELECT key, bytes FROM rows
    WHERE session = ${session} AND key >= ${low} AND key < ${end} AND body IS NOT NULL
    ORDER BY key DESC LIMIT ${Math.min(limit, PAGE_ROWS) + 1}`;
  return readFirst(tx, session, sizes, limit);
}

/** Reads as many of `sizes` as fit a page, but at least one if any is asked for. */
async function readFirst(
  tx: SqlTransaction,
  session: number,
  sizes: readonly Sized[],
  limit: number,
): Promise<{ rows: HostRow[]; more: boolean }> {
  let bytes = 0;
  const keys = sizes
    .slice(0, Math.min(limit, PAGE_ROWS))
    .filter((row, index) => (bytes += row.bytes) <= PAGE_BYTES || index === 0)
    .map(({ key }) => key);
  const rows = keys.length ? await between(tx, session, Math.min(...keys), Math.max(...keys)) : [];
  return { rows, more: sizes.length > keys.length };
}

export async function between(
  tx: SqlTransaction,
  session: number,
  low: number,
  high: number,
): Promise<HostRow[]> {
  const stored = await tx.sql<StoredRow>`
    SELECT * FROM rows
    WHERE session = ${session} AND key BETWEEN ${low} AND ${high} AND body IS NOT NULL ORDER BY key`;
  return assemble(tx, session, stored);
}

/** The lowest key that sorts at or after `text`, which need not look like a key. */
function firstKeyFrom(text: string): number {
  let [low, high] = [0, KEY_END];
  while (low < high) {
    const middle = Math.floor((low + high) / 2);
    if (toKey(middle) < text) low = middle + 1;
    else high = middle;
  }
  return low;
}
