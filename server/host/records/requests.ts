import { ThroughlineError } from '../../../src/shared/errors.ts';
import type { Answer, PendingRequest } from '../../../src/shared/model.ts';
import type { SqlTransaction } from '../../stores/store.ts';

export async function waitingRequests(
  { sql }: SqlTransaction,
  sessions: readonly number[],
): Promise<{ session: number; request: PendingRequest }[]> {
  const stored = await sql<{ session: number; body: string }>`
    SELECT session, body FROM requests WHERE session IN ${sessions} AND answer IS NULL ORDER BY seq`;
  return stored.map(({ session, body }) => ({ session, request: JSON.parse(body) }));
}

/** Leaves the answer for the node that asked. The session must be locked. */
export async function answerRequest(
  tx: SqlTransaction,
  session: number,
  id: string,
  given: { readonly [field: string]: unknown },
): Promise<void> {
  const waiting = await waitingRequests(tx, [session]);
  const request = waiting.find((entry) => entry.request.id === id)?.request;
  if (!request) {
    throw new ThroughlineError('not-pending', 'That request was answered or withdrawn already.');
  }
  const answer = { ...given, type: request.type } as Answer;
  check(request, answer);
  await tx.sql`
    UPDATE requests SET answer = ${JSON.stringify(answer)} WHERE session = ${session} AND id = ${id}`;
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
