import { expect, test } from '../support/fixtures.ts';
import { audit } from './audit.ts';
import { button, openSession } from './helpers.ts';

test('says once that another Host has answered, and keeps each one’s things apart', async ({
  host,
  open,
}) => {
  // Both Hosts have a session of this id.
  const id = await host.createSession({ id: 'notes', title: 'First' });
  await host.seed(id, 60);
  const app = await open(id);
  const notice = app.page.locator('[data-banner=identity]');
  await expect(app.row('Row 60')).toBeInViewport();
  await app.shellReady();
  await host.kill();
  await app.offline();
  await app.send('For the first');
  await app.prompt.fill('A draft for the first');
  await app.log.press('Home');
  await expect(app.row('Row 1')).toBeInViewport();
  await expect
    .poll(() => app.page.evaluate(() => JSON.stringify(sessionStorage)))
    .toContain('place');
  await expect(notice).toHaveCount(0);

  await host.restart({ data: `${host.data}-second` });
  await host.createSession({ id, title: 'Second' });
  await host.seed(id, 60, { text: 'Other' });
  await expect(notice).toContainText('1 unsent prompt');
  await audit(app.page);
  await button(app, 'Dismiss').click();
  await app.page.reload();
  await expect(app.row('Other 60')).toBeInViewport();
  await expect(app.prompt).toHaveValue('');
  await expect(notice).toHaveCount(0);
  await app.prompt.fill('A draft for the second');
  await button(app, 'Sign out').click();
  await button(app, 'Sign out and erase').click();
  await expect(app.page.getByRole('alert')).toContainText('1 prompt');
  await app.page.keyboard.press('Escape');
  expect(await host.runs('For the first')).toBe(0);

  await host.restart({ data: host.data });
  await expect(app.prompt).toHaveValue('A draft for the first');
  await expect(app.row('Row 1')).toBeInViewport();
  await expect.poll(() => host.runs('For the first')).toBe(1);
});

test('a prompt that waits for another Host is not called deleted or gone', async ({
  host,
  open,
}) => {
  const { app } = await openSession({ host, open });
  await host.kill();
  await app.offline();
  await app.send('For the first');
  await host.restart({ data: `${host.data}-second` });
  await app.phase('gone');
  await expect.soft(app.log).toContainText('Another Host or user');
  await button(app, 'Inspector').click();
  await expect(app.page.getByRole('region', { name: 'Outbox' })).toContainText(
    /Outbox 1.*1 prompt for another Host/,
  );
});
