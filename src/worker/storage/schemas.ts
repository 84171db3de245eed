import { databaseName } from '../../shared/stored/keys.ts';
import type { Schema } from './database.ts';

/** Raising this drops what users have cached, so migrate instead. */
const CACHE_FORMAT = 1;

/** One for all accounts: the lease is held through a sign-out's wipe. */
export const LEASE: Schema = { name: 'throughline:lease', durable: false };

export function schemasFor(account: string): Record<'cache' | 'outbox' | 'identities', Schema> {
  return {
    cache: { name: databaseName('cache', account), version: CACHE_FORMAT, durable: false },
    // No version: their formats only grow, so that every release opens what any other wrote.
    outbox: { name: databaseName('outbox', account), durable: true },
    identities: { name: databaseName('identities', account), durable: true },
  };
}

export function belongsTo(account: string, name: string): boolean {
  const base = withoutIdentity(name);
  return Object.values(schemasFor(account)).some((schema) => schema.name === base);
}

/** Every account that has an outbox, among the names of an origin's databases. */
export function accountsIn(names: readonly string[]): string[] {
  const prefix = schemasFor('').outbox.name;
  const accounts = names
    .filter((name) => name.startsWith(prefix))
    .map((name) => withoutIdentity(name).slice(prefix.length));
  return [...new Set(accounts)];
}

/** The identities that have a slot of their own name, among the names of an origin's databases. */
export function identitiesIn(account: string, names: readonly string[]): string[] {
  const suffixes = names
    .filter((name) => belongsTo(account, name))
    .map((name) => name.slice(withoutIdentity(name).length));
  return [...new Set(suffixes)].filter(Boolean).map((suffix) => JSON.parse(suffix) as string);
}

function withoutIdentity(name: string): string {
  return name.replace(/\n".*"$/s, '');
}
