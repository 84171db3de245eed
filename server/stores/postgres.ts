import { randomUUID } from 'node:crypto';
import type pg from 'pg';
import { ignore } from '../../src/shared/async.ts';
import { toInfo } from '../../src/shared/errors.ts';
import { postgresCluster } from './postgres-cluster.ts';
import { checkFormat, FORMAT, FROM_FORMAT_2, schema } from './schema.ts';
import {
  statementOf,
  type SqlDatabase,
  type Dialect,
  type Scalar,
  type HostStore,
  type SqlTransaction,
} from './store.ts';

const CONNECT_LIMIT_MS = 10_000;
const STATEMENT_LIMIT_MS = 60_000;

/** Lists and tables are bound as arrays, so a statement's text does not depend on their length. */
const DIALECT: Dialect = {
  scalar: (value, bind) => `$${bind(value)}::${typeOf(value)}`,
  list: (values, bind) => `(SELECT unnest($${bind(values)}::${typeOf(values[0])}[]))`,
  table(rows, bind) {
    const [first = []] = rows;
    if (rows.length === 1)
      return `VALUES (${first.map((one) => DIALECT.scalar(one, bind)).join()})`;
    const column = (at: number): Scalar[] => rows.map((row) => row[at] ?? null);
    const columns = first.map((value, at) => `$${bind(column(at))}::${typeOf(value)}[]`);
    return `SELECT * FROM unnest(${columns.join()})`;
  },
};

/** Only columns of text are ever null. */
function typeOf(value: Scalar | undefined): string {
  return typeof value === 'number' ? 'bigint' : value instanceof Uint8Array ? 'bytea' : 'text';
}

/** The name under which each statement is prepared, by its text. */
const names = new Map<string, string>();

/** Keeps a Host's data in the schema `throughline` of a database that any number of nodes share. */
export function postgres(url: string): HostStore {
  if (typeof url !== 'string' || !/^postgres(ql)?:\/\//.test(url.trim())) {
    throw new TypeError('postgres() takes a URL such as postgres://user@localhost/chats.');
  }
  return { open: ({ leaseMs }) => open(url.trim(), leaseMs) };
}

async function open(connectionString: string, leaseMs: number): Promise<SqlDatabase> {
  const { default: driver } = await import('pg').catch((cause) => {
    throw new Error('PostgreSQL needs the package pg. Run: npm install pg', { cause });
  });
  const types = new driver.TypeOverrides();
  types.setTypeParser(driver.types.builtins.INT8, Number);
  const config: pg.PoolConfig = {
    connectionString,
    application_name: 'throughline',
    connectionTimeoutMillis: CONNECT_LIMIT_MS,
    query_timeout: Math.max(STATEMENT_LIMIT_MS, 2 * leaseMs),
    keepAlive: true,
    types,
  };
  const pool = new driver.Pool(config);
  // A broken connection leaves the pool, and fails the statement that was using it.
  pool.on('error', ignore).on('connect', (client) => client.on('error', ignore));

  // A node that is stopped inside a transaction must not keep its locks for longer than its lease.
  // Every statement has an index to use, and a plan made while a table was small must use it too.
  const settings = `SET search_path = throughline; SET enable_seqscan = off; SET jit = off;
    SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = ${Math.ceil(leaseMs)}`;
  const hasSettings = new WeakSet<pg.PoolClient>();

  async function withClient<T>(work: (client: pg.PoolClient) => Promise<T>): Promise<T> {
    const client = await pool.connect();
    try {
      if (!hasSettings.has(client)) await client.query(settings);
      hasSettings.add(client);
      const result = await work(client);
      client.release();
      return result;
    } catch (error) {
      client.query('ROLLBACK').then(
        () => client.release(),
        () => client.release(true),
      );
      throw error;
    }
  }

  function transaction<T>(
    mode: string,
    work: (tx: SqlTransaction, client: pg.PoolClient) => Promise<T>,
  ): Promise<T> {
    return withClient(async (client) => {
      await client.query(`BEGIN ISOLATION LEVEL ${mode}`);
      const result = await work(statementsOn(client), client);
      await client.query('COMMIT');
      return result;
    });
  }

  const id = await transaction('READ COMMITTED', migrate).catch(async (cause) => {
    await pool.end();
    // When every address of a name refuses, the error has only a code.
    const reason = toInfo(cause).message || (cause as { code?: string }).code;
    throw new Error(`Cannot use the PostgreSQL database: ${reason}.`, { cause });
  });
  const cluster = postgresCluster(driver, config, leaseMs);
  return {
    id,
    cluster,
    read: (work) => transaction('REPEATABLE READ READ ONLY', work),
    write: (work) => transaction('READ COMMITTED', work),
    writeAtOnce: (text, ...values) =>
      withClient((client) => statementsOn(client).sql(text, ...values)),
    close: () => Promise.all([cluster.close(), pool.end()]).then(ignore),
  };
}

function statementsOn(client: pg.PoolClient): SqlTransaction {
  const sql: SqlTransaction['sql'] = async (strings, ...given) => {
    const { text, values } = statementOf(DIALECT, strings, given);
    if (!names.has(text)) names.set(text, `throughline ${names.size}`);
    return (await client.query({ name: names.get(text), text, values })).rows;
  };
  return {
    sql,
    lock: (name) => sql`SELECT pg_advisory_xact_lock(hashtextextended(${name}, 0))`.then(ignore),
  };
}

/** Resolves the database's id. Nodes that start together take turns. */
async function migrate(tx: SqlTransaction, client: pg.PoolClient): Promise<string> {
  const [server] = await tx.sql<{ server_encoding: string }>`SHOW server_encoding`;
  if (!['UTF8', 'SQL_ASCII'].includes(server?.server_encoding ?? '')) {
    throw new Error(`its encoding is ${server?.server_encoding}, and prompts need UTF8`);
  }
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
    await tx.sql`ALTER TABLE sessions SET (fillfactor = 50)`;
    await tx.sql`INSERT INTO host VALUES (${randomUUID()}, 2)`;
  }
  const [host] = await tx.sql<{ id: string; format: number }>`SELECT * FROM host`;
  if (!host) throw new Error('its table throughline.host is empty');
  checkFormat(host.format);
  if (host.format < FORMAT)
    await client.query(`${FROM_FORMAT_2} UPDATE host SET format = ${FORMAT}`);
  return host.id;
}
