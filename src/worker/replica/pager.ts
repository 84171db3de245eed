import { END, START } from '../../shared/intervals.ts';
import { PAGE_ROWS } from '../../shared/limits.ts';
import { between } from '../../shared/span.ts';
import type { SessionRef } from '../connection/contract.ts';
import type { GuardedConnection } from '../connection/guard.ts';
import { unsound } from './admit.ts';
import type { Evidence } from './history.ts';
import type { Edge, PagePlan } from './plan.ts';
import { NOTHING, type Ranges } from './ranges.ts';
import { provenByChanges, provenByKeyPage, provenByPage } from './reconcile.ts';

export interface Fetched extends Evidence {
  readonly edge?: Edge;
  /** Names the state that this answer shows. Only from an adapter that has `changes`. */
  readonly token?: string;
}

/** The newest rows, or only what has changed since `token` if the Host can tell. */
export async function fetchLatest(
  connection: GuardedConnection,
  session: SessionRef,
  { spans, fresh }: Ranges,
  token: string | undefined,
): Promise<Fetched> {
  if (!connection.changes || !connection.pageAt) return fetchBelow(connection, session, undefined);
  const head = spans.at(-1);
  const since = head && token;
  const changes = await connection.changes(session, { since, limit: PAGE_ROWS }, head?.rows);
  const { changedFrom, partial } = changes;
  if (since === undefined && changedFrom !== START) {
    throw unsound('changes that vouch for rows without a token');
  }
  // If none of the newest rows in memory is confirmed unchanged, the changed rows alone might be
  // too few to fill a window. A whole page is then fetched instead.
  const vouched = head ? between(head.rows, fresh.at(-1)?.from ?? END, changedFrom) : [];
  if (!partial && changedFrom !== START && vouched.length === 0) {
    return fetchLatest(connection, session, NOTHING, undefined);
  }
  const proof = provenByChanges(changes, head?.until ?? END);
  return { proof, vouchedUntil: changedFrom, token: changes.token };
}

export async function fetchPlanned(
  connection: GuardedConnection,
  session: SessionRef,
  plan: PagePlan,
): Promise<Fetched> {
  if (plan.type === 'cursor') return fetchBelow(connection, session, plan.edge);
  return { proof: provenByKeyPage(await connection.pageAt!(session, plan.request), plan.request) };
}

async function fetchBelow(
  connection: GuardedConnection,
  session: SessionRef,
  edge: Edge | undefined,
): Promise<Fetched> {
  const page = await connection.page(session, { cursor: edge?.cursor, limit: PAGE_ROWS });
  if (edge && page.older === edge.cursor) throw unsound('the same page again');
  const proof = provenByPage(page, edge?.from ?? END);
  return {
    proof,
    edge: page.older === undefined ? undefined : { from: proof.from, cursor: page.older },
  };
}
