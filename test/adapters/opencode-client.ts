import { onTestFinished } from 'vitest';

export const textOf = (row) =>
  row.parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
export const toolOf = (rows) =>
  rows.flatMap((row) => row.parts).findLast((part) => part.type === 'tool');

/** A connection that records its list events, and closes when the test ends. */
export async function connect(adapter) {
  const link = new AbortController();
  onTestFinished(() => link.abort());
  const client = { events: [], closed: undefined, close: () => link.abort() };
  const listener = {
    list: (event) => client.events.push(event),
    closed: (error) => (client.closed = error),
  };
  return Object.assign(client, { host: await adapter.connect(listener, link.signal) });
}

/** Shows a session as the engine does: a page, with the events since its request replayed over it. */
export function watch(host, id, onChange = () => {}) {
  let life, rows, journal, removed;
  const apply = (event) => {
    if (event.type === 'upsert' && !removed.has(event.row.id)) rows.set(event.row.id, event.row);
    if (event.type !== 'remove') return;
    rows.delete(event.id);
    removed.add(event.id);
  };
  const publish = () => {
    view.rows = [...rows.values()].sort((a, b) => (a.key < b.key ? -1 : 1));
    onChange(view.rows);
  };
  const view = {
    rows: [],
    events: [],
    texts: () => view.rows.map(textOf),
    async read() {
      const [mine, since] = [life, (journal = [])];
      const page = await host.page({ id }, { limit: 100 });
      if (mine !== life || since !== journal) return;
      rows = new Map(page.rows.map((row) => [row.id, row]));
      for (const event of since) apply(event);
      publish();
    },
    async follow() {
      life?.abort();
      const mine = (life = new AbortController());
      rows = undefined;
      removed = new Set();
      const listener = (event) => {
        view.events.push(event);
        if (event.type === 'break') return void view.follow();
        journal?.push(event);
        if (!rows) return;
        apply(event);
        publish();
      };
      try {
        await host.follow({ id }, listener, mine.signal);
        await view.read();
      } catch (error) {
        if (mine === life) view.error = error;
      }
      return view;
    },
  };
  return view;
}
