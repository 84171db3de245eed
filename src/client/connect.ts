import { ThroughlineError } from '../shared/errors.ts';
import type { ConnectOptions, Sync } from './api.ts';
import { browserLinkOptions, missingFeatures, watchPage } from './link/browser.ts';
import { createSync } from './sync.ts';

/** Attaches this tab to the account's worker. During server rendering it does nothing. */
export function connect(options: ConnectOptions): Sync {
  if (typeof options.account !== 'string' || options.account === '') {
    throw new ThroughlineError('invalid', '`account` must be a string that is not empty.');
  }
  if (typeof options.worker !== 'function') {
    throw new ThroughlineError(
      'invalid',
      '`worker` must be a function that starts the SharedWorker.',
    );
  }
  const inBrowser = typeof document !== 'undefined';
  const linkOptions = browserLinkOptions(options);
  const { sync, link } = createSync(linkOptions, inBrowser ? missingFeatures() : []);
  if (inBrowser) {
    watchPage(link, linkOptions.registry);
    link.resume();
  }
  return sync;
}
