import { onAbort } from '../../shared/async.ts';
import { hasCode, ThroughlineError } from '../../shared/errors.ts';
import { webLocks } from '../../shared/locks.ts';
import { realRuntime } from '../../shared/runtime.ts';
import type { Status } from '../../shared/snapshots.ts';
import type { ConnectOptions } from '../api.ts';
import type { Dialer } from './dialer.ts';
import { fallbackDialer } from './fallback-dialer.ts';
import type { Link, LinkOptions } from './link.ts';
import { Registry } from './registry.ts';
import { sharedDialer } from './shared-dialer.ts';

/** Going back to a tab shows it and focuses it, which should count as one return. */
const ONE_RETURN_MS = 500;

export function missingFeatures(): Status['missing'] {
  const present: Record<string, boolean> = {
    'shared-worker': typeof SharedWorker !== 'undefined',
    'web-locks': Boolean(navigator.locks),
    'service-worker': 'serviceWorker' in navigator,
    'background-sync': 'serviceWorker' in navigator && 'SyncManager' in globalThis,
  };
  return Object.keys(present).filter((name) => !present[name]);
}

export function browserLinkOptions(options: ConnectOptions): LinkOptions {
  const { account, params = {}, credentials, worker, fallback } = options;
  const scope = { account, params };
  const registry = new Registry(account, () => localStorage);
  const none: Dialer = {
    dial: () =>
      Promise.reject(
        new ThroughlineError('unsupported', 'This browser has no SharedWorker: pass `fallback`.'),
      ),
  };
  const dialer =
    typeof SharedWorker !== 'undefined'
      ? sharedDialer(worker, registry)
      : (fallback && fallbackDialer(fallback, registry, scope)) || none;
  return { runtime: realRuntime, locks: webLocks(), dialer, registry, scope, credentials };
}

/** Ties the link to the page's life, and relays what a worker cannot see for itself. */
export function watchPage(link: Link): void {
  const options = { signal: link.signal };
  const wake = (): void => void link.attachment?.remote.wake();

  addEventListener('pagehide', () => link.suspend(), options);
  addEventListener('pageshow', ({ persisted }) => persisted && link.resume(), options);
  addEventListener('online', wake, options);
  addEventListener('offline', wake, options);
  let shownAt = -Infinity;
  const visibilityChanged = (): void => {
    link.look(!document.hidden);
    if (document.hidden) return;
    shownAt = performance.now();
    wake();
  };
  const focused = (): void => {
    if (!document.hidden && performance.now() - shownAt > ONE_RETURN_MS) link.look(true);
  };
  link.look(!document.hidden);
  document.addEventListener('visibilitychange', visibilityChanged, options);
  addEventListener('focus', focused, options);
  // An old worker that is frozen, or not the leader, would not say that another build has come.
  const recheck = (): void => link.recheck();
  addEventListener('storage', recheck);
  onAbort(link.signal, () => {
    if (!hasCode(link.signal.reason, 'outdated')) removeEventListener('storage', recheck);
  });
}
