// A session is written only by the node that holds it. It may be taken from a node that is no longer
// in the `nodes` table. SQLite's is always empty, since any earlier process is known to be dead.

import { randomUUID } from 'node:crypto';
import type { Answer, Part } from '../../../src/shared/model.ts';
import type { SqlTransaction } from '../../stores/store.ts';
import { commit, type UnplacedRow } from './commit.ts';
import { nextPrompt, type UnfinishedPrompt } from './prompts.ts';
import { readStreaming } from './rows.ts';
import {
  agentStateOf,
  lockSession,
  type AgentState,
  type SessionKey,
  type StoredSession,
} from './sessions.ts';

export const INTERRUPTED = 'The server stopped during this turn. The prompt was not run again.';

/**
 * How far a row's version jumps when it is closed for a dead node. It is more than the row can have
 * had, so this version wins even at a client that saw pieces which a restored backup lacks.
 */
const VERSIONS_SKIPPED = 2 ** 24;

export interface ClaimRequest {
  readonly session: SessionKey;
  readonly node: string;
  readonly lease: string;
  /** The caller believes that it holds the session. */
  readonly holding: boolean;
  /** It has something to write, whether or not a prompt waits. */
  readonly keep: boolean;
  /** How many turns this user may have running. */
  readonly turns: number;
}

export type ClaimResult =
  | { readonly outcome: 'elsewhere' }
  | {
      readonly outcome: 'held' | 'released';
      readonly state: AgentState;
      /** The prompt to run now. */
      readonly prompt?: UnfinishedPrompt;
      /** A prompt waits for another of the user's turns to end. */
      readonly full: boolean;
      /** The transcript or the summary has changed. */
      readonly changed: boolean;
    };

/** Takes, keeps or releases a session, by whether there is anything to do in it. Throws `gone`. */
export async function claim(tx: SqlTransaction, request: ClaimRequest): Promise<ClaimResult> {
  const { sql } = tx;
  const { session, node, lease } = request;
  const { num, owner } = session;
  const stored = await lockSession(tx, owner, session.id);
  const ours = stored.lease === lease;
  if (request.holding && !ours) return { outcome: 'elsewhere' };
  if (await isHeldElsewhere(tx, stored, node)) return { outcome: 'elsewhere' };

  let next = await nextPrompt(tx, num);
  const abandoned = (stored.lease !== null && !ours) || next?.begun === true;
  if (abandoned) {
    await closeAbandoned(tx, request, next?.begun ? next.id : undefined);
    next = await nextPrompt(tx, num);
  }
  const full = next !== undefined && (await othersRunning(tx, session)) >= request.turns;
  const prompt = full ? undefined : next;
  if (prompt) {
    await sql`UPDATE prompts SET state = 'taken' WHERE session = ${num} AND id = ${prompt.id}`;
  }
  const held = prompt !== undefined || request.keep;
  const running = prompt ? 1 : 0;
  await sql`
    UPDATE sessions SET running = ${running}, node = ${held ? node : null},
      lease = ${held ? lease : null}
    WHERE num = ${num}`;
  const changed = abandoned || running < stored.running;
  return {
    outcome: held ? 'held' : 'released',
    state: agentStateOf(stored),
    prompt,
    full,
    changed,
  };
}

/** Sessions whose node has died, or whose prompts wait with no node. Longest waiting first. */
export async function unattended(
  { sql }: SqlTransaction,
  user?: string,
): Promise<(SessionKey & { abandoned?: number })[]> {
  if (user !== undefined) {
    return sql<SessionKey>`
      SELECT num, s.owner, s.id FROM prompts p CROSS JOIN sessions s
      WHERE p.owner = ${user} AND state <> 'done' AND num = session AND node IS NULL
      GROUP BY num, s.owner, s.id ORDER BY min(seq)`;
  }
  const abandoned = await sql<SessionKey>`
    SELECT num, owner, id, 1 AS abandoned FROM sessions
    WHERE node IS NOT NULL AND node NOT IN (SELECT id FROM nodes)`;
  const waiting = await sql<SessionKey>`
    SELECT num, s.owner, s.id FROM prompts p CROSS JOIN sessions s
    WHERE state <> 'done' AND num = session AND node IS NULL
    GROUP BY num, s.owner, s.id ORDER BY min(seq)`;
  return [...abandoned, ...waiting];
}

export async function isHeldElsewhere(
  { sql }: SqlTransaction,
  session: Pick<StoredSession, 'node'>,
  node: string,
): Promise<boolean> {
  if (session.node === null || session.node === node) return false;
  return (await sql`SELECT 1 FROM nodes WHERE id = ${session.node}`).length > 0;
}

/** What other connections and nodes have left for the node that holds a session. */
export interface Orders {
  readonly lease: string | null;
  /** The prompt whose turn is to stop. */
  readonly stop: string | undefined;
  readonly answers: readonly { readonly id: string; readonly answer: Answer }[];
}

export async function readOrders({ sql }: SqlTransaction, num: number): Promise<Orders> {
  const [session] = await sql<{ lease: string | null }>`
    SELECT lease FROM sessions WHERE num = ${num}`;
  const [stopped] = await sql<{ id: string }>`
    SELECT id FROM prompts WHERE session = ${num} AND state <> 'done' AND stopped = 1`;
  const answered = await sql<{ id: string; answer: string }>`
    SELECT id, answer FROM requests WHERE session = ${num} AND answer IS NOT NULL`;
  return {
    lease: session?.lease ?? null,
    stop: stopped?.id,
    answers: answered.map(({ id, answer }) => ({ id, answer: JSON.parse(answer) })),
  };
}

/** A tool call that is still open when its turn ends will never finish. */
export function stoppedIfOpen(part: Part): Part {
  const open = part.type === 'tool' && (part.state === 'pending' || part.state === 'running');
  return open ? { ...part, state: 'stopped' } : part;
}

async function othersRunning({ sql }: SqlTransaction, { num, owner }: SessionKey): Promise<number> {
  const [count] = await sql<{ n: number }>`
    SELECT count(*) AS n FROM sessions WHERE owner = ${owner} AND running = 1 AND num <> ${num}`;
  return count?.n ?? 0;
}

/** Ends what a dead node left open: its streaming rows, its requests and its turn. */
async function closeAbandoned(
  tx: SqlTransaction,
  { session, lease }: ClaimRequest,
  finish: string | undefined,
): Promise<void> {
  const rows = (await readStreaming(tx, session.num)).map(
    ({ key: _key, streaming, growing: _growing, ...row }): UnplacedRow => ({
      ...row,
      version: Number(row.version) + VERSIONS_SKIPPED,
      parts: streaming ? row.parts.map(stoppedIfOpen) : row.parts,
    }),
  );
  if (finish !== undefined) {
    const parts = [{ type: 'notice', level: 'error', text: INTERRUPTED }] as const;
    rows.push({ id: randomUUID(), version: 1, role: 'system', parts, time: Date.now() });
  }
  await tx.sql`DELETE FROM requests WHERE session = ${session.num}`;
  await tx.sql`UPDATE sessions SET lease = ${lease} WHERE num = ${session.num}`;
  await commit(tx, [{ session, lease, rows, finish, touch: rows.length > 0 }]);
}
