// Cost follows output, on the wire and on the disk, and a slow link delays only what is large.
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startProxy } from '../support/tcp-proxy.ts';
import { altered, puppet, say, serve, sqlitePlace } from './library.ts';
import { slowLink } from './slow-link.ts';
import { connect, rawSocket, textOf, until } from './support.ts';

const COMMITS = 40;
const tool = (fields) => ({ type: 'tool', name: 'run', state: 'running', ...fields });

test.each([
  ['a reply', say('').parts[0], (row, piece) => row.append(0, piece)],
  ["a tool's output", tool(), (row, _, all) => row.setPart(0, tool({ output: all.join('') }))],
  ["a tool's result", tool(), (row, _, all) => row.setPart(0, tool({ result: { lines: all } }))],
  ['a row that has ended', say('').parts[0], (row, piece) => row.append(0, piece) ?? row.end()],
])('%s that grows is sent once, and written a few times', async (_, part, grow) => {
  const place = await sqlitePlace();
  let db;
  const { agent, origin } = await serve(altered(place, (opened) => void (db = opened)));
  // With no checkpoint, the log's size is all that was written.
  await db.write(({ sql }) => sql`PRAGMA wal_autocheckpoint = 0`);
  const proxy = await startProxy(origin);
  onTestFinished(() => proxy.close());
  const session = await (await connect(`${proxy.url}/host`, 'ann')).open();
  await session.send('go');
  const turn = await agent.next();
  const row = turn.session.addRow({ role: 'agent', parts: [part] });
  const all = [];
  for (let i = 0; i < COMMITS; i++) {
    all.push(String(i).padEnd(25_000, '.'));
    grow(row, all.at(-1), all);
    await turn.session.rows();
  }
  turn.end();
  await session.idle();
  await session.page({ cursor: '0'.repeat(15) });
  const size = all.join('').length;
  expect(proxy.bytes.toClient).toBeLessThan(1.05 * size);
  // Writing the row whole each time would be over 20 times its size.
  expect(statSync(join(place.folder, 'host.db-wal')).size).toBeLessThan(8 * size);
  expect(JSON.stringify(session.upserts().at(-1).parts)).toBe(
    JSON.stringify((await turn.session.rows())[1].parts),
  );
});

test('a client that is behind gets the newest version of a row, not each one', async () => {
  const { agent, url, open } = await serve();
  const session = await open();
  const { socket, frames, ask } = await rawSocket(url);
  await ask('hello', { protocol: 2, token: 'ann' });
  await ask('follow', { session: session.id, stream: 's' });
  await session.send('go');
  const turn = await agent.next();
  socket.pause();
  const row = turn.session.addRow(say(''));
  for (let i = 0; i < COMMITS; i++) {
    row.setPart(0, { type: 'text', text: String(i).padEnd(50_000) });
    await turn.session.rows();
  }
  socket.resume();
  const versions = () =>
    frames.map((frame) => JSON.stringify(frame)).filter((text) => text.includes(row.id));
  await until(() => versions().some((text) => text.includes(`"${COMMITS - 1} `)));
  expect(versions().length).toBeLessThan(4);
});

test('at 50 KB/s, a 5 MB row and a 2 MB prompt hold up neither a probe nor another session', async () => {
  const { agent, origin, open } = await serve();
  const large = await open();
  await large.send('go');
  const turn = await agent.next();
  const text = 'x😀'.repeat(1_000_000);
  turn.session.addRow(say(text));
  turn.end();
  await large.idle();

  const link = await slowLink(origin, { bytesPerSecond: 50_000 });
  onTestFinished(() => link.close());
  const slow = await connect(`${link.url}/host`, 'ann');
  const [reading, writing, small] = [
    await slow.open(large.id),
    await slow.open(),
    await slow.open(),
  ];
  const done = [];
  const page = reading.page().finally(() => done.push('page'));
  const sent = writing.send(text.slice(0, 1_200_000)).finally(() => done.push('prompt'));
  await slow.connection.probe();
  await small.send('echo');
  await until(() => small.upserts().length > 1);
  expect(done).toEqual([]);

  link.bytesPerSecond = Infinity;
  expect(textOf((await page).rows[0]) === text).toBe(true);
  await sent;
  expect((await agent.next()).text === text.slice(0, 1_200_000)).toBe(true);
});

test('a projection that many sessions share travels once in a list', async () => {
  const commands = 'x'.repeat(20_000);
  const call = (session) => session.project('commands', commands) ?? session.remember(null);
  const { origin, as } = await serve(undefined, { agent: puppet({ call }) });
  const { connection, open } = await as();
  for (let i = 0; i < 10; i++) await connection.call('prepare', { sessionId: (await open()).id });
  const proxy = await startProxy(origin);
  onTestFinished(() => proxy.close());
  const list = await (await connect(`${proxy.url}/host`, 'ann')).connection.list();
  expect(list.filter(({ projections }) => projections.commands.value === commands)).toHaveLength(
    10,
  );
  expect(proxy.bytes.toClient).toBeLessThan(2 * commands.length);

  // A browser stores the values without their numbers. Only one that differs travels again.
  const storedAs = (value) =>
    list.map((one) => ({ ...one, projections: { commands: { value, seq: 0 } } }));
  const { connection: later } = await connect(`${proxy.url}/host`, 'ann');
  await later.list(storedAs(commands));
  expect(proxy.bytes.toClient).toBeLessThan(2 * commands.length);
  expect((await later.list(storedAs('stale')))[0].projections.commands.value).toBe(commands);
});
