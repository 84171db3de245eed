import { randomUUID } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import type pg from 'pg';
import { childOf, deferred, ignore } from '../../src/shared/async.ts';
import { toInfo } from '../../src/shared/errors.ts';
import { realRuntime, sleep } from '../../src/shared/runtime.ts';
import { codeOf, type Pool } from './postgres-connections.ts';
import type { Cluster, StoreOptions } from './store.ts';

const CHANNEL = 'throughline';
const RELISTEN_MS = 250;
const ECHO_LIMIT_MS = 5000;
const UNLISTEN_TRIES = 200;
const DEAF =
  'notifications do not arrive, as behind a pooler in transaction mode. Give a direct URL of the same database as well: postgres(url, { listenUrl })';

export function postgresCluster(
  { writeAtOnce: sql }: Pool,
  newListener: () => pg.Client,
  { leaseMs, onError }: StoreOptions,
): Cluster & { close(): Promise<void> } {
  const life = new AbortController();
  let listening: Promise<void> | undefined;

  const notify = (channel: string, text: string): Promise<void> =>
    sql`SELECT pg_notify(${channel}, ${text})`.then(ignore);

  /**
   * Throws unless `client` hears what the pool sends. It uses a channel of its own, and leaves it
   * again, because `client` may be a pooler's, whose connections other programs get next.
   */
  async function checkHearing(client: pg.Client, signal: AbortSignal): Promise<void> {
    const channel = `${CHANNEL}_${randomUUID().replaceAll('-', '')}`;
    const echo = deferred();
    let heard = false;
    const hear = (message: pg.Notification): void => {
      heard ||= message.channel === channel;
      if (heard) echo.resolve();
    };
    await client.query(`LISTEN ${channel}`);
    client.on('notification', hear);
    try {
      await notify(channel, '');
      await sleep(realRuntime, ECHO_LIMIT_MS, signal, echo.promise);
      // If the process was held up, the timer has fired before the socket was read.
      await setImmediate();
      if (!heard) throw new Error(DEAF);
    } finally {
      client.off('notification', hear);
      await unlisten(client, channel);
    }
  }

  /** Listens on one connection. Ends by throwing. */
  async function listenOnce(heard: (text: string) => void, ready: () => void): Promise<never> {
    const client = newListener();
    const connection = childOf(life.signal);
    let silent = false;
    client.on('error', (error) => connection.abort(error));
    client.on('notification', ({ channel, payload = '' }) => {
      silent = false;
      if (channel === CHANNEL) heard(payload);
    });
    try {
      await client.connect();
      await checkHearing(client, connection.signal);
      await client.query(`SET application_name = 'throughline listener'; LISTEN ${CHANNEL}`);
      ready();
      for (;;) {
        silent = true;
        await sleep(realRuntime, leaseMs / 2, connection.signal);
        // A node hears itself at each renewal, unless this connection is dead or on an old primary.
        if (silent) await checkHearing(client, connection.signal);
      }
    } catch (error) {
      throw connection.signal.reason ?? error;
    } finally {
      connection.abort();
      void client.end();
    }
  }

  /** Rejects if the first attempt fails. Later ones are repeated for as long as the store is open. */
  function listen(heard: (text: string) => void, missed: () => void): Promise<void> {
    const first = deferred();
    // Counts the attempts since it last listened.
    let failures: number | undefined;
    const ready = (): void => {
      if (failures === undefined) first.resolve();
      else missed();
      failures = 0;
    };
    listening = (async () => {
      while (!life.signal.aborted) {
        const cause: unknown = await listenOnce(heard, ready).catch((error) => error);
        const reason = toInfo(cause).message || codeOf(cause);
        const error = new Error(`Cannot listen to the PostgreSQL database: ${reason}.`, { cause });
        if (failures === undefined) return first.reject(error);
        // A connection that breaks is nothing to report, unless the next one fails too.
        if (++failures === 2 && !life.signal.aborted) onError?.(error, 'listening failed');
        // The pause is short and fixed, because other nodes' hints are missed meanwhile. It rejects
        // only on closing, which ends the loop.
        await sleep(realRuntime, RELISTEN_MS, life.signal).catch(ignore);
      }
    })();
    return first.promise;
  }

  return {
    // Leases run on the database's clock, so the nodes' clocks need not agree.
    async renew(node) {
      await sql`
        INSERT INTO throughline.nodes
        VALUES (${node}, (extract(epoch FROM clock_timestamp()) * 1000)::bigint + ${Math.ceil(leaseMs)})
        ON CONFLICT (id) DO UPDATE SET expires_at = excluded.expires_at`;
      const expired = await sql<{ id: string }>`
        DELETE FROM throughline.nodes
        WHERE expires_at < extract(epoch FROM clock_timestamp()) * 1000 AND id <> ${node} RETURNING id`;
      return expired.map(({ id }) => id);
    },
    leave: (node) => sql`DELETE FROM throughline.nodes WHERE id = ${node}`.then(ignore),
    notify: (text) => notify(CHANNEL, text),
    listen,
    async close() {
      life.abort();
      await listening;
    },
  };
}

/** Through a pooler, it can take several tries to meet the connection that listens. */
async function unlisten(client: pg.Client, channel: string): Promise<void> {
  for (let tries = 0; tries < UNLISTEN_TRIES; tries++) {
    // Statements that are sent together share a connection, and give a result each.
    const results: unknown = await client.query(
      `SELECT FROM pg_listening_channels() c WHERE c = '${channel}'; UNLISTEN ${channel}`,
    );
    if ((results as pg.QueryResult[])[0]?.rowCount) return;
  }
}
