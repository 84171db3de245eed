// The floor: it relays each event as it comes and stores none, and keeps history in 50-row chunks.
import { openDB } from 'idb';
import { CHUNK_ROWS, chunksOf, dial, download } from './wire.ts';

const opening = openDB(self.name, 1, { upgrade: (db) => db.createObjectStore('chunks') });
const follows = new Map();
let dialing;

async function read(session, chunks?) {
  const range = IDBKeyRange.bound([session, 0], [session, Infinity]);
  const texts = await (await opening).getAll('chunks', range, chunks);
  return texts.toReversed().flatMap((text) => JSON.parse(text));
}

async function write(session, rows) {
  const tx = (await opening).transaction('chunks', 'readwrite', { durability: 'relaxed' });
  for (const { rank, text } of chunksOf(rows)) void tx.store.put(text, [session, rank]);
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
