// Search over stored rows, beside a bare scan of the same chunks.
import { sessionIds, startHost } from '../rig/host.ts';
import { settle } from '../rig/rig.ts';
import { interleave, quantile, repeatUntil } from '../rig/rounds.ts';
import { atMost, ours } from '../targets.ts';
import { PAGE_ROWS, ROW_PIECES } from '../workload.ts';

const SESSIONS = 20;
const ROWS_EACH = 5000;
const ROWS = SESSIONS * ROWS_EACH;
const PER_SECOND = 50;

export async function search(rig, { quick, verbose }) {
  const ids = sessionIds(SESSIONS);
  const host = await startHost(new Map(ids.map((id) => [id, ROWS_EACH])));
  const contender = rig.enter('throughline', host);
  const [tab, reader] = await contender.tabs(2);
  for (const id of ids) await tab.call('download', id);
  await settle(10_000);

  const delays = await whileSearching(host, ids[0], tab, reader, quick ? 3 : 9);
  host.goDown();
  await tab.call('checkNewerQueryWins');
  const trials = {
    scan: () => tab.call('scan', 'zeppelin', ROWS),
    nowhere: () => tab.call('search', 'zeppelin', { hits: 0, rows: ROWS }),
    common: () => tab.call('search', 'cursor', { hits: 20, rows: 20 }),
  };
  const { ms } = await interleave(
    Object.keys(trials),
    { rounds: quick ? 5 : 11, verbose },
    async (name) => {
      await settle();
      return { ms: await trials[name]() };
    },
  );
  await contender.leave();
  host.close();

  const p95 = quantile(delays, 0.95);
  return [
    {
      label: 'Search 100,000 rows for a word that is nowhere',
      unit: 'ms',
      figures: { throughline: ms.nowhere, floor: ms.scan },
      targets: [atMost(1.5, 'bare scan', ms.nowhere, ms.scan)],
    },
    ours(
      'The first 20 hits of a common word',
      'ms',
      ms.common,
      atMost(0.1, 'bare scan', ms.common, ms.scan),
    ),
    ours(
      'Host to another tab during a search, p95',
      'ms',
      p95,
      atMost(1, 'update interval', p95, 1000 / PER_SECOND),
    ),
  ];
}

/** The delay of each update of a reply in `reader`, while `searcher` searches without a pause. */
async function whileSearching(host, id, searcher, reader, seconds) {
  const shape = { firstRow: ROWS_EACH, pieces: ROW_PIECES, updates: seconds * PER_SECOND };
  await reader.call('watch', [id], { ...shape, size: PAGE_ROWS });
  await settle();
  const streaming = host.stream([id], { ...shape, perSecond: PER_SECOND });
  const [sentAt] = await repeatUntil(streaming, () =>
    searcher.call('search', 'zeppelin', { hits: 0, rows: ROWS }),
  );
  const [shownAt] = await reader.call('shownAt', { ...shape, atLeast: PAGE_ROWS });
  return sentAt.map((time, update) => shownAt[update] - time);
}
