import { randomUUID } from 'node:crypto';
import type { SqlTransaction } from '../../stores/store.ts';
import type { HostNode } from '../node.ts';
import { lockUser, type StoredSession } from '../records/sessions.ts';
import { hideSession, sweepSession } from './erase.ts';

const SESSIONS_AT_ONCE = 100;

/** It can be repeated, and must be if it fails. */
export async function eraseUser(node: HostNode, user: string): Promise<void> {
  const { context, actions, hints } = node;
  const { db, users } = context;
  // A request that was under way may create a session meanwhile.
  do {
    for (let hidden; (hidden = await users.write(user, (tx) => hideSome(tx, user))).length > 0;) {
      await actions.erased(user, hidden);
    }
    await node.disconnect(user);
    await hints.flush();
    const unswept = await users.read(
      user,
      ({ sql }) => sql<{ num: number }>`
        SELECT num FROM sessions WHERE owner = ${user} AND deleted = 2`,
    );
    for (const { num } of unswept) await sweepSession(context, { num, owner: user });
  } while (!(await users.write(user, (tx) => removeIds(tx, user))));
  await db.scrub?.();
}

/** Resolves them as they were. The drafts of imports are among them. */
async function hideSome(tx: SqlTransaction, user: string): Promise<StoredSession[]> {
  await lockUser(tx, user);
  const found = await tx.sql<StoredSession>`
    SELECT * FROM sessions
    WHERE owner = ${user} AND (deleted = 0 OR deleted = 2 AND updated_at > 0)
    LIMIT ${SESSIONS_AT_ONCE}`;
  // A node commits to the sessions that it holds in any order, so locking two could deadlock with it.
  const held = found.find(({ node }) => node !== null);
  const sessions = held ? [held] : found;
  for (const session of sessions) await hideSession(tx, session);
  return sessions;
}

/** Resolves false if some session is more than an id. */
async function removeIds(tx: SqlTransaction, user: string): Promise<boolean> {
  const { sql } = tx;
  await lockUser(tx, user);
  const [left] = await sql<{ deleted: number }>`
    SELECT deleted FROM sessions WHERE owner = ${user} ORDER BY deleted = 1 LIMIT 1`;
  if (left?.deleted !== 1) return !left;
  // SQLite gives a new session the highest number plus one, and nodes still know of the old numbers.
  await sql`INSERT INTO sessions (owner, id, deleted, updated_at) ${[['', randomUUID(), 1, 0]]}`;
  await sql`DELETE FROM sessions WHERE owner = ${user} AND deleted = 1`;
  return true;
}
