// Dexie used as Throughline uses IndexedDB: a record for each 50 rows, as JSON text. It takes part
// where history is written and read, and follows no stream.
import { Dexie } from 'dexie';
import { probe } from './probe.ts';
import { CHUNK_ROWS, chunksOf, dial, download } from './wire.ts';

probe(async ({ store, host }) => {
  const db = new Dexie(store, { chromeTransactionDurability: 'relaxed' });
  db.version(1).stores({ chunks: '[session+rank]' });
  await db.open();
  let dialing;

  async function read(session, size = Infinity) {
    const chunks = await db.chunks
      .where('[session+rank]')
      .between([session, Dexie.minKey], [session, Dexie.maxKey])
      .limit(size / CHUNK_ROWS)
      .toArray();
    return chunks.toReversed().flatMap(({ text }) => JSON.parse(text));
  }

  return {
    watch(session, size, show) {
      void read(session, size).then(show);
      return () => {};
    },
    download: async (session) =>
      download(await (dialing ??= dial(host)), session, (rows) =>
        db.chunks.bulkPut(chunksOf(rows).map((chunk) => ({ session, ...chunk }))),
      ),
    stored: read,
  };
});
