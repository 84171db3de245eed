import axe from 'axe-core';
import { expect, test } from '../support/fixtures.ts';
import { button, openSession } from './helpers.ts';

test('works by keyboard alone', async ({ open }) => {
  const app = await open();
  const { keyboard } = app.page;
  await app.online();
  await keyboard.press('Tab');
  await keyboard.press('Tab');
  await expect(button(app, 'New session')).toBeFocused();
  await keyboard.press('Enter');
  await expect(app.prompt).toBeFocused();
  await keyboard.type('/permission\n');

  await expect(app.request).toBeVisible();
  await keyboard.press('Shift+Tab');
  await keyboard.press('Shift+Tab');
  await expect(button(app, 'Allow')).toBeFocused();
  // A card takes no answer in its first moment.
  await expect(button(app, 'Allow')).toBeEnabled();
  await keyboard.press('Enter');
  await expect(app.row('Allowed')).toBeVisible();
  await expect(app.prompt).toBeFocused();

  await button(app, 'Inspector').press('Enter');
  await expect(app.page.getByRole('dialog')).toBeVisible();
  await keyboard.press('Escape');
  await expect(button(app, 'Inspector')).toBeFocused();
});

test('a list of 10,000 sessions is one tab stop, with arrow keys and a search', async ({
  host,
  open,
}) => {
  const oldest = await host.createSession({ title: 'The oldest' });
  await host.seed(oldest, 1);
  await host.createSessions(9999);
  const app = await open();
  const { keyboard } = app.page;
  const links = app.page.getByRole('navigation').getByRole('link');
  await expect(links.first()).toHaveText(/New session/);
  expect(await links.count()).toBeLessThan(60);

  await app.page.getByRole('searchbox').press('Tab');
  await keyboard.press('ArrowDown');
  await expect(links.nth(1)).toBeFocused();
  await keyboard.press('End');
  await expect(app.listRow(oldest)).toBeFocused();
  await expect(app.listRow(oldest)).toBeInViewport();
  await keyboard.press('Tab');
  await expect(button(app, 'Inspector')).toBeFocused();

  await app.page.getByRole('searchbox').fill('OLDEST');
  await expect(links).toHaveText([/The oldest/]);
});

test('axe finds nothing serious, light or dark, wide or narrow', async ({ host, open }) => {
  const { app } = await openSession({ host, open });
  const { page } = app;
  await page.evaluate(axe.source);
  async function audit() {
    for (const colorScheme of ['light', 'dark']) {
      await page.emulateMedia({ colorScheme });
      const { violations, passes } = await page.evaluate(() => window.axe.run());
      const serious = violations.filter(({ impact }) => ['serious', 'critical'].includes(impact));
      expect(serious.map(({ id, nodes }) => [id, nodes.map(({ html }) => html)])).toEqual([]);
      expect(passes.map(({ id }) => id)).toContain('color-contrast');
    }
  }
  await page.setViewportSize({ width: 1100, height: 1400 });
  await audit();

  for (const text of ['/markdown', '/tools 2', '/permission', 'Queued']) await app.send(text);
  await expect(app.request).toBeVisible();
  await page.getByRole('button', { name: '2 tool calls' }).click();
  await page.getByRole('button', { name: 'notes/1.md' }).click();
  await audit();

  await button(app, 'Inspector').click();
  await expect(page.getByRole('region', { name: 'Tabs' })).toBeVisible();
  await audit();
  await page.keyboard.press('Escape');

  await page.setViewportSize({ width: 360, height: 740 });
  await audit();
  const send = button(app, 'Send');
  await expect(send).toBeInViewport({ ratio: 1 });
  await page.getByRole('link', { name: 'Back to sessions' }).click();
  await audit();
});
