// One user's list of 100 sessions, alone in the database and among a million of other users'.
import { interleave } from '../rig/rounds.ts';
import { atMost } from '../targets.ts';
import { connect, withServers } from './rig.ts';

const OWN = 100;

export function list(postgres, { quick }) {
  const others = quick ? 100_000 : 1_000_000;
  return withServers(postgres, {}, (alone) =>
    withServers(postgres, {}, async (crowded) => {
      const clients = { alone: await fill(alone, 0), crowded: await fill(crowded, others) };
      const { ms } = await interleave(Object.keys(clients), { rounds: 500 }, async (name) => {
        const start = performance.now();
        const { length } = await clients[name].ask('list');
        if (length !== OWN) throw new Error(`The list has ${length} sessions.`);
        return { ms: performance.now() - start };
      });
      const label = `a list of ${OWN} among ${others.toLocaleString('en')} sessions`;
      return [
        { label, unit: 'ms', value: ms.crowded, ...atMost(1.2, 'alone', ms.crowded, ms.alone) },
      ];
    }),
  );
}

/** The user's sessions lie scattered among the others, as they would after months of use. */
async function fill({ server, sql }, others) {
  const client = await connect(server, 'user');
  for (let count = 0; count < OWN; count++) {
    await client.ask('create', { title: `Session ${count}` });
    // A million calls to `create` would take most of an hour.
    await sql.query(
      `INSERT INTO throughline.sessions (owner, id, title, updated_at)
       SELECT 'user' || n, gen_random_uuid(), '"Another session"', 0 FROM generate_series(1, $1) n`,
      [others / OWN],
    );
  }
  await sql.query('VACUUM ANALYZE');
  return client;
}
