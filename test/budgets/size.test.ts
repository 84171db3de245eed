import { expect, test } from 'vitest';
import { tabBytes, workerBytes } from '../../bench/rig/bundle.ts';

test('the tab entry is at most 12 KB, minified and gzipped', async () => {
  expect(await tabBytes()).toBeLessThanOrEqual(12_000);
});

// These miss the target of 42 KB, which `npm run bench -- --check` reports. They may not grow more.
test.each(['embedded', 'kandev', 'deepseek', 'opencode'])(
  'a worker with the %s adapter stays under 55 KB',
  async (adapter) => {
    expect(await workerBytes(adapter)).toBeLessThanOrEqual(55_000);
  },
);
