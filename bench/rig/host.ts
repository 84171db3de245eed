// A Host that speaks the embedded Host's protocol and does no work of its own, so that the time
// measured is the client's.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as pause } from 'node:timers/promises';
import { WebSocketServer } from 'ws';
import { listChanges } from '../../server/host/wire/list.ts';
import { framer } from '../../server/host/wire/streams.ts';
import { LIST_STREAM, PROTOCOL } from '../../src/worker/hosts/embedded/protocol.ts';
import { eventAt, keyAt, rowAt } from '../workload.ts';

const rowTexts = [];
const rowText = (index) => (rowTexts[index] ??= JSON.stringify(rowAt(index)));

const rowsText = (start, end) =>
  `[${Array.from({ length: end - start }, (_, offset) => rowText(start + offset)).join()}]`;

export const sessionIds = (count) =>
  Array.from({ length: count }, (_, index) => `session-${String(index).padStart(5, '0')}`);

/** `lengths` maps each session's id to its number of rows. */
export async function startHost(lengths) {
  for (let index = Math.max(...lengths.values()); index-- > 0;) rowText(index);
  const summaries = Array.from(lengths.keys(), (id: string, updatedAt) => {
    return { id, title: `Work on ${id}`, blank: false, running: false, updatedAt };
  });
  const streams = new Set();
  const server = createServer((_, response) => response.destroy());
  const sockets = new WebSocketServer({ server });
  const requests = new Map();
  let clock = summaries.length;
  let bytes = 0;
  let down = false;

  function send(socket, text) {
    bytes += Buffer.byteLength(text);
    socket.send(text);
  }

  function emit(session, event) {
    for (const stream of streams) {
      if (stream.session !== session) continue;
      send(stream.socket, JSON.stringify(stream.frameOf(stream.name, ++stream.seq, event)));
    }
  }

  const streamsOf = (socket) => Array.from(streams).filter((stream) => stream.socket === socket);

  /** Each gives its result as JSON text. */
  const methods = {
    hello(_, socket) {
      streams.add({ socket, name: LIST_STREAM, session: undefined, seq: 0, frameOf: framer() });
      return JSON.stringify({ ...PROTOCOL, identity: 'benchmark', takesFiles: true });
    },
    probe: (_, socket) =>
      JSON.stringify({
        streams: Object.fromEntries(streamsOf(socket).map(({ name, seq }) => [name, seq])),
        at: performance.now(),
      }),
    list: ({ known }) => JSON.stringify(listChanges(summaries, known)),
    requests: () => '[]',
    markRead() {},
    search: () => '{"hits":[],"complete":true}',
    follow: ({ session, stream }, socket) =>
      void streams.add({ socket, name: stream, session, seq: 0, frameOf: framer() }),
    unfollow: ({ stream }, socket) =>
      void streams.delete(streamsOf(socket).find(({ name }) => name === stream)),
    page({ session, cursor, limit }) {
      const end = Number(cursor ?? lengths.get(session));
      const start = Math.max(0, end - limit);
      return `{"rows":${rowsText(start, end)}${start > 0 ? `,"older":"${start}"` : ''}}`;
    },
    pageAt({ session, key, before, after }) {
      const length = lengths.get(session);
      const near = parseInt(key) || 0;
      const at = Math.min(length, keyAt(near) < key ? near + 1 : near);
      const [start, end] = [Math.max(0, at - before), Math.min(length, at + after)];
      return `{"rows":${rowsText(start, end)},"hasOlder":${start > 0},"hasNewer":${end < length}}`;
    },
    /** Rows are only ever added, so a session's length serves as its token. */
    changes({ session, since, limit }) {
      const [first, end] = [Number(since ?? 0), lengths.get(session)];
      const start = Math.max(first, end - limit);
      const changedFrom = first > 0 ? keyAt(first) : '';
      return `{"rows":${rowsText(start, end)},"token":"${end}","changedFrom":"${changedFrom}","partial":${start > first}}`;
    },
  };

  server.on('connection', (connection) => down && connection.destroy());
  sockets.on('connection', (socket, { url }) => {
    socket.on('error', () => socket.terminate());
    socket.on('close', () => streamsOf(socket).forEach((stream) => streams.delete(stream)));
    socket.on('message', (data: Buffer) => {
      if (url === '/clock') return socket.send(String(performance.now()));
      const { id, method, params } = JSON.parse(data.toString());
      requests.set(params?.session, (requests.get(params?.session) ?? 0) + 1);
      const result = methods[method](params, socket) ?? 'null';
      send(socket, `{"id":${JSON.stringify(id)},"result":${result}}`);
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  function announce(id, running) {
    const summary = summaries.find((each) => each.id === id);
    Object.assign(summary, { running, updatedAt: clock++ });
    emit(undefined, { type: 'added', summary });
  }

  function goDown() {
    down = true;
    for (const socket of sockets.clients) socket.terminate();
  }

  return {
    url: `http://127.0.0.1:${server.address().port}`,
    bytes: () => bytes,
    /** How many requests have named a session. */
    requests: (id) => requests.get(id) ?? 0,
    goDown,
    comeUp: () => void (down = false),

    /** Marks a session as running, which moves it to the top of the list. */
    startTurn: (id) => announce(id, true),

    /** Adds rows to a session, and tells the list. */
    endTurn(id, rows) {
      for (let count = 0; count < rows; count++) {
        emit(id, { type: 'upsert', row: rowAt(lengths.get(id)) });
        lengths.set(id, lengths.get(id) + 1);
      }
      announce(id, false);
    },

    /** Streams to each session, evenly staggered. Resolves when each update of each was sent. */
    async stream(sessions, { updates, perSecond, pieces }) {
      const sentAt = sessions.map(() => []);
      const gapMs = 1000 / perSecond / sessions.length;
      const start = performance.now();
      for (let count = 0; count < updates * sessions.length; count++) {
        const earlyMs = start + count * gapMs - performance.now();
        if (earlyMs > 0) await pause(earlyMs);
        const turn = count % sessions.length;
        const event = eventAt(lengths.get(sessions[turn]), sentAt[turn].length, pieces);
        sentAt[turn].push(performance.now());
        emit(sessions[turn], event);
      }
      return sentAt;
    },

    close() {
      goDown();
      server.close();
    },
  };
}
