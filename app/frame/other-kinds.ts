// Each kind of Host is an account of its own, and one address may have served several in turn.
import type { Sync } from 'throughline';
import { host, KINDS } from '../host.ts';
import { ownName } from '../root.ts';
import { connectTo } from '../sync.ts';

/** Runs `task` with a connection to each other kind that has stored something in this browser. */
export async function withOtherKinds<T>(task: (others: Sync[]) => Promise<T>): Promise<T> {
  // Where IndexedDB is blocked, it holds nothing.
  const databases = await indexedDB.databases().catch(() => []);
  const others = KINDS.filter((kind) => kind !== host.getSnapshot().kind)
    .filter((kind) => databases.some(({ name }) => name?.includes(ownName(kind))))
    .map(connectTo);
  try {
    // Once a call has been answered, the status counts what is stored.
    await Promise.all(others.map((other) => other.inspect()));
    return await task(others);
  } finally {
    for (const other of others) other.close();
  }
}
