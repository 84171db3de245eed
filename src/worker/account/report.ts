import type { Report } from '../../shared/snapshots.ts';
import { errandIn, reasonFor } from '../outbox/entry.ts';
import { freshEdge } from '../replica/ranges.ts';
import type { Account } from './account.ts';

export async function report(account: Account): Promise<Omit<Report, 'worker' | 'tabs'>> {
  const { sessions, store, list } = account.engine;
  const { operations } = store.outbox;
  for (const { replica } of sessions.all()) void replica.save();
  const { stored, bytes, budgetBytes } = await store.cache.report();
  return {
    stored: stored.map((each) => ({
      ...each,
      keptOffline: each.keptOffline && !list.manager.isKnownBehind(each.id),
    })),
    resident: sessions.all().map(({ id, reasons, replica: { ranges } }) => ({
      id,
      holds: reasons,
      following: ranges.live,
      rowsInMemory: ranges.spans.reduce((sum, { rows }) => sum + rows.length, 0),
      freshFrom: freshEdge(ranges),
    })),
    outbox: operations.all().map((entry) => {
      const { id, sessionId, kind = 'prompt', state } = entry.record;
      const reason = reasonFor(entry, operations.lane(sessionId), obstacleFor(account, sessionId));
      return { id, sessionId, operation: kind, state, saved: entry.saved === true, reason };
    }),
    storage: { mode: account.status().storage, bytes, budgetBytes },
    failures: account.context.retries.failures,
    connectionEvents: account.connector.log,
  };
}

/** What stops every prompt of a session, if anything. */
function obstacleFor({ connector, engine }: Account, sessionId: string): string | undefined {
  const { outbox } = engine.store;
  if (connector.state === 'needs-auth') return 'It waits for you to sign in.';
  if (connector.state !== 'online') return 'It waits for a connection.';
  if (outbox.store.failing) return 'It waits until the outbox can be written.';
  if (errandIn(outbox.operations.lane(sessionId), 'create'))
    return 'It waits for the Host to create its session.';
  return engine.sessions.get(sessionId)?.replica.error?.message;
}
