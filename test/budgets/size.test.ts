import { expect, test } from 'vitest';
import { tabBytes, workerBytes } from '../../bench/rig/bundle.ts';

// A budget guards against accidents, such as a library pulled in by one import. It shapes no code.

test('the tab entry is at most 15.5 KB, minified and gzipped', async () => {
  expect(await tabBytes()).toBeLessThanOrEqual(15_500);
});

test.each(
  Object.entries({ embedded: 59, 'chat-route': 71, kandev: 66, deepseek: 64, opencode: 64 }),
)('a worker with the %s adapter is at most %i KB', async (adapter, kilobytes) => {
  expect(await workerBytes(adapter)).toBeLessThanOrEqual(kilobytes * 1000);
});
