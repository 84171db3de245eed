// The hostile user of hostile.ts, in a process of its own so that its work is not timed as the Host's.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { WebSocket } from 'ws';

const MIB = 1024 * 1024;
const { port, user } = JSON.parse(process.argv[2]);
const refusals = {};
const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));

/** Counts the limits that refusals, notices and closed sockets have named. */
function note(text) {
  const name = /limits\.\w+/.exec(text)?.[0] ?? `unnamed: ${text}`;
  refusals[name] = (refusals[name] ?? 0) + 1;
}

/** A client that takes refusals in its stride, and comes back when it is cut off. */
function intruder() {
  const replies = new Map();
  let opening;
  async function open() {
    const socket = new WebSocket(`ws://127.0.0.1:${port}/host/socket`);
    socket.on('error', () => {});
    socket.on('message', (data) => {
      const { id, error, result } = JSON.parse(data);
      if (error) note(error.message);
      replies.get(id)?.(error ? undefined : (result ?? true));
    });
    socket.on('close', (_code, reason) => {
      if (reason.length > 0) note(String(reason));
      opening = undefined;
      for (const reply of replies.values()) reply(undefined);
    });
    await once(socket, 'open');
    await request(socket, 'hello', { protocol: 2, token: user });
    return socket;
  }
  function request(socket, method, params) {
    if (socket.readyState !== socket.OPEN) return setTimeout(20);
    const id = randomUUID();
    socket.send(JSON.stringify({ id, method, params }));
    return new Promise((resolve) => replies.set(id, resolve)).finally(() => replies.delete(id));
  }
  const socket = () => (opening ??= open());
  async function ask(method, params, block) {
    const opened = await socket();
    if (block) opened.send(block);
    return request(opened, method, params);
  }
  const send = (session, parts) => ask('send', { session, prompt: { id: randomUUID(), parts } });
  return { socket, ask, send, say: (session, text) => send(session, [{ type: 'text', text }]) };
}

/** Four chats with four files of 25 MiB each, and one with 61 prompts of 2 MiB. */
async function fill() {
  const client = intruder();
  const [block, size] = [Buffer.alloc(MIB, 7), 25 * MIB];
  for (const session of times(4, (i) => `files ${i}`)) {
    await client.ask('create', { session });
    for (const file of times(4, (i) => `f${i}`)) {
      for (let start = 0; start < size; start += MIB)
        await client.ask('put', { session, file, size, start }, block);
      await client.send(session, [
        { type: 'file', id: file, ref: file, name: file, mediaType: 'image/png', size },
      ]);
    }
  }
  // One character beyond Latin-1 doubles what a string takes in memory.
  await client.ask('create', { session: 'long' });
  for (let i = 0; i < 61; i++) await client.say('long', '雪'.padEnd(2 * MIB - 2, 'x'));
}

function attacks() {
  async function repeat(act, restMs = 0) {
    const client = intruder();
    for (let i = 0; ; i++) {
      await act(client, i);
      await setTimeout(restMs);
    }
  }
  const inNew = (text) => async (client) => {
    const session = randomUUID();
    await client.ask('create', { session });
    await client.say(session, text);
  };
  const [large, block] = ['x'.repeat(2 * MIB), Buffer.alloc(MIB, 7)];
  return [
    ...['flood', 'chatter', large].map((text) => repeat(inNew(text), 100)),
    repeat((client, i) => client.say(i % 5 ? `files ${(i % 5) - 1}` : 'long', 'slow'), 100),
    repeat((client, i) => {
      const params = {
        session: 'long',
        file: `u${Math.floor(i / 25)}`,
        size: 25 * MIB,
        start: (i % 25) * MIB,
      };
      return client.ask('put', params, block);
    }, 20),
    ...times(10, () =>
      repeat(
        (client, i) => client.ask('slice', { size: 16 * MIB, start: (i % 16) * MIB }, block),
        500,
      ),
    ),
    // These ask for pages, and read none.
    ...times(90, async (i) => {
      // The last of them meet the limit of connections, which must not keep the others out.
      await setTimeout(500 + 10 * i);
      const socket = await intruder().socket();
      socket.pause();
      const page = JSON.stringify({ id: '1', method: 'page', params: { session: 'long' } });
      for (let i = 0; i < 20; i++) socket.send(page, () => {});
    }),
  ];
}

process.on('disconnect', () => process.exit());
process.on('message', (more) => {
  for (const text of more) note(text);
  process.send(refusals);
});
await fill();
process.send('filled');
await Promise.all(attacks());
