// One user pushes every limit at once, against a Host with a heap of 512 MB.
// Run: npx tsx bench/host/hostile.ts [--check] [--quick] [sqlite] [postgres]
import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { WebSocket } from 'ws';
import { startPostgres } from '../../test/server/postgres.ts';
import { bundled } from '../../test/support/bundled.ts';
import { connect, turn } from './rig.ts';

const MIB = 1024 * 1024;
const USER = 'mallory';

const flag = { type: 'boolean' };
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { check: flag, quick: flag },
});
const stores = positionals.length > 0 ? positionals : ['sqlite', 'postgres'];
const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const quantile = (all, q) => all.toSorted((a, b) => a - b)[Math.floor((all.length - 1) * q)];

async function withHost(database, use) {
  const folder = await mkdtemp(join(tmpdir(), 'throughline-bench-'));
  const script = await bundled(join(import.meta.dirname, 'hostile-process.ts'));
  const child = fork(script, [JSON.stringify({ database, folder })], {
    execArgv: ['--expose-gc', '--max-old-space-size=512'],
  });
  const exit = once(child, 'exit');
  const waiting = new Map();
  child.on('message', ({ id, result }) => waiting.get(id)(result));
  const answerTo = (id) => new Promise((resolve) => waiting.set(id, resolve));
  function call(name, params) {
    const id = randomUUID();
    child.send({ id, name, params });
    return answerTo(id);
  }
  try {
    const died = exit.then(() => Promise.reject(new Error('The Host has died.')));
    return await Promise.race([answerTo('port').then((port) => use({ port, call })), died]);
  } finally {
    child.kill('SIGKILL');
    await exit;
    await rm(folder, { recursive: true });
  }
}

/** Counts the limits that refusals, notices and closed sockets have named. */
class Refusals extends Map {
  note(text) {
    const name = /limits\.\w+/.exec(text)?.[0] ?? `unnamed: ${text}`;
    this.set(name, (this.get(name) ?? 0) + 1);
  }
}

/** A client that takes refusals in its stride, and comes back when it is cut off. */
function intruder({ port }, refusals, hello = {}) {
  const replies = new Map();
  let opening;
  async function open() {
    const socket = new WebSocket(`ws://127.0.0.1:${port}/host/socket`);
    socket.on('error', () => {});
    socket.on('message', (data) => {
      const { id, error, result } = JSON.parse(data);
      if (error) refusals.note(error.message);
      replies.get(id)?.(error ? undefined : (result ?? true));
    });
    socket.on('close', (_code, reason) => {
      if (reason.length > 0) refusals.note(String(reason));
      opening = undefined;
      for (const reply of replies.values()) reply(undefined);
    });
    await once(socket, 'open');
    await request(socket, 'hello', { protocol: 1, token: USER, ...hello });
    return socket;
  }
  function request(socket, method, params) {
    if (socket.readyState !== socket.OPEN) return setTimeout(20);
    const id = randomUUID();
    socket.send(JSON.stringify({ id, method, params }));
    return new Promise((resolve) => replies.set(id, resolve)).finally(() => replies.delete(id));
  }
  const socket = () => (opening ??= open());
  async function ask(method, params, block) {
    const opened = await socket();
    if (block) opened.send(block);
    return request(opened, method, params);
  }
  const send = (session, parts) => ask('send', { session, prompt: { id: randomUUID(), parts } });
  return { socket, ask, send, say: (session, text) => send(session, [{ type: 'text', text }]) };
}

/** Four chats with four files of 25 MiB each, and one with 61 prompts of 2 MiB. */
async function fill(host, refusals) {
  const client = intruder(host, refusals, { files: true });
  const [block, size] = [Buffer.alloc(MIB, 7), 25 * MIB];
  for (const session of times(4, (i) => `files ${i}`)) {
    await client.ask('create', { session });
    for (const file of times(4, (i) => `f${i}`)) {
      for (let start = 0; start < size; start += MIB)
        await client.ask('put', { session, file, size, start }, block);
      await client.send(session, [
        { type: 'file', id: file, ref: file, name: file, mediaType: 'image/png', size },
      ]);
    }
  }
  // One character beyond Latin-1 doubles what a string takes in memory.
  await client.ask('create', { session: 'long' });
  for (let i = 0; i < 61; i++) await client.say('long', '雪'.padEnd(2 * MIB - 2, 'x'));
}

/** Each goes on until `over` aborts. */
function attacks(host, refusals, over) {
  async function repeat(hello, act, restMs = 0) {
    const client = intruder(host, refusals, hello);
    for (let i = 0; !over.aborted; i++) {
      await act(client, i);
      await setTimeout(restMs);
    }
  }
  const inNew = (text) => async (client) => {
    const session = randomUUID();
    await client.ask('create', { session });
    await client.say(session, text);
  };
  const [large, block] = ['x'.repeat(2 * MIB), Buffer.alloc(MIB, 7)];
  return [
    ...['flood', 'chatter', large].map((text) => repeat({}, inNew(text), 100)),
    repeat({}, (client, i) => client.say(i % 5 ? `files ${(i % 5) - 1}` : 'long', 'slow'), 100),
    repeat(
      { files: true },
      (client, i) => {
        const params = {
          session: 'long',
          file: `u${Math.floor(i / 25)}`,
          size: 25 * MIB,
          start: (i % 25) * MIB,
        };
        return client.ask('put', params, block);
      },
      20,
    ),
    ...times(10, () =>
      repeat({}, (client) => client.ask('slice', { text: large, first: false }), 500),
    ),
    // These ask for pages, and read none.
    ...times(100, async () => {
      const socket = await intruder(host, refusals).socket();
      socket.pause();
      const page = JSON.stringify({ id: '1', method: 'page', params: { session: 'long' } });
      for (let i = 0; i < 20; i++) socket.send(page, () => {});
    }),
    setTimeout(2000).then(async () => {
      for (const message of await host.call('burst', { user: USER, count: 2100 }))
        refusals.note(message);
    }),
  ];
}

async function timeTurns(client, text, goOn, session) {
  const all = [];
  while (goOn(all.length)) {
    const id = session ?? randomUUID();
    if (!session) await client.open(id);
    const startedAt = performance.now();
    await turn(client, id, text);
    all.push(performance.now() - startedAt);
  }
  return all;
}

async function siege(host) {
  const refusals = new Refusals();
  const other = await connect(host, 'ann');
  const alone = await timeTurns(other, 'hi', (done) => done < 10);
  await fill(host, refusals);
  const over = AbortSignal.timeout(values.quick ? 15_000 : 60_000);
  for (const attack of attacks(host, refusals, over))
    attack.catch((error) => refusals.note(error.message));
  const beside = await timeTurns(other, 'hi', () => !over.aborted);
  const { most, errors } = await host.call('heap');
  const ratio = (q) => quantile(beside, q) / quantile(alone, q);
  const named = [...refusals].map(([name, count]) => `${name} × ${count}`).join(', ');
  return [
    [
      "another user's turn, median",
      `${quantile(beside, 0.5).toFixed(0)} ms: ${ratio(0.5).toFixed(1)} × alone`,
      '3 ×',
      ratio(0.5) <= 3,
    ],
    [
      'the same, 95th percentile',
      `${quantile(beside, 0.95).toFixed(0)} ms: ${ratio(0.95).toFixed(1)} × alone`,
    ],
    ['largest heap, garbage included', `${(most / MIB).toFixed(0)} MiB`],
    ['refusals', named, 'each names its limit', !named.includes('unnamed')],
    ['errors', [...new Set(errors)].join('; ') || 'none', 'none', errors.length === 0],
  ];
}

/** A chat just past the bound, and one of ten times its size. */
async function growth(host) {
  const client = await connect(host, 'ann');
  const figures = [];
  for (const count of [700, 7000]) {
    const sessionId = `chat ${count}`;
    await host.call('import', { user: 'ann', sessionId, count, chars: 50_000 });
    await host.call('heap');
    const ms = quantile(await timeTurns(client, 'more', (done) => done < 7, sessionId), 0.5);
    figures.push({ ms, heap: (await host.call('heap')).most });
  }
  const [time, heap] = ['ms', 'heap'].map((name) => figures[1][name] / figures[0][name]);
  return [
    [
      'a turn in a chat of 350 MB, to one of 35 MB',
      `${figures[1].ms.toFixed(0)} ms: ${time.toFixed(1)} ×`,
      '1.5 ×',
      time <= 1.5,
    ],
    [
      'its largest heap',
      `${(figures[1].heap / MIB).toFixed(0)} MiB: ${heap.toFixed(1)} ×`,
      '1.5 ×',
      heap <= 1.5,
    ],
  ];
}

const postgres = stores.includes('postgres') ? await startPostgres({ durable: true }) : undefined;
try {
  console.log('| store | measure | figure | target | met |\n| --- | --- | --- | --- | --- |');
  for (const store of stores) {
    for (const measure of [siege, growth]) {
      const database = store === 'postgres' ? await postgres.createDatabase() : undefined;
      for (const [label, figure, target = '', met] of await withHost(database, measure)) {
        console.log(
          `| ${store} | ${label} | ${figure} | ${target} | ${target && (met ? 'yes' : 'NO')} |`,
        );
        if (values.check && met === false) process.exitCode = 1;
      }
    }
  }
} finally {
  await postgres?.stop();
}
// The intruders' sockets are still trying to come back.
process.exit();
