import { ignore } from '../shared/async.ts';
import { check } from '../shared/errors.ts';
import { realRuntime, sleep } from '../shared/runtime.ts';
import type { ConnectOptions, Sync } from './api.ts';
import { requestBackgroundSync } from './background-sync.ts';
import { startFirstPaint } from './first-paint.ts';
import { jsonCopy } from './json-copy.ts';
import { browserLinkOptions, missingFeatures, watchPage } from './link/browser.ts';
import { createSync } from './sync.ts';

/** The longest that a slow disk keeps the worker from starting. */
const PAINT_LIMIT_MS = 100;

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
  const linkOptions = browserLinkOptions({ ...options, params: jsonCopy(params) });
  if (typeof document === 'undefined') return createSync(linkOptions, []).sync;

  const missing = missingFeatures();
  const paint = linkOptions.registry.startedBlank ? undefined : startFirstPaint(account);
  const { sync, link } = createSync(linkOptions, missing, paint);
  watchPage(link);
  if (!missing.includes('background-sync')) requestBackgroundSync(sync.status, link.signal);
  const start = (): void => link.resume();
  // A worker that starts meanwhile takes the processor from the first paint. The wait rejects
  // if the link is closed, and then none is wanted.
  if (paint) sleep(realRuntime, PAINT_LIMIT_MS, link.signal, paint.done).then(start, ignore);
  else start();
  return sync;
}
