import { expect, test } from 'vitest';
import { Feed } from '../../src/worker/tabs/feed.ts';

test.each([
  [{ type: 'summary', id: 'other' }, ['list']],
  [{ type: 'summary', id: 's' }, ['list', 's']],
  [{ type: 'transcript', id: 's' }, ['s']],
  [{ type: 'transcript', id: 'other' }, []],
  [{ type: 'outbox', id: 'other' }, ['status']],
  [{ type: 'connection' }, ['status', 'list', 's']],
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
