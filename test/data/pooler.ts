// PgBouncer in transaction mode, and an app that shares it with the Host.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import which from 'which';
import { freePort } from '../support/ports.ts';

/** Debian keeps it off an ordinary user's PATH. */
const program = which.sync('pgbouncer', { nothrow: true, path: `${process.env.PATH}:/usr/sbin` });

export const hasPooler = Boolean(program);

/** Serves every database of `server`, which is from `startPostgres`, on a port of its own. */
export async function startPooler(server) {
  if (!program) throw new Error('PgBouncer is not installed.');
  const port = await freePort();
  const file = join(server.folder, `pgbouncer-${port}.ini`);
  const lines = [
    '[databases]',
    `* = host=127.0.0.1 port=${new URL(server.url).port} user=postgres`,
    '[pgbouncer]',
    'listen_addr = 127.0.0.1',
    `listen_port = ${port}`,
    'unix_socket_dir =',
    'auth_type = any',
    'pool_mode = transaction',
    'max_client_conn = 1000',
    // The next transaction then lands on another connection, where state that was relied on is missed.
    'server_round_robin = 1',
    'server_idle_timeout = 2',
    'server_login_retry = 0.1',
  ];
  writeFileSync(file, lines.join('\n'));
  const child = spawn(program, [file], { ...server.account, stdio: ['ignore', 'ignore', 'pipe'] });
  const kill = () => child.kill('SIGKILL');
  process.on('exit', kill);
  let log = '';
  await new Promise((resolve, reject) => {
    child.on('exit', () => reject(new Error(`PgBouncer did not start:\n${log}`)));
    child.stderr.on('data', (text) => {
      log = (log + text).slice(-4000);
      if (log.includes('process up')) resolve();
    });
  });
  return {
    /** The pooled address of a database, from its direct one. */
    urlOf: (direct) => Object.assign(new URL(direct), { port }).href,
    async stop() {
      process.off('exit', kill);
      if (kill()) await once(child, 'exit');
    },
  };
}

const QUESTION = `
  WITH expired AS (DELETE FROM sessions WHERE id <> 'kept' RETURNING 1)
  SELECT (SELECT count(*) FROM expired) AS deleted,
    (SELECT json_agg(users) FROM users) AS users,
    (SELECT json_agg(sessions) FROM sessions) AS sessions,
    (SELECT json_object_agg(name, setting) FROM pg_settings WHERE source = 'session') AS settings,
    (SELECT count(*) FROM pg_prepared_statements) AS prepared,
    (SELECT count(*) FROM pg_listening_channels()) AS channels`;

/**
 * An app with tables `users` and `sessions` of its own, which asks one question again and again.
 * `stop` resolves each answer that differed from the first.
 */
export async function startNeighbour(url) {
  const pool = new pg.Pool({ connectionString: url, max: 1 });
  // Tests restart the database. The next question connects again.
  pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
  await pool.query(`
    CREATE TABLE users AS SELECT 'ann' AS name;
    CREATE TABLE sessions AS SELECT 'kept' AS id`);
  const ask = async () => JSON.stringify((await pool.query(QUESTION)).rows);
  const first = await ask();
  const answers = new Set();
  const life = new AbortController();

  async function askOnce() {
    try {
      answers.add(await ask());
    } catch (error) {
      // Classes 08 and 57 are a database that is away, as is an error of the socket.
      if (error instanceof pg.DatabaseError && !/^(08|57)/.test(error.code)) {
        answers.add(error.message);
      }
    }
  }

  const changes = (async () => {
    while (!life.signal.aborted) await askOnce().then(() => sleep(25));
    // Enough to meet each of the pooler's connections.
    for (let count = 0; count < 20; count++) await askOnce();
    await pool.end();
    return [...answers].filter((answer) => answer !== first);
  })();
  return {
    stop() {
      life.abort();
      return changes;
    },
  };
}
