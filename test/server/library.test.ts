// Mounting, admission and options, which are the same on every store.
import { once } from 'node:events';
import { createServer } from 'node:http';
import express from 'express';
import { expect, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { createHost, SINGLE_USER, ThroughlineError } from '../../server/index.ts';
import { puppet, serve } from './library.ts';
import { connect, expectCode, http, rawSocket, until } from './support.ts';

test('options that cannot work are refused by name', async () => {
  const good = { agent: puppet(), authenticate: SINGLE_USER };
  for (const [bad, cause] of [
    [{ authenticate: undefined }, 'needs `authenticate`'],
    [{ agent: 'gpt' }, 'needs an `agent`'],
    [{ store: './chats' }, 'sqlite(folder) or postgres(url)'],
    [{ allowOrigins: ['*'] }, '`allowOrigins` takes URLs'],
    [{ allowOrigins: 'http://localhost:5173' }, '`allowOrigins` takes a list'],
    [{ limits: { turns: 1 } }, 'no limit named turns'],
    [{ limits: { sessions: 0 } }, '`limits.sessions`'],
    [{ leaseMs: Infinity }, '`leaseMs`'],
  ]) {
    await expect(createHost({ ...good, ...bad })).rejects.toThrow(cause);
  }
});

test('it shares a server with Express and with sockets that take every path', async () => {
  const server = createServer(express().use((request, response) => response.send(request.url)));
  new WebSocketServer({ server }).on('connection', (socket) => socket.send('theirs'));
  const { host, origin, open } = await serve(undefined, { server });
  const session = await open();
  await session.turn('echo');
  expect(await session.texts()).toEqual(['echo', 're: echo']);
  expect((await http(origin, '/host/other')).body).toBe('/host/other');
  expect(JSON.parse((await http(origin, '/host/info')).body)).toEqual({
    host: 'throughline',
    protocol: 2,
  });
  const theirs = new WebSocket(`${origin}/live`);
  expect(String((await once(theirs, 'message'))[0])).toBe('theirs');
  await host.close();
  expect(theirs.readyState).toBe(WebSocket.OPEN);
  theirs.terminate();
  expect(() => host.attach(express())).toThrow('attach takes an HTTP server');
});

test('on a server with no other sockets, another path is refused and not left open', async () => {
  const { origin } = await serve();
  await expect(rawSocket(`${origin}/else`)).rejects.toThrow('404');
});

test.each(['h2c', 'TLS/1.2'])(
  'a request that offers %s still reaches the other routes',
  async (upgrade) => {
    const server = createServer((request, response) => request.pipe(response));
    const { origin } = await serve(undefined, { server });
    const headers = { connection: 'Upgrade', upgrade };
    const body = 'é'.repeat(100_000);
    const reply = await http(origin, '/webhook', { method: 'POST', headers, body });
    expect([reply.status, reply.body === body]).toEqual([200, true]);
  },
);

test("only the server's own pages and allowed ones may connect", async () => {
  const { url, origin } = await serve(undefined, { allowOrigins: ['http://localhost:5173/'] });
  await rawSocket(url, { origin });
  await rawSocket(url, { origin: 'http://localhost:5173' });
  for (const other of ['http://localhost:5174', 'null']) {
    await expect(rawSocket(url, { origin: other })).rejects.toThrow('403');
  }
  const { status, body } = await http(origin, '/host/info', {
    headers: { origin: 'http://a.test' },
  });
  expect([status, body]).toEqual([403, expect.stringContaining('allowOrigins')]);
});

test('a Host that checks nobody does not take a foreign name for its own', async () => {
  const named = (host) => ({ origin: `http://${host}`, headers: { host } });
  const open = await serve(undefined, { authenticate: SINGLE_USER });
  await expect(rawSocket(open.url, named('rebound.test'))).rejects.toThrow('403');
  await rawSocket(open.url, named('localhost:3000'));
  await rawSocket((await serve()).url, named('chat.test'));
});

test('the identity is the database and the user, known by token or by cookie', async () => {
  const authenticate = async ({ token, request }) => token ?? request.headers.cookie;
  const { url, as } = await serve(undefined, { authenticate });
  const identity = async (client) => (await client).connection.identity;
  const byCookie = await rawSocket(url, { headers: { cookie: 'ann' } });
  const ann = (await byCookie.ask('hello', { protocol: 2 })).result.identity;
  expect(await identity(as(' ann\n'))).toBe(ann);
  expect(await identity(as('bob'))).not.toBe(ann);
  expect(await identity((await serve()).as('ann'))).not.toBe(ann);
  await expectCode(connect(url), 'needs-auth');
});

test('a socket ends once its user is revoked, is another, or cannot be checked', async () => {
  const users = { a: () => 'a', b: () => 'b', c: () => 'c', d: () => 'd' };
  const authenticate = ({ token }) => users[token]();
  const { as, errors } = await serve(undefined, { authenticate, reauthenticateMs: 20 });
  const [kept, ...ended] = await Promise.all(Object.keys(users).map(as));
  const failure = new Error('the directory at 10.0.0.1 is down');
  Object.assign(users, { b: () => undefined, c: () => 'a', d: () => Promise.reject(failure) });
  await until(() => ended.every(({ closes }) => closes.length > 0));
  await kept.connection.probe();
  await expectCode(as('b'), 'needs-auth');
  await expect(as('d')).rejects.toMatchObject({
    code: 'host-error',
    message: expect.not.stringContaining('10.0'),
  });
  expect(errors).toEqual([failure, failure]);
});

test('what an agent throws is logged, and shown only if it is meant to be', async () => {
  const thrown = [new Error('key sk-123 is spent'), new ThroughlineError('limit', 'No credit.')];
  let turns = 0;
  async function* agent() {
    yield 'So far';
    throw thrown[turns++];
  }
  const { open, errors } = await serve(undefined, { agent });
  const session = await open();
  await session.turn('a');
  await session.turn('b');
  expect(await session.texts()).toEqual([
    'a',
    'So far',
    'The agent failed. The server has logged why.',
    'b',
    'So far',
    'No credit.',
  ]);
  expect(errors).toEqual(thrown);
});
