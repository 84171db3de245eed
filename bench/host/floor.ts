// The least that a server can do and still commit each piece before its client sees it: `ws`, the
// driver, and one commit for each group. It has no leases, queues, users' limits or other nodes.
import { join } from 'node:path';
import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import Libsql from 'libsql';
import pg from 'pg';
import { WebSocketServer } from 'ws';

const TABLE =
  'CREATE TABLE pieces (session text, seq bigint, text text, PRIMARY KEY (session, seq))';

/** Resolves a function that commits one group. */
async function openStore({ database, folder }) {
  if (!database) {
    const db = new Libsql(join(folder, 'floor.db'));
    db.exec(`PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; ${TABLE}`);
    const insert = db.prepare('INSERT INTO pieces VALUES (?, ?, ?)');
    return db.transaction((seq, ids, texts) =>
      ids.forEach((id, at) => insert.run([id, seq, texts[at]])),
    );
  }
  const client = new pg.Client(database);
  await client.connect();
  await client.query(TABLE);
  const text =
    'INSERT INTO pieces SELECT session, $1, text FROM unnest($2::text[], $3::text[]) AS p (session, text)';
  return (...values) => client.query({ name: 'group', text, values });
}

export async function attachFloor(server, { agent, everyMs, ...place }) {
  const commit = await openStore(place);
  let waiting = new Map();
  let committing = false;
  let seq = 0;

  async function commitAll() {
    committing = true;
    while (waiting.size > 0) {
      const next = performance.now() + everyMs;
      const group = [...waiting];
      waiting = new Map();
      await commit(
        ++seq,
        group.map(([{ id }]) => id),
        group.map(([, text]) => text),
      );
      for (const [{ socket }, text] of group) {
        socket.send(JSON.stringify(['a', seq, text]));
      }
      // SQLite's commit does not yield, so without a pause no piece could gather.
      await (next > performance.now() ? sleep(next - performance.now()) : setImmediate());
    }
    committing = false;
  }

  async function run(session, text) {
    for await (const piece of agent({ text })) {
      waiting.set(session, (waiting.get(session) ?? '') + piece);
      if (!committing) void commitAll();
    }
  }

  new WebSocketServer({ server }).on('connection', (socket) =>
    socket.on('message', (data) => {
      const { id, method, params } = JSON.parse(data);
      socket.send(JSON.stringify({ id, result: {} }));
      if (method === 'send') void run({ id: params.session, socket }, params.prompt.parts[0].text);
    }),
  );
}
