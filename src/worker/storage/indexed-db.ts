import { deleteDB, openDB, type IDBPDatabase } from 'idb';
import { ignore } from '../../shared/async.ts';
import { RECORDS, type KeyRange } from '../../shared/stored/keys.ts';
import type { Database, Disk, Schema, Transaction } from './database.ts';

export const indexedDb: Disk = {
  async open(schema, onLost = ignore) {
    try {
      return await open(schema, onLost);
    } catch (error) {
      // A later release wrote it, and this one was rolled back to.
      if ((error as Error).name !== 'VersionError' || schema.asIs) throw error;
      await deleteDB(schema.name);
      return open(schema, onLost);
    }
  },
  remove: (name) => deleteDB(name),
  names: async () => (await indexedDB.databases()).flatMap(({ name }) => name ?? []),
};

async function open(
  { name, version, durable, asIs }: Schema,
  onLost: () => void,
): Promise<Database> {
  const db: IDBPDatabase = await openDB(name, version, {
    upgrade(upgrading, oldVersion, _newVersion, tx) {
      if (asIs && oldVersion > 0) {
        // Opening then rejects, which says the same.
        tx.done.catch(ignore);
        return tx.abort();
      }
      for (const store of Array.from(upgrading.objectStoreNames))
        upgrading.deleteObjectStore(store);
      upgrading.createObjectStore(RECORDS);
    },
    // Never hold up a deletion or an upgrade. The next transaction fails, and its caller reopens.
    blocking() {
      db.close();
      onLost();
    },
    terminated: onLost,
  });

  return {
    close: () => db.close(),
    async transact(mode, work) {
      const durability = durable ? 'strict' : 'relaxed';
      const tx = db.transaction(RECORDS, mode as 'readwrite', { durability });
      const { store, done } = tx;
      // Only a write awaits `done`. A read learns of a failure from its own requests.
      done.catch(ignore);
      const range = ([from, until]: KeyRange): IDBKeyRange =>
        IDBKeyRange.bound(from, until, false, true);
      const transaction: Transaction = {
        get: (key) => store.get(key),
        scan: (keyRange, count) => store.getAll(range(keyRange), count),
        async last(keyRange, count) {
          const query = range(keyRange);
          // `getAll` learned to go backwards when `getAllRecords` came. A cursor takes a trip a record.
          if ('getAllRecords' in IDBObjectStore.prototype) {
            return store.getAll({ query, count, direction: 'prev' } as never);
          }
          const cursor = await store.openCursor(query, 'prev');
          return cursor ? [cursor.value] : [];
        },
        // A failed write aborts the transaction, and `done` reports it.
        put: (key, value) => void store.put(value, key).catch(ignore),
        delete: (keys) =>
          void store.delete(typeof keys === 'string' ? keys : range(keys)).catch(ignore),
      };
      try {
        const result = await work(transaction);
        if (mode === 'readwrite') await done;
        return result;
      } catch (error) {
        try {
          tx.abort();
        } catch {
          // It has aborted already, and knows the cause better than the request that followed.
          throw tx.error ?? error;
        }
        throw error;
      }
    },
  };
}
