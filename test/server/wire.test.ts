import { once } from 'node:events';
import fc from 'fast-check';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { start } from '../hosts/embedded/index.ts';
import { connect, expectCode, rawSocket, startHost, until } from './support.ts';

let host;
beforeAll(async () => {
  host = await start();
}, 60_000);
afterAll(() => host.stop());

async function greeted() {
  const client = await rawSocket(host.hostUrl);
  await client.ask('hello', { protocol: 2 });
  return client;
}

test('a dropped frame is a break, after the events before it and instead of those after', async () => {
  const session = await (await connect(host.hostUrl)).open();
  await host.seed(session.id, 1);
  await host.dropFrames();
  await host.seed(session.id, 3);
  await until(async () => (await host.counts()).follows === 0);
  expect(session.events.map((event) => event.type)).toEqual(['upsert', 'token', 'break']);
});

test('the probe reveals a dropped last frame, of a session and of the list', async () => {
  const { connection, open, list } = await connect(host.hostUrl);
  const session = await open();
  await connection.probe();
  await host.dropFrames(1, 'session');
  await host.dropFrames(1, 'list');
  await host.seed(session.id, 1);
  expect(session.events).toEqual([]);
  await connection.probe();
  await connection.probe();
  expect(session.events).toEqual([{ type: 'break' }]);
  expect(list.map((event) => event.type)).toEqual(['added', 'break']);
});

test('a token is needed before anything is said or done', async () => {
  const locked = await startHost({ token: 'pässword 🔑' });
  await expectCode(connect(locked.hostUrl), 'needs-auth');
  await expectCode(connect(locked.hostUrl, 'wrong'), 'needs-auth');
  const stranger = await rawSocket(locked.hostUrl);
  await (await connect(locked.hostUrl, 'pässword 🔑')).open();
  await stranger.ask('create', {});
  expect(stranger.frames).toMatchObject([{ error: { code: 'needs-auth' } }]);
  await until(() => stranger.socket.readyState === stranger.socket.CLOSED);
  expect(await locked.list()).toHaveLength(1);
});

test.for([
  [1, 'This page needs updating: reload it. This Host speaks protocol 2, not 1.'],
  [3, 'This Host speaks protocol 2, not 3.'],
])('protocol %i is refused by name', async ([protocol, message]) => {
  const { error } = await (await rawSocket(host.hostUrl)).ask('hello', { protocol });
  expect(error).toEqual({ code: 'incompatible-host', message });
});

test('no malformed request fails inside the Host, or ends the connection', async () => {
  const { socket, frames, ask } = await greeted();
  const session = await host.createSession();
  const anything = fc.oneof(fc.jsonValue(), fc.constantFrom(session, '\0', '\ud800', 1e308, -1));
  const names = ['session', 'stream', 'cursor', 'limit', 'prompt', 'from', 'title', 'answer'];
  names.push('key', 'before', 'after', 'since', 'seen', 'known', 'options', 'request');
  names.push('file', 'size', 'start', 'length', 'upTo', 'operation');
  const params = fc.record(Object.fromEntries(names.map((name) => [name, anything])), {
    requiredKeys: ['session'],
  });
  const method = fc.constantFrom(
    ...'create page pageAt changes list slice put get markRead rename send lookup stop requests answer follow hello __proto__ constructor'.split(
      ' ',
    ),
  );
  const request = fc.record({ id: fc.constant('x'), method, params: fc.oneof(params, anything) });
  const frame = fc.oneof(request.map(JSON.stringify), fc.json(), fc.string(), fc.uint8Array());
  const sent = fc.sample(frame, { seed: 1, numRuns: 3000 });
  for (const data of sent) socket.send(data);
  await ask('unfollow', { stream: 'last' });
  const replies = frames.filter((reply) => !reply.stream);
  expect(replies).toHaveLength(sent.filter((data) => typeof data === 'string').length + 2);
  expect(replies.filter((reply) => reply.error?.code === 'host-error')).toEqual([]);
});

test('a frame that is too large or not UTF-8 ends only its own connection', async () => {
  const bystander = await greeted();
  for (const [data, code] of [
    [Buffer.alloc(17 * 1024 * 1024), 1009],
    [Buffer.from([0xff]), 1007],
  ]) {
    const { socket } = await greeted();
    socket.send(data, { binary: false });
    expect((await once(socket, 'close'))[0]).toBe(code);
  }
  expect(await bystander.ask('probe')).toHaveProperty('result');
});

test('the requests of a client that does not read wait until it does', async () => {
  const session = await host.createSession();
  await host.seed(session, 1, { chars: 1_000_000 });
  const { socket, frames } = await greeted();
  const { pages } = await host.counts();
  const served = async () => (await host.counts()).pages - pages;
  socket.pause();
  for (let i = 0; i < 100; i++)
    socket.send(JSON.stringify({ id: 'p', method: 'page', params: { session } }));
  await until(served);
  await (await greeted()).ask('probe');
  expect(await served()).toBeLessThan(50);
  socket.resume();
  await until(() => frames.filter(({ id }) => id === 'p').length === 100);
});

test('a follower that falls far behind gets a break, and holds up nobody', async () => {
  const session = await (await connect(host.hostUrl)).open();
  const { socket, frames, ask } = await greeted();
  await ask('follow', { session: session.id, stream: 's' });
  socket.pause();
  for (let rows = 1; rows <= 10; rows++) {
    await host.seed(session.id, 1, { chars: 8_000_000 });
    await until(() => session.upserts().length === rows);
  }
  socket.resume();
  const events = () => frames.filter(({ stream }) => stream === 's').map(({ event }) => event.type);
  await until(() => events().includes('break'));
  expect(events()).toEqual(['upsert', 'break']);
});
