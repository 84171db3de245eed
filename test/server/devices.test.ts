// What one user's devices tell each other through the Host.
import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { embedded } from '../../src/worker/hosts/embedded/index.ts';
import { altered, onEachStore, onPostgres, puppet, say, serve, sqlitePlace } from './library.ts';
import { connect, expectCode, prompt, textOf, until } from './support.ts';

/** The texts of rows and the transient values, in the order in which they came. */
const heard = ({ events }) =>
  events.flatMap(({ row, value }) => (row ? textOf(row) : (value ?? [])));

onEachStore((newPlace) => {
  test('a rename that is repeated after another does nothing', async () => {
    const { connection, open } = await (await serve(await newPlace())).as();
    const session = await open();
    await connection.rename(session, 'Old', 'one');
    await connection.rename(session, 'New', 'two');
    await connection.rename(session, 'Old', 'one');
    expect((await session.summary()).title).toBe('New');
    await expect(connection.rename(session, 'x'.repeat(5000))).rejects.toThrow(
      /^A title has at most 1000 characters\.$/,
    );
  });

  test('a deletion is refused if another device has sent a prompt that the user did not know of', async () => {
    const { agent, as } = await serve(await newPlace());
    const { connection, open } = await as();
    const session = await open();
    const known = async () => ({
      updatedAt: (await session.summary()).updatedAt,
      promptIds: ['own'],
    });
    const atFirst = await known();
    await session.send('go', 'theirs');
    await expect(connection.delete(session, atFirst)).rejects.toThrow('has gone on');
    const running = await known();
    await session.send('queued', 'theirs too');
    await expectCode(connection.delete(session, running), 'rejected');
    // Neither their own prompt nor the reply to one that they know of is news.
    const latest = await known();
    await session.send('queued', 'own');
    (await agent.next()).end();
    await agent.next();
    await connection.delete(session, latest);
    expect(await session.summary()).toBeUndefined();
  });

  test("a search finds the user's own rows, and holds up none of their other requests", async () => {
    const { as } = await serve(await newPlace());
    const [ann, bob] = [await as(), await as('bob')];
    const session = await ann.open();
    await session.turn('echo Hauptstraße');
    const search = ({ connection }, more) =>
      connection.search({ query: 'RE hauptstrasse', limit: 10, ...more });
    const order = [];
    const found = search(ann).finally(() => order.push('search'));
    await ann.connection.call('unfollow', { stream: 'none' }).then(() => order.push('next'));
    const { id: rowId, key } = (await session.page()).rows[1];
    expect(await found).toMatchObject({
      hits: [{ sessionId: session.id, rowId, key }],
      complete: true,
    });
    expect(order).toEqual(['next', 'search']);
    expect((await search(bob, { sessionId: session.id })).hits).toEqual([]);
    await expectCode(search(ann, { limit: 1e6 }), 'invalid');
  });

  test('a read mark reaches all devices, only moves forward, and never covers a later reply', async () => {
    const { agent, as } = await serve(await newPlace());
    const [laptop, phone, bob] = [await as(), await as(), await as('bob')];
    const session = await laptop.open();
    const seen = () => phone.list.at(-1).summary;
    await session.send('go');
    expect(await session.summary()).not.toHaveProperty('repliedAt');
    const turn = await agent.next();
    const row = turn.session.addRow(say(''));
    await laptop.connection.markRead(session, Number.MAX_SAFE_INTEGER);
    await until(() => seen().readUpTo > 0);
    const events = phone.list.length;
    for (const piece of 'abc') {
      row.append(0, piece);
      await turn.session.rows();
    }
    expect(phone.list).toHaveLength(events);
    turn.end();
    const { repliedAt, updatedAt, readUpTo } = await until(() => !seen().running && seen());
    expect([repliedAt, readUpTo < repliedAt]).toEqual([updatedAt, true]);
    await expectCode(bob.connection.markRead(session, repliedAt), 'gone');
    await laptop.connection.markRead(session, repliedAt);
    await laptop.connection.markRead(session, 1);
    await until(() => seen().readUpTo === repliedAt);
    expect((await session.summary()).readUpTo).toBe(repliedAt);
  });
});

test('a message keeps its data, its data parts and its links, where the agent takes them', async () => {
  const { agent, as } = await serve(undefined, { agent: puppet({ takesMessages: true }) });
  const { connection, open } = await as();
  const session = await open();
  const parts = [
    { type: 'file', url: 'https://files.example/a.png', mediaType: 'image/png' },
    { type: 'data', name: 'place', data: { at: [1, null] } },
  ];
  const data = { ui: { messageId: 'm', metadata: 7 }, request: { trigger: 'submit-message' } };
  expect(connection.takesMessages).toBe(true);
  await connection.send(session, { id: 'p', parts, data });
  expect((await agent.next()).prompt).toEqual({ id: 'p', parts, data });
  const [row] = (await session.page()).rows;
  expect([row.parts, row.data]).toEqual([parts, { ui: data.ui }]);
  await expectCode(connection.send(session, { id: 'p', parts: [parts[0]], data }), 'rejected');
  expect(await connection.send(session, { id: 'q', parts: [], data })).toBe('queued');

  const plain = await (await serve()).as();
  await expectCode(plain.connection.send(await plain.open(), { id: 'p', parts }), 'rejected');
  await expectCode(
    plain.connection.send(await plain.open(), { ...prompt('hi'), data }),
    'rejected',
  );
});

test('a transient value comes after the rows before it, before the end of the turn, and is not written', async () => {
  let writes = 0;
  const place = altered(await sqlitePlace(), (db) => ({
    write: (work) => (writes++, db.write(work)),
  }));
  const { agent, as } = await serve(place);
  const { open, list } = await as();
  const session = await open();
  await session.send('go');
  const turn = await agent.next();
  const before = writes;
  turn.session.tell('alone');
  await until(() => heard(session).includes('alone'));
  expect(writes).toBe(before);
  const large = 'x'.repeat(2_000_000);
  turn.session.addRow(say(large)).end();
  turn.session.tell('last');
  turn.end();
  list.push = ({ summary }) => summary.running || session.events.push({ value: 'over' });
  await until(() => heard(session).includes('over'));
  expect(heard(session).map((text) => text.slice(0, 5))).toEqual([
    'go',
    'alone',
    'xxxxx',
    'last',
    'over',
  ]);
});

onPostgres((newPlace) => {
  test('transient values of any size reach followers on other nodes in order, and no eavesdropper', async () => {
    const place = await newPlace();
    const first = await serve(place);
    const near = await first.open('s');
    await near.send('go');
    const turn = await first.agent.next();
    const far = await (await serve(place)).open('s');
    const listener = new pg.Client(place.url);
    const overheard = [];
    onTestFinished(() => listener.end());
    await listener.on('notification', ({ payload }) => overheard.push(payload)).connect();
    await listener.query('LISTEN throughline');
    const values = ['secret', '雪'.repeat(100_000), { n: 3 }];
    turn.session.addRow(say('row')).end();
    for (const value of values) turn.session.tell(value);
    await until(() => heard(far).length === 4 && heard(near).length === 5 && overheard.length > 60);
    expect([heard(far), heard(near).slice(1)]).toEqual([
      ['row', ...values],
      ['row', ...values],
    ]);
    expect(overheard.join()).not.toMatch(new RegExp(`secret|${btoa('"secret')}`.slice(0, 15)));
  });
});

test('`identify` asks as a new request would, also at the limit of connections', async () => {
  const { url, as } = await serve(undefined, { limits: { connections: 1 } });
  let token = 'ann';
  const { connection } = await connect(url, '', embedded({ url, credentials: async () => token }));
  expect(await connection.identify()).toBe(connection.identity);
  token = 'bob';
  expect(await connection.identify()).toBe((await as('bob')).connection.identity);
  token = undefined;
  await expectCode(connection.identify(), 'needs-auth');
});
