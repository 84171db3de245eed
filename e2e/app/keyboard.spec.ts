import { expect, test } from '../support/fixtures.ts';
import { button, distanceToEnd, openSession, say } from './helpers.ts';

test('the transcript is read by keys, from itself and from the composer', async ({
  host,
  open,
}) => {
  const { app } = await openSession({ host, open }, async (id) => {
    for (let row = 0; row < 60; row++)
      await host.addRow(id, say('Line\n\n'.repeat(row % 20) + row));
    await host.addRow(id, say('The last'));
  });
  const { keyboard } = app.page;
  await app.row('The last').getByRole('button', { name: 'Copy message' }).focus();
  await expect(async () => {
    await keyboard.press('PageUp');
    expect(await app.row('The last').count()).toBe(0);
  }).toPass({ intervals: [100] });
  await expect(app.log).toBeFocused();

  await keyboard.press('Home');
  await expect(app.row('0')).toBeInViewport();
  await keyboard.press('End');
  await expect(app.row('The last')).toBeInViewport();
  await expect.poll(() => distanceToEnd(app)).toBe(0);

  await app.prompt.press('PageUp');
  await button(app, 'Jump to latest').press('Enter');
  await expect(app.row('The last')).toBeInViewport();
  await expect(app.log).toBeFocused();
});

test('the focus outlives the prompt that is edited or discarded', async ({
  host,
  open,
  network,
}) => {
  const { app } = await openSession({ host, open });
  network.down();
  await app.offline();
  await app.send('frist');
  await button(app, 'Edit').press('Enter');
  await expect(app.page.getByRole('textbox', { name: 'New text' })).toBeFocused();
  await app.page.keyboard.type('!\n');
  await expect(app.pending).toContainText('frist!');
  await expect(app.page.locator('main :focus')).toHaveCount(1);

  await button(app, 'Discard').press('Enter');
  await expect(app.pending).toHaveCount(0);
  await expect(app.log).toBeFocused();
});

test('the list shows the session that a link opens', async ({ host, open }) => {
  const oldest = await host.createSession({ title: 'The oldest' });
  await host.seed(oldest, 1);
  await host.createSessions(200);
  const app = await open(oldest);
  await expect(app.listRow(oldest)).toBeInViewport();
});
