// How transcripts are written. Every write checks its lease, and moves its session's revision.

import { randomUUID } from 'node:crypto';
import type { HostRow, Json, PendingRequest } from '../../../src/shared/model.ts';
import type { Projection } from '../../../src/worker/connection/contract.ts';
import {
  takesEdits,
  type RowPiece,
  type WireRow,
} from '../../../src/worker/hosts/embedded/protocol.ts';
import { batches, type Scalar, type SqlTransaction } from '../../stores/store.ts';
import { sizeOf } from '../size.ts';
import type { Progress } from './progress.ts';
import { beginWait, forgetWait, type Wait } from './requests.ts';
import { asciiFlag, readOpenCalls, stoppedIfOpen, toKey } from './rows.ts';
import { fromStored, toStored, type SessionKey, type StoredSession } from './sessions.ts';

/** A row gets its key when it is first committed. */
export type UnplacedRow = Omit<WireRow, 'key' | 'version'> & { readonly version: number };

/** Committing all but `pieces` a second time does no harm, so a doubtful commit can be repeated. */
export interface Write {
  readonly session: SessionKey;
  /** Nothing is written unless the session is still held by this lease. */
  readonly lease: string;
  /** The revision that this writer's last commit made. */
  readonly rev?: number;
  readonly rows?: readonly UnplacedRow[];
  readonly pieces?: readonly RowPiece[];
  readonly removed?: readonly string[];
  /** By id. Undefined withdraws one. */
  readonly requests?: ReadonlyMap<string, PendingRequest | undefined>;
  readonly projections?: ReadonlyMap<string, Json>;
  readonly memory?: Json;
  readonly title?: string;
  /** The prompt whose turn starts. */
  readonly show?: {
    readonly id: string;
    readonly rowId: string;
    /** For a session that has none. */
    readonly title?: string;
    /** The first of the rows before it that are dropped. */
    readonly replaces?: string;
  };
  /** The prompt that the agent is about to get. */
  readonly begin?: string;
  /** The turn that now waits for its user. */
  readonly wait?: Wait;
  /** The prompt whose turn is over. */
  readonly finish?: string;
  /** Moves `updatedAt`. */
  readonly touch?: boolean;
  /** With `touch`: there is something new for the user to read. */
  readonly replied?: boolean;
}

/**
 * New keys, and the revision at which a new writer starts, are taken from the clock. So after a
 * backup is restored, numbers that were given out since that backup are not given out again.
 */
export function clockAbove(last: number): number {
  return Math.max(last + 1, Date.now() * 100);
}

export function changesSummary(write: Write): boolean {
  const { touch, title, projections, requests } = write;
  return Boolean(touch || title || projections?.size || requests?.size);
}

/** Resolves each session's progress. One that is missing was fenced, and nothing was written. */
export async function commit(
  tx: SqlTransaction,
  writes: readonly Write[],
): Promise<Map<number, Progress>> {
  const revs = new Map<number, number>();
  for (const batch of batches(writes)) {
    const held = await tx.sql<{ num: number; rev: number }>`
      UPDATE sessions SET rev = rev + 1
      WHERE num IN ${batch.map(({ session }) => session.num)}
        AND lease IN ${batch.map(({ lease }) => lease)}
      RETURNING num, rev`;
    for (const { num, rev } of held) revs.set(num, rev - 1);
  }

  const all = new Map<number, Progress>();
  const pieceValues: Scalar[][] = [];
  for (const write of writes) {
    const { session, pieces = [] } = write;
    const from = revs.get(session.num);
    if (from === undefined) continue;
    const rev = write.rev === from ? from + 1 : await skip(tx, session.num, from);
    const { rows = [], removed = [] } = isOnlyPieces(write) ? {} : await writeRest(tx, write, rev);
    for (const { id, version, edits } of pieces) {
      pieceValues.push([session.num, rev, id, version, JSON.stringify(edits)]);
    }
    all.set(session.num, { from, rev, rows, pieces, removed });
  }
  for (const batch of batches(pieceValues)) {
    await tx.sql`INSERT INTO pieces (session, rev, row_id, version, edits) ${batch}`;
  }
  return all;
}

/** Writes all but the pieces. */
async function writeRest(
  tx: SqlTransaction,
  write: Write,
  rev: number,
): Promise<Pick<Progress, 'rows' | 'removed'>> {
  const { num } = write.session;
  const rows = await writeRows(tx, num, write.rows ?? [], rev);
  if (write.finish !== undefined && (await forgetWait(tx, num))) {
    // The calls that it left open to wait have no writer that would stop them.
    const open = await readOpenCalls(tx, num, write.finish);
    const stopped = open.map((row) => revised(row, { parts: row.parts.map(stoppedIfOpen) }));
    rows.push(...(await writeRows(tx, num, stopped, rev)));
  }
  const removed = [...(write.removed ?? []), ...(await replacedBy(tx, write))];
  await removeRows(tx, num, removed, rev);
  await writeQueue(tx, write);
  if (changesSummary(write) || write.memory !== undefined) await writeSession(tx, write, rev);
  return { rows, removed };
}

/** Commits to a session that this transaction has locked, whichever node holds it, if any. */
export async function commitLocked(
  tx: SqlTransaction,
  session: StoredSession,
  write: Omit<Write, 'session' | 'lease' | 'rev'>,
): Promise<void> {
  const lease = randomUUID();
  await tx.sql`UPDATE sessions SET lease = ${lease} WHERE num = ${session.num}`;
  await commit(tx, [{ ...write, session, lease }]);
  await tx.sql`UPDATE sessions SET lease = ${session.lease} WHERE num = ${session.num}`;
}

/** The next version of a stored row. */
export function revised(
  { key: _key, ...row }: HostRow,
  content: Pick<HostRow, 'parts' | 'data'>,
): UnplacedRow {
  return { ...row, ...content, version: Number(row.version) + 1 };
}

export function isOnlyPieces(write: Write): boolean {
  const { pieces, rows, removed, memory, show, begin, finish } = write;
  const hasMore = rows?.length || removed?.length || changesSummary(write);
  const fields = [memory, show, begin, finish];
  return Boolean(pieces?.length) && !hasMore && fields.every((field) => field === undefined);
}

/**
 * As `commit`, in one statement, for writes that are only pieces. It leaves out a session that is
 * fenced, and one whose revision is not the one that its writer made last.
 */
export async function commitPieces(
  sql: SqlTransaction['sql'],
  writes: readonly Write[],
): Promise<Map<number, Progress>> {
  // A write without a revision gets -1, which matches no session, so it is left out.
  const values = writes.flatMap(({ session, lease, rev = -1, pieces = [] }) =>
    pieces.map(({ id, version, edits }) => [
      session.num,
      lease,
      rev,
      id,
      version,
      JSON.stringify(edits),
    ]),
  );
  const written = await sql<{ session: number }>`
    WITH given (session, lease, rev, row_id, version, edits) AS (${values}),
    held AS (
      UPDATE throughline.sessions SET rev = sessions.rev + 1 FROM given
      WHERE num = given.session AND sessions.rev = given.rev
        AND sessions.lease = given.lease
      RETURNING num)
    INSERT INTO throughline.pieces (session, rev, row_id, version, edits)
    SELECT session, rev + 1, row_id, version, edits FROM given WHERE session IN (SELECT num FROM held)
    RETURNING session`;
  const nums = new Set(written.map(({ session }) => session));
  const all = new Map<number, Progress>();
  for (const { session, rev: from = -1, pieces = [] } of writes) {
    if (nums.has(session.num))
      all.set(session.num, { from, rev: from + 1, rows: [], pieces, removed: [] });
  }
  return all;
}

async function skip({ sql }: SqlTransaction, session: number, from: number): Promise<number> {
  const rev = clockAbove(from);
  await sql`INSERT INTO skips (session, low, high) ${[[session, from, rev]]}`;
  await sql`UPDATE sessions SET rev = ${rev} WHERE num = ${session}`;
  return rev;
}

/** Deletes the rows' pieces, and takes their bytes off the session's count. */
async function clearRows({ sql }: SqlTransaction, num: number, ids: string[]): Promise<void> {
  await sql`DELETE FROM pieces WHERE session = ${num} AND row_id IN ${ids}`;
  await sql`
    UPDATE sessions SET bytes = bytes
      - coalesce((SELECT sum(r.bytes) FROM rows r WHERE session = ${num} AND r.id IN ${ids}), 0)
    WHERE num = ${num}`;
}

async function writeRows(
  tx: SqlTransaction,
  num: number,
  rows: readonly UnplacedRow[],
  rev: number,
): Promise<HostRow[]> {
  const { sql } = tx;
  if (rows.length === 0) return [];
  for (const ids of batches(rows.map(({ id }) => id))) await clearRows(tx, num, ids);
  const contents = rows.map(({ id, version, ...content }) => {
    const body = JSON.stringify({ ...content, streaming: undefined });
    return { id, version, streaming: takesEdits(content) ? 1 : 0, bytes: sizeOf(body), body };
  });

  // Each row is offered a new key. One that is stored already keeps its own, or stays removed.
  const [reserved] = await sql<{ last_key: number }>`
    UPDATE sessions SET bytes = bytes + ${contents.reduce((sum, { bytes }) => sum + bytes, 0)},
      last_key = ${rows.length}
        + CASE WHEN last_key > ${clockAbove(0)} THEN last_key ELSE ${clockAbove(0)} END
    WHERE num = ${num} RETURNING last_key`;
  let key = (reserved?.last_key ?? 0) - rows.length;
  const keys = new Map<string, number>();
  for (const batch of batches(contents)) {
    const values = batch.map(({ id, version, streaming, bytes, body }) => {
      return [num, ++key, id, rev, version, streaming, bytes, asciiFlag(body), body];
    });
    const placed = await sql<{ id: string; key: number }>`
      INSERT INTO rows (session, key, id, rev, version, streaming, bytes, ascii, body) ${values}
      ON CONFLICT (session, id) DO UPDATE SET rev = excluded.rev, version = excluded.version,
        streaming = excluded.streaming, bytes = excluded.bytes, ascii = excluded.ascii,
        body = excluded.body
      WHERE rows.body IS NOT NULL
      RETURNING id, key`;
    for (const row of placed) keys.set(row.id, row.key);
  }
  return rows.flatMap((row) => {
    const placed = keys.get(row.id);
    return placed === undefined ? [] : { ...row, key: toKey(placed) };
  });
}

async function replacedBy(
  { sql }: SqlTransaction,
  { session: { num }, show }: Write,
): Promise<string[]> {
  if (show?.replaces === undefined) return [];
  const dropped = await sql<{ id: string }>`
    SELECT id FROM rows WHERE session = ${num} AND body IS NOT NULL
      AND key >= (SELECT key FROM rows WHERE session = ${num} AND id = ${show.replaces})
      AND key < (SELECT key FROM rows WHERE session = ${num} AND id = ${show.rowId})
    ORDER BY key DESC`;
  return dropped.map(({ id }) => id);
}

async function removeRows(
  tx: SqlTransaction,
  num: number,
  removed: readonly string[],
  rev: number,
): Promise<void> {
  for (const ids of batches(removed)) {
    await clearRows(tx, num, ids);
    await tx.sql`
      UPDATE rows SET body = NULL, bytes = 0, streaming = 0, rev = ${rev}
      WHERE session = ${num} AND id IN ${ids}`;
  }
}

async function writeQueue(
  tx: SqlTransaction,
  { session: { num }, show, begin, wait, finish, requests }: Write,
): Promise<void> {
  const { sql } = tx;
  if (show) {
    await sql`UPDATE prompts SET row_id = ${show.rowId}, bytes = 0 WHERE session = ${num} AND id = ${show.id}`;
  }
  if (begin !== undefined) {
    await sql`UPDATE prompts SET state = 'begun' WHERE session = ${num} AND id = ${begin}`;
  }
  if (wait) await beginWait(tx, num, wait);
  if (finish !== undefined) {
    // Its text lives on in its row.
    await sql`
      UPDATE prompts SET state = 'done', body = NULL WHERE session = ${num} AND id = ${finish}`;
  }
  for (const [id, request] of requests ?? []) {
    await (request
      ? sql`INSERT INTO requests (session, id, body) ${[[num, id, JSON.stringify(request)]]}
          ON CONFLICT DO NOTHING`
      : sql`DELETE FROM requests WHERE session = ${num} AND id = ${id}`);
  }
}

async function writeSession({ sql }: SqlTransaction, write: Write, rev: number): Promise<void> {
  const { num } = write.session;
  const [was] = await sql<StoredSession>`SELECT * FROM sessions WHERE num = ${num}`;
  if (!was) return;
  const projections = new Map(
    Object.entries(fromStored<Record<string, Projection>>(was.projections) ?? {}),
  );
  for (const [name, value] of write.projections ?? []) projections.set(name, { value, seq: rev });
  const offered = was.named ? null : toStored(write.title);
  const updatedAt = write.touch ? Math.max(was.updated_at + 1, Date.now()) : was.updated_at;
  await sql`
    UPDATE sessions SET
      title = ${offered ?? was.title ?? toStored(write.show?.title)},
      blank = ${write.touch ? 0 : was.blank},
      updated_at = ${updatedAt},
      replied_at = ${write.replied ? updatedAt : was.replied_at},
      memory = ${toStored(write.memory) ?? was.memory},
      projections = ${projections.size ? toStored(Object.fromEntries(projections)) : null}
    WHERE num = ${num}`;
}
