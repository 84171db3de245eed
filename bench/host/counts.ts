import { setTimeout as sleep } from 'node:timers/promises';
import { connect, connectMany, turn, withServers } from './rig.ts';

const TURNS = 20;
const IDLE_USERS = 2000;

/** What PostgreSQL did during `work`. A commit counts if it wrote or notified. */
export async function counting(sql, work) {
  let notifications = 0;
  const count = () => notifications++;
  const position = async () =>
    (await sql.query(`SELECT txid_current() AS id, pg_current_wal_lsn() - '0/0' AS log`)).rows[0];
  await sql.on('notification', count).query('LISTEN throughline');
  const before = await position();
  await work();
  const after = await position();
  await sql.off('notification', count).query('UNLISTEN throughline');
  return { commits: after.id - before.id - 1, notifications, logBytes: after.log - before.log };
}

/** Turns that run alone share no commit, so these are the most that a turn costs. */
export function counts(postgres) {
  return withServers(postgres, {}, async ({ server, sql }) => {
    const client = await connect(server, 'user');
    await client.open('s');
    const lines = [];
    for (const [what, prompt, times] of [
      ['one piece', 'longReply 40', TURNS],
      ['50 pieces in a second', 'timedPieces 1', 5],
    ]) {
      const { commits, notifications } = await counting(sql, async () => {
        for (let count = 0; count < times; count++) {
          await turn(client, 's', prompt);
          await sleep(50);
        }
      });
      const label = `a lone turn of ${what}`;
      lines.push({ label, unit: 'commits', value: commits / times });
      lines.push({ label, unit: 'notifications', value: notifications / times });
    }
    return lines;
  });
}

export async function memory(postgres) {
  const lines = [];
  for (const [name, setup] of Object.entries({ Host: {}, floor: { floor: {} } })) {
    await withServers(postgres, setup, async ({ server }) => {
      // The first few pay for compiling code.
      await connectMany(server, 200);
      const before = await server.memory();
      await connectMany(server, IDLE_USERS, 200);
      const after = await server.memory();
      for (const kind of ['heap', 'rss']) {
        const value = (after[kind] - before[kind]) / IDLE_USERS / 1000;
        lines.push({ label: `an idle connection, ${kind}: ${name}`, unit: 'KB', value });
      }
    });
  }
  return lines;
}
