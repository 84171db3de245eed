// A session is written only by the node that holds it. It may be taken from a node that is no longer
// in the `nodes` table. SQLite's is always empty, since any earlier process is known to be dead.

import { randomUUID } from 'node:crypto';
import type { Answer } from '../../../src/shared/model.ts';
import type { Projection } from '../../../src/worker/connection/contract.ts';
import type { SqlTransaction } from '../../stores/store.ts';
import type { Limits } from '../settings.ts';
import type { Share } from '../users.ts';
import { commitLocked, type UnplacedRow } from './commit.ts';
import { bytesOfFiles } from './files.ts';
import { nextPrompt, takePrompt, type NextPrompt, type TakenPrompt } from './prompts.ts';
import { readStreaming, stoppedIfOpen } from './rows.ts';
import {
  agentStateOf,
  fromStored,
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
  /** The node starts turns. */
  readonly mayRun: boolean;
  readonly limits: Limits;
  /** What a turn may read is added to it before it starts. */
  readonly history: Share;
}

export type ClaimResult =
  | { readonly outcome: 'elsewhere' }
  | {
      readonly outcome: 'held' | 'released';
      readonly state: AgentState;
      /** The prompt to run now. */
      readonly prompt?: TakenPrompt;
      /** A prompt waits for another of the user's turns to end. */
      readonly crowded: boolean;
      /** The turn that a dead node had begun, which is now closed. */
      readonly interrupted?: { promptId: string; rowId: string; outcome: 'interrupted' };
      /** It has given up a place among the user's running turns. */
      readonly freed: boolean;
      /** The transcript or the summary has changed. */
      readonly changed: boolean;
    };

/** Takes, keeps or releases a session, by whether there is anything to do in it. Throws `gone`. */
export async function claim(tx: SqlTransaction, request: ClaimRequest): Promise<ClaimResult> {
  const { sql } = tx;
  const { session, node, lease, limits } = request;
  const { num, owner } = session;
  const stored = await lockSession(tx, owner, session.id);
  const ours = stored.lease === lease;
  if (request.holding && !ours) return { outcome: 'elsewhere' };
  if (await isHeldElsewhere(tx, stored, node)) return { outcome: 'elsewhere' };

  let next = await nextPrompt(tx, num);
  const begun = next?.state === 'begun' ? next : undefined;
  const abandoned = (stored.lease !== null && !ours) || begun !== undefined;
  if (abandoned) {
    await closeAbandoned(tx, stored, begun);
    next = await nextPrompt(tx, num);
  }
  const reason = next && request.mayRun ? await reasonToWait(tx, request, stored, next) : null;
  const crowded = reason !== null && !next?.blocked;
  const starts = request.mayRun && reason === null ? next : undefined;
  const prompt = starts && (await takePrompt(tx, session, starts, limits));
  const explained = await explainQueue(tx, stored, reason);
  const held = prompt !== undefined || request.keep;
  const running = prompt ? 1 : 0;
  await sql`
    UPDATE sessions SET running = ${running}, node = ${held ? node : null},
      lease = ${held ? lease : null}
    WHERE num = ${num}`;
  const freed = abandoned || running < stored.running;
  return {
    outcome: held ? 'held' : 'released',
    state: agentStateOf(stored),
    prompt,
    crowded,
    interrupted: begun && { promptId: begun.id, rowId: begun.row_id ?? '', outcome: 'interrupted' },
    freed,
    changed: freed || explained,
  };
}

export type Unattended = SessionKey & { readonly abandoned?: number };

/** Sessions whose node has died, or whose prompts wait with no node. Longest waiting first. */
export async function unattended({ sql }: SqlTransaction, user?: string): Promise<Unattended[]> {
  if (user !== undefined) {
    return sql<SessionKey>`
      SELECT num, s.owner, s.id FROM prompts p CROSS JOIN sessions s
      WHERE p.owner = ${user} AND state <> 'done' AND num = session AND node IS NULL
      AND NOT EXISTS (SELECT 1 FROM prompts WHERE session = num AND waiting = 1)
      GROUP BY num, s.owner, s.id ORDER BY min(seq)`;
  }
  const abandoned = await sql<SessionKey>`
    SELECT num, owner, id, 1 AS abandoned FROM sessions
    WHERE node IS NOT NULL AND node NOT IN (SELECT id FROM nodes)`;
  const waiting = await sql<SessionKey>`
    SELECT num, s.owner, s.id FROM prompts p CROSS JOIN sessions s
    WHERE state <> 'done' AND num = session AND node IS NULL
      AND NOT EXISTS (SELECT 1 FROM prompts WHERE session = num AND waiting = 1)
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
    SELECT id, answer FROM requests WHERE session = ${num} AND answer IS NOT NULL AND row_id IS NULL`;
  return {
    lease: session?.lease ?? null,
    stop: stopped?.id,
    answers: answered.map(({ id, answer }) => ({ id, answer: JSON.parse(answer) })),
  };
}

/** Null if the prompt's turn can start. */
async function reasonToWait(
  tx: SqlTransaction,
  { limits, history }: ClaimRequest,
  session: StoredSession,
  next: NextPrompt,
): Promise<string | null> {
  if (next.blocked) return 'Waiting for your answer to the turn before it.';
  // A turn that has been stopped only needs ending, which takes no place.
  if (next.stopped) return null;
  if ((await othersRunning(tx, session)) >= limits.runningTurns) {
    return `Waiting for one of your other turns to end: at most ${limits.runningTurns} run at once.`;
  }
  const rowBytes = Math.min(session.bytes + next.bytes, limits.historyBytes);
  const fileBytes = Math.min(await bytesOfFiles(tx, session.num), limits.historyFileBytes);
  // One turn alone always has room.
  const bytes = Math.min(rowBytes + fileBytes, limits.turnBytes);
  if (!history.fits(bytes)) return 'Waiting for one of your other large chats to end its turn.';
  history.add(bytes);
  return null;
}

/** Tells the session's clients why its next prompt waits, or that none does. Resolves if that is news. */
async function explainQueue(
  tx: SqlTransaction,
  session: StoredSession,
  reason: string | null,
): Promise<boolean> {
  const said = fromStored<Record<string, Projection>>(session.projections)?.queueReason?.value;
  if (reason === (said ?? null)) return false;
  await commitLocked(tx, session, { projections: new Map([['queueReason', reason]]) });
  return true;
}

async function othersRunning({ sql }: SqlTransaction, { num, owner }: SessionKey): Promise<number> {
  const [count] = await sql<{ n: number }>`
    SELECT count(*) AS n FROM sessions WHERE owner = ${owner} AND running = 1 AND num <> ${num}`;
  return count?.n ?? 0;
}

/** Ends what a dead node left open: its streaming rows, its requests and its turn. */
async function closeAbandoned(
  tx: SqlTransaction,
  session: StoredSession,
  begun: NextPrompt | undefined,
): Promise<void> {
  const rows = (await readStreaming(tx, session.num)).map(
    ({ key: _key, streaming, growing: _growing, ...row }): UnplacedRow => ({
      ...row,
      version: Number(row.version) + VERSIONS_SKIPPED,
      parts: streaming ? row.parts.map(stoppedIfOpen) : row.parts,
    }),
  );
  if (begun) {
    const parts = [{ type: 'notice', level: 'error', text: INTERRUPTED }] as const;
    rows.push({ id: randomUUID(), version: 1, role: 'system', parts, time: Date.now() });
  }
  await tx.sql`DELETE FROM requests WHERE session = ${session.num} AND row_id IS NULL`;
  const touch = rows.length > 0;
  await commitLocked(tx, session, { rows, finish: begun?.id, touch, replied: touch });
}
