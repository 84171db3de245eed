import { eventually, expect, hostHas, runsOf, test, turns } from './support/fixtures.ts';

const buildOf = async (tab) => (await tab.report()).worker.build;

test('a new build, and then a rollback, each displace the open tabs and send their prompts once', async ({
  host,
  id,
  openTab,
  deploy,
  network,
}) => {
  let tabs = [await openTab(), await openTab()];
  const builds = [await buildOf(tabs[0])];
  const prompts = [];

  for (const label of ['b', 'a']) {
    // The old build keeps trying to connect, and only the new one will get through.
    await host.holdPages();
    network.cut();
    await tabs[0].shows({ phase: 'cached' });
    const waiting = [`First before ${label}`, `Second before ${label}`];
    for (const text of waiting) await tabs[0].send(text);
    await tabs[1].shows({ pending: waiting.map((text) => ({ text, state: 'waiting' })) });
    prompts.push(...waiting);
    await deploy('page', label);

    const opening = openTab();
    for (const tab of tabs) await tab.status({ tab: 'outdated', error: { code: 'outdated' } });
    await host.releasePages();
    const next = await opening;

    await next.shows({ id, texts: turns(prompts), pending: [], running: false });
    expect(await tabs[0].run(() => outcome(session.send('Too late')))).toMatchObject({
      code: 'outdated',
    });
    await hostHas(host, { sockets: 1, follows: 1 });
    builds.push(await buildOf(next));
    tabs = [next, await openTab()];
  }

  expect(builds[1]).not.toBe(builds[0]);
  expect(builds[2]).toBe(builds[0]);
  expect(await runsOf(host, [...prompts, 'Too late'])).toEqual([1, 1, 1, 1, 0]);
});

test('a tab that was frozen through a deploy wakes outdated, and takes nothing back', async ({
  host,
  openTab,
  deploy,
  freezeTab,
}) => {
  const old = await openTab();
  const wake = await freezeTab(old);
  await deploy('page', 'b');
  const next = await openTab();
  const owner = await next.workerId();

  await wake();

  await old.status({ tab: 'outdated' });
  await next.turn('Undisturbed');
  expect(await next.workerId()).toBe(owner);
  await hostHas(host, { sockets: 1 });
});

test('an accepted update makes / and a deep link the new build, offline too, and keeps the draft', async ({
  id,
  open,
  deploy,
  network,
}) => {
  const html = (app) => app.page.locator('html');
  await deploy('app', 'a');
  const app = await open(id);
  await app.shellReady();
  await app.turn('Before the update');
  await app.prompt.fill('A draft, 下書き 📝');

  await deploy('app', 'b');
  await app.page.reload();
  const update = app.page.getByRole('button', { name: 'Update', exact: true });
  await expect(update).toBeVisible();
  await expect(html(app), 'the update waits').toHaveAttribute('data-build', 'a');
  await update.click();

  await expect(html(app)).toHaveAttribute('data-build', 'b');
  await expect(app.prompt).toHaveValue('A draft, 下書き 📝');
  await app.online();
  await app.page.close();

  network.down();
  const [home, deep] = [await open(), await open(id)];
  for (const each of [home, deep]) {
    await expect(html(each)).toHaveAttribute('data-build', 'b');
    await each.offline();
  }
  await expect(home.listRow(id)).toBeVisible();
  await expect(deep.row('You said: Before the update')).toBeVisible();
  await expect(deep.prompt).toHaveValue('A draft, 下書き 📝');
});

test('after site data is cleared, an open tab and a new one do not fight over the account', async ({
  host,
  id,
  context,
  origin,
  openTab,
}) => {
  // A past sign-out is part of the worker's name, until the record of it is cleared.
  const old = await openTab();
  await old.run(() => sync.signOut());
  await old.run(() => start());
  await old.show(id);
  const cdp = await context.newCDPSession(old.page);
  await cdp.send('Storage.clearDataForOrigin', { origin, storageTypes: 'local_storage,indexeddb' });
  await eventually(() => old.run(() => localStorage.length)).toBe(0);

  const next = await openTab();

  await old.status({ tab: 'outdated' });
  await next.turn('One owner');
  await hostHas(host, { sockets: 1 });
});
