import { expect, test } from '../support/fixtures.ts';
import { audit } from './audit.ts';
import { button, openSession } from './helpers.ts';

test('Enter twice does not skip the warning about unsent prompts', async ({
  host,
  open,
  network,
}) => {
  const { app } = await openSession({ host, open });
  network.down();
  await app.offline();
  await app.send('Unsent');
  await button(app, 'Sign out').click();
  await button(app, 'Sign out and erase').press('Enter');
  await expect(button(app, 'Discard and sign out')).toBeVisible();
  await app.page.keyboard.press('Enter');
  await expect(app.page.getByRole('alert')).toContainText('1 prompt');
  await audit(app.page);

  await app.page.keyboard.press('Tab');
  await app.page.keyboard.press('Enter');
  await expect(button(app, 'Start again')).toBeFocused();
});

test('counts and erases what another kind of Host has left', async ({
  host,
  open,
  network,
  context,
}) => {
  // The page takes the server for the kind that the test has put in its own storage.
  await context.addInitScript(() => {
    const fetch = window.fetch.bind(window);
    window.fetch = async (url, init) =>
      url === 'host.json' && localStorage.kind
        ? Response.json({ kind: localStorage.kind })
        : fetch(url, init);
  });
  const { id, app } = await openSession({ host, open }, (id) => host.seed(id, 3));
  async function serve(kind, agent) {
    await app.page.evaluate((kind) => (localStorage.kind = kind), kind);
    await app.page.goto(`/?s=${id}`, { waitUntil: 'commit' });
    await expect(app.prompt).toHaveAttribute('placeholder', `Message ${agent}`);
  }
  await app.shellReady();
  network.down();
  await app.offline();
  await app.send('Left behind');
  await app.prompt.fill('A private draft');

  await serve('opencode', 'OpenCode');
  await button(app, 'Sign out').click();
  await button(app, 'Sign out and erase').click();
  await expect(app.page.getByRole('alert')).toContainText('1 prompt');
  await button(app, 'Discard and sign out').click();
  await expect(app.status).toHaveText('Signed out');
  const stored = await app.page.evaluate(() => JSON.stringify([localStorage, sessionStorage]));
  expect(stored).not.toContain('A private draft');

  await serve('embedded', 'Scripted agent');
  await expect(app.log).toContainText('Not available offline');
  network.up();
  await app.turn('Afresh');
  expect(await host.runs('Left behind')).toBe(0);
});
