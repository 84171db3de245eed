import { ThroughlineError } from '../../../src/shared/errors.ts';
import type { CreateOptions, Json, JsonObject } from '../../../src/shared/model.ts';
import type { SessionSummary } from '../../../src/worker/connection/contract.ts';
import type { SqlTransaction } from '../../stores/store.ts';

/** `id` is unique only among one user's sessions. `num` is unique in the database. */
export interface SessionKey {
  readonly num: number;
  readonly owner: string;
  readonly id: string;
}

export interface StoredSession extends SessionKey {
  readonly deleted: number;
  readonly title: string | null;
  /** Whether the user gave the title, which the agent then leaves alone. */
  readonly named: number;
  readonly blank: number;
  readonly running: number;
  readonly updated_at: number;
  readonly options: string | null;
  readonly memory: string | null;
  readonly projections: string | null;
  /** Rises with every commit to the transcript. */
  readonly rev: number;
  readonly last_key: number;
  readonly node: string | null;
  readonly lease: string | null;
}

export interface AgentState {
  readonly options: JsonObject | undefined;
  memory: Json | undefined;
}

type Listed = StoredSession & { readonly asks: number };

/** Every call on a session starts here, so one user cannot name another's. Throws `gone`. */
export async function findSession(
  { sql }: SqlTransaction,
  user: string,
  id: string,
): Promise<StoredSession> {
  const [session] = await sql<StoredSession>`
    SELECT * FROM sessions WHERE owner = ${user} AND id = ${id} AND deleted = 0`;
  if (!session) throw gone(id);
  return session;
}

/** As `findSession`, and holds off every other writer of it until the transaction ends. */
export async function lockSession(
  tx: SqlTransaction,
  user: string,
  id: string,
): Promise<StoredSession> {
  await lockUser(tx, user);
  const [session] = await tx.sql<StoredSession>`
    UPDATE sessions SET rev = rev WHERE owner = ${user} AND id = ${id} AND deleted = 0 RETURNING *`;
  if (!session) throw gone(id);
  return session;
}

export async function createSession(
  tx: SqlTransaction,
  user: string,
  { id, title, options }: CreateOptions & { readonly id: string },
  limit: number,
): Promise<StoredSession> {
  const { sql } = tx;
  await lockUser(tx, user);
  // A repeated create must not bring a deleted session back, where its prompts would run again.
  const known = await sql`SELECT 1 FROM sessions WHERE owner = ${user} AND id = ${id}`;
  if (known.length === 0) {
    const [count] = await sql<{ n: number }>`
      SELECT count(*) AS n FROM sessions WHERE owner = ${user} AND deleted = 0`;
    if ((count?.n ?? 0) >= limit) {
      throw new ThroughlineError('limit', `A user can have at most ${limit} sessions.`);
    }
    await sql`
      INSERT INTO sessions (owner, id, title, named, options, updated_at) ${[[user, id, toStored(title || undefined), title ? 1 : 0, toStored(options), Date.now()]]}`;
  }
  return findSession(tx, user, id);
}

/** Only the id stays. Clearing the lease fences the node that runs its turn. */
export async function deleteSession({ sql }: SqlTransaction, { num }: SessionKey): Promise<void> {
  await sql`
    UPDATE sessions SET deleted = 1, running = 0, title = NULL, options = NULL, memory = NULL,
      projections = NULL, node = NULL, lease = NULL
    WHERE num = ${num}`;
  await sql`DELETE FROM rows WHERE session = ${num}`;
  await sql`DELETE FROM pieces WHERE session = ${num}`;
  await sql`DELETE FROM skips WHERE session = ${num}`;
  await sql`DELETE FROM prompts WHERE session = ${num}`;
  await sql`DELETE FROM requests WHERE session = ${num}`;
  await sql`DELETE FROM files WHERE session = ${num}`;
  await sql`DELETE FROM blocks WHERE session = ${num}`;
}

export async function renameSession(
  { sql }: SqlTransaction,
  num: number,
  title: string,
): Promise<void> {
  await sql`UPDATE sessions SET title = ${toStored(title)}, named = 1 WHERE num = ${num}`;
}

export async function listSessions(
  { sql }: SqlTransaction,
  user: string,
): Promise<SessionSummary[]> {
  const listed = await sql<Listed>`
    SELECT id, title, blank, running, updated_at, projections,
      (SELECT count(*) FROM requests WHERE session = num AND answer IS NULL) AS asks
    FROM sessions WHERE owner = ${user} AND deleted = 0 ORDER BY num`;
  return listed.map(toSummary);
}

/** A deleted session has no summary. */
export async function readSummaries(
  { sql }: SqlTransaction,
  nums: readonly number[],
): Promise<(SessionKey & { summary?: SessionSummary })[]> {
  const listed = await sql<Listed>`
    SELECT num, owner, id, deleted, title, blank, running, updated_at, projections,
      (SELECT count(*) FROM requests WHERE session = num AND answer IS NULL) AS asks
    FROM sessions WHERE num IN ${nums} ORDER BY num`;
  return listed.map((row) => ({
    ...sessionKeyOf(row),
    summary: row.deleted ? undefined : toSummary(row),
  }));
}

export function sessionKeyOf({ num, owner, id }: SessionKey): SessionKey {
  return { num, owner, id };
}

export function agentStateOf({ options, memory }: StoredSession): AgentState {
  return { options: fromStored(options), memory: fromStored(memory) };
}

export function toStored(value: unknown): string | null {
  return value === undefined ? null : JSON.stringify(value);
}

export function fromStored<T>(stored: string | null): T | undefined {
  return stored === null ? undefined : JSON.parse(stored);
}

export function gone(id: string): ThroughlineError {
  return new ThroughlineError('gone', `There is no session ${id}.`);
}

/** Limits are counted under this lock. It is always taken before a session's, never after. */
function lockUser(tx: SqlTransaction, user: string): Promise<void> {
  return tx.lock(`throughline user ${user}`);
}

function toSummary(row: Listed): SessionSummary {
  return {
    id: row.id,
    title: fromStored(row.title),
    blank: row.blank === 1,
    running: row.running === 1,
    needsAnswer: row.asks > 0,
    updatedAt: row.updated_at,
    projections: fromStored(row.projections),
  };
}
