// The command's check at start, against a real Host that has no login.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { checkUpstream } from '../../server/upstream.ts';
import { start } from './opencode/index.ts';

let host;
beforeAll(async () => {
  host = await start();
});
afterAll(() => host?.stop());

test('a Host without a login is served on loopback only', async () => {
  const upstream = { kind: 'opencode', url: host.url };
  expect(await checkUpstream(upstream, false)).toBe('OpenCode');
  await expect(checkUpstream(upstream, true)).rejects.toThrow('would open it to anyone');
});

test.each(['kandev', 'deepseek'])('OpenCode is not taken for %s', async (kind) => {
  await expect(checkUpstream({ kind, url: host.url }, false)).rejects.toMatchObject({
    cause: { code: 'incompatible-host' },
  });
});
