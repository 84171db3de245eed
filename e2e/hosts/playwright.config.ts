import { defineConfig } from '@playwright/test';
import { baseConfig } from '../support/config.ts';

const PROXIED = ['kandev', 'deepseek', 'opencode'];

export default defineConfig({
  ...baseConfig,
  outputDir: '../../test-results/hosts',
  projects: [
    ...['embedded', 'cluster', ...PROXIED].map((kind) => ({
      name: kind,
      testMatch: [
        'every-host.spec.ts',
        `${kind}.spec.ts`,
        ...(PROXIED.includes(kind) ? ['proxied.spec.ts'] : []),
      ],
      use: { hostKind: kind },
    })),
    { name: 'agents', testMatch: 'agents.spec.ts' },
  ],
});
