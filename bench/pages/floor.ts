import { probe } from './probe.ts';
import { fold } from './wire.ts';

probe(async ({ store, host }) => {
  const { port } = new SharedWorker(new URL('./floor.worker.ts', import.meta.url), {
    type: 'module',
    name: store,
  });
  const listeners = new Map();
  port.onmessage = ({ data }) => listeners.get(data.session)?.(data);

  function ask(method, session, listener, size?) {
    listeners.set(session, listener);
    port.postMessage({ method, session, size, host });
  }
  const once = (method, session) => new Promise((resolve) => ask(method, session, resolve));

  return {
    watch(session, size, show) {
      let rows = [];
      const receive = ({ event, rows: all }) => {
        if (all) rows = all;
        else {
          const row = fold(rows.at(-1), event);
          rows[rows.length - (row.id === rows.at(-1).id ? 1 : 0)] = row;
        }
        show(rows);
      };
      ask('watch', session, receive, size);
      return () => listeners.delete(session);
    },
    download: (session) => once('download', session),
    stored: async (session) => (await once('stored', session)).rows,
  };
});
