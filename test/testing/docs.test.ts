import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';

const read = (path) => readFileSync(new URL(path, import.meta.url), 'utf8');

test.each(['adapter.ts', 'adapter.test.ts', 'memory.test.ts'])(
  'the guide to Hosts shows the example %s as it is run',
  (file) => {
    expect(read('../../docs/hosts.md')).toContain(`\`\`\`ts\n${read(`example/${file}`)}\`\`\``);
  },
);
