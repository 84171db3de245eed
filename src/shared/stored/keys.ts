// Where things lie in IndexedDB. The worker writes them, and a tab's first paint reads a few.

/** Each database has this one object store. */
export const RECORDS = 'records';

/** The cache and the outbox are those of the account's first identity: see `forIdentity`. */
export function databaseName(kind: 'cache' | 'outbox' | 'identities', account: string): string {
  return `throughline:${kind}:${account}`;
}

/** The same database for a later identity. JSON has no line break, so no two names are alike. */
export function forIdentity(name: string, identity: string): string {
  return `${name}\n${JSON.stringify(identity)}`;
}

/** Keys from the first up to, but not including, the second. */
export type KeyRange = readonly [from: string, until: string];

/** Every key that starts with `prefix`, which ends in a colon. */
export function under(prefix: string): KeyRange {
  return [prefix, `${prefix.slice(0, -1)};`];
}

export const IDENTITIES = 'identities';

/** In the outbox, followed by `operationKey`. */
export const QUEUED = 'queued:';

/** An operation's id is unique only within its session. */
export function operationKey({ sessionId, id }: { sessionId: string; id: string }): string {
  return JSON.stringify([sessionId, id]);
}

// Where formats 1 and 2 of the outbox have their operations, each followed by an id.
export const PROMPT = 'prompt:';
export const CREATION = 'creation:';
export const OPERATION = 'operation:';

// In the cache, each followed by a session's id.
export const SUMMARY = 'summary:';
export const USAGE = 'usage:';
export const REQUESTS = 'requests:';

// JSON quoting keeps one id from being the prefix of another.
export function chunkKey(sessionId: string, from: string): string {
  return `chunk:${JSON.stringify(sessionId)}:${from}`;
}

export function amendmentPrefix(sessionId: string, from?: string): string {
  const session = `amendment:${JSON.stringify(sessionId)}:`;
  return from === undefined ? session : `${session}${JSON.stringify(from)}:`;
}
