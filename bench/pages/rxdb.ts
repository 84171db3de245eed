import { addRxPlugin, createRxDatabase } from 'rxdb/plugins/core';
import { RxDBLeaderElectionPlugin } from 'rxdb/plugins/leader-election';
import { getRxStorageDexie } from 'rxdb/plugins/storage-dexie';
import { probe } from './probe.ts';
import { dial, download, rankOf, replicate } from './wire.ts';

addRxPlugin(RxDBLeaderElectionPlugin);

const schema = {
  version: 0,
  type: 'object',
  primaryKey: 'path',
  properties: {
    path: { type: 'string', maxLength: 60 },
    session: { type: 'string', maxLength: 30 },
    rank: { type: 'integer', minimum: 0, maximum: 1e9, multipleOf: 1 },
    id: { type: 'string' },
    key: { type: 'string' },
    version: { type: 'integer' },
    role: { type: 'string' },
    time: { type: 'number' },
    parts: { type: 'array', items: { type: 'object' } },
    streaming: { type: 'boolean' },
  },
  required: ['path', 'session', 'rank'],
  indexes: [['session', 'rank']],
};

// No dev mode and no schema validation, as in production.
probe(async ({ store, host }) => {
  const db = await createRxDatabase({
    name: store,
    storage: getRxStorageDexie({ chromeTransactionDurability: 'relaxed' }),
    multiInstance: true,
    eventReduce: true,
  });
  const { rows: collection } = await db.addCollections({ rows: { schema } });

  const leading = db.waitForLeadership().then(() => dial(host));
  const newestFirst = (session, limit?) =>
    collection.find({
      selector: { session },
      sort: [{ session: 'asc' }, { rank: 'asc' }],
      index: ['session', 'rank'],
      limit,
    });
  const toDocument = (session, row) => ({
    ...row,
    session,
    rank: rankOf(row),
    path: `${session}/${row.key}`,
  });

  /** An upsert of a stored row takes two transactions, and a change to its document takes one. */
  function liveWriter(session) {
    const documents = new Map();
    return async (rows) => {
      const changes = rows
        .filter(({ id }) => documents.has(id))
        .map((row) => documents.get(row.id).incrementalModify(() => toDocument(session, row)));
      const added = rows.filter(({ id }) => !documents.has(id));
      if (added.length > 0) {
        const { success } = await collection.bulkUpsert(
          added.map((row) => toDocument(session, row)),
        );
        for (const document of success) documents.set(document.id, document);
      }
      await Promise.all(changes);
    };
  }

  return {
    watch(session, size, show) {
      const subscription = newestFirst(session, size).$.subscribe((rows) =>
        show(rows.toReversed()),
      );
      void leading.then((wire) => replicate(wire, session, size, liveWriter(session)));
      return () => subscription.unsubscribe();
    },
    download: async (session) =>
      download(await leading, session, (rows) =>
        collection.bulkInsert(rows.map((row) => toDocument(session, row))),
      ),
    async stored(session) {
      const { dexieTable } = await Promise.resolve(collection.storageInstance.internals);
      return dexieTable.where('path').startsWith(`${session}/`).toArray();
    },
  };
});
