// The floor: it relays each event as it comes and stores none, and keeps history in 50-row chunks.
import { openDB } from 'idb';
import { dial, download, rankOf } from './wire.ts';

const CHUNK_ROWS = 50;

const opening = openDB(self.name, 1, { upgrade: (db) => db.createObjectStore('chunks') });
const follows = new Map();
let dialing;

async function read(session, chunks?) {
  const range = IDBKeyRange.bound([session, 0], [session, Infinity]);
  const texts = await (await opening).getAll('chunks', range, chunks);
  return texts.toReversed().flatMap((text) => JSON.parse(text));
}

/** As JSON text, which is faster than cloning the rows. */
async function write(session, rows) {
  const tx = (await opening).transaction('chunks', 'readwrite', { durability: 'relaxed' });
  for (let start = 0; start < rows.length; start += CHUNK_ROWS) {
    const chunk = rows.slice(start, start + CHUNK_ROWS);
    void tx.store.put(JSON.stringify(chunk), [session, rankOf(chunk[0])]);
  }
  await tx.done;
}

const methods = {
  async watch({ session, size, host }, port) {
    port.postMessage({ session, rows: await read(session, size / CHUNK_ROWS) });
    const wire = await (dialing ??= dial(host));
    if (!follows.has(session)) {
      const ports = [];
      follows.set(session, ports);
      await wire.follow(session, (event) => {
        for (const each of ports) each.postMessage({ session, event });
      });
    }
    const pages = [];
    for await (const rows of wire.pages(session, size)) pages.unshift(rows);
    port.postMessage({ session, rows: pages.flat() });
    follows.get(session).push(port);
  },
  async download({ session, host }, port) {
    await download(await (dialing ??= dial(host)), session, (rows) => write(session, rows));
    port.postMessage({ session });
  },
  stored: async ({ session }, port) => port.postMessage({ session, rows: await read(session) }),
};

self.onconnect = ({ ports: [port] }) => {
  port.onmessage = ({ data }) => methods[data.method](data, port);
};
