import { expect, test } from 'vitest';
import { Feed } from '../../src/worker/tabs/feed.ts';

test('only the views that were touched are looked at again, once for a burst', async () => {
  const feed = new Feed(async () => {}, new AbortController().signal);
  const viewed = [];
  for (const subscription of [1, 2, 3]) feed.add(subscription, () => viewed.push(subscription));
  await feed.flushed();
  await new Promise(setImmediate);
  viewed.length = 0;
  for (const subscription of [3, 1, 3]) feed.touch(subscription);
  await feed.flushed();
  expect(viewed).toEqual([1, 3]);
});
