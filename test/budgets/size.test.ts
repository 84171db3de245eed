import { expect, test } from 'vitest';
import { tabBytes, workerBytes } from '../../bench/rig/bundle.ts';

// A budget guards against accidents, such as a library pulled in by one import. It shapes no code.

test('the tab entry is at most 14 KB, minified and gzipped', async () => {
  expect(await tabBytes()).toBeLessThanOrEqual(14_000);
});

test.each(['embedded', 'kandev', 'deepseek', 'opencode'])(
  'a worker with the %s adapter stays under 61 KB',
  async (adapter) => {
    expect(await workerBytes(adapter)).toBeLessThanOrEqual(61_000);
  },
);
