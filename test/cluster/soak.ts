// Fifty users send prompts to three nodes, and ten answer approvals, while faults strike the nodes and
// the database. A seed fixes the order of the faults, and the prompts. The timing is the machine's.
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import pg from 'pg';
import { Random } from '../sim/random.ts';
import { Approver } from './approver.ts';
import { audit, countNotices } from './audit.ts';
import { readRows, textOf } from './client.ts';
import { start } from './cluster.ts';
import { User } from './user.ts';

const USERS = 50;
const APPROVERS = 10;
const LEASE_MS = 1500;
const SETTLE_MS = 60_000;

const FAULTS = {
  async kill({ node }) {
    await node.kill();
    await sleep(LEASE_MS / 2);
    await node.start();
  },
  async deploy({ node }) {
    await node.close();
    await node.start();
  },
  async freeze({ node }) {
    node.freeze();
    await sleep(3 * LEASE_MS);
    node.resume();
  },
  async 'cut notifications'({ cluster }) {
    const client = new pg.Client(cluster.database);
    await client.connect();
    const cut = () =>
      client.query(
        `SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'throughline listener'`,
      );
    const found = await eventually(async () => (await cut()).rowCount > 0);
    await client.end();
    if (!found) throw new Error('No node listens for notifications.');
  },
  'restart the database': ({ cluster }) => cluster.restartDatabase(),
};

/** Each round has each of `faults` once, in a random order. Resolves the problems, and counts. */
export async function soak({ seed, rounds, script, pooled, ...options }) {
  const { faults = Object.keys(FAULTS), settleMs = SETTLE_MS } = options;
  const random = new Random(seed);
  const cluster = await start({ leaseMs: LEASE_MS, seed, script, pooled });
  const life = new AbortController();
  setMaxListeners(0, life.signal);
  const users = Array.from({ length: USERS }, (_, index) => new User(cluster.url, `u${index}`));
  let sending = true;

  async function keepSending(user, index) {
    const own = new Random(seed * USERS + index);
    while (sending) {
      // Often two or three in a row, which queue behind each other.
      await sleep(own.chance(0.4) ? 0 : own.int(0, 6000));
      if (sending) await user.send(own.int(1, 40), life.signal);
    }
  }

  const end = new AbortController();
  const approvers = Array.from({ length: options.approvers ?? APPROVERS }, (_, index) => {
    return new Approver(cluster, `a${index}`, new Random(seed * APPROVERS + index), end.signal);
  });

  /** It ends with a request that waits. */
  async function keepApproving(approver, index) {
    for (await approver.ask(); sending; await approver.ask()) {
      await sleep(index * 400);
      await approver.answer();
    }
  }

  const watchers = users.map((user) => user.watch(life.signal));
  const senders = [...users.map(keepSending), ...approvers.map(keepApproving)];
  try {
    for (let round = 0; round < rounds; round++) {
      for (const left = [...faults]; left.length > 0;) {
        const [fault] = left.splice(random.int(0, left.length - 1), 1);
        await sleep(random.int(1000, 2500));
        await FAULTS[fault]({ cluster, node: await nextToBegin(cluster) });
      }
    }
    sending = false;
    await Promise.race([Promise.all(senders), sleep(settleMs, undefined, { ref: false })]);
    await eventually(() => users.every(isSettled), settleMs);
    const verdict = await judge(cluster, users, life, settleMs);
    // The last requests have waited through the death of every node.
    const answers = Promise.all(approvers.map((approver) => approver.answer()));
    await Promise.race([answers, sleep(settleMs, undefined, { ref: false })]);
    const turns = await cluster.turns();
    for (const approver of approvers) verdict.problems.push(...(await approver.audit(turns)));
    return { ...verdict, tools: turns.filter(({ text }) => text === 'tool').length };
  } finally {
    sending = false;
    life.abort();
    end.abort();
    await Promise.all([...watchers, ...senders]);
    await cluster.stop();
  }
}

/** The next node to begin a turn, so that a fault has something to interrupt. */
async function nextToBegin(cluster) {
  const { length } = await cluster.turns();
  await eventually(async () => (await cluster.turns()).length > length);
  const { node } = (await cluster.turns()).at(-1);
  return cluster.nodes.find(({ name }) => name === node);
}

function isSettled({ rows, sent, summary }) {
  const shown = [...rows.values()];
  const prompts = shown.filter(({ role }) => role === 'user');
  return prompts.length >= sent.length && !summary?.running && !shown.some((row) => row.streaming);
}

async function judge(cluster, users, life, settleMs) {
  const copyOf = (user) =>
    [...user.rows.values()].toSorted((a, b) => (a.key < b.key ? -1 : 1)).map(essence);
  const readAll = () => Promise.all(users.map(({ name, id }) => readRows(cluster.url, name, id)));
  const agrees = (rows, index) => isDeepStrictEqual(copyOf(users[index]), rows.map(essence));
  // A missed notification may cost a delay.
  await eventually(async () => (await readAll()).every(agrees), settleMs / 4);
  life.abort();
  // New processes know nothing but what is in the database.
  await cluster.kill();
  await cluster.restart();
  const [stored, turns] = [await readAll(), await cluster.turns()];

  const problems = users.flatMap((user, index) => {
    const run = turns.filter(({ session }) => session === user.id).map(({ text }) => text);
    const found = [...user.problems, ...audit({ sent: user.sent, run, rows: stored[index] })];
    if (!agrees(stored[index], index)) found.push('The live transcript differs from the database.');
    if (user.summary?.running !== false) found.push('The list still says that it runs.');
    return found.map((problem) => `${user.name}: ${problem}`);
  });
  for (const answer of (await cluster.neighbour?.stop()) ?? []) {
    problems.push(`The app beside the Host got another answer: ${answer}`);
  }
  return {
    problems: [...cluster.nodes.flatMap(({ crashes }) => crashes), ...problems],
    prompts: users.flatMap(({ sent }) => sent).length,
    interrupted: countNotices(stored.flat()),
    nodes: new Set(turns.map(({ node }) => node)).size,
    errors: cluster.nodes.flatMap(({ errors }) => errors),
  };
}

const essence = (row) => [row.id, row.key, row.role, textOf(row), Boolean(row.streaming)];

async function eventually(condition, withinMs = SETTLE_MS) {
  for (const end = Date.now() + withinMs; Date.now() < end; await sleep(250)) {
    if (await condition()) return true;
  }
  return false;
}
