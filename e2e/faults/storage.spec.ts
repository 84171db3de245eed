import { randomBytes } from 'node:crypto';
import { words } from '../support/app.ts';
import { dumpStorage, storedText } from '../support/storage.ts';
import {
  eventually,
  expect,
  hostHas,
  NO_CATCH_UP,
  runsOf,
  seeded,
  test,
  turns,
} from './support/fixtures.ts';

const CACHE = 'throughline:cache:alice';
const OUTBOX = 'throughline:outbox:alice';

async function chunksOf(tab) {
  const { records } = (await dumpStorage(tab.page))[CACHE];
  return records.filter(({ key }) => key.startsWith('chunk:'));
}

/** Puts a record in the cache behind the worker's back, or deletes it. */
function tamper(tab, key, value?) {
  return tab.run(
    async ([name, at, record]) => {
      const opening = indexedDB.open(name);
      await new Promise((resolve) => opening.addEventListener('success', resolve));
      const tx = opening.result.transaction('records', 'readwrite');
      if (record) tx.objectStore('records').put(record, at);
      else tx.objectStore('records').delete(at);
      await new Promise((resolve) => tx.addEventListener('complete', resolve));
      opening.result.close();
    },
    [CACHE, key, value],
  );
}

const DAMAGE = {
  'a record is gone': () => undefined,
  'a record lacks some of its rows': (chunk) => ({
    ...chunk,
    rows: JSON.stringify(JSON.parse(chunk.rows).toSpliced(10, 5)),
  }),
};

for (const [name, damage] of Object.entries(DAMAGE)) {
  test(`when ${name} under a stored range, the claim is dropped and they are fetched again`, async ({
    host,
    id,
    network,
    openTab,
  }) => {
    await host.seed(id, 250);
    const tab = await openTab();
    await tab.pageToStart();
    await tab.stores(id, [250]);
    await tab.leave();
    await hostHas(host, { follows: 0 });
    const [, { key, value }, ...above] = await chunksOf(tab);
    const intact = above.reduce((sum, chunk) => sum + chunk.value.count, 0);
    await tamper(tab, key, damage(value));
    network.down();
    await tab.offline();

    await tab.run((sessionId) => show(sessionId), id);
    await tab.shows({ phase: 'cached' });
    expect(await tab.pageToStart()).toMatchObject({ code: 'offline' });
    await tab.shows({ texts: seeded(250).slice(-intact), hasOlder: true });
    await tab.stores(id, [250 - intact - value.count, intact]);

    network.up();
    await tab.equalsHost(host);
    await tab.stores(id, [250]);
  });
}

const LOSSES = {
  'closed by the browser': async ({ context, origin }, tab) => {
    const cdp = await context.newCDPSession(tab.page);
    await cdp.send('Storage.clearDataForOrigin', { origin, storageTypes: 'indexeddb' });
  },
  'deleted by a page': (_, tab) =>
    tab.run(
      (names) =>
        Promise.all(
          names.map(
            (name) =>
              new Promise((resolve) =>
                indexedDB.deleteDatabase(name).addEventListener('success', () => resolve()),
              ),
          ),
        ),
      [CACHE, OUTBOX],
    ),
};

for (const [name, lose] of Object.entries(LOSSES)) {
  test(`a database ${name} in mid-stream is reopened, and claims no missing row`, async ({
    host,
    id,
    network,
    context,
    origin,
    openTab,
  }) => {
    await host.seed(id, 150);
    const tab = await openTab();
    await tab.pageToStart();
    await tab.stores(id, [150]);
    await tamper(tab, 'canary', 'The first database');
    await tab.send('/stream 2000 10');
    await tab.showsRow(expect.stringContaining(words(2)));

    await lose({ context, origin }, tab);

    const { length } = (await tab.snapshot()).texts.at(-1).split(' ');
    await tab.showsRow(expect.stringContaining(words(length + 20)));
    await tab.run(() => session.stop());
    await tab.equalsHost(host);
    const { texts } = await tab.snapshot();
    // While the browser is still clearing, the worker may use memory for a moment.
    await tab.status({ storage: 'disk' });
    await tab.stores(id, [texts.length]);
    expect(await storedText(tab.page)).not.toContain('The first database');

    await tab.leave();
    network.down();
    await tab.status({ connection: 'offline', storage: 'disk' });
    await tab.run((sessionId) => show(sessionId), id);
    await tab.pageToStart();
    await tab.shows({ phase: 'cached', texts });
    expect(await tab.send('Saved again')).toMatchObject({ saved: true });
  });

  test(`a waiting prompt outlives a database ${name}, and then its worker`, async ({
    host,
    network,
    context,
    origin,
    openTab,
    owner,
  }) => {
    const tab = await openTab({ shell: true });
    await eventually(() => tab.run(() => shell.getSnapshot().state)).toBe('ready');
    await eventually(() => tab.run(() => Boolean(navigator.serviceWorker.controller))).toBe(true);
    network.down();
    await tab.offline();
    expect(await tab.send('Keep me')).toMatchObject({ saved: true });

    await lose({ context, origin }, tab);

    await eventually(() => storedText(tab.page)).toContain('Keep me');
    await owner.kill();
    network.up();
    await tab.shows({ texts: turns(['Keep me']), pending: [] });
    expect(await host.runs('Keep me')).toBe(1);
  });
}

async function worksFromMemory(tab, { host, network }) {
  await tab.status({ storage: 'memory', connection: 'online' });
  await tab.shows({ phase: 'live', texts: seeded(3) });
  network.down();
  await tab.offline();
  expect(await tab.send('From memory')).toMatchObject({ saved: false });
  await tab.shows({ pending: [{ text: 'From memory', state: 'waiting', saved: false }] });
  network.up();
  await tab.showsRow('You said: From memory');
  expect(await host.runs('From memory')).toBe(1);
}

test('when every open fails, chat works from memory and says so', async ({
  host,
  id,
  network,
  visit,
}) => {
  await host.seed(id, 3);
  const tab = await visit({ session: id, refuseOpens: true });
  await worksFromMemory(tab, { host, network });
  expect(await tab.run(() => indexedDB.databases())).toEqual([]);
});

test('when no open settles, chat works from memory by a deadline, until the disk is back', async ({
  host,
  id,
  network,
  visit,
}) => {
  await host.seed(id, 3);
  const tab = await visit({ manual: true });
  // Every open waits behind a deletion, which waits for a connection that does not close.
  await tab.run(
    async (names) => {
      window.blockers = [];
      for (const name of names) {
        const opening = indexedDB.open(name);
        await new Promise((resolve) => opening.addEventListener('success', resolve));
        blockers.push(opening.result);
        const deleting = indexedDB.deleteDatabase(name);
        await new Promise((resolve) => deleting.addEventListener('blocked', resolve));
      }
    },
    [CACHE, OUTBOX],
  );
  await tab.run((sessionId) => (start(), show(sessionId)), id);

  await worksFromMemory(tab, { host, network });

  await tab.run(() => blockers.forEach((db) => db.close()));
  await tab.status({ storage: 'disk' });
  expect(await tab.send('On disk')).toMatchObject({ saved: true });
  await eventually(() => storedText(tab.page)).toContain('From memory');
});

test('when the quota is full, old history goes, the outbox stays, and sending works', async ({
  host,
  id,
  network,
  context,
  origin,
  visit,
  owner,
  deploy,
}) => {
  // A catch-up could bring an evicted session back.
  await deploy('page', NO_CATCH_UP);
  // Random text, because the browser compresses what it stores.
  const noise = (bytes) => randomBytes(bytes * 0.75).toString('base64');
  const tab = await visit({ manual: true });
  const cdp = await context.newCDPSession(tab.page);
  await cdp.send('Storage.overrideQuotaForOrigin', { origin, quotaSize: 2_000_000 });
  await tab.run(() => start());
  await tab.show(id);
  await host.holdTurns();
  await tab.send('Before it was full');
  await tab.shows({ pending: [{ saved: true, state: 'queued' }] });

  const filled = await host.createSessions(10);
  for (const each of filled) {
    await host.addRow(each, { role: 'agent', parts: [{ type: 'text', text: noise(400_000) }] });
    await tab.show(each);
    await tab.stores(each, [1]);
    await tab.status({ storage: 'disk' });
  }
  const stored = (await tab.report()).stored.map((each) => each.id);
  expect(stored).not.toContain(filled[0]);
  expect(stored).toContain(filled[9]);

  await tab.show(id);
  network.down();
  await tab.offline();
  const long = noise(600_000);
  expect(await tab.send(long)).toMatchObject({ saved: true });
  await owner.kill();
  network.up();
  await host.releaseTurns();

  await eventually(() => runsOf(host, ['Before it was full', long])).toEqual([1, 1]);
  await tab.equalsHost(host);
});
