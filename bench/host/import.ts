// One import of 100,000 messages, against inserting the same messages into a table of an app's own.
import { createHost, postgres as postgresStore, SINGLE_USER, sqlite } from '../../server/index.ts';
import { collectGarbage } from '../../test/support/garbage.ts';
import { interleave } from '../rig/rounds.ts';
import { atLeast, atMost } from '../targets.ts';
import { history, withDriver, withPlace } from './history.ts';

const PER_COMMIT = 1000;

export async function importing(postgres, { quick, verbose }) {
  const count = quick ? 20_000 : 100_000;
  const label = `an import of ${count.toLocaleString('en')} messages`;
  const lines = [];
  for (const store of ['postgres', 'sqlite']) {
    const ways = { Host: viaHost, bare };
    const { rate } = await interleave(
      Object.keys(ways),
      { rounds: quick ? 1 : 3, verbose },
      async (name) => {
        const ms = await withPlace(postgres, store, (place) => ways[name](place, history(count)));
        return { rate: (1000 * count) / ms };
      },
    );
    const heaps = [];
    await withPlace(postgres, store, (place) => viaHost(place, weighing(count, heaps)));
    lines.push(
      {
        label: `${label}: ${store}`,
        unit: 'a second',
        value: rate.Host,
        ...atLeast(0.34, 'bare inserts', rate.Host, rate.bare),
      },
      {
        label: `its heap at the end: ${store}`,
        unit: 'MB',
        value: heaps.at(-1),
        ...atMost(1.1, 'after a tenth', heaps.at(-1), heaps[0]),
      },
    );
  }
  return lines;
}

async function timed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

async function viaHost({ folder, database }, messages) {
  const store = database ? postgresStore(database) : sqlite(folder);
  const host = await createHost({ store, agent: () => '', authenticate: SINGLE_USER });
  const request = { user: 'user', sessionId: 's', messages };
  return timed(() => host.import(request)).finally(() => host.close());
}

/** Notes the heap after each tenth of the messages. */
async function* weighing(count, heaps) {
  let index = 0;
  for (const message of history(count)) {
    yield message;
    if (++index % (count / 10) !== 0) continue;
    await collectGarbage();
    const { heapUsed, external } = process.memoryUsage();
    heaps.push((heapUsed + external) / 1e6);
  }
}

/** A prepared `INSERT`, and a commit for each thousand. PostgreSQL gets those in one statement. */
function bare(place, messages) {
  return withDriver(place, async ({ db, client, all }) => {
    await all('CREATE TABLE messages (chat TEXT, seq BIGINT, body TEXT, PRIMARY KEY (chat, seq))');
    const insert = db?.prepare(`INSERT INTO messages VALUES ('s', ?, ?)`);
    const text = `INSERT INTO messages SELECT 's', $1::bigint + n, body FROM unnest($2::text[]) WITH ORDINALITY m (body, n)`;
    const commit = db
      ? db.transaction((seq, bodies) => bodies.forEach((body, at) => insert.run([seq + at, body])))
      : (seq, bodies) => client.query({ name: 'insert', text, values: [seq, bodies] });
    return timed(async () => {
      let [seq, bodies] = [0, []];
      for (const message of messages) {
        if (bodies.push(JSON.stringify(message)) < PER_COMMIT) continue;
        await commit(seq, bodies);
        [seq, bodies] = [seq + PER_COMMIT, []];
      }
    });
  });
}
