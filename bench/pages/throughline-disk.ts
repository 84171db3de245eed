// Reads behind the worker's back, so that rows which it holds only in memory do not count.
import { indexedDb } from '../../src/worker/storage/indexed-db.ts';
import { readRange } from '../../src/worker/storage/ranges.ts';
import { schemasFor } from '../../src/worker/storage/schemas.ts';

export async function readStored(account, id) {
  const db = await indexedDb.open(schemasFor(account).cache);
  const { span } = await db.transact('readonly', (tx) => readRange(tx, id, { minRows: Infinity }));
  db.close();
  return span?.rows ?? [];
}
