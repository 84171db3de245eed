// What every browser engine is put through, whatever drives it.
import { eventually, expect, hostHas, runsOf, turns } from '../support/fixtures.ts';

const endWorker = (tab) => tab.run(() => new BroadcastChannel('end-worker').postMessage('now'));

async function twoTabs({ openAt, origin, id }) {
  const tabs = [];
  for (let count = 0; count < 2; count++) {
    tabs.push(await openAt(`${origin}/?shell=1&session=${id}`));
    await tabs[count].shows({ phase: 'live' });
  }
  return tabs;
}

/** `test` has the fixture `openAt(url)`, which resolves a `Tab` whose page can `reload` and `close`. */
export function scenarios(test) {
  test('two tabs share one socket, and both survive the death of their worker', async ({
    host,
    origin,
    id,
    openAt,
  }) => {
    const tabs = await twoTabs({ openAt, origin, id });
    await tabs[0].turn('Before');
    await tabs[1].shows({ texts: turns(['Before']) });
    await tabs[1].status({ storage: 'disk', missing: ['background-sync'] });
    await hostHas(host, { sockets: 1, follows: 1 });
    const killed = await tabs[0].workerId();
    expect(await tabs[1].workerId()).toBe(killed);

    await endWorker(tabs[0]);

    for (const tab of tabs) await eventually(() => tab.workerId()).not.toBe(killed);
    await tabs[1].turn('After');
    await tabs[0].shows({ texts: turns(['Before', 'After']) });
    expect(await runsOf(host, ['Before', 'After'])).toEqual([1, 1]);
    await hostHas(host, { sockets: 1, follows: 1 });
  });

  test('offline, a reload and a new worker show the transcript, and a prompt runs once later', async ({
    host,
    network,
    origin,
    id,
    openAt,
  }) => {
    const [tab, other] = await twoTabs({ openAt, origin, id });
    await eventually(() => tab.run(() => shell.getSnapshot().state)).toBe('ready');
    await tab.turn('Online');
    await tab.stores(id, [2]);
    network.down();
    await tab.offline();
    await tab.send('Offline');
    await other.page.close();
    const kept = { texts: turns(['Online']), pending: [{ text: 'Offline', saved: true }] };

    await tab.page.reload();
    await tab.shows({ phase: 'cached', ...kept });
    const killed = await tab.workerId();
    await endWorker(tab);

    await eventually(() => tab.workerId()).not.toBe(killed);
    await tab.shows({ phase: 'cached', ...kept });
    network.up();
    await tab.shows({ texts: turns(['Online', 'Offline']), pending: [] });
    expect(await host.runs('Offline')).toBe(1);
  });
}
