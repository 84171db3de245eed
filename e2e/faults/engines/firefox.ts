import which from 'which';
import { Tab, test as base } from '../support/fixtures.ts';
import { scenarios } from './scenario.ts';

const executablePath =
  process.env.FIREFOX_PATH ??
  ['firefox-esr', 'firefox'].map((name) => which.sync(name, { nothrow: true })).find(Boolean);

const test = base.extend({
  async openAt({ playwright }, use) {
    if (!executablePath) throw new Error('CI needs Firefox: install it, or set FIREFOX_PATH.');
    // This channel drives a stock Firefox, over WebDriver BiDi.
    const browser = await playwright.firefox.launch({
      channel: 'moz-firefox',
      executablePath,
      args: [],
    });
    const context = await browser.newContext();
    await use(async (url) => {
      const page = await context.newPage();
      await page.goto(url);
      return new Tab(page);
    });
    await browser.close();
  },
});

test.skip(!executablePath && !process.env.CI, 'Firefox is not installed.');

scenarios(test);
