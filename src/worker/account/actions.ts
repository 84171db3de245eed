// What a tab can ask of the engine beyond its windows and the outbox. None of it is ever queued.

import { abortable, ignore } from '../../shared/async.ts';
import { fromInfo, hasCode, ThroughlineError, type ErrorInfo } from '../../shared/errors.ts';
import type { Answer, Json } from '../../shared/model.ts';
import type { Claim, Input } from '../../shared/protocol.ts';
import { isWhole } from '../../shared/stored/records.ts';
import { anotherIdentity } from '../connection/identity-check.ts';
import { refusedIn } from '../outbox/entry.ts';
import type { Account } from './account.ts';
import type { Engine } from './engine.ts';
import type { Store } from './store.ts';
import type { ResidentSession } from '../session/session.ts';

/** The Engine of the identity that a tab showed, unless another has answered since. */
export function showing({ engine }: Account, store: Store): Engine {
  if (store !== engine.store) throw anotherIdentity();
  return engine;
}

export async function refresh(account: Account): Promise<void> {
  const { connector } = account;
  // The user may have just signed in, with no page load to show it.
  connector.checkIdentity();
  await connector.connection?.identityCheck.pending;
  if (!connector.connection) await connector.retried();
  await account.engine.list.puller.refresh();
}

export async function call(
  engine: Engine,
  method: string,
  params: Json | undefined,
): Promise<Json | undefined> {
  const connection = await engine.requireConnection();
  if (!connection.call) throw new ThroughlineError('unsupported', 'This adapter takes no calls.');
  return connection.call(method, params);
}

export async function stop(engine: Engine, id: string, seen: string | undefined): Promise<void> {
  const connection = await engine.requireConnection();
  await (engine.sessions.get(id)?.stop(connection, seen) ??
    connection.stop(engine.list.manager.ref(id), seen));
}

export async function answer(
  engine: Engine,
  sessionId: string,
  requestId: string,
  given: Answer,
): Promise<void> {
  const connection = await engine.requireConnection();
  const session = engine.sessions.get(sessionId);
  const answering = async (): Promise<void> => {
    try {
      await connection.answer(engine.list.manager.ref(sessionId), requestId, given);
    } catch (error) {
      if (hasCode(error, 'not-pending')) session?.replica.closeRequest(requestId);
      throw error;
    }
    session?.replica.closeRequest(requestId);
  };
  // The answer keeps its place in line, in case its tab closes while it is on its way.
  const leave = session?.claims.add(
    { id: engine.context.runtime.uuid(), sessionId, requestId },
    'first',
  );
  await answering().finally(leave);
}

export function joinLine(engine: Engine, claim: Claim, signal: AbortSignal): Promise<void> {
  return engine.sessions.during(claim.sessionId, 'call', async ({ claims }) => {
    await claims.closed(claim, signal).finally(claims.add(claim, 'last'));
  });
}

export function awaitTurn(engine: Engine, claim: Claim, signal: AbortSignal): Promise<boolean> {
  return engine.sessions.during(claim.sessionId, 'call', ({ claims }) =>
    claims.turn(claim, signal),
  );
}

/**
 * Marks the session as kept offline, and waits until all of it is stored. The mark stays if the
 * connection is lost or the tab closes, so the download goes on later. A `repeated` call was first
 * sent to an earlier worker, so an existing mark counts as set by this call.
 */
export function keepOffline(
  engine: Engine,
  id: string,
  repeated: boolean,
  signal: AbortSignal,
): Promise<void> {
  const { cache } = engine.store;
  return engine.sessions.during(id, 'call', async (session) => {
    const { replica } = session;
    await replica.afterReads(signal);
    // Without the disk it is unknown whether the session was kept already, so undoing this call
    // could erase an earlier choice.
    if (cache.inMemory) throw notStored();
    const wishedBefore = replica.keepWanted && !repeated;
    cache.full = false;
    try {
      await abortable(replica.setKeepWanted(true), signal);
      await becomesWhole(engine, session, signal);
    } catch (error) {
      const withdrawn = hasCode(error, 'aborted', 'storage') && !wishedBefore;
      if (withdrawn && replica.keepWanted) void replica.setKeepWanted(false);
      throw error;
    }
  });
}

async function becomesWhole(
  engine: Engine,
  session: ResidentSession,
  signal: AbortSignal,
): Promise<void> {
  const { replica } = session;
  const { cache, outbox } = engine.store;
  if (session.keptOffline && session.unreachable) return;
  const connection = await engine.requireConnection();
  // A follow that began before this call may fail for a reason that has passed, so one is let go.
  const failures = new Set<ErrorInfo | undefined>([
    undefined,
    replica.error,
    replica.keptFiles.error,
  ]);
  const mostFailures = failures.size + 1;
  if (replica.error && !replica.isGone) replica.check();
  for (;;) {
    const absence =
      replica.whyGone ?? refusedIn(outbox.operations.lane(session.id), 'create')?.record.error;
    const failure = replica.error ?? replica.keptFiles.error;
    const error = absence ?? (failures.add(failure).size > mostFailures && failure);
    if (error) throw fromInfo(error);
    if (!replica.keepWanted)
      throw new ThroughlineError('aborted', 'The session is no longer kept.');
    if (cache.inMemory || cache.full) throw notStored();
    if (session.keptOffline && replica.follow) return replica.save();
    const changed = session.changed.next(connection.signal);
    // Nothing is left to fetch, so the last pages need not wait for more to share their write.
    if (isWhole({ ranges: replica.covered ?? [] })) void replica.save();
    await abortable(changed, signal);
  }
}

function notStored(): ThroughlineError {
  return new ThroughlineError('storage', 'The history could not be stored.');
}

export async function stopKeepingOffline(engine: Engine, id: string): Promise<void> {
  await engine.sessions.during(id, 'call', ({ replica }) => replica.setKeepWanted(false));
  if (engine.store.cache.inMemory) {
    throw new ThroughlineError('storage', 'The disk is failing, so the session may stay kept.');
  }
}

/** Clears the mark, unless the agent has said or asked more than is `shown`. */
export async function markRead(
  { list, sessions, context }: Engine,
  { sessionId, shown }: Input<'markRead'>,
): Promise<void> {
  await abortable(list.firstRead, context.signal);
  const session = sessions.get(sessionId);
  if (shown) {
    await session?.replica.afterReads(context.signal);
    const follow = session?.replica.follow;
    // After a break it is judged by what is stored.
    if (follow) await abortable(follow.complete, follow.signal).catch(ignore);
    if (!session?.hasShownAll(shown)) return;
  }
  list.manager.markRead(sessionId);
  list.save();
}
