export const FORMAT = 3;

/** Takes the tables from format 2 to 3. A new database is made by `schema` and then this. */
export const FROM_FORMAT_2 = `
  ALTER TABLE host ADD COLUMN secret TEXT;
  ALTER TABLE sessions ADD COLUMN bytes BIGINT NOT NULL DEFAULT 0;
  ALTER TABLE sessions ADD COLUMN replied_at BIGINT NOT NULL DEFAULT 0;
  ALTER TABLE sessions ADD COLUMN read_up_to BIGINT NOT NULL DEFAULT 0;
  ALTER TABLE sessions ADD COLUMN renames TEXT;
  ALTER TABLE prompts ADD COLUMN bytes BIGINT NOT NULL DEFAULT 0;
  ALTER TABLE prompts ADD COLUMN accepted_at BIGINT NOT NULL DEFAULT 0;
  ALTER TABLE prompts ADD COLUMN waiting BIGINT NOT NULL DEFAULT 0;
  ALTER TABLE rows ADD COLUMN ascii BIGINT NOT NULL DEFAULT 0;
  ALTER TABLE requests ADD COLUMN row_id TEXT;
  UPDATE sessions SET bytes = coalesce((SELECT sum(bytes) FROM rows WHERE session = num), 0);
  DROP INDEX listed_sessions;
  CREATE INDEX listed_sessions ON sessions (owner, updated_at, num) WHERE deleted = 0;
  CREATE INDEX unswept_sessions ON sessions (updated_at) WHERE deleted = 2;
  CREATE INDEX session_bytes ON sessions (owner, bytes) WHERE bytes > 0;
  CREATE INDEX waiting_prompts ON prompts (session) WHERE waiting = 1;
`;

/**
 * The tables of format 2. docs/protocol.md describes them. Text from users and agents is stored as
 * JSON, since neither database keeps a NUL or half a surrogate pair.
 */
export function schema({ serialKey, bytes }: { serialKey: string; bytes: string }): string {
  return `
    CREATE TABLE host (id TEXT NOT NULL, format BIGINT NOT NULL);
    CREATE TABLE nodes (id TEXT PRIMARY KEY, expires_at BIGINT NOT NULL);
    CREATE TABLE sessions (
      num ${serialKey},
      owner TEXT NOT NULL,
      id TEXT NOT NULL,
      deleted BIGINT NOT NULL DEFAULT 0,
      title TEXT,
      named BIGINT NOT NULL DEFAULT 0,
      blank BIGINT NOT NULL DEFAULT 1,
      running BIGINT NOT NULL DEFAULT 0,
      updated_at BIGINT NOT NULL,
      options TEXT,
      memory TEXT,
      projections TEXT,
      rev BIGINT NOT NULL DEFAULT 0,
      last_key BIGINT NOT NULL DEFAULT 0,
      node TEXT,
      lease TEXT,
      UNIQUE (owner, id)
    );
    CREATE INDEX listed_sessions ON sessions (owner) WHERE deleted = 0;
    CREATE INDEX running_sessions ON sessions (owner) WHERE running = 1;
    CREATE INDEX held_sessions ON sessions (node) WHERE node IS NOT NULL;
    CREATE TABLE rows (
      session BIGINT NOT NULL,
      key BIGINT NOT NULL,
      id TEXT NOT NULL,
      rev BIGINT NOT NULL,
      version BIGINT NOT NULL,
      streaming BIGINT NOT NULL,
      bytes BIGINT NOT NULL,
      body TEXT,
      PRIMARY KEY (session, key),
      UNIQUE (session, id)
    );
    CREATE INDEX rows_by_rev ON rows (session, rev, key);
    CREATE INDEX rows_that_stream ON rows (session) WHERE streaming = 1;
    CREATE TABLE pieces (
      session BIGINT NOT NULL,
      rev BIGINT NOT NULL,
      row_id TEXT NOT NULL,
      version BIGINT NOT NULL,
      edits TEXT NOT NULL,
      PRIMARY KEY (session, rev, row_id)
    );
    CREATE TABLE skips (
      session BIGINT NOT NULL,
      low BIGINT NOT NULL,
      high BIGINT NOT NULL,
      PRIMARY KEY (session, high)
    );
    CREATE TABLE prompts (
      seq ${serialKey},
      session BIGINT NOT NULL,
      owner TEXT NOT NULL,
      id TEXT NOT NULL,
      digest TEXT NOT NULL,
      state TEXT NOT NULL,
      stopped BIGINT NOT NULL DEFAULT 0,
      withdrawn BIGINT NOT NULL DEFAULT 0,
      row_id TEXT,
      body TEXT,
      UNIQUE (session, id)
    );
    CREATE INDEX prompts_in_order ON prompts (session, seq) WHERE state <> 'done';
    CREATE INDEX prompts_by_owner ON prompts (owner) WHERE state <> 'done';
    CREATE TABLE requests (
      seq ${serialKey},
      session BIGINT NOT NULL,
      id TEXT NOT NULL,
      body TEXT NOT NULL,
      answer TEXT,
      UNIQUE (session, id)
    );
    CREATE TABLE files (
      session BIGINT NOT NULL,
      id TEXT NOT NULL,
      owner TEXT NOT NULL,
      size BIGINT NOT NULL,
      received BIGINT NOT NULL DEFAULT 0,
      PRIMARY KEY (session, id)
    );
    CREATE INDEX files_by_owner ON files (owner, size);
    CREATE TABLE blocks (
      session BIGINT NOT NULL,
      file TEXT NOT NULL,
      start BIGINT NOT NULL,
      data ${bytes} NOT NULL,
      PRIMARY KEY (session, file, start)
    );
  `;
}

export function checkFormat(format: number): void {
  if (format > FORMAT) {
    throw new Error(`a newer release wrote it, in format ${format}; this one reads ${FORMAT}`);
  }
}

/** The one user of a Host for one person, who also owns what a format 1 database holds. */
export const SINGLE_USER = 'throughline:single-user';
