import { createHash } from 'node:crypto';
import { ThroughlineError } from '../../../src/shared/errors.ts';
import type { CreateOptions, Json, JsonObject } from '../../../src/shared/model.ts';
import type { SessionSummary } from '../../../src/worker/connection/contract.ts';
import type { SqlTransaction } from '../../stores/store.ts';
import type { Limits } from '../settings.ts';
import { sizeOf } from '../size.ts';

/** How many of a session's last renames are known when they come again. */
const RENAMES_KEPT = 50;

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
  /** The `updated_at` at which its agent last finished or asked, and up to which it was read. */
  readonly replied_at: number;
  readonly read_up_to: number;
  /** What its rows and options count for against the user's limit. */
  readonly bytes: number;
  readonly renames: string | null;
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
  limits: Pick<Limits, 'sessions' | 'textBytes'>,
): Promise<StoredSession> {
  const { sql } = tx;
  await lockUser(tx, user);
  // A repeated create must not bring a deleted session back, where its prompts would run again.
  const known = await sql`SELECT 1 FROM sessions WHERE owner = ${user} AND id = ${id}`;
  if (known.length === 0) {
    const [count] = await sql<{ n: number }>`
      SELECT count(*) AS n FROM sessions WHERE owner = ${user} AND deleted = 0`;
    if ((count?.n ?? 0) >= limits.sessions) {
      const message = `A user can have at most ${limits.sessions} sessions (limits.sessions).`;
      throw new ThroughlineError('limit', message);
    }
    const stored = toStored(options);
    const bytes = stored === null ? 0 : sizeOf(stored);
    if (bytes > 0) await checkTextRoom(tx, user, bytes, limits.textBytes);
    await sql`
      INSERT INTO sessions (owner, id, title, named, options, bytes, updated_at)
      ${[[user, id, toStored(title || undefined), title ? 1 : 0, stored, bytes, Date.now()]]}`;
  }
  return findSession(tx, user, id);
}

/** An operation that has been carried out before does nothing. The session must be locked. */
export async function renameSession(
  { sql }: SqlTransaction,
  session: StoredSession,
  title: string,
  operation: string | undefined,
): Promise<void> {
  const done = fromStored<string[]>(session.renames) ?? [];
  if (operation !== undefined) {
    const digest = createHash('sha256').update(operation).digest('base64url').slice(0, 10);
    if (done.includes(digest)) return;
    done.push(digest);
  }
  await sql`
    UPDATE sessions SET title = ${toStored(title)}, named = 1,
      renames = ${toStored(done.slice(-RENAMES_KEPT))}
    WHERE num = ${session.num}`;
}

/** Resolves the session if its mark has moved. It cannot move past what has happened. */
export async function markRead(
  tx: SqlTransaction,
  user: string,
  id: string,
  upTo: number,
): Promise<SessionKey | undefined> {
  const session = await findSession(tx, user, id);
  const mark = Math.min(upTo, session.updated_at);
  const [moved] = await tx.sql<SessionKey>`
    UPDATE sessions SET read_up_to = ${mark} WHERE num = ${session.num} AND read_up_to < ${mark}
    RETURNING num, owner, id`;
  return moved;
}

/** The refusal, if the user's stored text leaves no room for `more` bytes. */
export async function lackOfTextRoom(
  { sql }: SqlTransaction,
  user: string,
  more: number,
  limit: number,
): Promise<ThroughlineError | undefined> {
  const [used] = await sql<{ bytes: number | null }>`
    SELECT CAST(sum(bytes) AS BIGINT) AS bytes FROM sessions WHERE owner = ${user} AND bytes > 0`;
  if ((used?.bytes ?? 0) + more <= limit) return undefined;
  const message = `A user's sessions may take ${limit} bytes (limits.textBytes). Deleting one makes room.`;
  return new ThroughlineError('limit', message);
}

export async function checkTextRoom(...asked: Parameters<typeof lackOfTextRoom>): Promise<void> {
  const refusal = await lackOfTextRoom(...asked);
  if (refusal) throw refusal;
}

export async function listSessions(
  { sql }: SqlTransaction,
  user: string,
): Promise<SessionSummary[]> {
  const listed = await sql<Listed>`
    SELECT id, title, blank, running, updated_at, replied_at, read_up_to, projections,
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
    SELECT num, owner, id, deleted, title, blank, running, updated_at, replied_at, read_up_to, projections,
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
export function lockUser(tx: SqlTransaction, user: string): Promise<void> {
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
    repliedAt: row.replied_at || undefined,
    readUpTo: row.read_up_to,
    projections: fromStored(row.projections),
  };
}
