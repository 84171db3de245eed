import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { deadLinks } from './support/links.ts';

test('every link in the docs leads to a file of the package, and to a heading that it has', () => {
  expect(deadLinks(fileURLToPath(new URL('..', import.meta.url)))).toEqual([]);
});
