import '../support/node-globals.ts';
import { abortable } from '../../src/shared/async.ts';
import { embedded } from '../../src/worker/hosts/embedded/index.ts';

const IGNORED = { list() {}, closed() {} };

/** A node that is silent for this long is given up, as the engine's probe would. */
const PATIENCE_MS = 2500;

/** The errors that a fault may cause. */
export const PASSING = ['offline', 'timeout', 'aborted', 'host-error', 'busy', 'ABORT_ERR'];

export const patiently = (promise) => abortable(promise, AbortSignal.timeout(PATIENCE_MS));

/** The user's name is their token. */
export function connectAs(url, user, signal, listener = IGNORED) {
  return embedded({ url: `${url}/host`, credentials: async () => user }).connect(listener, signal);
}

/** Every row of a session, oldest first. */
export async function allRows(connection, id) {
  const pages = [await connection.page({ id }, { limit: 100 })];
  while (pages[0].older) {
    pages.unshift(await connection.page({ id }, { limit: 100, cursor: pages[0].older }));
  }
  return pages.flatMap(({ rows }) => rows);
}

/** Runs `use(connection, signal)` on a connection of its own. */
export async function briefly(url, user, use) {
  const life = new AbortController();
  try {
    return await use(await connectAs(url, user, life.signal), life.signal);
  } finally {
    life.abort();
  }
}

export const readRows = (url, user, id) =>
  briefly(url, user, async (connection, signal) => {
    await connection.follow({ id }, () => {}, signal);
    return allRows(connection, id);
  });

export const textOf = ({ parts }) => parts.map((part) => part.text ?? '').join('');
