import { existsSync } from 'node:fs';
import { chromium } from '@playwright/test';
import which from 'which';

const NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable'];

const DISABLED_FEATURES = [
  // Each window would render its address bar's popups as web pages, at seconds of CPU for a test.
  'WebUIOmniboxPopup',
  'WebUIOmniboxAimPopup',
  // This list replaces Playwright's, of which these keep it in control and off the network.
  'AimEnabled',
  'AvoidUnnecessaryBeforeUnloadCheckSync',
  'DestroyProfileOnBrowserClose',
  'DialMediaRouteProvider',
  'HttpsUpgrades',
  'MediaRouter',
  'NetworkTimeServiceQuerying',
  'OptimizationHints',
  'PaintHolding',
  'Translate',
];

/** The Chromium named by CHROMIUM_PATH, or else one on PATH, or else Playwright's own. */
export function findChromium() {
  const { CHROMIUM_PATH } = process.env;
  if (CHROMIUM_PATH) {
    if (existsSync(CHROMIUM_PATH)) return CHROMIUM_PATH;
    throw new Error(`CHROMIUM_PATH names ${CHROMIUM_PATH}, which does not exist.`);
  }
  return NAMES.map((name) => which.sync(name, { nothrow: true }))
    .concat(chromium.executablePath())
    .find((path) => path && existsSync(path));
}

export function launchOptions(alsoDisabled = []) {
  return {
    executablePath: findChromium(),
    args: [
      '--disable-background-networking',
      '--disable-component-update',
      `--disable-features=${[...DISABLED_FEATURES, ...alsoDisabled].join()}`,
      '--disable-sync',
      '--disable-quic',
      '--no-first-run',
    ],
  };
}
