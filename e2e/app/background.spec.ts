import { expect, test as base } from '../faults/support/fixtures.ts';
import { button } from './helpers.ts';

const test = base.extend({
  /** A tab, and a function that fires a sync event and waits for its end. */
  async installed({ context, open, network, id, deploy, token }, use) {
    await deploy('app', 'a');
    const app = await open(id);
    if (token) {
      await app.page.getByLabel('Token or password').fill(token);
      await app.page.keyboard.press('Enter');
    }
    await app.phase('live');
    await app.shellReady();
    const cdp = await context.newCDPSession(await context.newPage());
    const registered = new Promise((resolve) =>
      cdp.on('ServiceWorker.workerRegistrationUpdated', ({ registrations: [one] }) => {
        if (one) resolve(one.registrationId);
      }),
    );
    await cdp.send('ServiceWorker.enable');
    const [worker] = context.serviceWorkers();
    await worker.evaluate(() => {
      const waitUntil = Reflect.get(ExtendableEvent.prototype, 'waitUntil');
      self.events = [];
      SyncEvent.prototype.waitUntil = function (work) {
        // The browser fires events of its own, which are not the last chance.
        if (this.lastChance) self.events.push(work);
        waitUntil.call(this, work);
      };
    });

    async function fire() {
      const event = { origin: network.url, tag: 'throughline', lastChance: true };
      await cdp.send('ServiceWorker.dispatchSyncEvent', {
        ...event,
        registrationId: await registered,
      });
      await expect.poll(() => worker.evaluate('events.length')).toBe(1);
      await worker.evaluate(() => Promise.allSettled(self.events.splice(0)).then(() => {}));
    }
    await use({ app, fire });
  },
});

async function writeOfflineAndClose(app, network, text) {
  network.down();
  await app.offline();
  await app.send(text);
  await app.page.close();
}

test('with no tab open a prompt leaves once, and its reply is stored', async ({
  installed: { app, fire },
  open,
  network,
  host,
  id,
}) => {
  await writeOfflineAndClose(app, network, 'From the tunnel');
  network.up();
  await fire();
  await fire();
  expect(await host.runs('From the tunnel')).toBe(1);

  network.down();
  const later = await open(id);
  await expect(later.row('You said: From the tunnel')).toBeVisible();
  await expect(later.pending).toHaveCount(0);
});

test.describe('on a Host with a token', () => {
  test.use({ token: 'a-token' });

  test('the sign-in lets a prompt leave with no tab open', async ({
    installed: { app, fire },
    network,
    host,
  }) => {
    await writeOfflineAndClose(app, network, 'Signed in');
    network.up();
    await fire();
    expect(await host.runs('Signed in')).toBe(1);
  });
});

test('a tab that opens in mid-send takes over, and the prompt runs once', async ({
  installed: { app, fire },
  open,
  network,
  host,
  id,
}) => {
  await writeOfflineAndClose(app, network, 'Once');
  await host.loseSendReply();
  network.up();
  const fired = fire();
  await expect.poll(() => host.runs('Once')).toBe(1);

  const tab = await open(id);
  await tab.turn('After');
  await fired;
  await expect(tab.pending).toHaveCount(0);
  expect(await host.runs('Once')).toBe(1);
});

test('a service worker that is a build behind sends it once', async ({
  installed: { app, fire },
  context,
  network,
  host,
  deploy,
}) => {
  await deploy('app', 'b');
  // As after a forced reload, before the browser has found the new service worker.
  await app.page.addInitScript(() => {
    navigator.serviceWorker.register = () => navigator.serviceWorker.getRegistration();
  });
  const cdp = await context.newCDPSession(app.page);
  await cdp.send('Network.enable');
  await cdp.send('Network.setBypassServiceWorker', { bypass: true });
  await app.page.reload();
  await expect(app.page.locator('html')).toHaveAttribute('data-build', 'b');
  await app.phase('live');

  await writeOfflineAndClose(app, network, 'From the newer build');
  network.up();
  await fire();
  expect(context.serviceWorkers()).toHaveLength(1);
  expect(await host.runs('From the newer build')).toBe(1);
});

test('nothing is sent to another Host, or after signing out', async ({
  installed: { app, fire },
  open,
  network,
  host,
  id,
}) => {
  await writeOfflineAndClose(app, network, 'Private');
  await host.restart({ data: `${host.data}-other` });
  await host.createSession({ id });
  network.up();
  await fire();
  expect(await host.runs('Private')).toBe(0);

  network.down();
  await host.restart({ data: host.data });
  const tab = await open();
  await button(tab, 'Sign out').click();
  await button(tab, 'Sign out and erase').click();
  await button(tab, 'Discard and sign out').click();
  await expect(tab.status).toHaveText('Signed out');
  await tab.page.close();
  network.up();
  await fire();
  expect(await host.runs('Private')).toBe(0);
});
