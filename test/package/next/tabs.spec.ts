import { expect } from '@playwright/test';
import { storedText } from '../../../e2e/support/storage.ts';
import { prompt } from '../steps.ts';
import { button, messages, midStory, saved, STORY, test } from './site.ts';

test('three tabs share one stream', async ({ visitor, site }) => {
  await site.pauseStoryAfter(10);
  const tabs = await visitor.tabs(3, '/chat/one');
  await prompt(tabs[0], 'a story');
  await Promise.all(tabs.map((tab) => expect(messages(tab).last()).toHaveText(midStory())));
  expect(visitor.proxy.streams()).toEqual(['POST /api/chat']);
  await site.finishStory();
  for (const tab of tabs) {
    await expect(messages(tab)).toHaveText(['a story', STORY]);
    await expect(tab.getByRole('navigation')).toHaveText('About a story');
  }
  expect(visitor.posts()).toBe(1);
});

test('the model picker, an approval after a reload, regenerate and stop work', async ({
  visitor,
  site,
}) => {
  const [first, second] = await visitor.tabs(2, '/chat/one');
  await first.getByLabel('Model').selectOption('loud');
  await prompt(first, '<b>héllo</b> 🌍');
  await expect(messages(second).last()).toHaveText('YOU SAID: <B>HÉLLO</B> 🌍');
  await expect(messages(second).last()).toHaveAttribute('title', 'loud');
  await button(second, 'Regenerate').click();
  await expect(messages(first)).toHaveText(['<b>héllo</b> 🌍', 'You said: <b>héllo</b> 🌍']);

  await button(second, 'Regenerate').waitFor();
  await prompt(second, 'book a table');
  await button(first, 'Allow').waitFor();
  await first.close();
  await second.reload();
  await expect(second.getByRole('status')).toHaveText('online');
  await second.screenshot({ path: test.info().outputPath('desktop.png') });
  await button(second, 'Allow').click();
  await expect(messages(second).last()).toContainText('Table 12 is yours, for 2.');

  await button(second, 'Regenerate').waitFor();
  await site.pauseStoryAfter(10);
  await prompt(second, 'a story');
  await expect(messages(second).last()).toHaveText(midStory());
  await button(second, 'Stop').click();
  await expect(button(second, 'Send')).toBeEnabled();
  await expect.poll(async () => (await saved(visitor.user, 'one'))[5]).toMatch(midStory());
  await expect(messages(second)).toHaveCount(6);
  expect(visitor.posts()).toBe(5);
});

test('a reply goes on when its sender closes', async ({ visitor, site }) => {
  await site.pauseStoryAfter(10);
  const [sender, other] = await visitor.tabs(2, '/chat/one');
  await prompt(sender, 'a story');
  await expect(messages(sender).last()).toHaveText(midStory());
  const before = visitor.requests.length;
  await sender.close();
  await site.finishStory();
  await expect(messages(other)).toHaveText(['a story', STORY]);
  expect(visitor.requests.slice(before).filter((line) => line.includes('/api/chat/'))).toEqual([]);
  expect(visitor.posts()).toBe(1);
});

test('a reload in mid-reply resumes it', async ({ visitor, site }) => {
  await site.pauseStoryAfter(10);
  const tab = await visitor.open('/chat/one');
  await prompt(tab, 'a story');
  await expect(messages(tab).last()).toHaveText(midStory());
  await tab.reload();
  await site.pauseStoryAfter(50);
  await expect(messages(tab).last()).toHaveText(midStory(50));
  await site.finishStory();
  await expect(messages(tab)).toHaveText(['a story', STORY]);
  expect(visitor.posts()).toBe(1);
});

test('without resuming, a reload keeps what had come until the server has the rest', async ({
  visitor,
  site,
}) => {
  await site.pauseStoryAfter(20);
  await visitor.useHost('no-resume.localhost');
  const tab = await visitor.open('/chat/one');
  await prompt(tab, 'a story');
  await expect(messages(tab).last()).toHaveText(midStory(20));
  await expect.poll(() => storedText(tab)).toContain('then');
  await tab.reload();
  await expect(tab.getByRole('status')).toHaveText('online');
  await expect(messages(tab)).toHaveText(['a story', midStory()]);
  await site.finishStory();
  await expect(messages(tab)).toHaveText(['a story', STORY]);
  expect(visitor.requests.filter((line) => line.endsWith('/stream'))).toEqual([]);
  expect(visitor.posts()).toBe(1);
});

/** Counts the runs of the page's tool, by the call that it makes. */
async function countToolRuns(context) {
  let runs = 0;
  await context.exposeFunction('toolRan', () => runs++);
  await context.addInitScript(() => {
    Intl.DateTimeFormat.prototype.resolvedOptions = () => {
      void window.toolRan();
      return { timeZone: 'Mars' };
    };
  });
  return () => runs;
}

test('a client-side tool runs once among three tabs', async ({ visitor }) => {
  const runs = await countToolRuns(visitor.context);
  const tabs = await visitor.tabs(3, '/chat/one');
  await prompt(tabs[1], 'my time zone');
  for (const tab of tabs) {
    await expect(messages(tab)).toHaveText(['my time zone', /You are on Mars time\.$/]);
  }
  await tabs[0].reload();
  await expect(tabs[0].getByRole('status')).toHaveText('online');
  await button(tabs[0], 'Regenerate').waitFor();
  await prompt(tabs[0], 'thanks');
  await expect(messages(tabs[2]).last()).toHaveText('You said: thanks');
  expect([runs(), visitor.posts()]).toEqual([1, 3]);
});

test('a client-side tool whose call came while the page reloaded runs once', async ({
  visitor,
}) => {
  const runs = await countToolRuns(visitor.context);
  const tab = await visitor.open('/chat/one');
  visitor.proxy.onSend('POST /api/chat HTTP', () => visitor.proxy.hold('toClient'), { once: true });
  await prompt(tab, 'my time zone');
  await expect.poll(() => saved(visitor.user, 'one')).toHaveLength(2);
  await tab.goto('about:blank');
  expect(runs()).toBe(0);
  visitor.proxy.up();
  await tab.goBack();
  await expect(messages(tab)).toHaveText(['my time zone', /You are on Mars time\.$/]);
  expect([runs(), visitor.posts()]).toEqual([1, 2]);
});

test('when the cookie changes hands, neither user gets anything of the other', async ({
  visitor,
  site,
}) => {
  const { user: ada, proxy } = visitor;
  const bob = await site.login(`bob-of-${ada.name.slice(4)}`);
  const tab = await visitor.open('/chat/one');
  await prompt(tab, 'secret one');
  await expect(messages(tab).last()).toHaveText('You said: secret one');
  await button(tab, 'Regenerate').waitFor();
  await visitor.goOffline(tab);
  await prompt(tab, 'secret two');
  await tab.getByText('Waiting to be sent').waitFor();

  await visitor.become(bob);
  proxy.up();
  await expect(tab.locator('header b')).toHaveText(bob.name);
  await expect(tab.locator('body')).not.toContainText('secret', { useInnerText: true });
  await prompt(tab, 'from bob');
  await expect(messages(tab)).toHaveText(['from bob', 'You said: from bob']);
  await button(tab, 'Regenerate').waitFor();

  // With no tab open, what is stored is Bob's until the server has said who is there.
  await visitor.restart();
  await visitor.become(ada);
  const shown = [];
  await visitor.context.exposeFunction('painted', (text) => shown.push(text));
  await visitor.context.addInitScript(() => {
    const observer = new MutationObserver(() => window.painted(document.body?.innerText));
    observer.observe(document, { subtree: true, childList: true, characterData: true });
  });
  const again = await visitor.open('/chat/one');
  const all = ['secret one', 'You said: secret one', 'secret two', 'You said: secret two'];
  await expect(messages(again)).toHaveText(all);
  expect(shown.join()).toContain('secret');
  expect(shown.join()).not.toContain('bob');
  expect(await saved(bob, 'one')).toEqual(['from bob', 'You said: from bob']);
  expect(visitor.posts()).toBe(3);
});
