// Writing history, and reading it back.
import { setTimeout as pause } from 'node:timers/promises';
import { sessionIds, startHost } from '../rig/host.ts';
import { CONTENDERS, settle } from '../rig/rig.ts';
import { interleave } from '../rig/rounds.ts';
import { atLeast, atMost } from '../targets.ts';

const ofPeers = ({ dexie, chunked, rxdb }) => [dexie, chunked, rxdb];

export async function write(rig, { quick, verbose }) {
  const ROWS = 20_000;
  const { rate } = await interleave(
    CONTENDERS,
    { rounds: quick ? 3 : 11, verbose },
    async (name) => {
      const lengths = new Map(Object.entries({ short: 100, long: ROWS }));
      const host = await startHost(lengths);
      // Its rows appear only as the clock starts, so that no catch-up gets a head start.
      lengths.set('long', 0);
      const contender = rig.enter(name, host);
      const [tab] = await contender.tabs(1);
      // The socket and the database are open before the clock starts.
      await tab.call('download', 'short');
      await settle();
      lengths.set('long', ROWS);
      const ms = await tab.call('download', 'long');
      await tab.call('checkStored', 'long', { atLeast: ROWS, firstRow: ROWS }, 0);
      await contender.leave();
      host.close();
      return { rate: (1000 * ROWS) / ms };
    },
  );
  return [
    {
      label: '20,000 rows from pages to disk',
      unit: 'rows/s',
      figures: rate,
      charted: 'higher',
      targets: [
        atLeast(1, 'best peer', rate.throughline, Math.max(...ofPeers(rate))),
        atLeast(0.7, 'floor', rate.throughline, rate.floor),
      ],
    },
  ];
}

/** Every contender stores these sessions. Then the Host goes down, so rows can only come from disk. */
async function seed(rig, lengths) {
  const others = sessionIds(100).map((id) => [id, 0]);
  const host = await startHost(new Map([...Object.entries(lengths), ...others]));
  const contenders = {};
  for (const name of CONTENDERS) {
    contenders[name] = rig.enter(name, host);
    const [tab] = await contenders[name].tabs(1);
    for (const id of Object.keys(lengths)) await tab.call('download', id);
  }
  await settle(10_000);
  host.goDown();
  async function leave() {
    for (const name of CONTENDERS) await contenders[name].leave();
    host.close();
  }
  return { host, contenders, leave };
}

export async function open(rig, { quick, verbose }) {
  const lengths = { first: 100, second: 100, short: 1000, long: quick ? 20_000 : 100_000 };
  const { contenders, leave } = await seed(rig, lengths);
  // The tab that did the storing stays open, and keeps the worker running.
  const tabs = {};
  for (const name of CONTENDERS) [tabs[name]] = await contenders[name].tabs(1);

  const { short, long } = await interleave(
    CONTENDERS,
    // A session that was just left stays in the worker's memory for a while, and must not be timed.
    { rounds: quick ? 7 : 25, verbose, beforeRound: () => tabs.throughline.call('rested') },
    async (name, round) => {
      // A new page, as the peers would answer a repeated query from memory.
      await tabs[name].goto(contenders[name].url());
      const timed = round % 2 ? ['short', 'long'] : ['long', 'short'];
      const figures = {};
      for (const id of ['first', 'second', ...timed]) {
        figures[id] = await tabs[name].call('open', id, lengths[id]);
        await (id === 'first' ? settle(300) : pause(20));
      }
      return figures;
    },
  );
  await leave();
  return [
    {
      label: `Open the newest 100 of ${lengths.long.toLocaleString('en')} rows`,
      unit: 'ms',
      figures: long,
      charted: 'lower',
      targets: [
        atMost(1, 'best peer', long.throughline, Math.min(...ofPeers(long))),
        atMost(1.2, '1,000 rows', long.throughline, short.throughline),
      ],
    },
    { label: 'Open the newest 100 of 1,000 rows', unit: 'ms', figures: short },
  ];
}

function aheadOfPeers(times) {
  return atMost(0.9, 'best peer', times.throughline, Math.min(...ofPeers(times)));
}

export async function cold(rig, { quick, verbose }) {
  const ROWS = 1000;
  const { host, contenders, leave } = await seed(rig, { stored: ROWS });
  for (const name of CONTENDERS) await contenders[name].closeTabs();

  const trial = async (name) => {
    const tab = await contenders[name].blankTab();
    await settle();
    await tab.goto(contenders[name].url({ cold: 'stored' }));
    const figures = await tab.call('cold', ROWS);
    await contenders[name].closeTabs();
    return figures;
  };
  const { sinceStart, sinceNavigation } = await interleave(
    CONTENDERS,
    { rounds: quick ? 9 : 25, verbose, beforeRound: rig.restart },
    trial,
  );

  host.comeUp();
  const { online } = await interleave(
    ['painted', 'unpainted'],
    { rounds: quick ? 3 : 11, verbose },
    async (kind) => {
      await rig.restart();
      const tab = await contenders.throughline.blankTab();
      await settle();
      await tab.goto(contenders.throughline.url({ cold: 'stored', [kind]: true }));
      const figures = { online: await tab.call('untilOnline') };
      await contenders.throughline.closeTabs();
      return figures;
    },
  );
  await leave();
  return [
    {
      label: 'Cold offline start to the first rows',
      unit: 'ms',
      figures: sinceStart,
      charted: 'lower',
      targets: [aheadOfPeers(sinceStart)],
    },
    {
      label: 'The same, with loading the page',
      unit: 'ms',
      figures: sinceNavigation,
      targets: [aheadOfPeers(sinceNavigation)],
    },
    { label: 'Cold start to online', unit: 'ms', figures: { throughline: online.painted } },
    {
      label: 'The same, without the first paint',
      unit: 'ms',
      figures: { throughline: online.unpainted },
    },
  ];
}
