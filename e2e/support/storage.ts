import { expect } from '@playwright/test';
import { textOf } from '../../src/testing/text.ts';
import { chunksWithin, loadChunk } from '../../src/worker/storage/chunks.ts';

/** All of the page's IndexedDB, as `{ [database]: { [store]: [{ key, value }] } }`. */
export function dumpStorage(page) {
  return page.evaluate(async () => {
    const settled = (request) =>
      new Promise((resolve, reject) => {
        request.addEventListener('success', () => resolve(request.result));
        request.addEventListener('error', () => reject(request.error));
      });

    const dump = {};
    for (const { name } of await indexedDB.databases()) {
      const database = await settled(indexedDB.open(name));
      dump[name] = {};
      for (const storeName of database.objectStoreNames) {
        const store = database.transaction(storeName).objectStore(storeName);
        const [keys, values] = await Promise.all([store.getAllKeys(), store.getAll()].map(settled));
        dump[name][storeName] = keys.map((key, index) => ({ key, value: values[index] }));
      }
      database.close();
    }
    return dump;
  });
}

/** All of IndexedDB as text. A streamed row lies there in pieces: `storedRows` joins them. */
export async function storedText(page) {
  return JSON.stringify(await dumpStorage(page));
}

/** A session's rows that are on disk, ascending. */
export async function storedRows(page, sessionId) {
  const records = Object.values(await dumpStorage(page)).flatMap((stores) => stores.records ?? []);
  const scan = ([from, until]) =>
    records.filter(({ key }) => from <= key && key < until).map(({ value }) => value);
  const chunks = await Promise.all(
    scan(chunksWithin(sessionId, '')).map((record) => loadChunk({ scan }, sessionId, record)),
  );
  return chunks.flatMap(({ span }) => span?.rows ?? []);
}

/** The text of each of them that is finished. */
export async function storedMessages(page, sessionId) {
  const rows = await storedRows(page, sessionId);
  return rows.filter(({ streaming }) => !streaming).map(textOf);
}

/** Rows are written behind, so a test waits for one before it relies on the disk. */
export function untilStored(page, sessionId, text) {
  return expect.poll(() => storedMessages(page, sessionId)).toContain(text);
}
