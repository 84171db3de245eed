import type { ConnectOptions, Sync } from './api.ts';
import { requestBackgroundSync } from './background-sync.ts';
import { check, jsonCopy } from './input.ts';
import { browserLinkOptions, missingFeatures, watchPage } from './link/browser.ts';
import { createSync } from './sync.ts';

/** Attaches this tab to the account's worker. During server rendering it does nothing. */
export function connect(options: ConnectOptions): Sync {
  const { account, worker, params } = options;
  check(
    typeof account === 'string' && account !== '',
    '`account` must be a string that is not empty.',
  );
  check(typeof worker === 'function', '`worker` must be a function that starts the SharedWorker.');
  for (const name of ['fallback', 'credentials'] as const) {
    check(!options[name] || typeof options[name] === 'function', `\`${name}\` must be a function.`);
  }
  const inBrowser = typeof document !== 'undefined';
  const linkOptions = browserLinkOptions({ ...options, params: jsonCopy(params) });
  const missing = inBrowser ? missingFeatures() : [];
  const { sync, link } = createSync(linkOptions, missing);
  if (inBrowser) {
    watchPage(link);
    if (!missing.includes('background-sync')) requestBackgroundSync(sync.status, link.signal);
    link.resume();
  }
  return sync;
}
