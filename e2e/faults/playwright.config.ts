// The runs that are no part of `npm test`.
import { defineConfig } from '@playwright/test';
import { baseConfig } from '../support/config.ts';

export default defineConfig({
  ...baseConfig,
  outputDir: '../../test-results/scripts',
  projects: [
    { name: 'webkit', testMatch: 'engines/webkit.ts' },
    {
      name: 'soak',
      testMatch: 'soak.ts',
      use: { workerMode: process.env.SOAK_MODE ?? 'shared-worker' },
    },
  ],
});
