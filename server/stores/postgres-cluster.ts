import type pg from 'pg';
import { ignore } from '../../src/shared/async.ts';
import { toInfo } from '../../src/shared/errors.ts';
import { realRuntime, sleep } from '../../src/shared/runtime.ts';
import type { Cluster } from './store.ts';

const RELISTEN_MS = 250;

/** Leases run on the database's clock, so the nodes' clocks need not agree. */
const NOW = '(extract(epoch FROM clock_timestamp()) * 1000)::bigint';

export function postgresCluster(
  driver: typeof pg,
  shared: pg.PoolConfig,
  leaseMs: number,
): Cluster & { close(): Promise<void> } {
  const config = { ...shared, query_timeout: leaseMs };
  // Apart from the Host's pool, so that a lease is renewed however busy that is.
  const pool = new driver.Pool({ ...config, max: 2 });
  // A broken connection leaves the pool, and fails the statement that was using it.
  pool.on('error', ignore);
  const life = new AbortController();
  let listening: Promise<void> | undefined;

  /** Listens on one connection. Ends by throwing. */
  async function listenOnce(heard: (text: string) => void, ready: () => void): Promise<never> {
    const client = new driver.Client({ ...config, application_name: 'throughline listener' });
    const broken = new Promise((resolve) => client.on('error', resolve));
    client.on('notification', ({ payload = '' }) => heard(payload));
    try {
      await client.connect();
      await client.query('LISTEN throughline');
      ready();
      for (;;) {
        await sleep(realRuntime, leaseMs / 3, life.signal, broken);
        // A connection that only listens would never notice that it has gone silent.
        await client.query('SELECT 1');
      }
    } finally {
      void client.end();
    }
  }

  async function keepListening(
    heard: (text: string) => void,
    ready: () => void,
    failed: (error: unknown) => void,
  ): Promise<void> {
    while (!life.signal.aborted) {
      await listenOnce(heard, ready).catch(failed);
      // The pause is short and fixed, because other nodes' hints are missed meanwhile. It rejects
      // only on closing, which ends the loop.
      await sleep(realRuntime, RELISTEN_MS, life.signal).catch(ignore);
    }
  }

  return {
    async renew(node) {
      await pool.query(
        `INSERT INTO throughline.nodes VALUES ($1, ${NOW} + $2)
         ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at`,
        [node, Math.ceil(leaseMs)],
      );
      const expired = await pool.query<{ id: string }>(
        `DELETE FROM throughline.nodes WHERE expires_at < ${NOW} AND id <> $1 RETURNING id`,
        [node],
      );
      return expired.rows.map(({ id }) => id);
    },
    leave: (node) => pool.query('DELETE FROM throughline.nodes WHERE id = $1', [node]).then(ignore),
    notify: (text) => pool.query(`SELECT pg_notify('throughline', $1)`, [text]).then(ignore),
    listen: (heard, missed) =>
      new Promise((resolve, reject) => {
        let first = true;
        const ready = (): void => {
          if (first) resolve();
          else missed();
          first = false;
        };
        // Only a failure before the first `ready` rejects. A later one is mended by listening
        // again, and if it lasts, it is reported when the lease cannot be renewed.
        listening = keepListening(heard, ready, (cause) => {
          const reason = toInfo(cause).message;
          reject(new Error(`Cannot listen to the PostgreSQL database: ${reason}.`, { cause }));
        });
      }),
    async close() {
      life.abort();
      await Promise.all([listening, pool.end()]);
    },
  };
}
