import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import pg from 'pg';
import { WebSocket } from 'ws';
import { bundled } from '../../test/support/bundled.ts';
import { withPlace } from './history.ts';

/** Calls `use` with `nodes` servers on one new store, and ends them afterwards. */
export function withServers(postgres, { store = 'postgres', ...setup }, use) {
  return withPlace(postgres, store, (place) => withServersOn(place, setup, use));
}

async function withServersOn({ folder, database }, { floor, nodes = 1 }, use) {
  const script = await bundled(join(import.meta.dirname, 'process.ts'));
  const config = JSON.stringify({ database, folder, floor });
  const children = Array.from({ length: nodes }, () =>
    fork(script, [config], { execArgv: ['--expose-gc'] }),
  );
  const exits = children.map((child) => once(child, 'exit'));
  const died = Promise.race(exits).then(() => Promise.reject(new Error('A server has exited.')));
  const sql = database && new pg.Client(database);
  try {
    const servers = await Promise.race([Promise.all(children.map(asServer)), died]);
    await sql?.connect();
    return await Promise.race([use({ servers, server: servers[0], sql, folder, database }), died]);
  } finally {
    for (const child of children) child.kill('SIGKILL');
    await Promise.all([...exits, sql?.end()]);
  }
}

async function asServer(child) {
  const [port] = await once(child, 'message');
  async function ask(question) {
    child.send(question);
    return (await once(child, 'message'))[0];
  }
  return {
    port,
    usage: () => ask('usage'),
    memory: () => ask('memory'),
    import: (lengths) => ask({ lengths }),
  };
}

/** A bare socket, so that a client costs the same on the Host and on the floor. */
export async function connect({ port }, user) {
  const socket = new WebSocket(`ws://127.0.0.1:${port}/host/socket`);
  const replies = new Map();
  const client = {
    bytes: 0,
    /** Gets the text of each frame that is not a reply. */
    onEvent(_text) {},
    ask: (method, params) =>
      new Promise((resolve, reject) => {
        const id = randomUUID();
        replies.set(id, ({ error, result }) => (error ? reject(error) : resolve(result)));
        socket.send(JSON.stringify({ id, method, params }));
      }),
    async open(session) {
      await client.ask('create', { session });
      await client.ask('follow', { session, stream: session });
    },
    send: (session, text) =>
      client.ask('send', {
        session,
        prompt: { id: randomUUID(), parts: [{ type: 'text', text }] },
      }),
  };
  socket.on('message', (data: Buffer) => {
    client.bytes += data.length;
    const text = String(data);
    if (!text.startsWith('{"id"')) return client.onEvent(text);
    const reply = JSON.parse(text);
    replies.get(reply.id)(reply);
  });
  await once(socket, 'open');
  // Servers are ended with their sockets open.
  socket.on('error', () => {});
  await client.ask('hello', { protocol: 2, token: user });
  return client;
}

/** Connects users `first` and up, fifty at a time. */
export async function connectMany(server, count, first = 0) {
  const clients = [];
  while (clients.length < count) {
    const length = Math.min(50, count - clients.length);
    const batch = Array.from({ length }, (_, at) => `user${first + clients.length + at}`);
    clients.push(...(await Promise.all(batch.map((user) => connect(server, user)))));
  }
  return clients;
}

/** Sends a prompt, and resolves when the list says that its turn is over. */
export async function turn(client, session, text) {
  const over = new Promise((resolve) => {
    let running = false;
    client.onEvent = (frame) => {
      if (!frame.startsWith('{"stream":"list"')) return;
      const { summary } = JSON.parse(frame).event;
      if (summary?.id !== session) return;
      if (running && !summary.running) resolve();
      running = summary.running;
    };
  });
  await client.send(session, text);
  await over;
}
