// What a tab can ask of the engine beyond its windows and the outbox. None of it is ever queued,
// except the creation of a session on a Host that takes client-chosen ids.

import { hasCode, ThroughlineError } from '../../shared/errors.ts';
import { LIMITS } from '../../shared/limits.ts';
import type { Answer, CreateOptions, Json } from '../../shared/model.ts';
import type { Report } from '../../shared/snapshots.ts';
import type { Engine } from './engine.ts';

export async function create(engine: Engine, { title, options }: CreateOptions): Promise<string> {
  const { adapter, connection, list, outbox, runtime } = engine;
  if (list.manager.rows().length >= LIMITS.sessions) {
    throw new ThroughlineError(
      'limit',
      `There are ${LIMITS.sessions} sessions, which is the limit.`,
    );
  }
  const id = adapter.clientSessionIds ? runtime.uuid() : undefined;
  try {
    const host = id === undefined ? await connection.required() : connection.host;
    if (host) {
      const summary = await host.create({ id, title, options });
      list.puller.created(summary);
      return summary.id;
    }
  } catch (error) {
    if (id === undefined || !hasCode(error, 'offline', 'timeout', 'needs-auth')) throw error;
  }
  await outbox.creations.add({ id: id!, title, options, createdAt: runtime.now() });
  return id!;
}

export async function refresh({ connection, list }: Engine): Promise<void> {
  if (!connection.host) await connection.retried();
  await list.puller.refresh();
}

export async function call(
  { connection }: Engine,
  method: string,
  params: Json | undefined,
): Promise<Json | undefined> {
  const host = await connection.required();
  if (!host.call) throw new ThroughlineError('unsupported', 'This adapter takes no calls.');
  return host.call(method, params);
}

export async function stop({ connection, list }: Engine, sessionId: string): Promise<void> {
  await (await connection.required()).stop(list.manager.ref(sessionId));
}

export async function answer(
  engine: Engine,
  sessionId: string,
  requestId: string,
  given: Answer,
): Promise<void> {
  const close = (): void => {
    engine.residents.get(sessionId)?.requests.receive({ type: 'request-closed', id: requestId });
    engine.changed();
  };
  const host = await engine.connection.required();
  try {
    await host.answer(engine.list.manager.ref(sessionId), requestId, given);
    close();
  } catch (error) {
    if (hasCode(error, 'not-pending')) close();
    throw error;
  }
}

export async function keepOffline(
  engine: Engine,
  sessionId: string,
  keep: boolean,
  signal: AbortSignal,
): Promise<void> {
  if (keep) await engine.connection.required();
  const { transcript, release } = engine.residents.hold(sessionId);
  await (keep ? transcript.keepOffline(signal) : transcript.stopKeepingOffline()).finally(release);
}

export async function report(engine: Engine): Promise<Omit<Report, 'worker' | 'tabs'>> {
  for (const [, transcript] of engine.residents.all()) transcript.save();
  const { stored, bytes, budgetBytes } = await engine.cache.report();
  return {
    stored,
    resident: engine.residents.all().map(([id, { history }]) => ({
      id,
      following: history.fresh !== undefined,
      rowsInMemory: history.span?.rows.length ?? 0,
      freshFrom: history.fresh?.from,
    })),
    outbox: engine.outbox.prompts
      .all()
      .map(({ record: { id, sessionId, state }, saved }) => ({ id, sessionId, state, saved })),
    storage: { mode: engine.status().storage, bytes, budgetBytes },
    connectionEvents: engine.connection.log,
  };
}
