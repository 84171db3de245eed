// The least that the peers and the floor need to talk to the Host. It validates nothing.
import { PAGE_ROWS } from '../workload.ts';

/** Never resolves while the Host is down. */
export async function dial(host) {
  const socket = new WebSocket(`${host.replace('http', 'ws')}/socket`);
  const replies = new Map();
  const streams = new Map();
  let count = 0;
  socket.onmessage = ({ data }) => {
    const frame = JSON.parse(data);
    if (Array.isArray(frame)) return streams.get(frame[0])({ edits: [{ add: frame[2] }] });
    if (frame.stream) return streams.get(frame.stream)(frame.event);
    replies.get(frame.id)(frame.result);
    replies.delete(frame.id);
  };
  await new Promise((resolve) => (socket.onopen = resolve));

  const request = (method, params) =>
    new Promise((resolve) => {
      replies.set(++count, resolve);
      socket.send(JSON.stringify({ id: count, method, params }));
    });

  return {
    follow(session, listener) {
      streams.set(session, listener);
      return request('follow', { session, stream: session });
    },
    /** Goes back from the newest page, for `size` rows. */
    async *pages(session, size = Infinity) {
      let cursor;
      for (let had = 0; had < size; had += PAGE_ROWS) {
        const page = await request('page', { session, cursor, limit: PAGE_ROWS });
        yield page.rows;
        cursor = page.older;
        if (cursor === undefined) return;
      }
    },
  };
}

/** The row that `event` makes of a session's last one. */
export function fold(last, event) {
  if (event.type === 'upsert') return event.row;
  const [{ add }, ends] = event.edits;
  const parts = [{ type: 'text', text: last.parts[0].text + add }];
  return { ...last, version: event.version ?? last.version + 1, parts, streaming: !ends };
}

/**
 * One write at a time, each with all that came during the last, and only the newest item of each
 * id. So nobody waits for the disk before asking for more, and a slow disk gets larger batches.
 */
export function batched(write) {
  const waiting = new Map();
  let writing = Promise.resolve();
  return (items) => {
    for (const item of items) waiting.set(item.id, item);
    writing = writing.then(() => {
      const batch = Array.from(waiting.values());
      waiting.clear();
      return batch.length > 0 && write(batch);
    });
    return writing;
  };
}

export async function download(wire, session, write) {
  const save = batched(write);
  let saved;
  for await (const rows of wire.pages(session)) saved = save(rows);
  await saved;
}

/** Keeps a peer's database equal to the Host, in the one tab that holds the socket. */
export async function replicate(wire, session, size, write) {
  const save = batched(write);
  let last;
  await wire.follow(session, (event) => void save([(last = fold(last, event))]));
  for await (const rows of wire.pages(session, size)) void save(rows);
}

/** Lower for newer rows. Both peers read an index upward much faster than downward. */
export function rankOf(row) {
  return 1e9 - Number(row.key);
}

export const CHUNK_ROWS = 50;

/** As JSON text, which is faster than cloning the rows. */
export function chunksOf(rows) {
  return Array.from({ length: Math.ceil(rows.length / CHUNK_ROWS) }, (_, index) => {
    const chunk = rows.slice(index * CHUNK_ROWS, (index + 1) * CHUNK_ROWS);
    return { rank: rankOf(chunk[0]), text: JSON.stringify(chunk) };
  });
}
