// The Host that hostile.ts tries to harm, with its default limits.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout } from 'node:timers/promises';
import { getHeapStatistics } from 'node:v8';
import { createHost, postgres, sqlite } from '../../server/index.ts';
import { listen } from '../../test/support/ports.ts';

const { database, folder } = JSON.parse(process.argv[2]);

async function* agent({ text, messages, signal }) {
  if (text === 'flood') {
    for (let i = 0; i < 100; i++) yield { type: 'data-blob', data: String(i).padEnd(6e6, 'x') };
  } else if (text === 'chatter') {
    for (;;) yield { type: 'data-note', data: 'x'.repeat(1000) };
  } else if (text === 'hang') {
    await once(signal, 'abort');
  } else if (text === 'hi') {
    // A short reply of a fast model.
    for (let i = 0; i < 20; i++) yield await setTimeout(10, 'word ');
  } else {
    // As a model's client would, it spells out the history once more.
    yield `${JSON.stringify(messages).length} characters`;
    if (text === 'slow') await setTimeout(500);
  }
}

const [errors, cutShort] = [[], []];
const host = await createHost({
  store: database ? postgres(database) : sqlite(folder),
  agent,
  authenticate: ({ token }) => token,
  onTurnEnd: ({ error }) => error && cutShort.push(error.message),
  onError: (error, what) => errors.push(`${what}: ${String(error)}`),
});
const server = createServer();
host.attach(server);

let peak = 0;
setInterval(() => (peak = Math.max(peak, getHeapStatistics().used_heap_size)), 5);

const CALLS = {
  /** The most that the heap has held since the last call. */
  heap() {
    const most = peak;
    globalThis.gc();
    peak = 0;
    return { most, errors, cutShort };
  },
  /** The owner's own code, sending to many sessions at once. */
  async burst({ user, count }) {
    const one = async (_, i) => {
      await host.create({ user, sessionId: `burst ${i}` });
      await host.send({ user, sessionId: `burst ${i}`, text: 'slow' });
    };
    const results = await Promise.allSettled(Array.from({ length: count }, one));
    return results.flatMap(({ reason }) => reason?.message ?? []);
  },
  async import({ user, sessionId, count, chars }) {
    function* messages() {
      for (let i = 0; i < count; i++) {
        const parts = [{ type: 'text', text: String(i).padEnd(chars, 'x') }];
        yield { id: `m${i}`, role: i % 2 ? 'assistant' : 'user', parts };
      }
    }
    await host.import({ user, sessionId, messages: ReadableStream.from(messages()) });
  },
};

async function answer({ id, name, params }) {
  process.send({ id, result: await CALLS[name](params) });
}

process.on('message', (call) => void answer(call));
process.on('disconnect', () => process.exit());
process.send({ id: 'port', result: await listen(server) });
