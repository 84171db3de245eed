import { storedText } from '../support/storage.ts';
import { countSockets, eventually, expect, hostHas, test, turns } from './support/fixtures.ts';

const FIRST = 'the-token-of-alice';
const SECOND = 'another-good-token';

async function signIn(visit, credentials, id) {
  const tab = await visit({ manual: true });
  await tab.run((given) => start(given), credentials);
  await tab.show(id);
  return tab;
}

const everythingStored = async (tab) =>
  (await storedText(tab.page)) + (await tab.run(() => JSON.stringify([localStorage])));

test.describe(() => {
  test.use({ token: FIRST });

  test('an expired token holds the outbox until a fresh one, and the cached shell asks for it', async ({
    host,
    id,
    open,
    deploy,
  }) => {
    await deploy('app', 'a');
    const app = await open(id);
    const enter = async (token) => {
      await app.page.getByLabel('Token or password').fill(token);
      await app.page.getByRole('button', { name: 'Sign in' }).click();
    };
    await enter(FIRST);
    await app.phase('live');
    await app.shellReady();

    await host.kill();
    await app.offline();
    await app.send('While expired');
    await host.restart({ token: SECOND });

    await app.connection('needs-auth');
    const reloaded = await app.page.reload();
    expect(reloaded.fromServiceWorker()).toBe(true);
    await app.connection('needs-auth');
    await expect(app.status).toHaveAttribute('data-unsent', '1');
    await hostHas(host, { sends: 0 });

    await enter(SECOND);
    await expect(app.row('You said: While expired')).toBeVisible();
    expect(await host.runs('While expired')).toBe(1);
    const stored = await everythingStored({ page: app.page, run: (fn) => app.page.evaluate(fn) });
    for (const token of [FIRST, SECOND]) expect(stored).not.toContain(token);
  });

  test('after A signs out with a page in flight and B signs in, nothing of A is left', async ({
    host,
    network,
    visit,
    freezeTab,
  }) => {
    const id = await host.createSession({ id: 'session-of-alice', title: 'Plans of alice' });
    await host.seed(id, 150, { text: 'Secret of alice' });
    const alice = { account: 'alice', token: FIRST };
    const tabs = [];
    for (let count = 0; count < 4; count++) tabs.push(await signIn(visit, alice, id));
    const [, leaver, , sleeper] = tabs;
    let mentions = 0;
    for (const text of [FIRST, id]) network.onSend(text, () => mentions++);
    await leaver.stores(id, [100]);
    expect(await everythingStored(leaver)).toContain('Secret of alice');
    await host.holdPages();
    const paging = leaver.run(() => outcome(session.loadOlder()));
    await hostHas(host, { heldPages: 1 });
    expect(mentions, 'requests can be seen').toBeGreaterThan(0);
    const wake = await freezeTab(sleeper);
    const opened = countSockets(network);

    await leaver.run(() => sync.signOut());
    await host.releasePages();

    expect((await paging).code).toMatch(/offline|signed-out/);
    await hostHas(host, { sockets: 0 });
    expect(opened(), 'no other worker took over').toBe(0);
    mentions = 0;
    await host.restart({ token: SECOND, data: `${host.data}-of-bob` });
    const ofBob = await host.createSession();
    await leaver.run((given) => start(given), { account: 'bob', token: SECOND });
    await leaver.show(ofBob);
    await wake();
    await leaver.turn('Hello');

    for (const tab of tabs.filter((each) => each !== leaver)) {
      await tab.status({ tab: 'signed-out' });
      expect(await tab.run(() => outcome(session.send('Still me')))).toMatchObject({
        code: 'signed-out',
      });
      await tab.shows({ texts: [], pending: [] });
    }
    for (const tab of tabs) {
      const shown = await tab.run(() => [sync.sessions.getSnapshot(), session.getSnapshot()]);
      expect(JSON.stringify(shown)).not.toMatch(/(Secret|Plans) of alice/);
    }
    await leaver.stores(ofBob, [2]);
    expect(await everythingStored(leaver)).not.toContain('alice');
    expect(mentions).toBe(0);
    expect(opened()).toBe(1);
  });
});

test('signing out keeps unsent prompts unless told to discard them', async ({
  host,
  id,
  network,
  openTab,
}) => {
  const [tab, other] = [await openTab(), await openTab()];
  network.down();
  await tab.offline();
  await tab.send('Unsent');

  expect(await tab.run(() => outcome(sync.signOut()))).toMatchObject({ code: 'unsent-prompts' });
  await other.shows({ pending: [{ text: 'Unsent' }] });
  await tab.run(() => sync.signOut({ discardUnsent: true }));
  await other.status({ tab: 'signed-out' });
  await eventually(() => storedText(tab.page)).toBe('{}');

  network.up();
  await tab.run(() => start());
  await tab.show(id);
  await tab.turn('Signed in again');
  await tab.shows({ texts: turns(['Signed in again']) });
  await other.status({ tab: 'signed-out' });
  expect(await host.runs('Unsent')).toBe(0);
});

test('signing out empties a tab of an earlier build too', async ({ openTab, deploy }) => {
  const old = await openTab();
  await old.turn('A secret');
  await deploy('page', 'b');
  const next = await openTab();
  await old.status({ tab: 'outdated' });

  await next.run(() => sync.signOut());

  await old.status({ tab: 'signed-out' });
  await old.shows({ texts: [] });
});
