import { connect } from 'throughline';
import { weigh } from '../weigh.ts';
import { PAGE_ROWS } from '../workload.ts';
import { eventually, probe } from './probe.ts';

let sync;
let worker;
let received = 0;

async function start({ store, host }) {
  sync = connect({
    account: store,
    params: { host },
    worker: ({ name }) =>
      (worker = new SharedWorker(new URL('./throughline.worker.ts', import.meta.url), {
        type: 'module',
        name,
      })),
  });
  return {
    watch(id, size, show) {
      const session = sync.session(id);
      const leave = session.subscribe(() => show(session.getSnapshot().rows));
      if (size > PAGE_ROWS) void widen(session, size);
      return leave;
    },
    download: (id) => sync.session(id).keepOffline(),
    stored: async (id) => (await import('./throughline-disk.ts')).readStored(store, id),
  };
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
    const { resident } = await sync.inspect();
    if (resident.length > 0) throw new Error('A session that was left is still resident.');
  },
});
