import type { HostRow, PendingRequest } from '../../../src/shared/model.ts';
import type { RowPiece } from '../../../src/worker/hosts/embedded/protocol.ts';
import type { SqlTransaction } from '../../stores/store.ts';
import { waitingRequests } from './requests.ts';
import { assemble, readStreaming, wasRevision, type StoredPiece, type StoredRow } from './rows.ts';

/** A rise in revisions beyond this is worth checking for a skip. */
const SUSPECT_RISE = 100;
/** Followers of a session that has moved further than this get a break, and catch up from pages. */
const BEHIND_BYTES = 32 * 1024 * 1024;

/** What took a transcript from one revision to another. */
export interface Progress {
  readonly from: number | undefined;
  readonly rev: number;
  readonly rows: readonly HostRow[];
  readonly pieces: readonly RowPiece[];
  readonly removed: readonly string[];
  /** All that wait now. Absent if they have not changed. */
  readonly requests?: readonly PendingRequest[];
}

/**
 * Reads how each session has moved since its revision. With no revision, the answer is the rows
 * that stream now. `break` means that the database was restored to before that revision, or
 * that too much has changed since.
 */
export async function readProgress(
  tx: SqlTransaction,
  since: ReadonlyMap<number, number | undefined>,
): Promise<Map<number, Progress | 'gone' | 'break'>> {
  const { sql } = tx;
  const nums = [...since.keys()];
  const markOf = (num: number): number[] => [num, since.get(num) ?? Number.MAX_SAFE_INTEGER];
  const sessions = await sql<{ num: number; rev: number; behind: number | null }>`
    WITH since (num, rev) AS (${nums.map(markOf)})
    SELECT s.num, s.rev, (SELECT CAST(sum(r.bytes) AS BIGINT) FROM rows r
      WHERE r.session = s.num AND r.rev > since.rev) AS behind
    FROM since CROSS JOIN sessions s WHERE s.num = since.num AND deleted = 0`;
  const far = new Set(
    sessions.flatMap(({ num, behind }) => ((behind ?? 0) > BEHIND_BYTES ? num : [])),
  );
  const marks = nums.map((num) => (far.has(num) ? [num, Number.MAX_SAFE_INTEGER] : markOf(num)));
  const stored = bySession(
    await sql<StoredRow>`
    WITH since (num, rev) AS (${marks})
    SELECT r.* FROM since s CROSS JOIN rows r WHERE r.session = s.num AND r.rev > s.rev`,
  );
  const pieces = bySession(
    await sql<StoredPiece>`
    WITH since (num, rev) AS (${marks})
    SELECT p.* FROM since s CROSS JOIN pieces p WHERE p.session = s.num AND p.rev > s.rev
    ORDER BY p.rev`,
  );
  const requests = bySession(await waitingRequests(tx, nums));

  const all = new Map<number, Progress | 'gone' | 'break'>(nums.map((num) => [num, 'gone']));
  for (const session of sessions) {
    const { num, rev } = session;
    const from = since.get(num);
    const suspect = from !== undefined && (rev < from || rev - from > SUSPECT_RISE);
    if (far.has(num) || (suspect && !(await wasRevision(tx, session, from)))) {
      all.set(num, 'break');
      continue;
    }
    const changed = stored(num).sort((a, b) => a.key - b.key);
    const kept = changed.filter(({ body }) => body !== null);
    const whole = new Set(changed.map(({ id }) => id));
    all.set(num, {
      from,
      rev,
      rows: from === undefined ? await readStreaming(tx, num) : await assemble(tx, num, kept),
      pieces: pieces(num)
        .filter((piece) => !whole.has(piece.row_id))
        .map(({ row_id, version, edits }) => ({ id: row_id, version, edits: JSON.parse(edits) })),
      removed: changed.filter(({ body }) => body === null).map(({ id }) => id),
      requests: requests(num).map(({ request }) => request),
    });
  }
  return all;
}

function bySession<Row extends { session: number }>(rows: Row[]): (session: number) => Row[] {
  const groups = new Map<number, Row[]>();
  for (const row of rows) {
    if (!groups.get(row.session)?.push(row)) groups.set(row.session, [row]);
  }
  return (session) => groups.get(session) ?? [];
}
