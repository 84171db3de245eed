import { randomUUID } from 'node:crypto';
import type pg from 'pg';
import { toInfo } from '../../src/shared/errors.ts';
import { postgresCluster } from './postgres-cluster.ts';
import { codeOf, Connections, type Pool } from './postgres-connections.ts';
import { checkFormat, FORMAT, FROM_FORMAT_2, schema } from './schema.ts';
import type { HostStore, SqlDatabase, SqlTransaction, StoreOptions } from './store.ts';

const CONNECT_LIMIT_MS = 10_000;
/** However short the lease, a start or a renewal on a busy machine is given this long. */
const LEAST_LIMIT_MS = 5000;
const STATEMENT_LIMIT_MS = 60_000;
const DEADLOCK = '40P01';

export interface PostgresOptions {
  /** A direct URL of the same database, for when `url` is that of a pooler in transaction mode. */
  readonly listenUrl?: string;
}

/** Keeps a Host's data in the schema `throughline` of a database that any number of nodes share. */
export function postgres(url: string, { listenUrl = url }: PostgresOptions = {}): HostStore {
  const urls = [checkUrl('postgres()', url), checkUrl('`listenUrl`', listenUrl)] as const;
  return { open: (options) => open(...urls, options) };
}

function checkUrl(taker: string, url: unknown): string {
  if (typeof url === 'string' && /^postgres(ql)?:\/\//.test(url.trim())) return url.trim();
  throw new TypeError(`${taker} takes a URL such as postgres://user@localhost/chats.`);
}

async function open(url: string, listenUrl: string, options: StoreOptions): Promise<SqlDatabase> {
  const { default: driver } = await import('pg').catch((cause) => {
    throw new Error('PostgreSQL needs the package pg. Run: npm install pg', { cause });
  });
  const { leaseMs } = options;
  const limitMs = Math.max(leaseMs, LEAST_LIMIT_MS);
  const types = new driver.TypeOverrides();
  types.setTypeParser(driver.types.builtins.INT8, Number);
  // It has no `application_name`, which PgBouncer would pass on to clients that give none.
  const config: pg.PoolConfig = {
    connectionString: url,
    connectionTimeoutMillis: CONNECT_LIMIT_MS,
    keepAlive: true,
    types,
  };

  // An upgrade takes as long as the tables are large, so its connection has no time limit.
  const once = new Connections(driver, config, { leaseMs: limitMs });
  const id = await prepare(once.pool({ max: 1 }))
    .catch((cause) => {
      // When every address of a name refuses, the error has only a code.
      const reason = toInfo(cause).message || codeOf(cause);
      throw new Error(`Cannot use the PostgreSQL database: ${reason}.`, { cause });
    })
    .finally(() => once.close());

  const connections = new Connections(driver, config, options);
  const listener = {
    ...config,
    connectionString: listenUrl,
    query_timeout: limitMs,
  };
  const cluster = postgresCluster(
    // Apart from the Host's pool, so that a lease is renewed however busy that is.
    connections.pool({ max: 2, query_timeout: limitMs }),
    () => new driver.Client(listener),
    options,
  );
  return {
    id,
    cluster,
    ...connections.pool({ query_timeout: Math.max(STATEMENT_LIMIT_MS, 2 * leaseMs) }),
    close: () => cluster.close().then(() => connections.close()),
  };
}

/** Resolves the database's id. */
async function prepare(pool: Pool): Promise<string> {
  for (;;) {
    try {
      return await pool.write(migrate);
    } catch (error) {
      // An upgrade locks whole tables, which a backup or an older node may lock in another order.
      if (codeOf(error) !== DEADLOCK) throw error;
    }
  }
}

/** Nodes that start together take turns. */
async function migrate(tx: SqlTransaction, client: pg.ClientBase): Promise<string> {
  const [server] = await tx.sql<{ server_encoding: string }>`SHOW server_encoding`;
  if (!['UTF8', 'SQL_ASCII'].includes(server?.server_encoding ?? '')) {
    throw new Error(`its encoding is ${server?.server_encoding}, and prompts need UTF8`);
  }
  await tx.sql`SET LOCAL statement_timeout = 0`;
  await tx.lock('throughline migration');
  const tables = await tx.sql<{ name: string | null }>`
    SELECT relname AS name FROM pg_namespace n LEFT JOIN pg_class ON relnamespace = n.oid
    WHERE nspname = 'throughline'`;
  // Asked first, so that a role which may not create schemas can use one that was made for it.
  if (tables.length === 0) await tx.sql`CREATE SCHEMA throughline`;
  if (!tables.some(({ name }) => name === 'host')) {
    await client.query(
      schema({ serialKey: 'BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY', bytes: 'BYTEA' }),
    );
    // A streaming session is updated with every commit, which is cheap only if its page has room.
    await tx.sql`ALTER TABLE throughline.sessions SET (fillfactor = 50)`;
    await tx.sql`INSERT INTO host VALUES (${randomUUID()}, 2)`;
  }
  const [host] = await tx.sql<{ id: string; format: number }>`SELECT * FROM host`;
  if (!host) throw new Error('its table throughline.host is empty');
  checkFormat(host.format);
  if (host.format < FORMAT) {
    await client.query(`${FROM_FORMAT_2} UPDATE host SET format = ${FORMAT}`);
  }
  return host.id;
}
