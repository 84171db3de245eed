import { expect } from '@playwright/test';
import { prompt } from '../steps.ts';
import { messages, midStory, STORY, test } from './site.ts';

test("the README's chat runs as printed, and takes a prompt offline", async ({ visitor }) => {
  const [first, second] = await visitor.tabs(2, '/readme');
  const texts = ['héllo 🌍', 'You said: héllo 🌍', 'offline', 'You said: offline'];
  await prompt(first, texts[0]);
  await expect(second.locator('p')).toHaveText(texts.slice(0, 2));
  await visitor.goOffline(second);
  await prompt(second, 'offline');
  await expect(first.locator('p')).toHaveText(texts.slice(0, 3));
  visitor.proxy.up();
  await expect(first.locator('p')).toHaveText(texts);
  expect(visitor.posts()).toBe(2);
});

test('three tabs of a Vue page share one stream', async ({ visitor, site }) => {
  await site.pauseStoryAfter(10);
  const tabs = await Promise.all(Array.from({ length: 3 }, () => visitor.context.newPage()));
  for (const tab of tabs) await tab.goto(`${visitor.origin}/vue.html`);
  await prompt(tabs[0], 'a story');
  await Promise.all(tabs.map((tab) => expect(messages(tab).last()).toHaveText(midStory())));
  expect(visitor.proxy.streams()).toEqual(['POST /api/chat']);
  await site.finishStory();
  for (const tab of tabs) await expect(messages(tab)).toHaveText(['a story', STORY]);
  expect(visitor.posts()).toBe(1);
});
