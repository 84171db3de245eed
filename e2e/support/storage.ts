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

/** All of IndexedDB as text. A streamed row lies there in pieces: `storedMessages` joins them. */
export async function storedText(page) {
  return JSON.stringify(await dumpStorage(page));
}

/** The text of each finished row of a session that is on disk, ascending. */
export async function storedMessages(page, sessionId) {
  const records = Object.values(await dumpStorage(page)).flatMap((stores) => stores.records ?? []);
  const scan = ([from, until]) =>
    records.filter(({ key }) => from <= key && key < until).map(({ value }) => value);
  const chunks = await Promise.all(
    scan(chunksWithin(sessionId, '')).map((record) => loadChunk({ scan }, sessionId, record)),
  );
  const rows = chunks.flatMap(({ span }) => span?.rows ?? []);
  return rows.filter(({ streaming }) => !streaming).map(textOf);
}

/** Rows are written behind, so a test waits for one before it relies on the disk. */
export function untilStored(page, sessionId, text) {
  return expect.poll(() => storedMessages(page, sessionId)).toContain(text);
}
