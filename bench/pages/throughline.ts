import { connect } from 'throughline';
import { weigh } from '../weigh.ts';
import { PAGE_ROWS } from '../workload.ts';
import { eventually, pause, probe } from './probe.ts';

const DISK_POLL_MS = 20;

// On demand, so that a cold start does not load it.
const disk = () => import('./throughline-disk.ts');

let account;
let sync;
let worker;
let received = 0;
let untilOnline;

async function start({ store, host, source, unpainted }) {
  account = store;
  if (source === 'disk') return { watch: watchDisk };
  // A tab that takes this for its first visit does not look at the disk.
  if (unpainted) localStorage.clear();
  const startedAt = performance.now();
  sync = connect({
    account: store,
    params: { host },
    worker: ({ name }) =>
      (worker = new SharedWorker(new URL('./throughline.worker.ts', import.meta.url), {
        type: 'module',
        name,
      })),
  });
  untilOnline = new Promise((resolve) => {
    sync.status.subscribe(() => {
      if (sync.status.getSnapshot().connection === 'online') resolve(performance.now() - startedAt);
    });
  });
  return {
    watch(id, size, show) {
      const session = sync.session(id);
      const leave = session.subscribe(() => show(session.getSnapshot().rows));
      if (size > PAGE_ROWS) void widen(session, size);
      return leave;
    },
    download: (id) => sync.session(id).keepOffline(),
    stored: async (id) => (await disk()).readStored(store, id),
  };
}

async function watchDisk(id, size, show) {
  const { readStored } = await disk();
  for (; ; await pause(DISK_POLL_MS)) show(await readStored(account, id, size));
}

/** Waits until the worker holds no session in memory. */
function rested() {
  return eventually(async () => {
    const { resident } = await sync.inspect();
    if (resident.length > 0) throw new Error('A session that was left is still resident.');
  });
}

async function timed(task) {
  const before = performance.now();
  return [await task(), performance.now() - before];
}

async function widen(session, size) {
  while (session.getSnapshot().rows.length < size) await session.loadOlder();
}

// For the measures that only Throughline takes part in.
probe(start, {
  /** Weighs the patches that reach this tab from now on. */
  weighPatches() {
    worker.port.addEventListener('message', ({ data }) => {
      if (data.path?.[0] === 'deliver') received += weigh(data.argumentList);
    });
  },
  untilOnline: () => untilOnline,
  patchBytes: () => received,

  watchList: () => void sync.sessions.subscribe(() => {}),
  listed: (count, running) =>
    eventually(() => {
      const { phase, rows } = sync.sessions.getSnapshot();
      const right = rows.length === count && (rows[0].running ? rows[0].id : null) === running;
      if (phase !== 'live' || !right) throw new Error('The list is wrong.');
    }),

  /** A report waits behind the writes that are under way. */
  drain: () => sync.inspect().then(() => {}),

  async visit(ids, firstRow) {
    for (const id of ids) await globalThis.probe.open(id, firstRow);
    await rested();
  },
  rested,

  /** Opens a session, stays for half a second, and resolves the time to its first rows. */
  async stay(id, firstRow) {
    const opening = globalThis.probe.open(id, firstRow);
    const leave = sync.session(id).subscribe(() => {});
    const [ms] = await Promise.all([opening, pause(500)]);
    if (sync.session(id).getSnapshot().phase !== 'live') throw new Error('It did not go live.');
    leave();
    return ms;
  },

  /** Sends prompts with a file each, until `count` of them wait. */
  async sendFilesUntil(id, count, bytes) {
    const session = sync.session(id);
    session.subscribe(() => {});
    while (session.getSnapshot().pending.length < count) {
      await session.send([{ type: 'file', name: 'file', data: new Blob([new Uint8Array(bytes)]) }]);
    }
  },

  /** `expected` has the number of hits, and the least number of rows searched. */
  async search(word, expected) {
    const [{ hits, searched }, ms] = await timed(() => sync.search(word, { limit: 20 }));
    const right = hits.length === expected.hits && searched.rows >= expected.rows;
    if (!right) throw new Error(`There were ${hits.length} hits in ${searched.rows} rows.`);
    return ms;
  },
  async scan(word, atLeast) {
    const { scanStored } = await disk();
    const [{ rows, hits }, ms] = await timed(() => scanStored(account, word));
    if (rows < atLeast || hits > 0) throw new Error(`There were ${hits} hits in ${rows} rows.`);
    return ms;
  },
  async checkNewerQueryWins() {
    const [older, newer] = await Promise.allSettled([sync.search('zeppelin'), sync.search('row')]);
    if (older.reason?.code !== 'aborted' || !newer.value)
      throw new Error('The older query went on.');
  },
});
