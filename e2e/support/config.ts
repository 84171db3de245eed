import { launchOptions } from './chromium.js';

/** What every Playwright configuration shares. A test that needs a retry has found a race. */
export const baseConfig = {
  workers: 1,
  retries: 0,
  forbidOnly: !!process.env.CI,
  timeout: 180_000,
  expect: { timeout: 45_000 },
  reporter: 'list',
  use: { launchOptions: launchOptions(), actionTimeout: 45_000, screenshot: 'only-on-failure' },
};
