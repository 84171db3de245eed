// What waits for the user. A request without a `row_id` belongs to an agent that is running, and ends
// with it. One with a `row_id` belongs to a turn that is stored as waiting, and stays, with its
// answer, until that turn ends or waits again.

import { ThroughlineError } from '../../../src/shared/errors.ts';
import type { Answer, PendingRequest } from '../../../src/shared/model.ts';
import type { SqlTransaction } from '../../stores/store.ts';
import type { Answered } from '../agent.ts';

export interface Wait {
  readonly promptId: string;
  readonly asked: readonly Omit<Answered, 'answer'>[];
}

export async function waitingRequests(
  { sql }: SqlTransaction,
  sessions: readonly number[],
): Promise<{ session: number; request: PendingRequest }[]> {
  const stored = await sql<{ session: number; body: string }>`
    SELECT session, body FROM requests WHERE session IN ${sessions} AND answer IS NULL ORDER BY seq`;
  return stored.map(({ session, body }) => ({ session, request: JSON.parse(body) }));
}

/**
 * Leaves the answer for the turn that asked, and resolves it if that turn is stored as waiting. The
 * last answer puts such a turn back in the queue. The session must be locked.
 */
export async function answerRequest(
  { sql }: SqlTransaction,
  session: number,
  id: string,
  given: { readonly [field: string]: unknown },
): Promise<Answered | undefined> {
  const open = await sql<{ seq: number; id: string; body: string; row_id: string | null }>`
    SELECT seq, id, body, row_id FROM requests WHERE session = ${session} AND answer IS NULL`;
  const stored = open.find((one) => one.id === id);
  if (!stored) {
    throw new ThroughlineError('not-pending', 'That request was answered or withdrawn already.');
  }
  const request: PendingRequest = JSON.parse(stored.body);
  const answer = { ...given, type: request.type } as Answer;
  check(request, answer);
  await sql`UPDATE requests SET answer = ${JSON.stringify(answer)} WHERE seq = ${stored.seq}`;
  if (stored.row_id === null) return undefined;

  const [prompt] = await sql<{ seq: number; body: string }>`
    SELECT seq, body FROM prompts WHERE session = ${session} AND waiting = 1`;
  if (prompt && given.options !== undefined) {
    const body = JSON.stringify({ ...JSON.parse(prompt.body), options: given.options });
    await sql`UPDATE prompts SET body = ${body} WHERE seq = ${prompt.seq}`;
  }
  if (prompt && open.every((other) => other === stored || other.row_id === null)) {
    await sql`UPDATE prompts SET state = 'queued', waiting = 0 WHERE seq = ${prompt.seq}`;
  }
  return { rowId: stored.row_id, request, answer };
}

/** Stores a running turn as waiting. A repeat does nothing. */
export async function beginWait(
  tx: SqlTransaction,
  session: number,
  { promptId, asked }: Wait,
): Promise<void> {
  const [prompt] = await tx.sql<{ stopped: number }>`
    UPDATE prompts SET state = 'done', waiting = 1
    WHERE session = ${session} AND id = ${promptId} AND state = 'begun' RETURNING stopped`;
  if (!prompt) return;
  await forgetWait(tx, session);
  for (const { rowId, request } of asked) {
    await tx.sql`
      INSERT INTO requests (session, id, body, row_id)
      ${[[session, request.id, JSON.stringify(request), rowId]]}`;
  }
  if (prompt.stopped) await stopWait(tx, session);
}

/** Closes a waiting turn's requests, and queues it to be ended. Resolves whether there was one. */
export async function stopWait({ sql }: SqlTransaction, session: number): Promise<boolean> {
  const stopped = await sql`
    UPDATE prompts SET state = 'queued', waiting = 0, stopped = 1
    WHERE session = ${session} AND waiting = 1 RETURNING seq`;
  if (stopped.length === 0) return false;
  await sql`
    UPDATE requests SET answer = 'null'
    WHERE session = ${session} AND row_id IS NOT NULL AND answer IS NULL`;
  return true;
}

export async function readAnswers({ sql }: SqlTransaction, session: number): Promise<Answered[]> {
  const stored = await sql<{ row_id: string; body: string; answer: string }>`
    SELECT row_id, body, answer FROM requests
    WHERE session = ${session} AND row_id IS NOT NULL AND answer <> 'null' ORDER BY seq`;
  return stored.map(({ row_id, body, answer }) => ({
    rowId: row_id,
    request: JSON.parse(body),
    answer: JSON.parse(answer),
  }));
}

/** Deletes the requests of the last wait, and resolves whether there was one. */
export async function forgetWait({ sql }: SqlTransaction, session: number): Promise<boolean> {
  const deleted = await sql`
    DELETE FROM requests WHERE session = ${session} AND row_id IS NOT NULL RETURNING seq`;
  return deleted.length > 0;
}

function check(request: PendingRequest, answer: Answer): void {
  if (request.type === 'permission' && answer.type === 'permission') {
    if (request.options.some((option) => option.id === answer.optionId)) return;
    throw new ThroughlineError('invalid', 'The request has no such option.');
  }
  if (answer.type === 'question' && !answer.answers) {
    throw new ThroughlineError('invalid', 'A question takes `answers`.');
  }
}
