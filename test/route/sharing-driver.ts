// A driver whose adapter has read marks, a search and transient values, over the in-memory Host.
import { excerpt, hasAll, textOf, wordsOf } from '../../src/shared/words.ts';
import { fullDriver } from '../testing/optional-parts.ts';

export function sharingDriver() {
  const driver = fullDriver();
  const marks = new Map();
  const listeners = new Set();

  function withSharing(host) {
    const rowsOf = async (id) => (await host.page({ id }, { limit: Infinity })).rows;
    const list = async () => {
      const all = (await host.list()).map(async (each) => {
        const repliedAt = (await rowsOf(each.id)).length;
        return { ...each, repliedAt, readUpTo: marks.get(each.id) };
      });
      return Promise.all(all);
    };
    return {
      ...host,
      list,
      async markRead({ id }, upTo) {
        marks.set(id, Math.max(upTo, marks.get(id) ?? 0));
        for (const listener of listeners) listener.list({ type: 'break' });
      },
      async send(session, prompt, route) {
        if (prompt.parts[0].text === 'status') driver.controls.tell(session.id, 'status');
        return host.send(session, prompt, route);
      },
      async search({ query, limit, sessionId }) {
        const words = wordsOf(query);
        const ids = sessionId ? [sessionId] : (await host.list()).map(({ id }) => id);
        const hits = [];
        for (const id of ids) {
          for (const row of (await rowsOf(id)).filter((each) => hasAll(textOf(each), words))) {
            const { id: rowId, key, role, time } = row;
            hits.push({ sessionId: id, rowId, key, role, time, ...excerpt(textOf(row), words) });
          }
        }
        hits.sort((a, b) => b.time - a.time);
        return { hits: hits.slice(0, limit), complete: hits.length <= limit };
      },
    };
  }

  return {
    ...driver,
    prompts: { ...driver.prompts, transient: 'status' },
    supports: { ...driver.supports, messages: true, markRead: true, search: true },
    adapter() {
      const adapter = driver.adapter();
      return {
        ...adapter,
        async connect(listener, signal) {
          listeners.add(listener);
          signal.addEventListener('abort', () => listeners.delete(listener));
          return withSharing(await adapter.connect(listener, signal));
        },
      };
    },
  };
}
