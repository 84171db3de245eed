import { defineConfig } from '@playwright/test';
import { baseConfig } from './e2e/support/config.ts';

export default defineConfig({
  ...baseConfig,
  testDir: 'e2e',
  outputDir: 'test-results/suite',
  projects: [
    { name: 'shared-worker', testIgnore: '**/e2e/hosts/**', grepInvert: /@fallback-only/ },
    {
      name: 'fallback',
      testMatch: '**/e2e/{core,faults}/**/*.spec.ts',
      // The kind of worker has no part in these.
      testIgnore: '**/e2e/faults/{history,limits,storage}.spec.ts',
      grepInvert: /@shared-only/,
      use: { workerMode: 'fallback' },
    },
    { name: 'firefox', testMatch: '**/e2e/faults/engines/firefox.ts' },
  ],
});
