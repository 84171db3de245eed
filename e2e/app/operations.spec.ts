import { createHash, randomBytes } from 'node:crypto';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from '../support/fixtures.ts';
import { dumpStorage } from '../support/storage.ts';
import { audit } from './audit.ts';
import { act, button, openSession } from './helpers.ts';

const ICON = await readFile('app/public/icon-192.png');
const digest = (bytes) => createHash('sha256').update(bytes).digest('hex');
const attached = (app) =>
  app.page.getByRole('list', { name: 'Attached files' }).getByRole('listitem');
const showsPicture = (app) =>
  expect(app.log.getByRole('img')).toHaveJSProperty('naturalWidth', 192);
const filesKept = async (page) =>
  Object.values(await dumpStorage(page)).flatMap(({ files = [] }) => files);

async function attach(app, ...files) {
  const chooser = app.page.waitForEvent('filechooser');
  await button(app, 'Attach files').press('Enter');
  await (await chooser).setFiles(files);
}

test('what is done offline outlives the browser, and reaches a second device whole', async ({
  host,
  profile,
  open,
  network,
}) => {
  const doomed = await host.createSession({ title: 'Doomed' });
  await host.seed(doomed, 1);
  // A decoder ignores what follows a picture's end.
  const buffer = Buffer.concat([ICON, randomBytes(8_000_000)]);
  let app = await profile.open(doomed);
  await app.phase('live');
  await app.shellReady();
  network.down();
  await app.offline();

  await app.send('Never sent');
  await act(app, 'Delete');
  await expect(app.page.getByRole('alert')).toContainText('1 unsent prompt');
  await audit(app.page);
  await button(app, 'Delete session').click();
  await expect(app.listRow(doomed)).toHaveCount(0);

  await button(app, 'New session').click();
  await attach(app, { name: '<b>shot.png', mimeType: 'image/png', buffer });
  await app.send('What is this?');
  await showsPicture(app);
  await act(app, 'Rename');
  await app.page.keyboard.type('Trip\n');
  await expect(app.page.getByRole('heading', { level: 1 })).toHaveText('Trip');
  await expect(button(app, 'Session actions')).toBeFocused();
  const id = await app.log.getAttribute('data-session-id');

  await profile.restart();
  app = await profile.open(id);
  await showsPicture(app);
  network.up();
  await expect(app.pending).toHaveCount(0);

  const second = await open(id);
  await expect(second.page.getByRole('navigation').getByRole('link')).toHaveText([/Trip/]);
  await showsPicture(second);
  network.down();
  await second.offline();
  const download = second.page.waitForEvent('download');
  await second.log.getByRole('button', { name: '<b>shot.png' }).click();
  expect(digest(await readFile(await (await download).path()))).toBe(digest(buffer));
  expect(await host.runs('Never sent')).toBe(0);
});

test('files are pasted and dropped, stay in the draft, and are refused past a limit', async ({
  host,
  open,
}) => {
  const { app } = await openSession({ host, open });
  const give = (type, name, size) =>
    app.prompt.evaluate(
      (field, { type, name, size }) => {
        const data = new DataTransfer();
        data.items.add(new File([new Uint8Array(size).fill(65)], name, { type: 'text/plain' }));
        const init = { bubbles: true, cancelable: true, clipboardData: data, dataTransfer: data };
        field.dispatchEvent(new (type === 'paste' ? ClipboardEvent : DragEvent)(type, init));
      },
      { type, name, size },
    );
  await give('paste', 'pasted.txt', 3);
  await give('drop', 'dropped.txt', 4);
  await give('drop', 'huge.txt', 25 * 1024 ** 2 + 1);
  await expect(app.page.getByRole('alert')).toContainText('“huge.txt” is larger than the 25 MiB');
  await audit(app.page);
  await button(app, 'Remove pasted.txt').click();

  await app.page.reload();
  await expect(attached(app)).toHaveText([/dropped\.txt/]);
  await button(app, 'Send').click();
  await expect(app.log.locator('[data-row-id][data-role=user]')).toContainText('dropped.txt');
  await expect(attached(app)).toHaveCount(0);
});

test('a folder is refused at the drop, and a file goes as it was when attached', async ({
  host,
  profile,
}, { outputDir }) => {
  const { app } = await openSession({ host, open: profile.open });
  const path = join(outputDir, 'notes.txt');
  await mkdir(outputDir, { recursive: true });
  await writeFile(path, 'as it was');
  const cdp = await profile.context.newCDPSession(app.page);
  const data = { items: [], files: [path, outputDir], dragOperationsMask: 1 };
  for (const type of ['dragEnter', 'dragOver', 'drop']) {
    await cdp.send('Input.dispatchDragEvent', { type, x: 600, y: 300, data });
  }
  await expect(app.page.getByRole('alert')).toContainText(/Not attached.*folder/);
  await expect(attached(app)).toHaveText([/notes\.txt/]);

  await expect.poll(() => filesKept(app.page)).toHaveLength(1);
  await writeFile(path, 'changed, and longer');
  await app.send('Read this');
  const download = app.page.waitForEvent('download');
  await app.row('Read this').getByRole('button', { name: 'notes.txt' }).click();
  expect(await readFile(await (await download).path(), 'utf8')).toBe('as it was');
});

test('sessions that are started offline are told apart', async ({ open, network }) => {
  const app = await open();
  await app.online();
  // The page asks for the agent's name by a request of its own.
  await app.page.waitForFunction(() => Object.values(localStorage).includes('Scripted agent'));
  network.down();
  await app.offline();
  for (const text of ['Buy milk', 'Plan the trip']) {
    await button(app, 'New session').click();
    await expect(app.log).toContainText('It follows a script');
    await app.send(text);
  }
  const links = app.page.getByRole('navigation').getByRole('link');
  await expect(links).toHaveText([/^Plan the trip/, /^Buy milk/]);
  await expect(app.page.getByRole('heading', { level: 1 })).toHaveText('Plan the trip');
});

test('on the smallest phone, a request or a notice, a long draft and files leave all in reach', async ({
  host,
  open,
}) => {
  const { app } = await openSession({ host, open });
  await app.page.setViewportSize({ width: 320, height: 568 });
  await app.send('/permission');
  const file = (name) => ({ name, mimeType: 'text/plain', buffer: Buffer.from('a') });
  await attach(app, ...[1, 2, 3].map((number) => file(`a rather long name ${number}.txt`)));
  await app.prompt.fill('A long draft. '.repeat(100));
  await expect(app.request).toBeVisible();
  for (const name of ['Send', 'Stop', 'Allow', 'Deny']) {
    await expect(button(app, name)).toBeInViewport({ ratio: 0.99 });
  }
  expect((await app.log.boundingBox()).height).toBeGreaterThan(60);

  await button(app, 'Allow').click();
  await act(app, 'Rename');
  await app.page.getByRole('textbox', { name: 'Title' }).fill('x'.repeat(5000));
  await button(app, 'Save').click();
  await expect(app.page.getByRole('alert')).toBeVisible();
  await expect(app.request).toHaveCount(0);
  await expect(button(app, 'Send')).toBeInViewport({ ratio: 0.99 });
});

test('a prompt is edited, an answer regenerated, and a queued prompt withdrawn', async ({
  host,
  open,
}) => {
  const { id, app } = await openSession({ host, open });
  await app.turn('frist');
  await app.turn('second');
  await app.row('frist').getByRole('button', { name: 'Edit and send again' }).press('Enter');
  await app.page.getByRole('textbox', { name: 'New text' }).fill('first');
  await audit(app.page);
  await app.page.keyboard.press('Enter');
  await expect(app.log.locator('[data-text]')).toHaveText(['first', 'You said: first']);

  await button(app, 'Regenerate').press('Enter');
  await expect.poll(() => host.runs('first')).toBe(2);
  await expect(app.log.locator('[data-text]')).toHaveText(['first', 'You said: first']);

  await app.send('/permission');
  await expect(app.request).toBeVisible();
  await app.send('On second thoughts');
  await button(app, 'Withdraw').press('Enter');
  await expect(app.pending).toHaveCount(0);
  expect(await host.queued(id)).toEqual([]);
});

test('a rename that the Host refuses is taken back, with the reason', async ({ host, open }) => {
  const { id, app } = await openSession({ host, open });
  await act(app, 'Rename');
  await app.page.getByRole('textbox', { name: 'Title' }).fill('x'.repeat(5000));
  await button(app, 'Save').click();
  await expect(app.page.getByRole('alert')).toContainText(
    /Not renamed\. .*at most 1,?000 characters/,
  );
  await expect(app.listRow(id)).toHaveText(/Notes.*Not renamed/);
  await audit(app.page);
  await button(app, 'Dismiss').click();
  await expect(app.listRow(id)).not.toContainText('Not renamed');
});

test('an upload shows how far it has come', async ({ host, open, network }) => {
  const { app } = await openSession({ host, open });
  // More than may be on its way at once, so that the second half cannot all leave.
  const half = Buffer.alloc(3_000_000, 'a');
  const middle = 'the middle of the file';
  // Twice, since the end of a packet may fall inside one.
  const buffer = Buffer.concat([half, Buffer.from(middle.repeat(2)), half]);
  const heldHalfway = new Promise((resolve) => {
    network.onSend(middle, () => resolve(network.hold('toHost')), { once: true });
  });
  await attach(app, { name: 'long.txt', mimeType: 'text/plain', buffer });
  await app.send('Read this');
  await heldHalfway;
  const progress = app.page.getByRole('progressbar', { name: 'Upload' });
  await expect.poll(() => progress.evaluate((bar) => bar.position)).toBeGreaterThan(0);
  await expect(app.pending).toContainText('of 5.7 MiB');
  network.up();
  await expect(app.row('Read this')).toContainText('long.txt');
});
