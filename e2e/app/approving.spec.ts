import { fileURLToPath } from 'node:url';
import { expect, test } from '../support/fixtures.ts';
import { audit } from './audit.ts';
import { button, openSession } from './helpers.ts';

test('an edit shows its path and its removed line, and suggests the narrowest grant', async ({
  host,
  open,
}) => {
  const { app } = await openSession({ host, open });
  await app.send('/edit');
  await expect(app.request.locator('del')).toHaveText('check(user);');
  await expect(app.request.locator('.listing-head')).toContainText('login');
  await expect(app.request.locator('.primary')).toHaveAccessibleName('Allow');
  await expect(button(app, 'Allow')).toHaveAccessibleDescription('this time');
  await expect(button(app, 'Always allow')).toHaveAccessibleDescription('also later calls');
  await expect(button(app, 'Deny')).toBeEnabled();
  await audit(app.page, '.requests');

  await button(app, 'Deny').click();
  await expect(app.log.locator('[data-activity] .badge:not(.failed)')).toHaveText('Denied');
  await expect(app.prompt).toBeFocused();
});

test('a script is all in sight, or says that it is cut and opens', async ({ host, open }) => {
  const { app } = await openSession({ host, open });
  const { page } = app;
  await page.setViewportSize({ width: 1100, height: 900 });
  await app.send('/script');
  const more = app.request.getByRole('button', { name: 'Show all 17 lines' });
  await expect(app.request.getByText('rm -rf build', { exact: true })).toBeInViewport({ ratio: 1 });
  await expect(more).toHaveCount(0);

  await page.setViewportSize({ width: 390, height: 340 });
  const buttons = ['Allow', 'Always allow', 'Deny', 'Send'].map((name) => button(app, name));
  for (const whole of [more, app.request.locator('.line').first(), ...buttons]) {
    await expect(whole).toBeInViewport({ ratio: 1 });
  }
  expect((await app.log.boundingBox()).height).toBeGreaterThan(40);

  await more.click();
  const last = page.getByRole('dialog').getByText('rm -rf build', { exact: true });
  await last.scrollIntoViewIfNeeded();
  await expect(last).toBeInViewport();
  await audit(page, 'dialog');
  await page.keyboard.press('Escape');
  await button(app, 'Stop').click();
  await expect(app.log.locator('[data-activity] .badge:not(.failed)')).toHaveText('Stopped');
});

test('an answer that failed offline says so, until the connection is back', async ({
  host,
  open,
  network,
}) => {
  const { app } = await openSession({ host, open });
  await app.send('/propose');
  await expect(app.request.locator('.prose')).toBeVisible();
  network.down();
  await app.offline();
  await button(app, 'Allow').click();
  await expect(app.request.getByRole('alert')).toContainText('Not answered.');
  network.up();
  await app.online();
  await expect(app.request.getByRole('alert')).toHaveCount(0);
});

test.describe('with an agent that asks for anything', () => {
  const agent = fileURLToPath(new URL('asking-agent.js', import.meta.url));
  test.use({ hostOptions: { agent: { argv: [process.execPath, agent] } } });
  const run = (title, command) => ({ title, kind: 'execute', rawInput: { command } });

  test('invisible characters show, and typing goes on in the composer', async ({ host, open }) => {
    const { app } = await openSession({ host, open });
    await app.send(JSON.stringify([run('List\u200b', 'ls \u202efdp.sh')]));
    await expect(app.request.getByRole('heading')).toHaveText('List‹U+200B›');
    await expect(app.request.locator('.line')).toHaveText('ls ‹U+202E›fdp.sh');

    await expect(button(app, 'Allow')).toBeEnabled();
    await app.page.keyboard.type('y 1');
    await expect(app.prompt).toHaveValue('y 1');
    await app.page.keyboard.press('Enter');
    await expect(app.pending).toHaveAttribute('data-pending', 'queued');
    await expect(app.request).toBeVisible();
  });

  test('the whole input can be read beside its preview', async ({ host, open }) => {
    const { app } = await openSession({ host, open });
    const rawInput = { command: 'ls', skipSandbox: true };
    await app.send(JSON.stringify([{ title: 'List', kind: 'execute', rawInput }]));
    await button(app, 'Show full input').click();
    await expect(app.page.getByRole('dialog')).toContainText('skipSandbox');
  });

  test('a click meant for one card does not answer the next', async ({ host, open }) => {
    const { app } = await openSession({ host, open });
    await app.send(JSON.stringify([run('First', 'ls'), run('Second', 'rm -r .')]));
    await expect(button(app, '1 of 2')).toBeVisible();

    // Clicks the next card's Allow in the very moment that it is the only one left.
    await app.page.evaluate(() => {
      const cards = document.querySelector('.requests');
      new MutationObserver((_, observer) => {
        if (cards.textContent.includes('First')) return;
        observer.disconnect();
        [...cards.querySelectorAll('button')]
          .find((one) => one.textContent.startsWith('Allow'))
          .click();
      }).observe(cards, { childList: true, subtree: true });
    });
    await button(app, 'Allow').first().click();
    await expect(app.request).toHaveCount(1);
    await button(app, 'Deny').click();
    await expect(app.row('Chosen: once, deny')).toBeVisible();
  });
});
