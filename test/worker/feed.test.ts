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

test('after a piece of text the next batch waits for a frame, and after no other change', async () => {
  const batches = [];
  let endFrame;
  const frame = () => new Promise<void>((resolve) => (endFrame = resolve));
  const feed = new Feed(
    async (batch) => void batches.push(batch),
    new AbortController().signal,
    frame,
  );
  let text;
  feed.add(1, () => [{ text }]);
  for (text of ['a', 'b', 'bc', 'bcd', 'bcde']) {
    feed.touch(1);
    await new Promise(setImmediate);
  }
  expect(batches).toHaveLength(3);
  endFrame();
  await feed.flushed();
  expect(JSON.stringify(batches.slice(3))).toContain('"append":"de"');
});
