// The half of a sign-in that is not the cookie: server/http/cookies.ts says why there are two. It
// is kept in IndexedDB, which the page and both workers can read, and no other port can.
import { deleteDB, openDB } from 'idb';

const STORE = 'key';
/** A disk that does not answer must not keep the app from a server that asks for no sign-in. */
const READ_LIMIT_MS = 3000;

/** Apps under different prefixes share an origin's storage, and sign in and out by themselves. */
const databaseFor = (host: URL): string => `throughline-app:sign-in@${host.pathname}`;

/** The key for the server whose `/host` is at `host`, made at first use. Undefined with no disk. */
export function keepBrowserKey(host: URL): Promise<string | undefined> {
  return unlessDiskFails(readOrMake(host));
}

export function forgetBrowserKey(host: URL): Promise<void> {
  return deleteDB(databaseFor(host));
}

/** The address at which this browser's cookie counts. Undefined if it has not signed in. */
export function signedInUrl(host: URL): Promise<string | undefined> {
  const read = async (): Promise<string | undefined> => {
    const exists = (await indexedDB.databases()).some(({ name }) => name === databaseFor(host));
    return exists ? `${host.href}/~${await readOrMake(host)}` : undefined;
  };
  return unlessDiskFails(read());
}

async function readOrMake(host: URL): Promise<string> {
  const database = await openDB(databaseFor(host), 1, {
    upgrade(created) {
      // `randomUUID` is missing on plain HTTP beyond loopback.
      const key = crypto.getRandomValues(new BigUint64Array(2)).join('-');
      void created.createObjectStore(STORE).put(key, STORE);
    },
  });
  return database.get(STORE, STORE).finally(() => database.close());
}

/** With no key the server asks for its token, which then works as credentials in memory. */
function unlessDiskFails<T>(reading: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve) => {
    setTimeout(resolve, READ_LIMIT_MS);
    reading.then(resolve, () => resolve(undefined));
  });
}
