// A driver whose adapter has the optional parts of the contract, built over the in-memory Host.
import { memoryDriver } from './memory-driver.ts';

export function fullDriver() {
  const [first, second] = ['first', 'second'].map((name) => ({ name, ...memoryDriver() }));
  let current = first;
  return {
    ...first,
    supports: { ...first.supports, identity: true, pageAt: true, changes: true, lateStop: true },
    adapter: () => withOptionalParts(current.adapter(), current.name),
    async swap() {
      current = second;
      return () => void (current = first);
    },
  };
}

function withOptionalParts(adapter, identity) {
  return {
    ...adapter,
    async connect(listener, signal) {
      const host = await adapter.connect(listener, signal);
      const all = async (session) => (await host.page(session, { limit: Infinity })).rows;
      return {
        ...host,
        identity,
        async pageAt(session, { key, before, after }) {
          const rows = await all(session);
          const at = rows.filter((row) => row.key < key).length;
          const [start, end] = [Math.max(0, at - before), at + after];
          return { rows: rows.slice(start, end), hasOlder: start > 0, hasNewer: end < rows.length };
        },
        // The in-memory Host counts its versions over the whole session.
        async changes(session, { since, limit }) {
          const rows = await all(session);
          const lowest = rows.find(({ version }) => version > Number(since));
          const changedFrom = /^\d+$/.test(since) ? (lowest?.key ?? '\uffff') : '';
          const changed = rows.filter(({ key }) => key >= changedFrom);
          const token = String(Math.max(0, ...rows.map(({ version }) => version)));
          return {
            token,
            changedFrom,
            rows: changed.slice(-limit),
            partial: changed.length > limit,
          };
        },
        async stop(session, seen) {
          const prompt = (await all(session)).findLast(({ role }) => role === 'user');
          if (!(prompt?.key > seen)) await host.stop(session);
        },
      };
    },
  };
}
