// Costs that must grow no faster than the job: each is taken at two sizes.
import { setTimeout as pause } from 'node:timers/promises';
import { cpuMs, meterDisk } from '../rig/meter.ts';
import { settle, untilWritten, withSessions, WITHOUT_CATCH_UP } from '../rig/rig.ts';
import { interleave } from '../rig/rounds.ts';
import { atMost, ours } from '../targets.ts';
import { PAGE_ROWS, PIECE_CHARS } from '../workload.ts';

/** `measure(stream, contender, tab)` decides what to count while a reply streams and is saved. */
export function streaming(rig, { chars, perSecond }, measure) {
  return withSessions(rig, 1, async ({ ids, host, contender }) => {
    const pieces = chars / PIECE_CHARS;
    const shape = { firstRow: PAGE_ROWS, pieces, updates: pieces, atLeast: PAGE_ROWS };
    const [tab] = await contender.tabs(1);
    await tab.call('watch', ids, { ...shape, size: PAGE_ROWS });
    await untilWritten(tab);
    await settle();
    const stream = async () => {
      await host.stream(ids, { ...shape, perSecond });
      await untilWritten(tab);
    };
    const figures = await measure(stream, contender, tab);
    await tab.call('shownAt', shape);
    await tab.call('checkStored', ids[0], shape);
    return figures;
  });
}

export async function reply(rig, { quick, verbose }) {
  const perSecond = 2500;
  const REPLIES = { short: { chars: 100_000, perSecond }, long: { chars: 1_000_000, perSecond } };
  const { cpu } = await interleave(
    Object.keys(REPLIES),
    { rounds: quick ? 1 : 3, verbose },
    (size) => streaming(rig, REPLIES[size], async (stream) => ({ cpu: await cpuMs(rig, stream) })),
  );
  // Apart from the CPU, since weighing what is read takes some.
  const { read } = await interleave(Object.keys(REPLIES), { rounds: 1, verbose }, (size) =>
    streaming(rig, REPLIES[size], async (stream, contender) => {
      const worker = await contender.worker();
      const counts = await meterDisk(worker);
      await stream();
      return counts().finally(worker.detach);
    }),
  );
  return [
    ours('A 1 MB reply, CPU', 'ms', cpu.long, atMost(12, '100 KB reply', cpu.long, cpu.short)),
    ours(
      'A 1 MB reply, read from disk',
      'bytes',
      read.long,
      atMost(12, '100 KB reply', read.long, read.short),
    ),
  ];
}

async function cpuOfListEvent(rig, { ids, host, contender }) {
  const EVENTS = 100;
  const [tab] = await contender.tabs(1);
  await tab.call('watchList');
  await tab.call('listed', ids.length, null);
  await untilWritten(tab);
  await settle();
  const idAt = (index) => ids[(index * 7919) % ids.length];
  const ms = await cpuMs(rig, async () => {
    for (let index = 0; index < EVENTS; index++) {
      host.startTurn(idAt(index));
      // Long enough that two events are not merged into one update.
      await pause(30);
    }
    await tab.call('listed', ids.length, idAt(EVENTS - 1));
  });
  return { cpu: ms / EVENTS };
}

export async function list(rig, { quick, verbose }) {
  const COUNTS = { few: 100, many: 10_000 };
  const { cpu } = await interleave(
    Object.keys(COUNTS),
    { rounds: quick ? 3 : 7, verbose },
    (size) =>
      withSessions(rig, COUNTS[size], (scene) => cpuOfListEvent(rig, scene), WITHOUT_CATCH_UP),
  );
  const target = atMost(3, 'among 100', cpu.many, cpu.few);
  return [ours('A list event among 10,000 sessions, CPU', 'ms', cpu.many, target)];
}
