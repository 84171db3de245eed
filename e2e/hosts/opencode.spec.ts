import { textOf } from '../../src/testing/text.ts';
import { start } from '../../test/hosts/opencode/index.ts';
import { App, words } from '../support/app.ts';
import { startCommand } from '../support/command.ts';
import { storedRows, storedText, untilStored } from '../support/storage.ts';
import { expect, test } from './fixtures.ts';

test('a question is answered from another tab', async ({ open }) => {
  const asker = await open();
  const id = await asker.newSession();
  await asker.send('/question');
  await expect(asker.request).toContainText('Which one?');

  const other = await open(id);
  await other.request.getByRole('radio', { name: 'B The second' }).check();
  await other.request.getByRole('button', { name: 'Submit answer' }).click();
  for (const tab of [asker, other]) {
    await expect(tab.row('You chose B')).toHaveCount(1);
    await expect(tab.request).toHaveCount(0);
  }
});

test('a subagent is listed, and its prompt shows who sent it', async ({ open, host }) => {
  const tab = await open();
  const id = await tab.newSession();
  await tab.turn('/subagent', 'Subagent done');
  const [child] = await host.api('GET', `/session/${id}/children`);
  await tab.select(child.id);
  await expect(tab.row('You said: Hello, child')).toBeVisible();
  await expect(tab.row('Hello, child').locator('[data-sender]')).toBeVisible();
});

test('a revert leaves every tab and the stored copy, and can be undone', async ({
  open,
  host,
  network,
}) => {
  const tab = await open();
  const id = await tab.newSession();
  await tab.turn('Keep this');
  await tab.turn('Take this back');
  const other = await open(id);
  const all = await other.equalsHost(host, id);
  const messageID = await tab.row('Take this back').getAttribute('data-row-id');
  const revert = () => host.api('POST', `/session/${id}/revert`, { messageID });
  const bothShow = async (rows) => {
    for (const one of [tab, other]) await expect.poll(() => one.transcript()).toEqual(rows);
  };

  await revert();
  await bothShow(all.slice(0, 2));
  await host.api('POST', `/session/${id}/unrevert`);
  await bothShow(all);
  await expect.poll(() => storedText(tab.page)).toContain('You said: Take this back');

  network.down();
  await tab.offline();
  await revert();
  network.up();
  await bothShow(all.slice(0, 2));
  await expect.poll(() => storedText(tab.page)).not.toContain('Take this back');
  await tab.turn('This instead');
  expect(await other.equalsHost(host, id)).toHaveLength(4);
});

test('a new worker in mid-stream takes back no text, though OpenCode has stored none', async ({
  open,
  host,
  workers,
}) => {
  const first = await open();
  const id = await first.newSession();
  await first.send('/stream 2000 100');
  // Other sessions of this Host have the same words, and are stored too.
  const stored = async () => (await storedRows(first.page, id)).map(textOf).join();
  await expect.poll(stored).toContain(words(3));
  await first.page.close();
  await expect.poll(workers.list).toEqual([]);

  const tab = await open(id);
  await tab.phase('live');
  await expect(tab.row(/^word1 word2 word3/)).toBeVisible();

  await host.api('POST', `/session/${id}/abort`);
  await tab.idle();
  await tab.equalsHost(host, id);
});

test('a server with a password asks for it, and stores it nowhere', async ({ context }) => {
  const password = 'pässwörd: 合言葉 🔑';
  const locked = await start({ password });
  let command;
  try {
    command = await startCommand(['--opencode', locked.url, '--no-token']);
    const tab = await App.open(context, command.url);
    const signIn = async (secret) => {
      await tab.page.getByLabel('Token or password').fill(secret);
      await tab.page.getByRole('button', { name: 'Sign in' }).click();
    };
    await tab.connection('needs-auth');
    await signIn('wrong');
    await expect(tab.page.getByRole('alert')).toBeVisible();
    await signIn(password);
    const id = await tab.newSession();
    await tab.turn('Signed in');
    await untilStored(tab.page, id, 'You said: Signed in');
    expect(await storedText(tab.page)).not.toContain('合言葉');
  } finally {
    await command?.stop();
    await locked.stop();
  }
});
