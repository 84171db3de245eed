import { Dexie, liveQuery } from 'dexie';
import { probe } from './probe.ts';
import { dial, download, rankOf, replicate } from './wire.ts';

probe(async ({ store, host }) => {
  // An immutable cache spares each live query a deep copy of its result.
  const db = new Dexie(store, { cache: 'immutable', chromeTransactionDurability: 'relaxed' });
  db.version(1).stores({ rows: '[session+rank]' });
  await db.open();

  const leading = new Promise((resolve) => {
    void navigator.locks.request(store, () => new Promise(() => resolve(dial(host))));
  });
  const newestFirst = (session) =>
    db.rows.where('[session+rank]').between([session, Dexie.minKey], [session, Dexie.maxKey]);
  const writer = (session) => (rows) =>
    db.rows.bulkPut(rows.map((row) => ({ ...row, session, rank: rankOf(row) })));

  return {
    watch(session, size, show) {
      const query = liveQuery(() => newestFirst(session).limit(size).toArray());
      const subscription = query.subscribe((rows) => show(rows.toReversed()));
      void leading.then((wire) => replicate(wire, session, size, writer(session)));
      return () => subscription.unsubscribe();
    },
    download: async (session) => download(await leading, session, writer(session)),
    stored: async (session) => (await newestFirst(session).toArray()).toReversed(),
  };
});
