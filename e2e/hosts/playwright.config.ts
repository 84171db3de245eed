import { defineConfig } from '@playwright/test';
import { baseConfig } from '../support/config.ts';

export default defineConfig({
  ...baseConfig,
  outputDir: '../../test-results/hosts',
  projects: [
    ...['embedded', 'cluster', 'kandev', 'deepseek', 'opencode'].map((kind) => ({
      name: kind,
      testMatch: ['every-host.spec.ts', `${kind}.spec.ts`],
      use: { hostKind: kind },
    })),
    { name: 'agents', testMatch: 'agents.spec.ts' },
  ],
});
