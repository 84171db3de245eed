import { expect, test } from 'vitest';
import { withFiles } from '../../../server/agents/function/files.ts';

const MIB = 2 ** 20;

test.each([
  ['one prompt', (parts) => [parts]],
  ['many prompts', (parts) => parts.map((part) => [part])],
])('a file that %s names again and again is not given as often', async (_, spread) => {
  const size = 3 * MIB;
  const file = { type: 'file', name: 'a', ref: 'f', size };
  const parts = Array.from({ length: 20 }, (_, n) => ({ ...file, mediaType: `a/${n % 10}` }));
  const history = spread(parts).map((parts, n) => ({ id: `${n}`, role: 'user', parts }));
  const { rows, leftOut } = await withFiles(history, { file: () => Buffer.alloc(size) }, size);
  const given = rows.flatMap((row) => row.parts).filter(({ url }) => url);
  expect([given.length, leftOut.length]).toEqual([3, 17]);
});
