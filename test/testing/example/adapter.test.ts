import { conformance } from 'throughline/testing';
import { afterAll, test } from 'vitest';
import { chatBackend } from './adapter.ts';
import { startBackend } from './backend.ts';

const backend = await startBackend();
afterAll(backend.close);

const cases = conformance({
  adapter: () => chatBackend(backend.url),
  seed: backend.seed,
  disconnect: backend.disconnect,
  prompts: { stream: 'stream', endless: 'endless' },
  supports: { deduplication: true },
});
for (const { name, run } of cases) test(name, run, 60_000);
