// A driver whose adapter renames, deletes, withdraws, takes files and replaces, over the in-memory
// Host. It does as much as the cases for those need: a queued prompt leaves only at a stop.
import { ThroughlineError } from '../../src/shared/errors.ts';
import { memoryDriver } from './memory-driver.ts';

const OPERATIONS = { rename: true, delete: true, withdraw: true, files: true, replace: true };

export function operationsDriver() {
  const driver = memoryDriver();
  const { controls } = driver;
  const [titles, queue, blobs, listeners] = [new Map(), new Map(), new Map(), new Set()];

  const extend = (host) => ({
    ...host,
    takesFiles: true,
    replaces: true,
    list: async () => (await host.list()).map((each) => ({ ...each, title: titles.get(each.id) })),
    async rename({ id }, title) {
      titles.set(id, title);
      for (const listener of listeners) listener.list({ type: 'status', id, title });
    },
    delete: async ({ id }) => controls.delete(id),
    async upload(_session, { id }, data) {
      blobs.set(id, data);
      return id;
    },
    download: async (_session, { ref }) => blobs.get(ref),
    withdraw: async (_session, { id }) => queue.delete(id),
    async stop(session) {
      await host.stop(session);
      for (const prompt of queue.values()) await host.send(session, prompt);
      queue.clear();
    },
    async send(session, prompt) {
      if (prompt.replaces) drop(controls, session.id, prompt.replaces);
      const { running } = (await host.list()).find(({ id }) => id === session.id);
      if (!running) return host.send(session, prompt);
      queue.set(prompt.id, prompt);
      return 'queued';
    },
  });

  return {
    ...driver,
    supports: { ...driver.supports, ...OPERATIONS },
    adapter: () => ({
      ...controls.adapter,
      async connect(listener, signal) {
        listeners.add(listener);
        signal.addEventListener('abort', () => listeners.delete(listener));
        return extend(await controls.adapter.connect(listener, signal));
      },
    }),
  };
}

function drop(controls, sessionId, { rowId, seen }) {
  const rows = controls.rows(sessionId);
  if (rows.at(-1).key > seen) throw new ThroughlineError('rejected', 'There are newer rows.');
  const from = rows.findIndex(({ id }) => id === rowId);
  for (const { id } of rows.slice(from)) controls.remove(sessionId, id);
}
