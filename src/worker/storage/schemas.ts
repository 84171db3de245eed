import type { Schema } from './database.ts';

/** Raising this drops what users have cached, so migrate instead. */
const CACHE_FORMAT = 1;

export function schemasFor(account: string): Record<'cache' | 'outbox' | 'lease', Schema> {
  return {
    cache: { name: `throughline:cache:${account}`, version: CACHE_FORMAT, durable: false },
    // No version: its format only grows, so that every release opens what any other wrote.
    outbox: { name: `throughline:outbox:${account}`, durable: true },
    // One for all accounts: the lease is held through a sign-out's wipe.
    lease: { name: 'throughline:lease', durable: false },
  };
}
