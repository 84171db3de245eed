import { words } from '../support/app.ts';
import { expect, test } from '../support/fixtures.ts';
import { button, distanceToEnd, hasRows, openSession, painted, say, tool, top } from './helpers.ts';

test('keeps its place when older rows load, also while new ones arrive', async ({ host, open }) => {
  const { id, app } = await openSession({ host, open }, (id) => host.seed(id, 300));
  await expect(app.row('Row 300')).toBeInViewport();
  expect((await host.counts()).pages).toBe(1);

  await host.holdPages();
  await app.log.evaluate((log) => log.scrollTo({ top: 0 }));
  await expect.poll(async () => (await host.counts()).heldPages).toBe(1);
  await painted(app);
  const before = await top(app.row('Row 203'));

  await Promise.all([host.releasePages(), host.seed(id, 5)]);
  await hasRows(app, 205);
  await painted(app);
  expect(Math.abs((await top(app.row('Row 203'))) - before)).toBeLessThan(2);
  expect((await host.counts()).pages).toBe(2);
});

test('follows a stream only while at the bottom', async ({ host, open }) => {
  const { id, app } = await openSession({ host, open }, (id) => host.seed(id, 60));
  await app.send('/stream 100000 5');
  await expect(app.log).toContainText('word100 ');
  await expect.poll(() => distanceToEnd(app)).toBe(0);

  await app.log.hover();
  await app.page.mouse.wheel(0, -400);
  await expect(button(app, 'Jump to latest')).toBeVisible();
  const offset = () => app.log.evaluate((log) => log.scrollTop);
  await expect.poll(() => distanceToEnd(app)).toBeGreaterThan(450);
  const before = await offset();
  await expect.poll(() => distanceToEnd(app)).toBeGreaterThan((await distanceToEnd(app)) + 50);
  await button(app, 'Stop').click();
  await app.idle();
  await host.seed(id, 20, { text: 'Later' });
  await hasRows(app, (await host.rows(id)).length);
  await painted(app);
  expect(await offset()).toBe(before);

  await button(app, 'Jump to latest').click();
  await host.addRow(id, say('The newest'));
  await expect(app.row('The newest')).toBeInViewport();
});

test('pages unprompted through tool activity, and no further', async ({ host, open }) => {
  const { id, app } = await openSession({ host, open }, async (id) => {
    await host.seed(id, 200);
    await host.addRow(id, say('Tidy the notes', 'user'));
    await Promise.all(Array.from({ length: 250 }, () => host.addRow(id, tool())));
  });
  await expect(app.row('Tidy the notes')).toBeInViewport();
  await expect(app.log).toHaveAttribute('data-loading-older', 'false');
  await hasRows(app, 300);

  const fold = app.page.getByRole('button', { name: '250 tool calls' });
  await fold.click();
  const firstTool = app.log.locator(`[data-row-id="${(await host.rows(id))[201].id}"]`);
  await firstTool.getByRole('button').click();
  await expect(firstTool).toContainText('Nothing new.');
  await expect(fold).toBeInViewport();
});

test('fetches one page when that holds an answer, however little it shows', async ({
  host,
  open,
}) => {
  const { app } = await openSession({ host, open }, async (id) => {
    await Promise.all(Array.from({ length: 150 }, () => host.addRow(id, tool())));
    await host.addRow(id, say('Done'));
  });
  await expect(app.row('Done')).toBeVisible();
  await painted(app);
  await expect(button(app, 'Load older messages')).toBeVisible();
  expect((await host.counts()).pages).toBe(1);

  await app.log.hover();
  await app.page.mouse.wheel(0, -100);
  await expect(app.log).toContainText('Start of the session');
});

test('offers a button when paging stopped at its bound', async ({ host, open }) => {
  const { app } = await openSession({ host, open }, async (id) => {
    await host.addRow(id, say('Read everything', 'user'));
    await Promise.all(Array.from({ length: 1150 }, () => host.addRow(id, tool())));
  });
  await hasRows(app, 1100);
  await button(app, 'Load older messages').click();
  await expect(app.row('Read everything')).toBeVisible();
});

test('mounts a screenful of 10,000 rows, wherever the reader is', async ({ host, open }) => {
  const { app } = await openSession({ host, open }, (id) => host.seed(id, 10_000));
  await app.log.evaluate(async (log) => {
    while (log.dataset.hasOlder === 'true') {
      log.scrollTo({ top: 0 });
      await new Promise(requestAnimationFrame);
    }
  });
  await hasRows(app, 10_000);
  await app.log.press('Home');
  await expect(app.row('Row 1')).toBeInViewport();
  expect(await app.log.locator('[data-row-id]').count()).toBeLessThan(60);

  await app.send('/stream 50 1');
  await expect(app.row(words(50))).toBeInViewport();
  expect(await app.log.locator('[data-row-id]').count()).toBeLessThan(60);
});

test('shows a message of megabytes whole, and Markdown too deep to parse', async ({
  host,
  open,
}) => {
  const { id, app } = await openSession({ host, open });
  await host.addRow(id, say(`**Start**\n\n${'Some *more* text.\n\n'.repeat(200_000)}The end`));
  await expect(app.log.locator('strong')).toHaveText('Start');
  await expect(app.log.locator('.piece').last()).toContainText('The end');
  await expect(app.log.locator('.piece').last()).toBeInViewport();

  await host.addRow(id, say(`${'>'.repeat(10_000)} deep`));
  await expect(app.log.locator('[data-row-id]').last()).toContainText('> deep');
  await app.turn('Still here');
});

test('a formula and a very long line are copied as they read', async ({ host, open, context }) => {
  await context.grantPermissions(['clipboard-read']);
  const { id, app } = await openSession({ host, open });
  const line = 'x'.repeat(30_000);
  for (const [role, text, copied = text] of [
    ['agent', 'So $x^2 + y_1$ is **it**.', 'So $x^2 + y_1$ is it.'],
    ['user', `${line}\n  next`],
    ['agent', `\`\`\`\n${line}\n  next\n\`\`\``, `${line}\n  next`],
    ['agent', 'word '.repeat(8000).trim()],
  ]) {
    const row = app.log.locator(`[data-row-id="${await host.addRow(id, say(text, role))}"]`);
    await expect(row.locator('[data-text]')).toBeVisible();
    await expect(row.locator('[aria-busy=true], .tex:not(:has(.katex))')).toHaveCount(0);
    await row.locator('[data-text], pre').last().selectText();
    await app.page.keyboard.press('ControlOrMeta+C');
    const short = (whole) => whole.trim().replace(/(x|word ){9,}/g, (run) => `<${run.length}>`);
    expect
      .soft(short(await app.page.evaluate(() => navigator.clipboard.readText())))
      .toBe(short(copied));
  }
});
