import { defineConfig } from '@playwright/test';
import { baseConfig } from '../../e2e/support/config.ts';

export default defineConfig({
  ...baseConfig,
  timeout: 600_000,
  outputDir: '../../test-results/package',
});
