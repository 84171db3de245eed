// The least that a server can do and still commit each piece before its client sees it: `ws`, `pg`,
// and one INSERT for each group. It has no leases, queues, users' limits or other nodes.
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { WebSocketServer } from 'ws';

export async function attachFloor(server, { database, agent, everyMs }) {
  const client = new pg.Client(database);
  await client.connect();
  await client.query(
    'CREATE TABLE pieces (session text, seq bigint, text text, PRIMARY KEY (session, seq))',
  );
  let waiting = new Map();
  let committing = false;
  let seq = 0;

  async function commitAll() {
    committing = true;
    while (waiting.size > 0) {
      const next = performance.now() + everyMs;
      const group = [...waiting];
      waiting = new Map();
      await client.query({
        name: 'group',
        text: 'INSERT INTO pieces SELECT session, $1, text FROM unnest($2::text[], $3::text[]) AS p (session, text)',
        values: [++seq, group.map(([{ id }]) => id), group.map(([, text]) => text)],
      });
      for (const [{ socket }, text] of group) {
        socket.send(JSON.stringify({ stream: 'a', seq, event: { type: 'append', text } }));
      }
      if (next > performance.now()) await sleep(next - performance.now());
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
