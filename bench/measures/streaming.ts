// From the Host's frame to a subscriber in another tab.
import { sessionIds, startHost } from '../rig/host.ts';
import { CONTENDERS, settle } from '../rig/rig.ts';
import { interleave, median, quantile } from '../rig/rounds.ts';
import { atMost } from '../targets.ts';
import { ROW_PIECES } from '../workload.ts';

const TABS = 5;
const HISTORY_ROWS = 10_000;

/** Resolves the delays in ms, for each update in order those of every session and tab. */
async function stream(rig, name, { sessions, size, perSecond, seconds }) {
  const ids = sessionIds(sessions);
  const host = await startHost(new Map(ids.map((id) => [id, HISTORY_ROWS])));
  const contender = rig.enter(name, host);
  const updates = Math.round(perSecond * seconds);
  const shape = { firstRow: HISTORY_ROWS, pieces: ROW_PIECES };
  const expected = { ...shape, atLeast: size, updates };

  const tabs = await contender.tabs(TABS);
  for (const tab of tabs) await tab.call('watch', ids, { ...shape, size });
  await settle();
  const sentAt = await host.stream(ids, { updates, perSecond, pieces: ROW_PIECES });
  await settle(500);
  const shownAt = [];
  for (const tab of tabs) shownAt.push(await tab.call('shownAt', expected));
  // A backlog of writes would be one too. The floor stores nothing that it relays.
  if (name !== 'floor') for (const id of ids) await tabs[0].call('checkStored', id, expected, 3000);
  await contender.leave();
  host.close();

  // The first tab holds a peer's socket, and shares its process with a worker.
  return Array.from({ length: updates }, (_, update) =>
    shownAt
      .slice(1)
      .flatMap((times) => ids.map((_id, index) => times[index][update] - sentAt[index][update])),
  );
}

export async function latency(rig, { quick, verbose }) {
  const WARM_UP = 25;
  const seconds = quick ? 2.5 : 4.5;
  const { p50, p95 } = await interleave(
    [...CONTENDERS, 'wide'],
    { rounds: quick ? 3 : 5, verbose },
    async (name) => {
      const [contender, size] = name === 'wide' ? ['throughline', HISTORY_ROWS] : [name, 100];
      const all = await stream(rig, contender, { sessions: 1, size, perSecond: 50, seconds });
      const delays = all.slice(WARM_UP).flat();
      return { p50: median(delays), p95: quantile(delays, 0.95) };
    },
  );
  return [
    {
      label: 'Host to another tab, p95',
      unit: 'ms',
      figures: p95,
      charted: 'lower',
      targets: [
        atMost(1.5, 'floor', p95.throughline, p95.floor),
        atMost(0.2, 'best peer', p95.throughline, Math.min(p95.dexie, p95.rxdb)),
      ],
    },
    { label: 'Host to another tab, median', unit: 'ms', figures: p50 },
    {
      label: 'With a 10,000-row window, p95',
      unit: 'ms',
      figures: { throughline: p95.wide },
      targets: [atMost(1.3, '100 rows', p95.wide, p95.throughline)],
    },
  ];
}

export async function load(rig, { quick, verbose }) {
  const perSecond = 100;
  const options = { sessions: 20, size: 100, perSecond, seconds: quick ? 6 : 30 };
  const { p95, growth } = await interleave(
    ['throughline', 'floor'],
    { rounds: quick ? 3 : 5, verbose },
    async (name) => {
      const delays = await stream(rig, name, options);
      const sixth = delays.length / 6;
      return {
        p95: quantile(delays.flat(), 0.95),
        growth: median(delays.slice(-sixth).flat()) - median(delays.slice(0, sixth).flat()),
      };
    },
  );
  return [
    {
      label: '20 sessions streaming, p95',
      unit: 'ms',
      figures: p95,
      targets: [atMost(5, 'floor', p95.throughline, p95.floor)],
    },
    {
      label: '20 sessions streaming, growth of the delay',
      unit: 'ms',
      figures: growth,
      targets: [atMost(1, 'update interval', growth.throughline, 1000 / perSecond)],
    },
  ];
}
