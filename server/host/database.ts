import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import Libsql from 'libsql';
import { toInfo } from '../../src/shared/errors.ts';

const FORMAT = 1;

// Text from users and agents is stored as JSON, because the driver cuts a string at its first NUL.
const SCHEMA = `
  CREATE TABLE sessions (
    id TEXT PRIMARY KEY,
    title TEXT,
    blank INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    agent_session TEXT
  );
  CREATE TABLE deleted_sessions (id TEXT PRIMARY KEY);
  CREATE TABLE rows (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL UNIQUE,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    version INTEGER NOT NULL,
    streaming INTEGER NOT NULL,
    body TEXT NOT NULL
  );
  CREATE INDEX rows_in_order ON rows (session, seq);
  CREATE INDEX streaming_rows ON rows (session) WHERE streaming = 1;
  CREATE TABLE appends (
    seq INTEGER PRIMARY KEY,
    row TEXT NOT NULL REFERENCES rows (id) ON DELETE CASCADE,
    text TEXT NOT NULL
  );
  CREATE INDEX appends_by_row ON appends (row);
  CREATE TABLE prompts (
    seq INTEGER PRIMARY KEY,
    session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
    id TEXT NOT NULL,
    digest TEXT NOT NULL,
    state TEXT NOT NULL,
    body TEXT,
    UNIQUE (session, id)
  );
  CREATE INDEX unfinished_prompts ON prompts (session, seq) WHERE state <> 'done';
  PRAGMA user_version = ${FORMAT};
`;

type Value = string | number | null;

/** One data folder's SQLite file, held by one server at a time. */
export class Database {
  readonly #lock: Libsql.Database;
  readonly #db: Libsql.Database;
  readonly #statements = new Map<string, Libsql.Statement>();
  #afterCommit: (() => void)[] | undefined;

  constructor(folder: string) {
    let lock: Libsql.Database | undefined;
    try {
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      // The system frees this lock however the process ends, which a pid file cannot promise.
      lock = this.#lock = new Libsql(join(folder, 'lock'));
      lock.exec('PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE');
      this.#db = new Libsql(join(folder, 'host.db'));
      this.#prepareFormat();
    } catch (cause) {
      lock?.close();
      throw new Error(`Cannot use the data folder ${folder}: ${explain(cause)}.`, { cause });
    }
  }

  run(sql: string, ...values: Value[]): number {
    return Number(this.#prepare(sql).run(values).lastInsertRowid);
  }

  all<Row>(sql: string, ...values: Value[]): Row[] {
    return this.#prepare(sql).all(values) as Row[];
  }

  get<Row>(sql: string, ...values: Value[]): Row | undefined {
    return this.all<Row>(sql, ...values)[0];
  }

  /** Commits without waiting for the disk: safe from a killed process, but not from a power cut. */
  runUnsynced(sql: string, ...values: Value[]): void {
    this.#db.exec('PRAGMA synchronous = NORMAL');
    try {
      this.run(sql, ...values);
    } finally {
      this.#db.exec('PRAGMA synchronous = FULL');
    }
  }

  transaction(work: () => void): void {
    if (this.#afterCommit) return work();
    const effects: (() => void)[] = [];
    this.#db.exec('BEGIN');
    this.#afterCommit = effects;
    try {
      work();
      this.#db.exec('COMMIT');
    } catch (error) {
      if (this.#db.inTransaction) this.#db.exec('ROLLBACK');
      throw error;
    } finally {
      this.#afterCommit = undefined;
    }
    for (const effect of effects) effect();
  }

  /** Clients hear only of what is committed, so a crash never takes back what they saw. */
  afterCommit(effect: () => void): void {
    if (this.#afterCommit) this.#afterCommit.push(effect);
    else effect();
  }

  close(): void {
    this.#db.exec('PRAGMA wal_checkpoint(TRUNCATE)');
    this.#statements.clear();
    this.#db.close();
    this.#lock.close();
  }

  #prepareFormat(): void {
    const format = this.get<{ user_version: number }>('PRAGMA user_version')?.user_version ?? 0;
    if (format > FORMAT) {
      throw new Error(`a newer release wrote it, in format ${format}; this one reads ${FORMAT}`);
    }
    this.#db.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON');
    // Writing the format again finds a read-only file now, and not at the first prompt.
    this.transaction(() => this.#db.exec(format ? `PRAGMA user_version = ${FORMAT}` : SCHEMA));
  }

  #prepare(sql: string): Libsql.Statement {
    const statement = this.#statements.get(sql) ?? this.#db.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }
}

function explain(error: unknown): string {
  const { code } = error as { code?: string };
  if (code === 'SQLITE_BUSY') return 'another throughline server is using it';
  if (code === 'EEXIST' || code === 'ENOTDIR') return 'it is not a folder';
  const { message } = toInfo(error);
  if (code === 'EACCES' || message.includes('Unable to open')) return 'it cannot be written';
  return message;
}
