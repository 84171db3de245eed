import { expect, test } from '../support/fixtures.ts';
import { audit } from './audit.ts';
import { button, hasRows, openSession, whileAway, withWorkerPrelude } from './helpers.ts';

test('says what needs a connection, and goes on when it returns', async ({
  host,
  open,
  network,
}) => {
  const unread = await host.createSession({ title: 'Unread' });
  await host.seed(unread, 1);
  // Catch-up takes these, and leaves that one.
  for (const recent of await host.createSessions(20)) await host.seed(recent, 1);
  const { app } = await openSession({ host, open }, (id) => host.seed(id, 150));
  network.down();
  await expect(app.status).toHaveText('Offline');

  await app.page.getByRole('searchbox').fill('Unread');
  await app.select(unread);
  await expect(app.log).toContainText('Not available offline');
  await app.page.goBack();
  await expect(app.row('Row 150')).toBeInViewport();
  await app.log.press('Home');
  await expect(app.log).toContainText('Older messages need a connection');

  network.up();
  await hasRows(app, 150);
});

test.describe('without IndexedDB', () => {
  test.use(
    withWorkerPrelude(() => {
      indexedDB.open = () => {
        throw new DOMException('Blocked', 'SecurityError');
      };
    }),
  );

  test('says that nothing is saved, and what the browser lacks', async ({
    host,
    open,
    context,
    network,
  }) => {
    await context.addInitScript(() => {
      delete window.SharedWorker;
      delete Navigator.prototype.serviceWorker;
    });
    const { app } = await openSession({ host, open });
    await expect(app.page.locator('[data-banner=missing]')).toContainText('will not load offline');
    await expect(app.page.locator('[data-banner=missing]')).toContainText('SharedWorker');
    await expect(app.page.locator('[data-banner=memory]')).toContainText('Not saved');

    network.down();
    await app.offline();
    await app.send('Only in memory');
    await expect(app.pending).toContainText('Not saved');
  });
});

test.describe('with a token', () => {
  test.use({ hostOptions: { token: 'open-sesame' } });

  test('signs in without storing it, and signs out leaving nothing', async ({
    host,
    open,
    network,
  }) => {
    const id = await host.createSession();
    const app = await open(id);
    const stored = () => app.page.evaluate(() => JSON.stringify([localStorage, sessionStorage]));
    await expect(app.status).toHaveText('Sign in');
    const secret = app.page.getByLabel('Token or password');
    await secret.fill('wrong');
    await secret.press('Enter');
    await expect(app.page.getByRole('alert')).toBeVisible();
    await secret.fill('open-sesame');
    await secret.press('Enter');
    await app.turn('Hello');
    expect(await stored()).not.toContain('open-sesame');

    const other = await open(id);
    await other.online();
    network.down();
    await app.offline();
    await app.send('Unsent');
    await other.prompt.fill('A private draft');
    await expect.poll(stored).toContain('A private draft');
    await button(app, 'Sign out').click();
    await button(app, 'Sign out and erase').click();
    await button(app, 'Discard and sign out').click();
    await expect(other.status).toHaveText('Signed out');

    network.up();
    await button(other, 'Start again').click();
    await expect(other.status).toHaveText('Sign in');
    expect(await stored()).not.toContain('A private draft');
  });

  test('a tab that is closed in the middle of signing out leaves the browser signed out', async ({
    host,
    open,
  }) => {
    const id = await host.createSession();
    const app = await open(id);
    await app.page.getByLabel('Token or password').fill('open-sesame');
    await app.page.keyboard.press('Enter');
    await app.turn('Hello');
    const other = await open(id);
    await other.online();
    // The worker erases what it has, but this tab never gets to delete its half of the sign-in.
    await app.page.evaluate(() => (indexedDB.deleteDatabase = undefined));
    await button(app, 'Sign out').click();
    await button(app, 'Sign out and erase').click();
    await expect(other.status).toHaveText('Signed out');
    await app.page.close();

    await button(other, 'Start again').click();
    await expect(other.status).toHaveText('Sign in');
  });
});

test('keeps a session offline, with progress and a way to cancel', async ({
  host,
  open,
  network,
}) => {
  const { id, app } = await openSession({ host, open }, (id) => host.seed(id, 450));
  await app.shellReady();
  const keep = button(app, 'Keep offline');
  await host.holdPages();
  await keep.click();
  await expect(app.page.getByRole('progressbar')).toHaveText(/\d+ rows/);
  await button(await open(id), 'Cancel download').click();
  await expect(keep).toHaveAttribute('aria-pressed', 'false');
  await expect(app.page.getByRole('alert')).toHaveCount(0);

  await host.releasePages();
  await keep.click();
  await expect(keep).toHaveAttribute('aria-pressed', 'true');
  network.down();
  await app.page.reload();
  await app.phase('cached');
  await expect(app.prompt).toHaveAttribute('placeholder', 'Message Scripted agent');
  await app.scrollToStart();
  await hasRows(app, 450);
});

test('the inspector draws ranges and gaps, tabs, the outbox and the connection', async ({
  host,
  open,
  network,
}) => {
  const { id, app } = await openSession({ host, open }, (id) => host.seed(id, 40));
  await whileAway(app, network, () => host.seed(id, 216));
  await expect(app.row('Row 256')).toBeVisible();
  await (await open()).online();
  network.down();
  await app.offline();
  await app.send('Later');

  await button(app, 'Inspector').click();
  const section = (name) => app.page.getByRole('dialog').getByRole('region', { name, exact: true });
  const drawing = section('Stored sessions').getByRole('img', {
    name: '140 rows in 2 ranges, 1 gap',
  });
  await expect(drawing.locator('span')).toHaveText(['40', '', '100']);
  await expect(section('Tabs').getByRole('listitem')).toHaveCount(2);
  await expect(section('Outbox')).toContainText('waiting');
  await expect(section('Storage')).toContainText('on disk');
  await expect(section('Connection events')).toContainText('offline');
  await expect(section('Sessions in memory')).toContainText(/held by .*tab/);
  await audit(app.page);

  await expect(section('Outbox').locator('small')).toContainText(/connection/i);
  await section('Outbox').getByRole('link', { name: 'Notes' }).click();
  await expect(app.page.getByRole('dialog')).toHaveCount(0);
  await expect(app.pending).toContainText('Later');
});

test('can be installed', async ({ profile }) => {
  const app = await profile.open();
  await app.shellReady();
  const cdp = await profile.context.newCDPSession(app.page);
  expect((await cdp.send('Page.getAppManifest')).errors).toEqual([]);
  expect(await cdp.send('Page.getInstallabilityErrors')).toEqual({ installabilityErrors: [] });
});

test('a cached page moves to the Host that the server has now', async ({ open, context }) => {
  const app = await open();
  await app.shellReady();
  await app.page.waitForFunction(() => navigator.serviceWorker.controller);
  await context.addInitScript(() => {
    const fetch = window.fetch.bind(window);
    window.fetch = async (url, init) =>
      url === 'host.json' ? Response.json({ kind: 'opencode' }) : fetch(url, init);
  });
  await app.page.goto('/s/any', { waitUntil: 'commit' });
  await expect(app.prompt).toHaveAttribute('placeholder', 'Message OpenCode');
});
