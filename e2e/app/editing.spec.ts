import { expect, test } from '../support/fixtures.ts';
import { audit } from './audit.ts';
import { act, button, openSession, say, whileAway } from './helpers.ts';

const newText = (app) => app.page.getByRole('textbox', { name: 'New text' });
const edit = (app, text) =>
  app.row(text).getByRole('button', { name: 'Edit and send again' }).press('Enter');
const shows = (app, texts) => expect(app.log.locator('[data-text]')).toHaveText(texts);

async function turnElsewhere(host, id, text) {
  await host.send(id, text);
  await expect.poll(async () => (await host.transcript(id)).at(-1)?.text).toBe(`You said: ${text}`);
}

/** The app hears that a dialog has closed only a frame later. */
async function escape({ page }) {
  await page.keyboard.press('Escape');
  await expect(page.locator('dialog')).toHaveCount(0);
}

test('a refused replacement is sent as a new prompt, or replaces what it names', async ({
  host,
  open,
  network,
}) => {
  const { id, app } = await openSession({ host, open });
  await app.turn('one');
  await whileAway(app, network, async () => {
    await button(app, 'Regenerate').click();
    await app.send('behind');
    await turnElsewhere(host, id, 'two');
  });
  await expect(app.pending.first()).toContainText('The conversation has gone on');
  await expect.soft(app.pending.last()).toContainText('A prompt above needs you');
  await button(app, 'Send as new').click();
  const turns = (...texts) => texts.flatMap((text) => [text, `You said: ${text}`]);
  await shows(app, turns('one', 'two', 'one', 'behind'));
  await app.idle();

  await whileAway(app, network, async () => {
    await edit(app, 'behind');
    await newText(app).fill('ahead');
    await button(app, 'Save and send').click();
    await turnElsewhere(host, id, 'three');
  });
  await expect(app.row('You said: three')).toBeVisible();
  await button(app, 'Replace…').click();
  const dialog = app.page.getByRole('dialog');
  await expect(dialog).toContainText('4 messages');
  await expect(dialog.getByRole('listitem')).toHaveText(['behind', 'three']);
  await audit(app.page);
  await button(app, 'Delete them and send').click();
  await shows(app, turns('one', 'two', 'one', 'ahead'));
});

test('a deletion that missed a turn comes back with the reason', async ({
  host,
  open,
  network,
}) => {
  const { id, app } = await openSession({ host, open });
  await app.turn('one');
  await whileAway(app, network, async () => {
    await act(app, 'Delete');
    await button(app, 'Delete session').click();
    await expect.soft(app.status).toHaveText('Offline · 1 change');
    await turnElsewhere(host, id, 'two');
  });
  await expect(app.listRow(id)).toContainText('Not deleted');
  await app.select(id);
  await expect(app.page.getByRole('alert')).toContainText(/Not deleted\. .*gone on/);
  await expect(app.row('You said: two')).toBeVisible();
});

test('a prompt far back is replaced after a reload', async ({ host, open }) => {
  const { id, app } = await openSession({ host, open }, async (id) => {
    await host.seed(id, 6);
    await host.addRow(id, say('early', 'user'));
    await host.seed(id, 233);
  });
  await app.scrollToStart();
  await app.log.press('Home');
  await expect(app.row('early')).toBeInViewport();
  const [{ key }] = await host.rows(id);
  const places = () => app.page.evaluate(() => Object.values(sessionStorage).join());
  await expect.poll(places).toContain(`"key":"${key}","offset":-84`);
  await app.page.reload();
  await expect(app.log).toHaveAttribute('data-has-newer', 'true');
  await app.phase('live');
  await edit(app, 'early');
  await newText(app).fill('again');
  await button(app, 'Save and send').click();
  await expect(app.row('You said: again')).toBeVisible();
});

test('an edit is kept through Escape and a reload, and can drop a file', async ({ host, open }) => {
  const { app } = await openSession({ host, open });
  const file = { name: 'a.txt', mimeType: 'text/plain', buffer: Buffer.from('a') };
  await app.page.locator('input[type=file]').setInputFiles(file);
  await app.send('frist');
  await expect(button(app, 'Regenerate')).toBeVisible();
  await edit(app, 'frist');
  await newText(app).fill('first');
  await escape(app);
  await edit(app, 'frist');
  await expect.soft(newText(app)).toHaveValue('first');
  await app.page.reload();
  await edit(app, 'frist');
  await expect.soft(newText(app)).toHaveValue('first');

  await button(app, 'Remove a.txt').click();
  await button(app, 'Save and send').click();
  await shows(app, ['first', 'You said: first']);
  await expect(app.log).not.toContainText('a.txt');
});

/** Two tabs, the first of which is editing a prompt that would otherwise have left. */
async function editingInOneOfTwo({ host, open, network }) {
  const { id, app } = await openSession({ host, open });
  const other = await open(id);
  await other.phase('live');
  await whileAway(app, network, async () => {
    await app.send('drop prod');
    await button(app, 'Edit').click();
    await newText(app).fill('drop test');
    await expect(other.pending).toContainText('Held');
  });
  return { id, app, other };
}

test('one tab’s Escape does not send a prompt that another is editing', async ({
  host,
  open,
  network,
}) => {
  const { id, app, other } = await editingInOneOfTwo({ host, open, network });
  await button(other, 'Edit').click();
  await newText(other).fill('drop staging');
  await escape(app);
  await turnElsewhere(host, id, 'meanwhile');
  await button(other, 'Save and send').click();
  await shows(other, [
    'meanwhile',
    'You said: meanwhile',
    'drop staging',
    'You said: drop staging',
  ]);
});

test('a prompt whose edit was cut short stays held, for any tab to send', async ({
  host,
  open,
  network,
}) => {
  const { app, other } = await editingInOneOfTwo({ host, open, network });
  await app.page.close();
  await button(other, 'Edit').click();
  await expect(newText(other)).toHaveValue('drop test');
  await escape(other);
  await other.page.reload();
  await other.phase('live');
  await expect(other.pending).toHaveAttribute('data-pending', 'held');
  await audit(other.page);
  expect(await host.runs('drop prod')).toBe(0);
  await button(other, 'Send now').click();
  await expect(other.row('You said: drop prod')).toBeVisible();
});
