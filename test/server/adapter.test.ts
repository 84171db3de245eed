// The adapter against a Host that misbehaves.
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocketServer } from 'ws';
import { fromInfo } from '../../src/shared/errors.ts';
import { Tabs } from '../../src/testing/memory/tabs.ts';
import { embedded } from '../../src/worker/hosts/embedded/index.ts';
import { freePort, listen } from '../support/ports.ts';
import { serve as serveHost } from './library.ts';
import { connect, expectCode, rawSocket, until } from './support.ts';

const row = (key, fields) => ({ id: key, key, version: 1, role: 'agent', time: 1, ...fields });
const GOOD = { type: 'text', text: 'good' };

async function serve(handler) {
  const server = createServer(handler);
  onTestFinished(() => server.close().closeAllConnections());
  return { server, url: `http://127.0.0.1:${await listen(server)}` };
}

async function fakeHost(results = {}) {
  const { server, url } = await serve();
  const sockets = new WebSocketServer({ server });
  const all = {
    hello: { host: 'throughline', protocol: 2, identity: 'me' },
    create: { id: 's' },
    ...results,
  };
  sockets.on('connection', (socket) =>
    socket.on('message', (data) => {
      const { id, method } = JSON.parse(data);
      socket.send(JSON.stringify({ id, result: all[method] }));
    }),
  );
  const push = (data) => sockets.clients.forEach((socket) => socket.send(data));
  return { url, push, emit: (seq, event) => push(JSON.stringify({ stream: '1', seq, event })) };
}

test('every malformed or unknown row of a page keeps its place as a placeholder', async () => {
  const rows = [
    null,
    row('2', { parts: [GOOD, { type: 'hologram' }, { type: 'text', text: 7 }] }),
    row('3', { parts: 'no' }),
    { parts: [GOOD] },
    row('5', { parts: [GOOD], sender: 7 }),
  ];
  const { url } = await fakeHost({ page: { rows } });
  const page = await (await (await connect(url)).open()).page();
  expect(page.rows.map(({ parts }) => parts.map((part) => part.reason ?? part.text))).toEqual([
    ['malformed'],
    ['good', 'unknown', 'malformed'],
    ['malformed'],
    ['malformed'],
    ['malformed'],
  ]);
  const keys = page.rows.map(({ key }) => key);
  expect(keys).toEqual([...new Set(keys)].toSorted((a, b) => (a < b ? -1 : 1)));
});

test('unreadable frames never end the connection, and an unreadable event is a break', async () => {
  const { url, push, emit } = await fakeHost();
  const { open, closes } = await connect(url);
  const session = await open();
  for (const data of ['{', 'null', '[]', '{"stream":7}', Buffer.from([1])]) push(data);
  emit(1, { type: 'upsert', row: row('1', { parts: 7 }) });
  emit(2, { type: 'upsert', row: 7 });
  await until(() => session.events.length === 2);
  expect(session.events).toMatchObject([
    { row: { id: '1', parts: [{ type: 'placeholder' }] } },
    { type: 'break' },
  ]);
  expect(closes).toEqual([]);
});

test('one unreadable summary does not hide the others', async () => {
  const { url } = await fakeHost({
    list: { groups: { 0: [7, { id: 'a', title: 7 }] }, values: [], more: false },
  });
  expect(await (await connect(url)).connection.list()).toMatchObject([{ id: 'a' }]);
});

test('a Host that is down is told from a server of another kind or version', async () => {
  await expectCode(connect(`http://127.0.0.1:${await freePort()}`), 'offline');
  const gateway = await serve((_, response) => response.writeHead(502).end());
  await expectCode(connect(gateway.url), 'offline');
  const site = await serve((_, response) => response.end('<html>'));
  await expectCode(connect(site.url), 'incompatible-host');
  const newer = await fakeHost({ hello: { host: 'throughline', protocol: 3 } });
  await expect(connect(newer.url)).rejects.toThrow('The Host speaks protocol 3');
});

test('a page of the first protocol is told to update, and its prompt runs once when it has', async () => {
  const { url, agent } = await serveHost();
  const current = embedded({ url, credentials: async () => 'ann' });
  async function greetAsBefore() {
    const { ask } = await rawSocket(url);
    throw fromInfo((await ask('hello', { protocol: 1, token: 'ann', slices: true })).error);
  }
  const adapter = { ...current, connect: greetAsBefore };
  const tabs = new Tabs(adapter);
  const old = tabs.connect();
  await old.create({ id: 's' });
  await old.session('s').send('kept');
  const { message } = await until(() => old.status.getSnapshot().error);
  expect([message, agent.turns]).toEqual([expect.stringContaining('needs updating'), []]);
  old.close();

  adapter.connect = (listener, signal) => current.connect(listener, signal);
  const updated = tabs.connect();
  onTestFinished(() => updated.close());
  await updated.session('s').send('after');
  (await agent.next()).end();
  await agent.next();
  expect(agent.texts()).toEqual(['kept', 'after']);
});
