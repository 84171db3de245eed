import { expect, test } from '../support/fixtures.ts';
import { audit } from './audit.ts';
import { button, openSession } from './helpers.ts';

test('a mode and a model can be picked, and one that does not ask stays in sight', async ({
  host,
  open,
}) => {
  const { id, app } = await openSession({ host, open });
  const { page } = app;
  const warning = page.locator('.session-head').getByText('Acts without asking');
  await page.getByRole('button', { name: /^Model: Scripted$/ }).click();
  await page.getByRole('dialog').getByRole('button', { name: 'Scripted twin' }).click();
  await expect(page.getByRole('button', { name: 'Model: Scripted twin' })).toBeFocused();
  await expect(warning).toHaveCount(0);

  await page.getByRole('button', { name: 'Mode: Ask first' }).click();
  await audit(app.page);
  await page.getByRole('button', { name: /Never ask.*Acts without asking/ }).click();
  await expect(warning).toBeVisible();
  await audit(app.page);
  await page.setViewportSize({ width: 390, height: 340 });
  await expect(warning).toBeInViewport({ ratio: 1 });
  await expect((await open(id)).page.getByText('Acts without asking')).toBeVisible();
});

test('slash commands are completed by key and by pointer', async ({ host, open }) => {
  const { app } = await openSession({ host, open });
  const { keyboard } = app.page;
  const options = app.page.getByRole('option');
  await app.prompt.fill('/');
  await expect(options.first()).toHaveAttribute('aria-selected', 'true');
  await keyboard.press('ArrowUp');
  await expect(options.last()).toBeInViewport();
  await audit(app.page);
  await keyboard.press('Escape');
  await expect(options).toHaveCount(0);

  await keyboard.type('str');
  await expect(options).toHaveText([/^\/stream/]);
  await keyboard.type('\n3 1\n');
  await expect(app.row('word1 word2 word3')).toBeVisible();
  await expect(app.prompt).toHaveValue('');

  await app.prompt.fill('/perm');
  await options.click();
  await expect(app.prompt).toHaveValue('/permission ');
  await expect(app.prompt).toBeFocused();
  await button(app, 'Send').click();
  await expect(app.request).toBeVisible();
});
