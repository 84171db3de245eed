import { defineConfig } from '@playwright/test';
import { baseConfig } from '../../e2e/support/config.ts';

export default defineConfig({
  ...baseConfig,
  timeout: 600_000,
  use: { ...baseConfig.use, navigationTimeout: 45_000 },
  outputDir: '../../test-results/package',
});
