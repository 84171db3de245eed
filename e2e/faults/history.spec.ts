import { words } from '../support/app.ts';
import {
  countSockets,
  expect,
  hostHas,
  NO_CATCH_UP,
  seeded,
  stopUnseen,
  test,
} from './support/fixtures.ts';

for (const liveRow of [false, true]) {
  const when = liveRow ? ', with a live row before the fetch' : '';
  test(`paging up after a reload crosses the gap between two stored ranges${when}`, async ({
    host,
    id,
    deploy,
    openTab,
  }) => {
    await deploy('page', NO_CATCH_UP);
    await host.seed(id, 40);
    const tab = await openTab();
    await tab.stores(id, [40]);
    await tab.leave();
    await hostHas(host, { follows: 0 });
    await host.seed(id, liveRow ? 215 : 216);
    await host.holdPages();
    await tab.run((sessionId) => show(sessionId), id);
    await hostHas(host, { heldPages: 1 });
    if (liveRow) await host.seed(id, 1);
    // Its answer comes after the live row.
    await tab.run(() => sync.call('probe'));
    await tab.shows({ phase: 'cached', texts: seeded(40) });
    await host.releasePages();
    await tab.stores(id, [40, liveRow ? 101 : 100]);

    await tab.page.reload();
    await tab.shows({ phase: 'live', hasOlder: true });
    await tab.pageToStart();

    await tab.shows({ texts: seeded(256), hasOlder: false });
    await tab.stores(id, [256]);
  });
}

/** Has the Host read the latest page, and keep it back. */
async function holdRefetch(tab, host) {
  await host.holdPages();
  await host.closeSockets();
  await hostHas(host, { heldPages: 1 });
}

test('text never shrinks when a held fetch lands on a stream', async ({ host, openTab }) => {
  const tab = await openTab();
  await tab.send('/stream 5000 10');
  await tab.showsRow(expect.stringContaining(words(5)));
  await holdRefetch(tab, host);
  const { length } = (await host.rows((await tab.snapshot()).id))[1].parts[0].text.split(' ');
  await tab.showsRow(expect.stringContaining(words(length + 20)));

  await host.releasePages();

  await tab.shows({ phase: 'live' });
  await tab.run(() => session.stop());
  await tab.equalsHost(host);
  const lengths = await tab.run(() =>
    seen.map(({ rows }) => (rows[1] ? textOf(rows[1]).length : 0)),
  );
  expect(lengths).toEqual(lengths.toSorted((a, b) => a - b));
});

test('a finished tool never runs again when a held fetch lands', async ({ host, openTab }) => {
  const tab = await openTab();
  await tab.send('/permission');
  await tab.shows({ requests: [{ type: 'permission' }] });
  await holdRefetch(tab, host);
  await tab.run(() => {
    const [{ id, options }] = session.getSnapshot().requests;
    return session.answer(id, { type: 'permission', optionId: options[0].id });
  });
  await tab.shows({ running: false, phase: 'cached' });

  await host.releasePages();

  await tab.equalsHost(host);
  const states = await tab.run(() =>
    seen.flatMap(({ rows }) =>
      rows.flatMap(({ parts }) => parts.flatMap((part) => part.state ?? [])),
    ),
  );
  expect(states.filter((state, index) => state !== states[index - 1])).toEqual(['pending', 'done']);
});

test("rows edited and deleted while away, the cursor's among them, end up as on the Host", async ({
  host,
  id,
  network,
  openTab,
}) => {
  await host.seed(id, 350);
  const rows = await host.rows(id);
  const tab = await openTab();
  await tab.run(() => session.loadOlder());
  await tab.shows({ texts: seeded(350).slice(150) });
  network.down();
  await tab.offline();

  for (const index of [20, 150, 200, 250, 349]) await host.deleteRow(id, rows[index].id);
  for (const index of [21, 151, 340]) await host.editRow(id, rows[index].id, `Edited ${index}`);
  network.up();

  await tab.shows({ texts: expect.arrayContaining(['Edited 151', 'Edited 340']) });
  // Now the row that the live cursor names goes, while it is in use.
  const edge = await tab.run(() => session.getSnapshot().rows[0].id);
  await host.deleteRow(id, edge);
  await tab.equalsHost(host);
  await tab.stores(id, [344]);
});

for (const [which, after] of [
  ['a frame in the middle', 1],
  ['the last frame', 0],
]) {
  test(`when ${which} is dropped on a healthy socket, its row appears once`, async ({
    host,
    id,
    network,
    openTab,
  }) => {
    await host.seed(id, 2);
    const tab = await openTab();
    const opened = countSockets(network);
    const { pages } = await host.counts();

    await host.dropFrames(1);
    await host.seed(id, 1 + after);

    await tab.shows({ phase: 'live', texts: seeded(3 + after) });
    expect((await host.counts()).pages, 'it had to be fetched').toBe(pages + 1);
    expect(opened()).toBe(0);
  });
}

test('a turn that ends while disconnected is whole and idle on reconnect', async ({
  host,
  network,
  openTab,
}) => {
  const tab = await openTab();
  await tab.streamEndlessly();
  network.down();
  await tab.offline();
  await stopUnseen(host, tab);
  await tab.shows({ running: false });
  expect(await tab.run(() => session.getSnapshot().rows[1].streaming), 'it is cut off').toBe(true);

  network.up();

  await tab.online();
  await tab.equalsHost(host);
});

test('a permission asked before a cut is answered once from another tab, and clears everywhere', async ({
  host,
  network,
  openTab,
}) => {
  const tabs = [await openTab(), await openTab()];
  await tabs[0].send('/permission');
  await tabs[0].shows({ requests: [{ type: 'permission' }] });
  const [{ id }] = (await tabs[0].snapshot()).requests;
  const answer = (tab, optionId) =>
    tab.run(
      (given) =>
        outcome(session.answer(given.id, { type: 'permission', optionId: given.optionId })),
      { id, optionId },
    );

  network.down();
  await tabs[0].offline();
  expect(await answer(tabs[0], 'deny')).toMatchObject({ code: 'offline' });
  network.up();
  await tabs[1].shows({ phase: 'live', requests: [{ id }] });
  expect(await answer(tabs[1], 'allow')).not.toHaveProperty('code');
  expect(await answer(tabs[0], 'deny')).toMatchObject({ code: 'not-pending' });

  for (const tab of tabs) {
    await tab.shows({ requests: [], running: false, texts: ['/permission', '', 'Allowed'] });
    expect(await tab.run(() => sync.sessions.getSnapshot().rows)).toMatchObject([
      { needsAnswer: false },
    ]);
  }
  expect(await host.runs('/permission')).toBe(1);
});
