// 1,000 connected users, of whom 200 have a turn that streams 50 pieces a second.
import { setTimeout as sleep } from 'node:timers/promises';
import { interleave, quantile } from '../rig/rounds.ts';
import { atMost } from '../targets.ts';
import { counting } from './counts.ts';
import { connectMany, withServers } from './rig.ts';
import { PIECES_PER_SECOND, stamp } from './work.ts';

const USERS = 1000;
/** Turns begin over this time, which is left out of the figures, as is their end. */
const RAMP_SECONDS = 4;

// The Host begins a commit at most this often.
const FLOOR = { everyMs: 10 };

const ON_POSTGRES = {
  Host: {},
  floor: { floor: FLOOR },
  'floor, as fast as it can': { floor: { everyMs: 0 } },
  'Host, read on a second node': { nodes: 2 },
};

const ON_SQLITE = { Host: { store: 'sqlite' }, floor: { store: 'sqlite', floor: FLOOR } };

export const load = (postgres, options) => compare(postgres, ON_POSTGRES, options);

export async function loadOnSqlite(postgres, options) {
  const lines = await compare(postgres, ON_SQLITE, options);
  return lines.map((line) => ({ ...line, label: `on SQLite, ${line.label}` }));
}

async function compare(postgres, setups, { quick, verbose, turns }) {
  const seconds = quick ? 6 : 20;
  const names = Object.keys(setups);
  const result = await interleave(names, { rounds: quick ? 1 : 3, verbose }, (name) =>
    withServers(postgres, setups[name], (rig) => stream(rig, turns, seconds)),
  );
  const each = (figure, label, unit) =>
    names.flatMap((name) => {
      const value = result[figure]?.[name];
      return value === undefined ? [] : { label: `${label}: ${name}`, unit, value };
    });
  const { p95, early, late } = result;
  return [
    ...each('p95', `${turns} turns, piece to client, p95`, 'ms'),
    { label: 'the Host’s p95', ...atMost(2, 'floor', p95.Host, p95.floor) },
    { label: 'the Host’s backlog: last third', ...atMost(1.5, 'first', late.Host, early.Host) },
    ...each('cpu', 'share of a core, nodes only', '%'),
    ...each('commits', 'commits', 'a second'),
    ...each('notifications', 'notifications', 'a second'),
    ...each('logBytes', 'write-ahead log', 'KB a second'),
  ];
}

async function stream({ servers, sql }, turns, seconds) {
  const readers = (await connectMany(servers.at(-1), USERS)).slice(0, turns);
  const senders = servers.length > 1 ? await connectMany(servers[0], turns) : readers;
  const turnSeconds = seconds + 2 * RAMP_SECONDS;
  const samples = [];
  const finished = readers.map((reader) => hear(reader, turnSeconds * PIECES_PER_SECOND, samples));
  await Promise.all(readers.map((reader, index) => reader.open(`s${index}`)));

  await Promise.all(
    senders.map(async (sender, index) => {
      await sleep((1000 * RAMP_SECONDS * index) / turns);
      await sender.send(`s${index}`, `timedPieces ${turnSeconds}`);
    }),
  );
  await sleep(1000);
  const cpuMs = async () =>
    (await Promise.all(servers.map((s) => s.usage()))).reduce((sum, u) => sum + u.cpuMs, 0);
  const [from, cpuBefore] = [stamp(), await cpuMs()];
  const counts = sql
    ? await counting(sql, () => sleep(1000 * seconds))
    : await sleep(1000 * seconds);
  const [to, cpuAfter] = [stamp(), await cpuMs()];
  await Promise.all(finished);

  const third = (to - from) / 3;
  const p95 = (start, end) =>
    quantile(
      samples.filter(([due]) => due >= start && due < end).map(([, delayMs]) => delayMs),
      0.95,
    );
  const perSecond = (count) => (count * 1e6) / (to - from);
  return {
    p95: p95(from, to),
    early: p95(from, from + third),
    late: p95(to - third, to),
    cpu: perSecond(cpuAfter - cpuBefore) / 10,
    ...(counts && {
      commits: perSecond(counts.commits),
      notifications: perSecond(counts.notifications),
      logBytes: perSecond(counts.logBytes) / 1000,
    }),
  };
}

/** Notes when each piece first arrives, and resolves once all have. */
export function hear(client, expected, samples) {
  let [last, count] = [0, 0];
  return new Promise((resolve, reject) => {
    const patienceMs = 60_000 + (2000 * expected) / PIECES_PER_SECOND;
    const timer = setTimeout(() => reject(new Error(`Only ${count} pieces came.`)), patienceMs);
    client.onEvent = (frame) => {
      const now = stamp();
      for (const [, digits] of frame.matchAll(/@(\d+);/g)) {
        const due = Number(digits);
        if (due <= last) continue;
        last = due;
        samples.push([due, (now - due) / 1000]);
        if (++count === expected) resolve(clearTimeout(timer));
      }
    };
  });
}
