import { expect, test } from '../support/fixtures.ts';
import { audit } from './audit.ts';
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

test('End stays at the end, though a key that scrolls was pressed just before', async ({
  host,
  open,
}) => {
  const { app } = await openSession({ host, open }, (id) => host.seed(id, 90));
  await expect(app.row('Row 90')).toBeInViewport();
  await app.log.focus();
  for (const key of ['PageUp', 'ArrowUp', 'Shift+Space']) {
    await app.page.keyboard.press(key);
    await expect.poll(() => distanceToEnd(app), { intervals: [1] }).toBeGreaterThan(0);
    await app.page.keyboard.press(key);
    await app.page.keyboard.press('End');
    // A glide that the key began would show within these frames.
    await app.page.evaluate(async () => {
      for (let frame = 0; frame < 20; frame++) await new Promise(requestAnimationFrame);
    });
    expect(await distanceToEnd(app), key).toBe(0);
  }
});

test('a selection outlives scrolling away from it', async ({ host, open }) => {
  const { app } = await openSession({ host, open }, (id) => host.seed(id, 90));
  await app.row('Row 90').getByText('Row 90').selectText();
  await app.log.evaluate((log) => log.scrollTo({ top: 0 }));
  await expect(app.row('Row 1')).toBeInViewport();
  expect(await app.page.evaluate(() => getSelection().toString().trim())).toBe('Row 90');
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

test('an Enter that is held on an answer does not go on to send the draft', async ({
  host,
  open,
}) => {
  const { app } = await openSession({ host, open });
  const { keyboard } = app.page;
  await app.send('/question');
  await app.prompt.fill('Not yet');
  await app.request.getByRole('radio').last().check();
  await audit(app.page);
  await button(app, 'Submit answer').focus();
  await keyboard.down('Enter');
  await expect(app.prompt).toBeFocused();
  await keyboard.down('Enter');
  await keyboard.up('Enter');
  await expect(app.row('You chose B')).toBeVisible();
  await app.idle();
  await expect(app.prompt).toHaveValue('Not yet');
});

test('the list shows the session that a link opens', async ({ host, open }) => {
  const oldest = await host.createSession({ title: 'The oldest' });
  await host.seed(oldest, 1);
  await host.createSessions(200);
  const app = await open(oldest);
  await expect(app.listRow(oldest)).toBeInViewport();
});

test.describe('on a phone', () => {
  test.use({ viewport: { width: 390, height: 340 }, hasTouch: true, isMobile: true });

  test('Enter starts a line, and a request is usable with the keyboard up', async ({
    host,
    open,
  }) => {
    const { app } = await openSession({ host, open });
    await app.prompt.fill('one');
    await app.prompt.press('Enter');
    await expect(app.prompt).toHaveValue('one\n');

    await app.prompt.fill('/permission');
    await button(app, 'Send').tap();
    for (const name of ['Allow', 'Deny', 'Stop']) {
      await expect(button(app, name)).toBeInViewport({ ratio: 1 });
    }
    expect((await app.log.boundingBox()).height).toBeGreaterThan(60);
    await button(app, 'Allow').tap();
    await expect(app.row('Allowed')).toBeInViewport();
  });
});
