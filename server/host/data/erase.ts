// A session is deleted in two moves. One small transaction hides it, and then its contents are swept
// away in steps. So deleting needs little room on the disk, and holds up no other write.
//
//   deleted = 0  listed
//   deleted = 2  hidden, with contents: to be swept if `updated_at` is 0, and else an import's draft
//   deleted = 1  only its id is left

import { setImmediate } from 'node:timers/promises';
import type { SqlTransaction } from '../../stores/store.ts';
import type { NodeContext } from '../context.ts';
import type { SessionKey } from '../records/sessions.ts';

const STEP_BYTES = 2 * 1024 * 1024;
/** What a record is taken to cost besides its largest column. */
const OVERHEAD_BYTES = 1024;
/** A draft that has not grown for this long belongs to an import whose process has died. */
const ABANDONED_MS = 3_600_000;

/** Each table that holds a session's contents, with the rest of its key and its largest column. */
const CONTENTS = [
  ['prompts', 'id', 'body'],
  ['requests', 'id', 'body'],
  ['pieces', 'rev, row_id', 'edits'],
  ['rows', 'key', 'body'],
  ['blocks', 'file, start', 'data'],
  ['skips', 'high', "''"],
] as const;

type Hidden = Pick<SessionKey, 'num' | 'owner'>;

/** Clearing the lease fences the node that runs its turn. */
export async function hideSession(
  { sql }: SqlTransaction,
  { num }: Pick<SessionKey, 'num'>,
): Promise<void> {
  await sql`
    UPDATE sessions SET deleted = 2, updated_at = 0, running = 0, bytes = 0, title = NULL,
      options = NULL, memory = NULL, projections = NULL, renames = NULL, node = NULL, lease = NULL
    WHERE num = ${num}`;
  await sql`DELETE FROM files WHERE session = ${num}`;
}

/** Removes the contents of a session that has been hidden. */
export async function sweepSession({ users }: NodeContext, { num, owner }: Hidden): Promise<void> {
  do await setImmediate();
  while (await users.write(owner, (tx) => step(tx, num)));
}

/** Sweeps what a process has left that died while it deleted or imported. */
export async function sweepLeftovers(context: NodeContext): Promise<void> {
  const { db, users } = context;
  const before = Date.now() - ABANDONED_MS;
  const left = await db.read(
    ({ sql }) => sql<Hidden>`
      SELECT num, owner FROM sessions WHERE deleted = 2 AND updated_at < ${before}`,
  );
  for (const session of left) {
    await users.write(session.owner, async (tx) => {
      const still = await tx.sql`
        UPDATE sessions SET updated_at = 0
        WHERE num = ${session.num} AND deleted = 2 AND updated_at < ${before} RETURNING num`;
      if (still.length > 0) await hideSession(tx, session);
    });
    await sweepSession(context, session);
  }
}

/** Resolves whether more is left. */
async function step({ sql }: SqlTransaction, num: number): Promise<boolean> {
  // Also makes two nodes that sweep one session take turns.
  const hidden = await sql`
    UPDATE sessions SET rev = rev WHERE num = ${num} AND deleted = 2 AND updated_at = 0 RETURNING num`;
  if (hidden.length === 0) return false;
  let room = STEP_BYTES;
  for (const [table, key, largest] of CONTENTS) {
    const first = [`FROM ${table} WHERE session = `, ` ORDER BY ${key} LIMIT `] as const;
    const sizes = await sql<{ bytes: number | null }>(
      [`SELECT octet_length(${largest}) AS bytes ${first[0]}`, first[1], ''],
      num,
      STEP_BYTES / OVERHEAD_BYTES,
    );
    let count = 0;
    while (room > 0 && count < sizes.length) room -= (sizes[count++]?.bytes ?? 0) + OVERHEAD_BYTES;
    if (count === 0) continue;
    const among = `(session, ${key}) IN (SELECT session, ${key} ${first[0]}`;
    await sql([`DELETE FROM ${table} WHERE ${among}`, first[1], ')'], num, count);
    if (room <= 0) return true;
  }
  await sql`UPDATE sessions SET deleted = 1 WHERE num = ${num}`;
  return false;
}
