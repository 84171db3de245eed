import { defineConfig } from 'vitest/config';
import { alias } from './vite.config.ts';

/** These start from a direct connection, and put a pooler of their own in front where they need one. */
const OWN_POOLER = ['test/data/guest.test.ts'];

export default defineConfig({
  resolve: { alias },
  test: {
    projects: [
      {
        extends: true,
        test: {
          name: 'unit',
          include: ['test/**/*.test.{ts,tsx}'],
          exclude: ['test/hosts/**', 'test/package/**', ...(process.env.POOLED ? OWN_POOLER : [])],
          testTimeout: 60_000,
        },
      },
      {
        extends: true,
        test: {
          name: 'hosts',
          include: ['test/hosts/**/*.test.ts'],
          fileParallelism: false,
          testTimeout: 120_000,
          hookTimeout: 600_000,
        },
      },
    ],
  },
});
