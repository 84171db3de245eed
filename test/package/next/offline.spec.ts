import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from '@playwright/test';
import { storedText, untilStored } from '../../../e2e/support/storage.ts';
import { CHECKOUT } from '../consumer.ts';
import { prompt } from '../steps.ts';
import { button, messages, saved, test } from './site.ts';

const IMAGE = join(CHECKOUT, 'docs/screenshot.png');
const HELLO = ['hello', 'You said: hello'];

/** A first visit, which leaves one chat and the page stored. */
async function visit(visitor) {
  const tab = await visitor.open('/chat/one');
  await prompt(tab, 'hello');
  await expect(messages(tab)).toHaveText(HELLO);
  await expect(tab.getByRole('navigation')).toHaveText('About hello');
  await button(tab, 'Regenerate').waitFor();
  await tab.waitForFunction(() => navigator.serviceWorker.controller);
  await untilStored(tab, 'one', 'You said: hello');
  await expect.poll(() => storedText(tab)).toContain('About hello');
  return tab;
}

for (const worker of ['SharedWorker', 'dedicated worker']) {
  test(`a browser that restarts offline reads, starts a chat with an image, and sends it later (${worker})`, async ({
    visitor,
  }) => {
    if (worker !== 'SharedWorker') {
      visitor.beforeEachPage = () => delete window.SharedWorker;
      await visitor.restart();
    }
    await visit(visitor);
    visitor.proxy.down();
    await visitor.restart();

    const tab = await visitor.open('/', 'offline');
    await expect(tab.locator('header b')).toHaveText(visitor.user.name);
    await tab.getByRole('link', { name: 'About hello' }).click();
    await expect(messages(tab)).toHaveText(HELLO);
    await tab.getByRole('link', { name: 'New chat' }).click();
    await expect(messages(tab)).toHaveCount(0);
    await tab.getByLabel('Images').setInputFiles(IMAGE);
    await prompt(tab, 'look');
    await tab.getByText('Waiting to be sent').waitFor();
    await tab.reload();
    const image = messages(tab).getByRole('img');
    const isPainted = () => image.evaluate(({ naturalWidth }) => naturalWidth > 0);
    await expect.poll(isPainted).toBe(true);
    await tab.setViewportSize({ width: 390, height: 780 });
    await tab.screenshot({ path: test.info().outputPath('phone.png') });

    visitor.proxy.up();
    await expect(messages(tab)).toHaveText(['look', 'I see screenshot.png.']);
    await expect(tab.getByRole('navigation').getByRole('link')).toHaveText([
      'About look',
      'About hello',
    ]);
    await expect.poll(isPainted).toBe(true);
    const [{ parts }] = await visitor.user.json(`/api/chats/${tab.url().split('/').at(-1)}`);
    const uploaded = await visitor.user.get(new URL(parts[0].url).pathname);
    expect(Buffer.from(await uploaded.arrayBuffer()).equals(await readFile(IMAGE))).toBe(true);
    expect(visitor.posts()).toBe(2);
  });
}

test('the page loads over a link that hangs, and has nothing of the user after a sign-out', async ({
  visitor,
}) => {
  const tab = await visit(visitor);
  visitor.proxy.hold('toClient');
  await tab.reload();
  await expect(messages(tab)).toHaveText(HELLO);
  visitor.proxy.up();
  await button(tab, 'Sign out').click();
  await tab.waitForURL('**/login');
  visitor.proxy.down();
  const offline = await visitor.open('/chat/one', 'offline');
  expect(await offline.content()).not.toMatch(new RegExp(`hello|${visitor.user.name}`));
});

test('a prompt that was posted into a dead link is kept until the user retries it', async ({
  visitor,
}) => {
  await visitor.useHost('saves-at-once.localhost');
  const tab = await visit(visitor);
  visitor.proxy.onSend('POST /api/chat HTTP', () => visitor.proxy.drop('toHost'), { once: true });
  await prompt(tab, 'lost');
  await expect.poll(visitor.posts).toBe(2);
  visitor.proxy.down();
  await expect(tab.getByRole('status')).toHaveText('offline');
  visitor.proxy.up();
  await button(tab, 'Retry').waitFor();
  await expect(messages(tab)).toHaveText([...HELLO, 'lost']);
  expect(await saved(visitor.user, 'one')).toEqual(HELLO);
  await tab.screenshot({ path: test.info().outputPath('uncertain.png') });
  await button(tab, 'Retry').click();
  await expect(messages(tab)).toHaveText([...HELLO, 'lost', 'You said: lost']);
  expect(visitor.posts()).toBe(3);
});

test('what waits is sent with no tab open', async ({ visitor }) => {
  const tab = await visit(visitor);
  await visitor.goOffline(tab);
  await prompt(tab, 'later');
  await tab.getByText('Waiting to be sent').waitFor();
  const tags = () => tab.evaluate(async () => (await navigator.serviceWorker.ready).sync.getTags());
  await expect.poll(tags).toHaveLength(1);
  const [tag] = await tags();
  const cdp = await visitor.context.newCDPSession(tab);
  const updated = new Promise((resolve) =>
    cdp.once('ServiceWorker.workerRegistrationUpdated', resolve),
  );
  await cdp.send('ServiceWorker.enable');
  const [{ registrationId }] = (await updated).registrations;
  await tab.goto('about:blank');
  visitor.proxy.up();
  // Chromium sees no change in its network, so it is told to fire the event.
  const event = { origin: visitor.origin, registrationId, tag, lastChance: false };
  await cdp.send('ServiceWorker.dispatchSyncEvent', event);
  await expect
    .poll(() => saved(visitor.user, 'one'))
    .toEqual([...HELLO, 'later', 'You said: later']);
  expect(visitor.posts()).toBe(2);
});

test('a deploy with a new id takes over, sends what waited, and loads offline', async ({
  visitor,
  site,
}) => {
  const old = await visit(visitor);
  const storedFiles = (tab) =>
    tab.evaluate(async () => {
      const requests = await (await caches.open((await caches.keys())[0])).keys();
      return requests.map(({ url }) => new URL(url).pathname);
    });
  const before = await storedFiles(old);
  await visitor.goOffline(old);
  await prompt(old, 'meanwhile');
  await old.getByText('Waiting to be sent').waitFor();
  await site.edit('components/sidebar.jsx', 'New chat', 'Another chat');
  await site.deploy('second');
  visitor.proxy.up();

  const fresh = await visitor.open('/chat/one');
  const all = [...HELLO, 'meanwhile', 'You said: meanwhile'];
  await expect(messages(fresh)).toHaveText(all);
  await expect(old.getByRole('status')).toHaveText('Load the new version');
  const after = new Set([...(await visitor.user.json('/offline/files')), '/offline']);
  expect(after).not.toEqual(new Set(before));
  await expect.poll(async () => new Set(await storedFiles(fresh))).toEqual(after);

  visitor.proxy.down();
  await old.getByRole('link', { name: 'Load the new version' }).click();
  await old.getByRole('link', { name: 'Another chat' }).waitFor();
  await expect(messages(old)).toHaveText(all);
  // The stored page is of the same build as the one that the server gave, so both tabs go on.
  await prompt(old, 'both');
  await expect(messages(fresh).last()).toHaveText('both');
  expect(visitor.posts()).toBe(2);
});
