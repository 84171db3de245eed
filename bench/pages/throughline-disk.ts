// Reads behind the worker's back, so that rows which it holds only in memory do not count.
import { openDB } from 'idb';
import { END } from '../../src/shared/intervals.ts';
import { indexedDb } from '../../src/worker/storage/indexed-db.ts';
import { readRanges } from '../../src/worker/storage/stored-ranges.ts';
import { schemasFor } from '../../src/worker/storage/schemas.ts';

const CHUNKS_PER_READ = 100;

/** The newest range, or at least `minRows` of it. */
export async function readStored(account, id, minRows = Infinity) {
  const db = await indexedDb.open(schemasFor(account).cache);
  const query = { direction: 'older', key: END, minRows };
  const { spans } = await db.transact('readonly', (tx) => readRanges(tx, id, query));
  db.close();
  return spans.at(-1)?.rows ?? [];
}

/** The floor of a search: it reads every chunk, and matches each row's text in lower case. */
export async function scanStored(account, word) {
  const db = await openDB(schemasFor(account).cache.name);
  const found = { rows: 0, hits: 0 };
  for (let after = 'chunk:'; after;) {
    const range = IDBKeyRange.bound(after, 'chunk;', true);
    const { store } = db.transaction('records');
    const [keys, chunks] = await Promise.all([
      store.getAllKeys(range, CHUNKS_PER_READ),
      store.getAll(range, CHUNKS_PER_READ),
    ]);
    for (const { parts } of chunks.flatMap(({ rows }) => JSON.parse(rows))) {
      found.rows++;
      if (parts[0].text.toLowerCase().includes(word)) found.hits++;
    }
    after = keys.at(-1);
  }
  db.close();
  return found;
}
