// Bytes and memory. These hardly vary, so each is taken once.
import { setTimeout as pause } from 'node:timers/promises';
import { ADAPTERS, tabBytes, workerBytes } from '../rig/bundle.ts';
import { meterDisk } from '../rig/meter.ts';
import { untilWritten, withSessions, WITHOUT_CATCH_UP } from '../rig/rig.ts';
import { atMost, none, ours } from '../targets.ts';
import { PAGE_ROWS, ROW_PIECES } from '../workload.ts';
import { streaming } from './growth.ts';

const line = (label, bytes, ...targets) => ours(label, 'bytes', bytes, ...targets);

/** The bytes that reach `tab` and the disk because of `action`. */
async function weighing(contender, tab, action) {
  await untilWritten(tab);
  const worker = await contender.worker();
  const counts = await meterDisk(worker);
  await tab.call('weighPatches');
  await action();
  await untilWritten(tab);
  const bytes = { tab: await tab.call('patchBytes'), disk: (await counts()).written };
  await worker.detach();
  if (bytes.tab === 0 || bytes.disk === 0) throw new Error('The change was not weighed.');
  return bytes;
}

function fromHost(rig, tabCount) {
  async function count({ ids: [id], host, contender }) {
    const shape = { firstRow: PAGE_ROWS, pieces: ROW_PIECES, updates: 200 };
    const tabs = await contender.tabs(tabCount);
    for (const tab of tabs) {
      await tab.call('watchList');
      await tab.call('watch', [id], { ...shape, size: PAGE_ROWS });
    }
    await host.stream([id], { ...shape, perSecond: 200 });
    for (const tab of tabs) await tab.call('shownAt', { ...shape, atLeast: PAGE_ROWS });
    return host.bytes();
  }
  return withSessions(rig, 100, count, WITHOUT_CATCH_UP);
}

function reply(rig, chars) {
  return streaming(rig, { chars, perSecond: 500 }, (stream, contender, tab) =>
    weighing(contender, tab, stream),
  );
}

function statusChange(rig, count) {
  async function weighChange({ ids, host, contender }) {
    const [tab] = await contender.tabs(1);
    await tab.call('watchList');
    await tab.call('listed', count, null);
    const bytes = await weighing(contender, tab, async () => {
      host.startTurn(ids[count / 2]);
      await tab.call('listed', count, ids[count / 2]);
    });
    return bytes.tab + bytes.disk;
  }
  return withSessions(rig, count, weighChange, WITHOUT_CATCH_UP);
}

export async function bytes(rig) {
  const [one, twelve] = [await fromHost(rig, 1), await fromHost(rig, 12)];
  const [short, long] = [await reply(rig, 20_000), await reply(rig, 200_000)];
  const [few, many] = [await statusChange(rig, 100), await statusChange(rig, 10_000)];
  return [
    line('From the Host with 12 tabs', twelve, atMost(1.05, 'one tab', twelve, one)),
    line('A 200 KB reply, to a tab', long.tab, atMost(12, '20 KB reply', long.tab, short.tab)),
    line('A 200 KB reply, to disk', long.disk, atMost(12, '20 KB reply', long.disk, short.disk)),
    line('A status change among 10,000 sessions', many, atMost(1, 'among 100', many, few)),
  ];
}

export function back(rig) {
  return withSessions(rig, 1, async ({ ids: [id], host, contender }) => {
    const [tab] = await contender.tabs(1);
    await tab.call('watchList');
    await tab.call('listed', 1, null);
    await tab.call('rested');
    const worker = await contender.worker();
    const meters = [await meterDisk(worker), await meterDisk(tab)];
    async function visit() {
      const ms = await tab.call('stay', id, PAGE_ROWS);
      const [inWorker, inTab] = await Promise.all(meters.map((counts) => counts()));
      return { ms, requests: host.requests(id), reads: inWorker.reads + inTab.reads };
    }
    const asked = host.requests(id);
    const first = await visit();
    if (first.requests === asked || first.reads === 0) throw new Error('Nothing was counted.');
    await pause(20);
    const second = await visit();
    await worker.detach();
    const [requests, reads] = [second.requests - first.requests, second.reads - first.reads];
    return [
      ours('Back to a session just left', 'ms', second.ms),
      ours('The same, asked of the Host', 'requests', requests, none(requests)),
      ours('The same, asked of the disk', 'reads', reads, none(reads)),
    ];
  });
}

export function heap(rig) {
  return withSessions(rig, 1000, async ({ ids, contender }) => {
    const [tab] = await contender.tabs(1);
    await tab.call('watchList');
    await tab.call('listed', ids.length, null);
    const worker = await contender.worker();
    async function heapAfter(visited) {
      await tab.call('visit', visited, PAGE_ROWS);
      await worker.send('HeapProfiler.collectGarbage');
      return (await worker.send('Runtime.getHeapUsage')).usedSize;
    }
    const [few, many] = [await heapAfter(ids.slice(0, 100)), await heapAfter(ids.slice(100))];
    await worker.detach();
    return [line('Worker heap after 1,000 sessions', many, atMost(1.2, 'after 100', many, few))];
  });
}

export function files(rig) {
  return withSessions(rig, 1, async ({ ids: [id], host, contender }) => {
    const [tab] = await contender.tabs(1);
    await tab.call('stay', id, PAGE_ROWS);
    host.goDown();
    async function memoryWith(count) {
      await tab.call('sendFilesUntil', id, count, 10_000_000);
      await tab.send('HeapProfiler.collectGarbage');
      const { usedSize, backingStorageSize } = await tab.send('Runtime.getHeapUsage');
      return usedSize + backingStorageSize;
    }
    const [few, many] = [await memoryWith(2), await memoryWith(20)];
    const label = 'Tab memory with 20 files of 10 MB waiting';
    return [line(label, many, atMost(1.2, 'with 2', many, few))];
  });
}

export async function size() {
  const lines = [line('Tab entry, gzipped', await tabBytes())];
  for (const adapter of ADAPTERS)
    lines.push(line(`Worker with ${adapter}, gzipped`, await workerBytes(adapter)));
  return lines;
}
