import { storedText } from '../support/storage.ts';
import { expect, hostHas, PLAIN_NAME, runsOf, test, turns } from './support/fixtures.ts';

test.use({ origin: ({ network }, use) => use(`http://${PLAIN_NAME}:${network.port}`) });

test('over plain HTTP, chat works on one connection, and status lists what is missing', async ({
  host,
  openTab,
  workerMode,
}) => {
  const tabs = [await openTab(), await openTab()];
  expect(await tabs[0].run(() => isSecureContext)).toBe(false);

  await tabs[1].turn('In the clear');

  await tabs[0].shows({ texts: turns(['In the clear']) });
  const missing = ['web-locks', 'service-worker', 'background-sync'];
  if (workerMode === 'fallback') missing.unshift('shared-worker');
  await tabs[0].status({ storage: 'disk', missing });
  await hostHas(host, { sockets: 1, follows: 1 });
  expect(await storedText(tabs[0].page), 'a lease elects').toContain('"holder"');
});

test('over plain HTTP, a killed worker is replaced, and its waiting prompts run once', async ({
  host,
  network,
  openTab,
  owner,
}) => {
  const tabs = [await openTab(), await openTab()];
  const killed = await tabs[0].workerId();
  network.down();
  await tabs[0].offline();
  for (const text of ['One', 'Two']) await tabs[0].send(text);

  await owner.kill();
  network.up();

  for (const tab of tabs) {
    await tab.shows({ texts: turns(['One', 'Two']), pending: [] });
    expect(await tab.workerId()).not.toBe(killed);
  }
  expect(await runsOf(host, ['One', 'Two'])).toEqual([1, 1]);
  await hostHas(host, { sockets: 1 });
});

test('over plain HTTP, a new build displaces the old', async ({ host, openTab, deploy }) => {
  const old = await openTab();
  await deploy('page', 'b');

  const next = await openTab();

  await old.status({ tab: 'outdated' });
  await next.turn('From the new build');
  await hostHas(host, { sockets: 1 });
});

test('over plain HTTP, signing out leaves nothing that names the account', async ({
  host,
  id,
  openTab,
}) => {
  const tabs = [await openTab(), await openTab(), await openTab()];
  await tabs[1].turn('A secret of alice');

  await tabs[1].run(() => sync.signOut());

  for (const tab of tabs) await tab.status({ tab: 'signed-out' });
  await hostHas(host, { sockets: 0 });
  expect(await storedText(tabs[0].page)).not.toContain('alice');
  await tabs[2].run(() => start());
  await tabs[2].show(id);
});
