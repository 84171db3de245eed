import { randomUUID } from 'node:crypto';
import { once, setMaxListeners } from 'node:events';
import { WebSocketServer } from 'ws';
import { ignore } from '../../src/shared/async.ts';
import { deadline, realRuntime } from '../../src/shared/runtime.ts';
import type { Store } from '../stores/store.ts';
import { Actions } from './actions.ts';
import type { Runner } from './agent.ts';
import type { Context } from './context.ts';
import { Feed } from './feed.ts';
import { Hints } from './hints.ts';
import type { Settings } from './settings.ts';
import { Scheduler } from './turns/scheduler.ts';
import { Connection, REQUEST_BYTES } from './wire/connection.ts';
import { hostMethods } from './wire/methods.ts';

const GOING_AWAY = 1001;
const FAREWELL_MS = 1000;

/** One process's part in a Host. */
export interface HostNode {
  readonly context: Context;
  readonly feed: Feed;
  readonly scheduler: Scheduler;
  readonly actions: Actions;
  readonly sockets: WebSocketServer;
  close(drainMs: number): Promise<void>;
}

export async function openNode(
  store: Store,
  runner: Runner,
  settings: Settings,
): Promise<HostNode> {
  const db = await store.open(settings);
  const life = new AbortController();
  // Every held session listens to it.
  setMaxListeners(0, life.signal);
  const context: Context = { ...settings, node: randomUUID(), db, runner, signal: life.signal };
  const hints = new Hints(context);
  const feed = new Feed(context, hints);
  const scheduler = new Scheduler(context, feed, hints);
  const actions = new Actions(context, feed, hints, scheduler);
  const services = { context, feed, actions, methods: hostMethods(actions) };
  const sockets = new WebSocketServer({ noServer: true, maxPayload: REQUEST_BYTES });
  sockets.on('connection', (socket, handshake) => new Connection(socket, handshake, services));

  try {
    await hints.listen((hint) => {
      feed.hear(hint);
      scheduler.hear(hint);
    });
    await scheduler.heartbeat.renew();
  } catch (error) {
    life.abort();
    await db.close();
    throw error;
  }

  /** What is not done by then is made up for: clients reconnect, and the lease runs out. */
  const briefly = (work: Promise<unknown>): Promise<unknown> =>
    deadline(realRuntime, work, FAREWELL_MS, '').catch(ignore);

  async function close(drainMs: number): Promise<void> {
    await scheduler.drain(drainMs);
    await briefly(Promise.all([feed.caughtUp(), hints.flush()]));
    for (const socket of sockets.clients) socket.close(GOING_AWAY);
    await briefly(Promise.all([...sockets.clients].map((socket) => once(socket, 'close'))));
    for (const socket of sockets.clients) socket.terminate();
    life.abort();
    if (db.cluster) await briefly(db.cluster.leave(context.node));
    await db.close();
  }

  return { context, feed, scheduler, actions, sockets, close };
}
