import { randomUUID } from 'node:crypto';
import { once, setMaxListeners } from 'node:events';
import { WebSocketServer } from 'ws';
import { ignore } from '../../src/shared/async.ts';
import { deadline, realRuntime } from '../../src/shared/runtime.ts';
import type { HostStore } from '../stores/store.ts';
import { Actions } from './actions.ts';
import type { Runner } from './agent.ts';
import type { NodeContext } from './context.ts';
import { Broadcaster } from './broadcaster.ts';
import { Hints } from './hints.ts';
import type { HostSettings } from './settings.ts';
import { Scheduler } from './turns/scheduler.ts';
import { ClientConnection, REQUEST_BYTES } from './wire/connection.ts';
import { hostMethods } from './wire/methods.ts';

const GOING_AWAY = 1001;
const FAREWELL_MS = 1000;

/** One process's part in a Host. */
export interface HostNode {
  readonly context: NodeContext;
  readonly broadcaster: Broadcaster;
  readonly scheduler: Scheduler;
  readonly actions: Actions;
  readonly sockets: WebSocketServer;
  close(drainMs: number): Promise<void>;
}

export async function openNode(
  store: HostStore,
  runner: Runner,
  settings: HostSettings,
): Promise<HostNode> {
  const db = await store.open(settings);
  const life = new AbortController();
  // Every held session listens to it.
  setMaxListeners(0, life.signal);
  const context: NodeContext = { ...settings, node: randomUUID(), db, runner, signal: life.signal };
  const hints = new Hints(context);
  const broadcaster = new Broadcaster(context, hints);
  const scheduler = new Scheduler(context, broadcaster, hints);
  const actions = new Actions(context, broadcaster, hints, scheduler);
  const services = { context, broadcaster, actions, methods: hostMethods(actions) };
  const sockets = new WebSocketServer({ noServer: true, maxPayload: REQUEST_BYTES });
  sockets.on(
    'connection',
    (socket, handshake) => new ClientConnection(socket, handshake, services),
  );

  try {
    await hints.listen((hint) => {
      broadcaster.hear(hint);
      scheduler.hear(hint);
    });
    await scheduler.heartbeat.renew();
  } catch (error) {
    life.abort();
    await db.close();
    throw error;
  }

  /**
   * Waits briefly for a step of the shutdown. If it fails or is late, that mends itself: clients
   * reconnect, and the lease runs out.
   */
  const briefly = (work: Promise<unknown>): Promise<unknown> =>
    deadline(realRuntime, work, FAREWELL_MS, '').catch(ignore);

  async function close(drainMs: number): Promise<void> {
    await scheduler.drain(drainMs);
    await briefly(Promise.all([broadcaster.caughtUp(), hints.flush()]));
    for (const socket of sockets.clients) socket.close(GOING_AWAY);
    await briefly(Promise.all([...sockets.clients].map((socket) => once(socket, 'close'))));
    for (const socket of sockets.clients) socket.terminate();
    life.abort();
    if (db.cluster) await briefly(db.cluster.leave(context.node));
    await db.close();
  }

  return { context, broadcaster, scheduler, actions, sockets, close };
}
