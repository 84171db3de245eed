import { randomUUID } from 'node:crypto';
import { appendFileSync, chmodSync, statfsSync, statSync } from 'node:fs';
import { join, resolve } from 'node:path';
import type Libsql from 'libsql';
import { Queue } from '../../src/shared/async.ts';
import { toInfo } from '../../src/shared/errors.ts';
import { makeDataFolder } from '../data-folder.ts';
import { checkFormat, FORMAT, FROM_FORMAT_2, schema } from './schema.ts';
import { fromFormat1 } from './sqlite-format-1.ts';
import { zeroGaps } from './sqlite-scrub.ts';
import {
  statementOf,
  type SqlDatabase,
  type Dialect,
  type HostStore,
  type SqlTransaction,
} from './store.ts';

const STATEMENTS_KEPT = 300;
/** The database does not grow into this much of its disk, since deleting needs room for its log. */
const RESERVE_MIB = 32;

/**
 * Stores each session's pieces side by side. In order of arrival they would lie among those of every
 * other stream, and the end of one reply would rewrite a page for each.
 */
const CLUSTER_PIECES = `
  ALTER TABLE pieces RENAME TO old_pieces;
  CREATE TABLE pieces (
    session BIGINT NOT NULL,
    rev BIGINT NOT NULL,
    row_id TEXT NOT NULL,
    version BIGINT NOT NULL,
    edits TEXT NOT NULL,
    PRIMARY KEY (session, rev, row_id)
  ) WITHOUT ROWID;
  INSERT INTO pieces SELECT * FROM old_pieces;
  DROP TABLE old_pieces;
`;

const DIALECT: Dialect = {
  scalar(value, bind) {
    bind(value);
    return '?';
  },
  list: (values, bind) => `(${values.map((value) => DIALECT.scalar(value, bind)).join()})`,
  table: (rows, bind) => `VALUES ${rows.map((row) => DIALECT.list(row, bind)).join()}`,
};

/** Keeps a Host's data in `folder`, which one process at a time can use. */
export function sqlite(folder: string): HostStore {
  if (typeof folder !== 'string' || !folder.trim()) {
    throw new TypeError('sqlite() takes the path of a data folder.');
  }
  return { open: () => open(resolve(folder)) };
}

async function open(folder: string): Promise<SqlDatabase> {
  // Loaded here, so that a Host on PostgreSQL needs no native SQLite.
  const { default: Connection } = await import('libsql');
  const file = join(folder, 'host.db');
  let lock: Libsql.Database | undefined;
  let db: Libsql.Database | undefined;
  try {
    makeDataFolder(folder);
    // The system frees this lock however the process ends, which a pid file cannot promise.
    lock = new Connection(join(folder, 'lock'));
    lock.exec('PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE');
    makePrivate(folder);
    db = new Connection(file);
    migrate(db);
    return database(db, lock, file);
  } catch (cause) {
    db?.close();
    lock?.close();
    throw new Error(`Cannot use the data folder ${folder}: ${explain(cause, file)}.`, { cause });
  }
}

/** The folder may have been there before, open to all. SQLite gives new logs the database's mode. */
function makePrivate(folder: string): void {
  appendFileSync(join(folder, 'host.db'), '', { mode: 0o600 });
  for (const name of ['host.db', 'host.db-wal', 'host.db-shm', 'lock']) {
    const path = join(folder, name);
    try {
      chmodSync(path, statSync(path).mode & 0o700);
    } catch {
      // It does not exist, its owner has shared it with this user, or the disk knows no modes.
    }
  }
}

function migrate(db: Libsql.Database): void {
  const [stored] = db.prepare('PRAGMA user_version').all() as { user_version: number }[];
  const format = stored?.user_version ?? 0;
  checkFormat(format);
  db.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL');
  // A group's commit changes a page for each stream. With the defaults, 200 streams would spill to a
  // temporary file, overflow the cache, and copy the log to the database at every fifth commit.
  db.exec(
    'PRAGMA temp_store = MEMORY; PRAGMA cache_size = -16000; PRAGMA wal_autocheckpoint = 4000',
  );
  // On macOS a plain fsync leaves a commit in the drive's cache.
  db.exec('PRAGMA fullfsync = ON');
  // Otherwise deleted text stays in the file until its pages are used again.
  db.exec('PRAGMA secure_delete = ON');
  const create = `${schema({ serialKey: 'INTEGER PRIMARY KEY', bytes: 'BLOB' })}
    INSERT INTO host VALUES ('${randomUUID()}', 2);`;
  const toFormat2 = [create, fromFormat1(create)][format] ?? '';
  const steps =
    format < FORMAT
      ? `${toFormat2} ${FROM_FORMAT_2} ${CLUSTER_PIECES} UPDATE host SET format = ${FORMAT};`
      : '';
  // Writing the format again finds a read-only file now, and not at the first prompt.
  db.exec(`BEGIN; ${steps} PRAGMA user_version = ${FORMAT}; COMMIT`);
}

function database(db: Libsql.Database, lock: Libsql.Database, file: string): SqlDatabase {
  const statements = new Map<string, Libsql.Statement>();
  const turns = new Queue();
  let closed = false;

  const tx: SqlTransaction = {
    async sql<Row>(...[strings, ...given]: Parameters<SqlTransaction['sql']>) {
      const { text, values } = statementOf(DIALECT, strings, given);
      if (statements.size > STATEMENTS_KEPT) statements.clear();
      const statement = statements.get(text) ?? db.prepare(text);
      // A prepared statement that has failed keeps failing, so it is cached only after it has
      // worked.
      statements.delete(text);
      const rows = statement.all(values) as Row[];
      statements.set(text, statement);
      return rows;
    },
    // Transactions run one at a time.
    lock: async () => {},
  };

  function transaction<T>(work: (tx: SqlTransaction) => Promise<T>): Promise<T> {
    return turns.run(async () => {
      if (closed) throw new Error('The database is closed.');
      db.exec('BEGIN');
      try {
        const result = await work(tx);
        db.exec('COMMIT');
        return result;
      } catch (error) {
        if (db.inTransaction) db.exec('ROLLBACK');
        throw error;
      }
    });
  }

  const [{ page_size: pageBytes }] = db.prepare('PRAGMA page_size').all() as [
    { page_size: number },
  ];

  function keepReserve(): void {
    const { bavail, bsize } = statfsSync(file);
    const room = statSync(file).size + bavail * bsize - RESERVE_MIB * 2 ** 20;
    db.exec(
      `PRAGMA max_page_count = ${Math.min(2 ** 32 - 2, Math.max(1, Math.floor(room / pageBytes)))}`,
    );
  }

  function write<T>(work: (tx: SqlTransaction) => Promise<T>): Promise<T> {
    return transaction(() => {
      keepReserve();
      return work(tx);
    }).catch((cause) => {
      if ((cause as { code?: string }).code !== 'SQLITE_FULL') throw cause;
      const message = `The disk of ${file} is full, but for ${RESERVE_MIB} MiB that are kept for deleting sessions.`;
      throw new Error(message, { cause });
    });
  }

  /** The log keeps old versions of pages until it is cut. Another program's read prevents that. */
  async function emptyLog(): Promise<void> {
    const [result] = db.prepare('PRAGMA wal_checkpoint(TRUNCATE)').all() as { busy: number }[];
    if (result?.busy)
      throw new Error(`Another program is reading ${file}, so its log was not emptied.`);
  }

  const [{ id }] = db.prepare('SELECT id FROM host').all() as [{ id: string }];
  return {
    id,
    read: transaction,
    write,
    scrub: () => zeroGaps(write).then(() => turns.run(emptyLog)),
    close: () =>
      turns.run(async () => {
        closed = true;
        try {
          db.exec('PRAGMA wal_checkpoint(TRUNCATE)');
        } finally {
          statements.clear();
          db.close();
          lock.close();
        }
      }),
  };
}

function explain(error: unknown, file: string): string {
  const { code } = error as { code?: string };
  if (code === 'SQLITE_BUSY') return 'another throughline server is using it';
  if (code === 'EEXIST' || code === 'ENOTDIR') return 'it is not a folder';
  const { message } = toInfo(error);
  if (code === 'EACCES' || message.includes('Unable to open')) return 'it cannot be written';
  if (code === 'SQLITE_NOTADB' || code === 'SQLITE_CORRUPT') {
    return `${file} is damaged (${message}); restore it from a backup, or move it away to start afresh`;
  }
  return message;
}
