import { ThroughlineError } from '../../../src/shared/errors.ts';
import type { SessionSummary } from '../../../src/worker/connection/contract.ts';
import { batches, type SqlTransaction } from '../../stores/store.ts';
import { readSummaries } from '../records/sessions.ts';

const END = Number.MAX_SAFE_INTEGER;

export interface SessionPage {
  /** The most recently updated first. */
  readonly sessions: SessionSummary[];
  /** The cursor of the page after this one. Absent on the last. */
  readonly next?: string;
}

export async function readSessions(
  tx: SqlTransaction,
  user: string,
  { limit = END - 1, cursor }: { readonly limit?: number; readonly cursor?: string },
): Promise<SessionPage> {
  if (cursor !== undefined && !/^\d{1,15}-\d{1,15}$/.test(cursor)) {
    throw new ThroughlineError('bad-cursor', 'This Host did not give out that cursor.');
  }
  const [time = END, below = END] = cursor?.split('-').map(Number) ?? [];
  const found = await tx.sql<{ num: number; updated_at: number }>`
    SELECT num, updated_at FROM sessions
    WHERE owner = ${user} AND deleted = 0 AND (updated_at, num) < (${time}, ${below})
    ORDER BY updated_at DESC, num DESC LIMIT ${limit + 1}`;
  const page = found.slice(0, limit);
  const summaries = new Map<number, SessionSummary | undefined>();
  for (const nums of batches(page.map(({ num }) => num))) {
    for (const { num, summary } of await readSummaries(tx, nums)) summaries.set(num, summary);
  }
  const sessions = page.flatMap(({ num }) => summaries.get(num) ?? []);
  const last = found.length > limit && page.at(-1);
  return last ? { sessions, next: `${last.updated_at}-${last.num}` } : { sessions };
}
