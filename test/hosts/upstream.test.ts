// The command's check at start, against a real Host that has no login.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { checkUpstream } from '../../server/upstream.ts';
import { start } from './opencode/index.ts';

let host;
beforeAll(async () => {
  host = await start();
});
afterAll(() => host?.stop());

test('a Host without a login is named', async () => {
  expect(await checkUpstream({ kind: 'opencode', url: host.url })).toBe('OpenCode');
});

test.each(['kandev', 'deepseek'])('OpenCode is not taken for %s', async (kind) => {
  await expect(checkUpstream({ kind, url: host.url })).rejects.toMatchObject({
    cause: { code: 'incompatible-host' },
  });
});
