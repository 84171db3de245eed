import { expect, test } from 'vitest';
import { Feed } from '../../src/worker/tabs/feed.ts';

test.each([
  [{ topic: 'summary', id: 'other' }, ['list']],
  [{ topic: 'summary', id: 's' }, ['list', 's']],
  [{ topic: 'transcript', id: 's' }, ['s']],
  [{ topic: 'transcript', id: 'other' }, []],
  [{ topic: 'outbox', id: 'other' }, ['status']],
  [{ topic: 'connection' }, ['status', 'list', 's']],
])('%j has only %j looked at again', async (change, expected) => {
  const feed = new Feed(async () => {}, new AbortController().signal);
  const viewed = [];
  feed.add(1, { type: 'status' }, () => viewed.push('status'));
  feed.add(2, { type: 'sessions' }, () => viewed.push('list'));
  feed.add(3, { type: 'session', id: 's' }, () => viewed.push('s'));
  await feed.flushed();
  viewed.length = 0;
  feed.hear(change);
  await feed.flushed();
  expect(viewed).toEqual(expected);
});
