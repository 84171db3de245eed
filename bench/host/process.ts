// A server under measure, in a process of its own: the Host, or the floor.
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createHost, postgres, sqlite } from '../../server/index.ts';
import { listen } from '../../test/support/ports.ts';
import { attachFloor } from './floor.ts';
import { history } from './history.ts';
import { growingOutput, longReply, timedPieces } from './work.ts';

const WORK = { timedPieces, longReply, growingOutput };

const { database, folder, floor } = JSON.parse(process.argv[2]);
const server = createServer();

function agent({ text }) {
  const [name, amount] = text.split(' ');
  return WORK[name](Number(amount));
}

let host;
if (floor) {
  await attachFloor(server, { database, folder, agent, ...floor });
} else {
  const store = database ? postgres(database) : sqlite(folder);
  host = await createHost({ store, agent, authenticate: ({ token }) => token });
  host.attach(server);
}

async function answer(question) {
  for (const [index, length] of (question.lengths ?? []).entries()) {
    await host.import({ user: 'user', sessionId: `s${index}`, messages: history(length) });
  }
  if (question === 'memory') globalThis.gc();
  const { user, system } = process.cpuUsage();
  const { heapUsed, external, rss } = process.memoryUsage();
  const written = Number(/^wchar: (\d+)/m.exec(readFileSync('/proc/self/io', 'utf8'))[1]);
  process.send({ cpuMs: (user + system) / 1000, heap: heapUsed + external, rss, written });
}

process.on('message', (question) => void answer(question));
process.on('disconnect', () => process.exit());
process.send(await listen(server));
