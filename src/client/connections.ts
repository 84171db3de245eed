import { check } from '../shared/errors.ts';
import type { ConnectOptions, Sync } from './api.ts';
import { connect } from './connect.ts';

/** This page's connections by account, each with the options that it was last asked for with. */
const connections = new Map<string, { readonly sync: Sync; latest: ConnectOptions }>();

/**
 * `connect` for code that runs again, such as a render or a module that is hot-reloaded. It gives
 * the same connection for an account until that is closed or signed out.
 */
export function connectOnce(options: ConnectOptions): Sync {
  // A server renders for many users, and its connections do nothing.
  if (typeof document === 'undefined') return connect(options);
  const { account, credentials } = options;
  const known = connections.get(account);
  const tab = known?.sync.status.getSnapshot().tab;
  // An outdated one is kept, or the tab would take the account back from the newer build.
  if (known && tab !== 'closed' && tab !== 'signed-out') {
    known.latest = options;
    return known.sync;
  }
  check(!credentials || typeof credentials === 'function', '`credentials` must be a function.');
  const sync = connect({
    ...options,
    credentials: () => connections.get(account)?.latest.credentials?.(),
  });
  connections.set(account, { sync, latest: options });
  return sync;
}
