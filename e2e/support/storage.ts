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

/** IndexedDB as text, to poll for a write that happens behind. */
export async function storedText(page) {
  return JSON.stringify(await dumpStorage(page));
}
