// One user pushes every limit at once, against a Host with a heap of 512 MB.
// Run: npx tsx bench/host/hostile.ts [--check] [--quick] [sqlite] [postgres]
import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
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
  const other = await connect(host, 'ann');
  const alone = await timeTurns(other, 'hi', (done) => done < 10);
  const script = await bundled(join(import.meta.dirname, 'hostile-user.ts'));
  const hostile = fork(script, [JSON.stringify({ port: host.port, user: USER })]);
  await once(hostile, 'message');
  function during(phase) {
    const over = AbortSignal.timeout(values.quick ? 10_000 : 30_000);
    return timeTurns(other, 'hi', () => !over.aborted).then((all) => [phase, all]);
  }
  const phases = [await during('while agents flood')];
  let refused = [];
  void host.call('burst', { user: USER, count: 2100 }).then((messages) => (refused = messages));
  phases.push(await during('with 2,100 sends at once too'));
  const { most, errors, cutShort } = await host.call('heap');
  hostile.send([...refused, ...cutShort]);
  const [counts] = await once(hostile, 'message');
  hostile.disconnect();
  const named = Object.entries(counts)
    .map(([name, count]) => `${name} × ${String(count)}`)
    .join(', ');
  const turns = phases.map(([phase, all]) => {
    const [median, worst] = [0.5, 1].map((q) => quantile(all, q) / quantile(alone, 0.5));
    const figure = `${median.toFixed(1)} × alone at the median, ${worst.toFixed(1)} × at worst`;
    return [`another user's turn ${phase}`, figure, '3 ×', median <= 3];
  });
  return [
    ...turns,
    ['largest heap, garbage included', `${(most / MIB).toFixed(0)} MiB`],
    ['refusals', named, 'each names its limit', !named.includes('unnamed')],
    ['errors', [...new Set(errors)].join('; ') || 'none', 'none', errors.length === 0],
  ];
}

/** Fills each limit that the siege is paced too much to reach, and times the request past it. */
async function refusals(host) {
  const client = await connect(host, USER);
  await client.open('full');
  const past = {
    async fileBytes() {
      const put = (file) => client.ask('put', { session: 'full', file, size: 25 * MIB, start: 0 });
      for (let i = 0; i < 40; i++) await put(`f${i}`);
      return () => put('one more');
    },
    historyFileBytes() {
      const file = { type: 'file', mediaType: 'image/png', size: 25 * MIB };
      const parts = ['f0', 'f1', 'f2'].map((id) => ({ ...file, id, ref: id, name: id }));
      return () => client.ask('send', { session: 'full', prompt: { id: randomUUID(), parts } });
    },
    async pendingPrompts() {
      for (let i = 0; i < 2000; i++) await client.send('full', 'hang');
      return () => client.send('full', 'one more');
    },
    async sessions() {
      for (let i = 1; i < 20_000; i++) await client.ask('create', { session: `s${i}` });
      return () => client.ask('create', { session: 'one more' });
    },
    async textBytes() {
      await host.call('import', { user: 'ann', sessionId: 'long', count: 1072, chars: 1e6 });
      const ann = await connect(host, 'ann');
      return () => ann.send('long', 'x'.repeat(2 * MIB));
    },
  };
  const lines = [];
  for (const [name, fill] of Object.entries(past)) {
    const ask = await fill();
    const startedAt = performance.now();
    const refusal = await ask().then(
      () => 'taken',
      ({ message }) => message,
    );
    const ms = performance.now() - startedAt;
    const named = refusal.includes(`limits.${name}`);
    const figure = named ? `${ms.toFixed(0)} ms` : refusal;
    lines.push([`a request past \`${name}\``, figure, 'named, in 250 ms', named && ms <= 250]);
  }
  return lines;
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
    for (const measure of [siege, refusals, growth]) {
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
