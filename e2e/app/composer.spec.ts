import { expect, test } from '../support/fixtures.ts';
import { audit } from './audit.ts';
import { button, clickAgain, openSession, whileAway, withWorkerPrelude } from './helpers.ts';

test('Enter sends once, and neither with Shift nor in a composition', async ({
  host,
  open,
  context,
}) => {
  const { id, app } = await openSession({ host, open });
  await app.prompt.fill('one');
  await app.prompt.press('Shift+Enter');
  const cdp = await context.newCDPSession(app.page);
  await cdp.send('Input.imeSetComposition', { text: 'にほん', selectionStart: 3, selectionEnd: 3 });
  await cdp.send('Input.dispatchKeyEvent', { type: 'rawKeyDown', key: 'Enter' });
  await cdp.send('Input.insertText', { text: '日本' });
  // Safari's order: the composition has ended, and only the key code tells.
  await app.prompt.dispatchEvent('keydown', { key: 'Enter', keyCode: 229 });
  await expect(app.prompt).toHaveValue('one\n日本');

  await app.prompt.evaluate((field) => {
    const enter = () => new KeyboardEvent('keydown', { key: 'Enter', bubbles: true });
    field.dispatchEvent(enter());
    field.dispatchEvent(enter());
  });
  await expect(app.prompt).toHaveValue('');
  await app.turn('two');
  const prompts = (await host.transcript(id)).filter(({ role }) => role === 'user');
  expect(prompts.map(({ text }) => text)).toEqual(['one\n日本', 'two']);
});

test('a refused prompt stays in the composer, with the reason', async ({ host, open }) => {
  const { app } = await openSession({ host, open });
  const text = `${'語'.repeat(99)}\n`.repeat(7100);
  await app.prompt.evaluate((field, text) => {
    Reflect.set(HTMLTextAreaElement.prototype, 'value', text, field);
    field.dispatchEvent(new Event('input', { bubbles: true }));
  }, text);
  await app.prompt.press('Enter');
  await expect(app.page.getByRole('alert')).toContainText('Not sent.');
  expect(await app.prompt.evaluate((field) => field.value.length)).toBe(text.length);
});

test('waiting prompts can be edited and discarded, and become rows in place', async ({
  host,
  open,
  network,
}) => {
  const { id, app } = await openSession({ host, open });
  network.down();
  await app.offline();
  for (const text of ['frist', 'never mind', 'last']) await app.send(text);
  await expect(app.status).toHaveText('Offline · 3 unsent');

  await app.pending.nth(1).getByRole('button', { name: 'Discard' }).click();
  await app.pending.first().getByRole('button', { name: 'Edit' }).click();
  await app.page.getByRole('textbox', { name: 'New text' }).fill('first');
  await button(app, 'Save and send').click();
  await expect(app.pending.locator('[data-text]')).toHaveText(['first', 'last']);
  const element = await app.pending.first().locator('[data-text]').elementHandle();

  network.up();
  await expect(app.row('You said: last')).toBeVisible();
  expect(
    await element.evaluate((text) => text.isConnected && !!text.closest('[data-row-id]')),
  ).toBe(true);
  const prompts = (await host.transcript(id)).filter(({ role }) => role === 'user');
  expect(prompts.map(({ text }) => text)).toEqual(['first', 'last']);
});

test.describe('when the Host refuses the first prompt', () => {
  test.use(
    withWorkerPrelude(() => {
      const { prototype } = WebSocket;
      const send = Reflect.get(prototype, 'send');
      prototype.send = function (frame) {
        const spoiled = frame.replace('"type":"text"', '"type":"x-voice"');
        if (spoiled !== frame) prototype.send = send;
        send.call(this, spoiled);
      };
    }),
  );

  test('it stays with the reason, holds the next, and can be retried', async ({ host, open }) => {
    const { app } = await openSession({ host, open });
    await app.send('first');
    await app.send('second');
    await expect(app.pending).toHaveText([/first.*Rejected.*takes only text/, /second.*Waiting/]);
    await button(app, 'Retry').click();
    await expect(app.row('You said: second')).toBeVisible();
    expect(await host.runs('first')).toBe(1);
  });
});

test('a permission is marked in the list, and answered from another tab', async ({
  host,
  open,
}) => {
  const { id, app } = await openSession({ host, open });
  await app.send('/permission');
  await expect(app.request).toContainText('Run the tests');

  const other = await open();
  await expect(other.listRow(id)).toContainText('Needs answer');
  await other.select(id);
  await button(other, 'Deny').click();
  await expect(app.row('Denied')).toBeVisible();
  await expect(app.request).toHaveCount(0);
  await expect(app.listRow(id)).toHaveAttribute('data-needs-answer', 'false');
  await expect(app.log).toContainText('Denied');
});

test('Stop ends a turn, and is not offered without a connection', async ({
  host,
  open,
  network,
}) => {
  const { app } = await openSession({ host, open });
  await app.send('/stream 100000 50');
  await expect(app.log).toContainText('word2');
  network.down();
  await app.offline();
  await expect(button(app, 'Stop')).toHaveCount(0);

  network.up();
  await app.online();
  await button(app, 'Stop').click();
  await app.idle();
  await expect(button(app, 'Stop')).toHaveCount(0);
});

test('what failed for want of a connection says what to do, and clears with it', async ({
  host,
  open,
  network,
}) => {
  const { app } = await openSession({ host, open });
  await app.send('/permission');
  await expect(app.request).toBeVisible();
  network.down();
  await app.offline();
  await button(app, 'Allow').click();
  await expect(app.page.getByRole('alert')).toContainText('Try again when it is back');

  network.up();
  await app.online();
  await expect(app.page.getByRole('alert')).toHaveCount(0);
});

test('a double click makes one session', async ({ host, open }) => {
  const app = await open();
  await app.newSession();
  await clickAgain(app, button(app, 'New session'));
  await app.turn('Hello');
  expect(await host.list()).toHaveLength(1);
});

test('going back closes the edit dialog', async ({ host, open, network }) => {
  const other = await host.createSession({ title: 'Other' });
  const { app } = await openSession({ host, open });
  await app.select(other);
  network.down();
  await app.offline();
  await app.send('Later');
  await button(app, 'Edit').click();
  await expect(app.page.getByRole('dialog')).toBeVisible();
  await app.page.goBack();
  await expect(app.log).not.toHaveAttribute('data-session-id', other);
  await expect(app.page.getByRole('dialog')).toHaveCount(0);
  await app.page.goForward();
  await expect(app.pending).toBeVisible();
  await expect(app.page.getByRole('dialog')).toHaveCount(0);
});

test('a prompt that is being edited waits for the edit', async ({ host, open, network }) => {
  const { id, app } = await openSession({ host, open });
  await whileAway(app, network, async () => {
    await app.send('drop prod');
    await button(app, 'Edit').click();
    await app.page.getByRole('textbox', { name: 'New text' }).fill('drop test');
  });
  await app.phase('live');
  await expect(app.pending).toContainText('Held for editing');
  await button(app, 'Save and send').click();
  await expect(app.row('You said: drop test')).toBeVisible();

  await whileAway(app, network, async () => {
    await app.send('as it was');
    await button(app, 'Edit').click();
  });
  await app.page.keyboard.press('Escape');
  await expect(app.row('You said: as it was')).toBeVisible();
  const prompts = (await host.transcript(id)).filter(({ role }) => role === 'user');
  expect(prompts.map(({ text }) => text)).toEqual(['drop test', 'as it was']);
});

test('an edit and its hold outlast a demand to sign in', async ({ host, open }) => {
  const { id, app } = await openSession({ host, open });
  await host.kill();
  await app.offline();
  await app.send('drop prod');
  await button(app, 'Edit').click();
  await app.page.getByRole('textbox', { name: 'New text' }).fill('drop test');
  await host.restart({ token: 'a-token' });
  await app.page.getByLabel('Token or password').fill('a-token');
  await app.page.keyboard.press('Enter');

  await expect(app.pending).toContainText('Held for editing');
  await button(app, 'Edit').click();
  await button(app, 'Save and send').click();
  await expect(app.row('You said: drop test')).toBeVisible();
  expect((await host.transcript(id)).filter(({ role }) => role === 'user')).toHaveLength(1);
});

test('a draft outlasts a suggestion, and a chosen answer a look elsewhere', async ({
  host,
  open,
}) => {
  const { id, app } = await openSession({ host, open });
  await app.prompt.fill('A draft');
  await app.page.getByRole('button', { name: 'List the commands' }).click();
  await expect(app.prompt).toHaveValue('/help\nA draft');

  await app.send('/question');
  const answer = app.request.getByRole('radio').last();
  await answer.check();
  await app.page.getByRole('link', { name: 'Throughline' }).click();
  await app.select(id);
  await expect(answer).toBeChecked();
});

test('a double click on Stop ends one turn', async ({ host, open }) => {
  const { app } = await openSession({ host, open });
  await app.send('/stream 100000 50');
  await expect(app.log).toContainText('word2');
  await app.send('/permission');
  await expect(app.pending).toContainText('Queued');
  await button(app, 'Stop').click();
  await expect(app.request).toBeVisible();
  await clickAgain(app, button(app, 'Stop'));
  await button(app, 'Allow').click();
  await expect(app.row('Allowed')).toBeVisible();
});

test('the list leads to a prompt whose session was deleted', async ({ host, open, network }) => {
  const { id, app } = await openSession({ host, open });
  await whileAway(app, network, async () => {
    await app.send('Worth keeping');
    await app.page.getByRole('link', { name: 'Throughline' }).click();
    await expect(app.listRow(id)).toContainText('1 unsent');
    await host.deleteSession(id);
  });
  await expect(app.listRow(id)).toContainText('Deleted · 1 unsent');
  await app.select(id);
  await expect(app.pending).toContainText('Worth keeping');
  await audit(app.page);
  await button(app, 'Discard').click();
  await expect(app.listRow(id)).toHaveCount(0);
});
