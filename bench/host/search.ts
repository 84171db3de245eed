// A word that is nowhere among one user's 100,000 rows: against a bare scan of them, among a million
// rows of other users, and while another user's reply streams.
import { interleave, quantile, repeatUntil } from '../rig/rounds.ts';
import { atMost } from '../targets.ts';
import { withDriver } from './history.ts';
import { hear } from './load.ts';
import { connect, withServers } from './rig.ts';
import { PIECES_PER_SECOND } from './work.ts';

const WORD = 'nowhere1';
const OTHER_USERS = 10;

export async function search(postgres, options) {
  const lines = [];
  for (const store of ['postgres', 'sqlite']) {
    const measured = await withServers(postgres, { store }, (alone) =>
      withServers(postgres, { store }, (crowded) => measure(alone, crowded, options)),
    );
    lines.push(...measured.map((line) => ({ ...line, label: `${line.label}: ${store}` })));
  }
  return lines;
}

async function measure(alone, crowded, { quick, verbose }) {
  const rows = quick ? 20_000 : 100_000;
  const searches = {
    alone: await fill(alone, rows, 0),
    crowded: await fill(crowded, rows, OTHER_USERS),
  };
  const { ms } = await withDriver(alone, ({ all }) => {
    const ways = { ...searches, bare: () => bareScan(all, rows) };
    return interleave(Object.keys(ways), { rounds: quick ? 5 : 15, verbose }, async (name) => {
      const start = performance.now();
      await ways[name]();
      return { ms: performance.now() - start };
    });
  });

  const reader = await connect(crowded.server, 'reader');
  const seconds = quick ? 3 : 10;
  const { p95 } = await interleave(
    ['rest', 'busy'],
    { rounds: quick ? 1 : 3, verbose },
    async (name, round) => {
      const delays = stream(reader, name + round, seconds);
      return {
        p95: quantile(
          await (name === 'rest' ? delays : repeatUntil(delays, searches.crowded)),
          0.95,
        ),
      };
    },
  );

  const [own, others] = [rows, rows * OTHER_USERS].map((count) => count.toLocaleString('en'));
  return [
    {
      label: `a search of ${own} rows`,
      unit: 'ms',
      value: ms.alone,
      ...atMost(1.5, 'a bare scan', ms.alone, ms.bare),
    },
    {
      label: `the same among ${others} of others`,
      unit: 'ms',
      value: ms.crowded,
      ...atMost(1.2, 'alone', ms.crowded, ms.alone),
    },
    {
      label: 'another user’s stream meanwhile, p95',
      unit: 'ms',
      value: p95.busy,
      ...atMost(2, 'at rest', p95.busy, p95.rest),
    },
  ];
}

/** Half of the rows are in sessions of 50, and half in sessions of 5,000. Resolves the search. */
async function fill(rig, rows, others) {
  const lengths = [50, 5000].flatMap((length) => Array(rows / 2 / length).fill(length));
  await rig.server.import(lengths);
  await withDriver(rig, async ({ all, client }) => {
    // Copies, since importing them would take minutes.
    for (let other = 0; other < others; other++) {
      await all(`INSERT INTO sessions (owner, id, bytes, updated_at)
        SELECT 'other${other}', id, bytes, updated_at FROM sessions WHERE owner = 'user'`);
      await all(`INSERT INTO rows (session, key, id, rev, version, streaming, bytes, ascii, body)
        SELECT copy.num, key, r.id, r.rev, version, streaming, r.bytes, ascii, body
        FROM sessions own JOIN rows r ON r.session = own.num
          JOIN sessions copy ON copy.id = own.id AND copy.owner = 'other${other}'
        WHERE own.owner = 'user'`);
    }
    await all(client ? 'VACUUM ANALYZE' : 'PRAGMA wal_checkpoint(TRUNCATE)');
  });
  const client = await connect(rig.server, 'user');
  if ((await client.ask('search', { query: 'cafe', limit: 1 })).hits.length !== 1) {
    throw new Error('The search does not find what is there.');
  }
  return async () => {
    const { hits, complete } = await client.ask('search', { query: WORD, limit: 50 });
    if (hits.length > 0 || !complete) throw new Error('The search did not end empty.');
  };
}

/** It ignores case, but not accents. */
async function bareScan(all, rows) {
  const read = await all(
    `SELECT body FROM rows WHERE session IN (SELECT num FROM sessions WHERE owner = 'user')`,
  );
  if (read.length !== rows || read.some(({ body }) => body.toLowerCase().includes(WORD))) {
    throw new Error('The bare scan did not end empty.');
  }
}

/** Resolves how late each piece of a reply was. */
async function stream(client, session, seconds) {
  const samples = [];
  await client.open(session);
  const heard = hear(client, seconds * PIECES_PER_SECOND, samples);
  await client.send(session, `timedPieces ${seconds}`);
  await heard;
  return samples.map(([, delayMs]) => delayMs);
}
