// Paging from a key, and vouching for what has not changed.
import { expect, onTestFinished, test } from 'vitest';
import { embedded } from '../../src/worker/hosts/embedded/index.ts';
import { startProxy } from '../support/tcp-proxy.ts';
import { onEachStore, say, serve } from './library.ts';
import { connect, startHost, textOf, until } from './support.ts';

/** A session whose running turn has written `count` rows. */
async function written(place, count) {
  const served = await serve(place);
  const { connection, open } = await served.as();
  const session = await open();
  await session.send('go');
  const turn = await served.agent.next();
  const rows = Array.from({ length: count }, (_, i) => turn.session.addRow(say(String(i))));
  for (const row of rows) row.end();
  const stored = await turn.session.rows();
  const changes = (since, limit = 100) => connection.changes(session, { since, limit });
  return {
    ...served,
    connection,
    session,
    turn,
    rows,
    keys: stored.slice(1).map(({ key }) => key),
    changes,
  };
}

onEachStore((newPlace) => {
  test('a page from a key has rows on both sides, whatever the key', async () => {
    const { connection, session, keys } = await written(await newPlace(), 5);
    async function at(key, before, after) {
      const page = await connection.pageAt(session, { key, before, after });
      return [page.hasOlder, page.rows.map(textOf).join(' '), page.hasNewer];
    }
    expect(await at(keys[2], 1, 2)).toEqual([true, '1 2 3', true]);
    expect(await at(`${keys[2]}\0`, 1, 9)).toEqual([true, '2 3 4', false]);
    expect(await at(keys[2], 9, 0)).toEqual([false, 'go 0 1', true]);
    expect(await at('', 1, 1)).toEqual([false, 'go', true]);
    expect(await at('\uffff', 1, 1)).toEqual([true, '4', false]);
  });

  test('who joins while a row only grows gets a token too', async () => {
    const { session, turn, as } = await written(await newPlace(), 1);
    const growing = turn.session.addRow(say('a'.repeat(1_000_000)));
    await turn.session.rows();
    const late = await (await as()).open(session.id);
    await until(() => {
      growing.append(0, 'b');
      return late.events.some(({ type }) => type === 'token');
    });
  });

  test('changes name the lowest row that was added, edited, grown or removed since a token', async () => {
    const { session, turn, rows, keys, changes } = await written(await newPlace(), 5);
    let { token, ...first } = await changes(undefined, 2);
    expect(first).toMatchObject({
      changedFrom: '',
      partial: true,
      rows: [{ key: keys[3] }, { key: keys[4] }],
    });
    async function after(change) {
      change();
      await turn.session.rows();
      const answer = await changes(token);
      ({ token } = answer);
      return [answer.changedFrom, answer.rows.map(textOf).join(' ')];
    }
    const [above, none] = await after(() => {});
    expect([above > keys[4], none]).toEqual([true, '']);
    expect(await after(() => rows[3].append(0, '!'))).toEqual([keys[3], '3! 4']);
    expect(await after(() => rows[2].remove())).toEqual([keys[2], '3! 4']);
    let growing;
    const [key] = await after(() => (growing = turn.session.addRow(say('a'))));
    expect(key >= above).toBe(true);
    expect(await after(() => growing.append(0, 'b'))).toEqual([key, 'ab']);

    turn.end();
    await session.idle();
    const last = session.events.at(-1);
    await session.turn('echo');
    expect((await changes(last.token)).rows.map(textOf)).toEqual(['echo', 're: echo']);
    for (const foreign of ['nonsense', '9'.repeat(15), '7']) {
      expect((await changes(foreign)).changedFrom).toBe('');
    }
  });

  test('after a restored backup no key comes again, and only tokens from before it are honoured', async () => {
    const place = await newPlace();
    async function live(text, since) {
      const { host, as } = await serve(place);
      const { connection, open } = await as();
      const session = await open('s');
      for (const prompt of text) await session.turn(prompt);
      const ask = (token) => connection.changes(session, { since: token, limit: 100 });
      const [now, ...answers] = await Promise.all([undefined, ...(since ?? [])].map(ask));
      await host.close();
      return { ...now, answers };
    }
    const kept = await live(['echo kept']);
    const restore = await place.backUp();
    const lost = await live(['echo lost']);
    await restore();
    expect((await live([], [lost.token])).answers[0].changedFrom).toBe('');
    const regrown = await live(['echo 1', 'echo 2'], [kept.token, lost.token]);
    expect(regrown.answers.map(({ changedFrom }) => changedFrom)).toEqual([
      regrown.rows[2].key,
      '',
    ]);
    expect(regrown.rows[2].key > lost.rows.at(-1).key).toBe(true);
  });
});

test('a reconnect with 20,000 rows and 20,000 sessions costs what has changed', async () => {
  const host = await startHost();
  const [id, other, doomed] = await host.createSessions(20_000);
  await host.seed(id, 20_000);
  const proxy = await startProxy(host.url);
  onTestFinished(() => proxy.close());
  const adapter = embedded({ url: `${proxy.url}/host` });
  async function reconnect(since) {
    const before = proxy.bytes.toClient + proxy.bytes.toHost;
    const { connection, open, close } = await connect(undefined, undefined, adapter);
    const list = await connection.list();
    const session = await open(id);
    const { token } = await connection.changes(session, { since, limit: 100 });
    await connection.requests(session);
    close();
    await until(() => proxy.open() === 0);
    return { list, token, bytes: proxy.bytes.toClient + proxy.bytes.toHost - before };
  }
  const first = await reconnect();
  const again = await reconnect(first.token);
  expect(again.bytes).toBeLessThan(20_000);
  expect(again.list).toHaveLength(20_000);

  // A new worker has only what the browser has stored, in any order.
  const before = proxy.bytes.toClient + proxy.bytes.toHost;
  const visit = await connect(`${proxy.url}/host`);
  expect(await visit.connection.list(structuredClone(first.list).reverse())).toHaveLength(20_000);
  expect(proxy.bytes.toClient + proxy.bytes.toHost - before).toBeLessThan(10_000);
  visit.close();

  await host.seed(other, 1);
  await host.deleteSession(doomed);
  const changed = await reconnect(first.token);
  expect(changed.bytes).toBeLessThan(first.bytes / 50);
  const lines = (list) => list.map(({ id, updatedAt }) => `${id} ${updatedAt}`).sort();
  expect(lines(changed.list)).toEqual(lines(await host.list()));
});

test("one identity's remembered list is never shown to another", async () => {
  const { url } = await serve();
  let user = 'ann';
  const adapter = embedded({ url, credentials: async () => user });
  const ann = await connect(url, undefined, adapter);
  await ann.open();
  expect(await ann.connection.list()).toHaveLength(1);
  user = 'bob';
  expect(await (await connect(url, undefined, adapter)).connection.list()).toEqual([]);
});
