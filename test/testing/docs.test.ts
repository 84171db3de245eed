import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';

const read = (path) => readFileSync(new URL(path, import.meta.url), 'utf8');

test.each([
  ['adapters.md', 'adapter.ts'],
  ['adapters.md', 'adapter.test.ts'],
  ['testing.md', 'memory.test.ts'],
])('%s shows the example %s as it is run', (page, file) => {
  expect(read(`../../docs/${page}`)).toContain(`\`\`\`ts\n${read(`example/${file}`)}\`\`\``);
});
