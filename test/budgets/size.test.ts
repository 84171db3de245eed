import { expect, test } from 'vitest';
import { tabBytes, workerBytes } from '../../bench/rig/bundle.ts';

test('the tab entry is at most 10 KB, minified and gzipped', async () => {
  expect(await tabBytes()).toBeLessThanOrEqual(10_000);
});

test('a worker with the embedded adapter is at most 30 KB', async () => {
  expect(await workerBytes('embedded')).toBeLessThanOrEqual(30_000);
});

// These miss the target of 30 KB, which `npm run bench -- --check` reports. They may not grow more.
test.each(['kandev', 'deepseek', 'opencode'])(
  'a worker with the %s adapter stays under 34.5 KB',
  async (adapter) => {
    expect(await workerBytes(adapter)).toBeLessThanOrEqual(34_500);
  },
);
