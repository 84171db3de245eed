// A pooler may give each transaction another connection, and that one to another program afterwards.
// So nothing here outlasts its transaction: no setting, no lock and no prepared statement.

import type pg from 'pg';
import { ignore } from '../../src/shared/async.ts';
import {
  statementOf,
  type Dialect,
  type Scalar,
  type SqlTransaction,
  type StoreOptions,
} from './store.ts';

const READ_ONLY = '25006';
const NOT_SERIALIZABLE = '40001';

/** Lists and tables are bound as arrays, so a long one takes no longer to parse. */
const DIALECT: Dialect = {
  scalar: (value, bind) => `$${bind(value)}::${typeOf(value)}`,
  list: (values, bind) => `(SELECT unnest($${bind(values)}::${typeOf(values[0])}[]))`,
  table(rows, bind) {
    const [first = []] = rows;
    if (rows.length === 1)
      return `VALUES (${first.map((one) => DIALECT.scalar(one, bind)).join()})`;
    const column = (at: number): Scalar[] => rows.map((row) => row[at] ?? null);
    // The subquery hides the length. Knowing it, the planner would scan a table to join with these.
    const columns = first.map((value, at) => `(SELECT $${bind(column(at))}::${typeOf(value)}[])`);
    return `SELECT * FROM unnest(${columns.join()})`;
  },
};

/** Only columns of text are ever null. */
function typeOf(value: Scalar | undefined): string {
  return typeof value === 'number' ? 'bigint' : value instanceof Uint8Array ? 'bytea' : 'text';
}

type Work<T> = (tx: SqlTransaction, client: pg.ClientBase) => Promise<T>;

export interface Pool {
  readonly read: <T>(work: Work<T>) => Promise<T>;
  readonly write: <T>(work: Work<T>) => Promise<T>;
  readonly writeAtOnce: SqlTransaction['sql'];
}

/** All the pools of one node. */
export class Connections {
  readonly #driver: typeof pg;
  readonly #config: pg.PoolConfig;
  readonly #onError: StoreOptions['onError'];
  readonly #leaseMs: number;
  readonly #settings: string;
  readonly #pools: pg.Pool[] = [];
  /** The connections that were opened since one was last found to be read-only. */
  #trusted = new WeakSet<pg.PoolClient>();
  #reportedAt = -Infinity;

  constructor(driver: typeof pg, config: pg.PoolConfig, { leaseMs, onError }: StoreOptions) {
    this.#driver = driver;
    this.#config = config;
    this.#onError = onError;
    this.#leaseMs = leaseMs;
    // Unless `pg_temp` is named it comes first, where another program may have left a `sessions`.
    // Every statement has an index to use, whatever the statistics say. A node that is stopped
    // inside a transaction must not keep its locks for longer than its lease.
    this.#settings = `SET LOCAL search_path = throughline, pg_temp;
      SET LOCAL enable_seqscan = off; SET LOCAL jit = off;
      SET LOCAL idle_in_transaction_session_timeout = ${Math.ceil(leaseMs)}`;
  }

  pool(config: pg.PoolConfig): Pool {
    const pool = new this.#driver.Pool({ ...this.#config, ...config });
    this.#pools.push(pool);
    // A broken connection leaves the pool, and fails the statement that was using it.
    pool.on('error', ignore);
    pool.on('connect', (client) => this.#trusted.add(client.on('error', ignore)));

    const transaction = <T>(mode: string, work: Work<T>): Promise<T> =>
      this.#withClient(pool, async (client) => {
        await client.query(`BEGIN ISOLATION LEVEL ${mode}; ${this.#settings}`);
        const result = await work(statementsOn(client), client);
        await client.query('COMMIT');
        return result;
      });
    const write: Pool['write'] = (work) => transaction('READ COMMITTED', work);

    return {
      read: (work) => transaction('REPEATABLE READ READ ONLY', work),
      write,
      writeAtOnce: <Row>(...statement: Parameters<SqlTransaction['sql']>) =>
        this.#withClient(pool, (client) => statementsOn(client).sql<Row>(...statement)).catch(
          (error) => {
            // Alone, a statement has the database's default isolation, which may be a strict one.
            if (codeOf(error) !== NOT_SERIALIZABLE) throw error;
            return write(({ sql }) => sql<Row>(...statement));
          },
        ),
    };
  }

  async close(): Promise<void> {
    await Promise.all(this.#pools.map((pool) => pool.end()));
  }

  async #withClient<T>(pool: pg.Pool, work: (client: pg.PoolClient) => Promise<T>): Promise<T> {
    let client = await pool.connect();
    while (!this.#trusted.has(client)) {
      client.release(true);
      client = await pool.connect();
    }
    try {
      const result = await work(client);
      client.release();
      return result;
    } catch (error) {
      if (codeOf(error) === READ_ONLY && this.#trusted.has(client)) this.#distrustAll(error);
      client.query('ROLLBACK').then(
        () => client.release(),
        () => client.release(true),
      );
      throw error;
    }
  }

  /** After a failover they all reach a server that takes no writes, and whose data grows stale. */
  #distrustAll(error: unknown): void {
    this.#trusted = new WeakSet();
    if (performance.now() - this.#reportedAt < this.#leaseMs) return;
    this.#reportedAt = performance.now();
    this.#onError?.(error, 'the database has become read-only, so its connections are opened anew');
  }
}

export function codeOf(error: unknown): string | undefined {
  return (error as { code?: string } | undefined)?.code;
}

function statementsOn(client: pg.PoolClient): SqlTransaction {
  const sql: SqlTransaction['sql'] = async (strings, ...given) =>
    (await client.query(statementOf(DIALECT, strings, given))).rows;
  return {
    sql,
    lock: (name) => sql`SELECT pg_advisory_xact_lock(hashtextextended(${name}, 0))`.then(ignore),
  };
}
