import { defineConfig } from '@playwright/test';
import { baseConfig } from './e2e/support/config.ts';

export default defineConfig({
  ...baseConfig,
  testDir: 'e2e',
  projects: [
    { name: 'shared-worker', testIgnore: '**/e2e/hosts/**' },
    { name: 'fallback', testMatch: '**/e2e/core/**/*.spec.ts', use: { workerMode: 'fallback' } },
  ],
});
