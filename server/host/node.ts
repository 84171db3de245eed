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
import { Hints, userTag } from './hints.ts';
import type { HostSettings } from './settings.ts';
import { Scheduler } from './turns/scheduler.ts';
import { Users } from './users.ts';
import { ClientConnection, IDENTITY_CHARS } from './wire/connection.ts';
import { REQUEST_BYTES } from './wire/inbox.ts';
import { hostMethods } from './wire/methods.ts';

const GOING_AWAY = 1001;
const FAREWELL_MS = 1000;

/** One process's part in a Host. */
export interface HostNode {
  readonly context: NodeContext;
  readonly hints: Hints;
  readonly broadcaster: Broadcaster;
  readonly scheduler: Scheduler;
  readonly actions: Actions;
  readonly sockets: WebSocketServer;
  /** Tells the user's clients that all their sessions are gone, and closes them, on every node. */
  disconnect(user: string): Promise<void>;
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
  const users = new Users(db, settings.limits);
  const context: NodeContext = {
    ...settings,
    node: randomUUID(),
    db,
    users,
    runner,
    signal: life.signal,
  };
  const hints = new Hints(context);
  const broadcaster = new Broadcaster(context, hints);
  const scheduler = new Scheduler(context, broadcaster, hints);
  const actions = new Actions(context, broadcaster, hints, scheduler);
  const services = { context, broadcaster, actions, methods: hostMethods(actions) };
  const sockets = new WebSocketServer({ noServer: true, maxPayload: REQUEST_BYTES });
  const clients = new Set<ClientConnection>();
  sockets.on('connection', (socket, handshake) => {
    const client = new ClientConnection(socket, handshake, services);
    clients.add(client);
    socket.on('close', () => clients.delete(client));
  });

  function disconnectHere(tag: string): void {
    for (const client of clients) if (client.userTag === tag) client.erased();
  }

  async function disconnect(user: string): Promise<void> {
    await broadcaster.caughtUp();
    const tag = userTag(user, IDENTITY_CHARS);
    hints.tell(['erased', tag]);
    disconnectHere(tag);
  }

  try {
    await hints.listen((hint) => {
      broadcaster.hear(hint);
      scheduler.hear(hint);
      if (hint[0] === 'erased') disconnectHere(hint[1]);
    });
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

  return { context, hints, broadcaster, scheduler, actions, sockets, disconnect, close };
}
