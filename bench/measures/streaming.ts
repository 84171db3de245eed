// From the Host's frame to a subscriber in another tab.
import { setTimeout as pause } from 'node:timers/promises';
import { sessionIds, startHost } from '../rig/host.ts';
import { CONTENDERS, settle } from '../rig/rig.ts';
import { interleave, median, quantile, repeatUntil } from '../rig/rounds.ts';
import { atMost, ours } from '../targets.ts';
import { PAGE_ROWS, ROW_PIECES } from '../workload.ts';

const TABS = 5;
const HISTORY_ROWS = 10_000;
const CATCHING_UP = Array.from({ length: 10 }, (_, index) => `caught-up-${index}`);
/** More than any machine downloads while one reply streams. */
const DOWNLOADS = Array.from({ length: 100 }, (_, index) => `download-${index}`);

/** Until `streaming` ends, a tab downloads histories, and ten turns a second end in no tab's sight. */
async function keepBusy(host, tab, streaming) {
  const asked = () => CATCHING_UP.reduce((sum, id) => sum + host.requests(id), 0);
  const before = asked();
  await Promise.all([
    repeatUntil(streaming, (count) => tab.call('download', DOWNLOADS[count])),
    repeatUntil(streaming, (count) => {
      host.endTurn(CATCHING_UP[count % CATCHING_UP.length], PAGE_ROWS / 2);
      return pause(100);
    }),
  ]);
  if (asked() === before) throw new Error('No session was caught up.');
}

/**
 * Resolves the delays in ms, for each update in order those of every session and tab. With `disk`,
 * they are those of one tab that reads the disk behind the worker's back.
 */
async function stream(rig, name, { sessions, size, perSecond, seconds, busy, disk }) {
  const ids = sessionIds(sessions);
  const all = busy ? [...DOWNLOADS, ...CATCHING_UP, ...ids] : ids;
  const host = await startHost(new Map(all.map((id) => [id, HISTORY_ROWS])));
  const contender = rig.enter(name, host);
  const updates = Math.round(perSecond * seconds);
  const shape = { firstRow: HISTORY_ROWS, pieces: ROW_PIECES };
  const expected = { ...shape, atLeast: size, updates };

  const tabs = await contender.tabs(disk ? 1 : TABS);
  if (disk) tabs.push(...(await contender.tabs(1, { source: 'disk' })));
  for (const tab of tabs) await tab.call('watch', ids, { ...shape, size });
  await settle();
  const streaming = host.stream(ids, { updates, perSecond, pieces: ROW_PIECES });
  if (busy) await keepBusy(host, tabs[0], streaming);
  const sentAt = await streaming;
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
  const variants = { wide: { size: HISTORY_ROWS }, busy: { busy: true }, disk: { disk: true } };
  const { p50, p95 } = await interleave(
    [...CONTENDERS.filter((name) => name !== 'chunked'), ...Object.keys(variants)],
    { rounds: quick ? 3 : 5, verbose },
    async (name, round) => {
      // It has no target, and a timer decides it.
      if (name === 'disk' && round > 0) return {};
      const options = { sessions: 1, size: 100, perSecond: 50, seconds, ...variants[name] };
      const all = await stream(rig, name in variants ? 'throughline' : name, options);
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
      targets: [atMost(1.5, 'floor', p95.throughline, p95.floor)],
    },
    { label: 'Host to another tab, median', unit: 'ms', figures: p50 },
    ours('Host to disk, p95', 'ms', p95.disk),
    {
      label: 'With a 10,000-row window, p95',
      unit: 'ms',
      figures: { throughline: p95.wide },
      targets: [atMost(1.3, '100 rows', p95.wide, p95.throughline)],
    },
    ours(
      'During catch-up and a download, p95',
      'ms',
      p95.busy,
      atMost(1.5, 'at rest', p95.busy, p95.throughline),
    ),
  ];
}

export async function load(rig, { quick, verbose }) {
  const perSecond = 100;
  const options = { sessions: 20, size: 100, perSecond, seconds: quick ? 6 : 30 };
  const { p95, growth } = await interleave(
    ['throughline', 'floor'],
    { rounds: quick ? 1 : 5, verbose },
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
