import { stampOf } from '../../src/shared/stored/records.ts';
import { dumpStorage, untilStored } from '../support/storage.ts';
import { eventually, expect, hostHas, NO_CATCH_UP, test } from './support/fixtures.ts';

const SIBLING_PROMPT = 'Please review my branch';

const listRow = (tab, id) =>
  tab.run((wanted) => sync.sessions.getSnapshot().rows.find((row) => row.id === wanted), id);

/** Waits until the list is live, and the worker has nothing left to do for any session. */
async function atRest(tab, host) {
  await eventually(() => tab.run(() => sync.sessions.getSnapshot().phase)).toBe('live');
  await eventually(() => tab.report()).toMatchObject({ resident: [] });
  await hostHas(host, { follows: 0 });
}

/** Waits until the disk says that `count` sessions have caught up with the Host, so none is due. */
async function caughtUp(tab, host, count) {
  const stamps = new Map((await host.list()).map((summary) => [summary.id, stampOf(summary)]));
  const current = async () =>
    Object.values(await dumpStorage(tab.page))
      .flatMap(({ records = [] }) => records)
      .filter(({ value }) => value.marks?.caughtUp)
      .filter(({ value }) => value.marks.caughtUp === stamps.get(value.summary.id)).length;
  await eventually(current).toBe(count);
}

for (const catchUp of [true, false]) {
  test(`a sibling’s prompt and 156 rows while away leave no hole, with catch-up ${catchUp ? 'on' : 'off'}`, async ({
    host,
    id,
    deploy,
    openTab,
  }) => {
    if (!catchUp) await deploy('page', NO_CATCH_UP);
    const sibling = await host.createSession({ title: 'Planner' });
    await host.seed(id, 40);
    const tab = await openTab();
    await tab.stores(id, [40]);
    await tab.leave();
    if (catchUp) await caughtUp(tab, host, 2);
    await atRest(tab, host);

    await host.seedSiblingPrompt(id, SIBLING_PROMPT, sibling);
    await host.seed(id, 156);
    const { updatedAt } = (await host.list()).find((summary) => summary.id === id);
    await eventually(() => listRow(tab, id)).toMatchObject({ updatedAt });
    await tab.stores(id, [catchUp ? 197 : 40]);
    if (catchUp) await caughtUp(tab, host, 2);
    await atRest(tab, host);

    const { pages } = await host.counts();
    await tab.show(id);
    await tab.shows({ hasOlder: true, texts: { length: 100, 99: 'Row 197' } });
    expect((await host.counts()).pages - pages, 'pages to open it').toBe(1);
    await tab.equalsHost(host);
    const { texts } = await tab.snapshot();
    expect(texts.filter((text) => text === SIBLING_PROMPT)).toHaveLength(1);
    const all = (await host.rows(id)).map((row) => row.id).join();
    const windows = await tab.run(() => seen.map(({ rows }) => rows.map((row) => row.id).join()));
    expect(
      windows.filter((window) => !all.includes(window)),
      'broken windows',
    ).toEqual([]);
    await tab.leave();
    await atRest(tab, host);
  });
}

test('a reply that ends after the user has looked away is whole and unread offline', async ({
  host,
  id,
  network,
  openTab,
}) => {
  const other = await host.createSession();
  const tab = await openTab();
  await tab.streamEndlessly();
  await tab.show(other);
  const resident = async () => (await tab.report()).resident.map((session) => session.id);
  await eventually(resident).toEqual([other]);
  await host.stopTurn(id);
  await eventually(() => listRow(tab, id)).toMatchObject({ running: false });
  const texts = (await host.rows(id)).map(({ parts }) => parts.map(({ text }) => text).join(''));
  await untilStored(tab.page, id, texts[1]);

  network.down();
  await tab.offline();
  expect(await listRow(tab, id)).toMatchObject({ unread: true, running: false });
  await tab.run((sessionId) => show(sessionId), id);
  await tab.shows({ phase: 'cached', texts, unread: true });
  expect(await tab.run(() => session.getSnapshot().rows[1].streaming)).toBeFalsy();
});

test.describe('at scale @shared-only', () => {
  // A Host of their own, since emptying the shared one would take long.
  test.use({ token: 'a-token' });

  async function signIn(visit) {
    const tab = await visit({ manual: true });
    await tab.run(() => start({ token: 'a-token' }));
    return tab;
  }

  test('a new device fetches 20 of 10,000 sessions, and none after a restart', async ({
    host,
    network,
    visit,
    owner,
  }) => {
    const ids = await host.createSessions(10_000);
    for (const each of ids.slice(0, 50)) await host.seed(each, 3);
    let follows = 0;
    network.onSend('"method":"follow"', () => follows++);

    const tab = await signIn(visit);
    await eventually(async () => (await tab.report()).stored).toHaveLength(20);
    await caughtUp(tab, host, 20);
    await atRest(tab, host);
    expect(await tab.run(() => sync.sessions.getSnapshot().rows.length)).toBe(10_000);
    expect(follows).toBe(20);

    const before = await tab.workerId();
    await owner.kill();
    await eventually(() => tab.workerId()).not.toBe(before);
    await atRest(tab, host);
    // Catch-ups that the restart had caused would be under way by the time that this one is done.
    await host.seed(ids[60], 3);
    await tab.stores(ids[60], [3]);
    await atRest(tab, host);
    expect(follows).toBe(21);
  });

  test('a reconnect under a window of 20,000 rows costs under 20 KB', async ({
    host,
    id,
    network,
    visit,
  }) => {
    await host.seed(id, 20_000, { chars: 380 });
    const tab = await signIn(visit);
    const state = () =>
      tab.run(() => `${session.getSnapshot().phase} ${session.getSnapshot().rows.length}`);
    await tab.show(id);
    await tab.pageToStart();
    await eventually(state).toBe('live 20000');
    network.down();
    await eventually(state).toBe('cached 20000');

    const moved = () => network.bytes.toClient + network.bytes.toHost;
    const before = moved();
    network.up();
    await eventually(state).toBe('live 20000');
    // A repair that went on behind the live window would be sharing the socket with this turn.
    await tab.send('Anything new?');
    await eventually(state).toBe('live 20002');
    await tab.stores(id, [20_002]);
    expect(moved() - before).toBeLessThan(20_000);
  });
});
