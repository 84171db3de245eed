import { randomUUID } from 'node:crypto';
import { ThroughlineError } from '../../src/shared/errors.ts';
import { LIMITS, PAGE_ROWS } from '../../src/shared/limits.ts';
import type { HostRow } from '../../src/shared/model.ts';
import type { Page } from '../../src/worker/connection/contract.ts';
import { appended } from '../../src/worker/hosts/embedded/protocol.ts';
import type { Database } from './database.ts';
import type { Feed } from './feed.ts';

const PAGE_BYTES = 1024 * 1024;
const KEY_DIGITS = 15;

export type RowContent = Pick<HostRow, 'role' | 'parts' | 'streaming' | 'sender' | 'promptId'>;

interface StoredRow {
  readonly seq: number;
  readonly id: string;
  readonly version: number;
  readonly streaming: number;
  readonly body: string;
}

/**
 * The transcripts. A streaming row is its body plus its appends, each of which counts as one
 * version. So a piece costs the disk the same however long the row has grown.
 */
export class Rows {
  readonly #db: Database;
  readonly #feed: Feed;

  constructor(db: Database, feed: Feed) {
    this.#db = db;
    this.#feed = feed;
  }

  add(session: string, { streaming, ...content }: RowContent): string {
    const id = randomUUID();
    const body = { ...content, time: Date.now() };
    const seq = this.#db.run(
      'INSERT INTO rows (id, session, version, streaming, body) VALUES (?, ?, 1, ?, ?)',
      id,
      session,
      streaming ? 1 : 0,
      JSON.stringify(body),
    );
    const row = { id, key: toKey(seq), version: 1, ...body, ...(streaming && { streaming }) };
    this.#feed.session(session, { type: 'upsert', row });
    return id;
  }

  notice(session: string, level: 'info' | 'error', text: string): void {
    this.add(session, { role: 'system', parts: [{ type: 'notice', level, text }] });
  }

  append(session: string, id: string, text: string): void {
    this.#db.runUnsynced('INSERT INTO appends (row, text) VALUES (?, ?)', id, JSON.stringify(text));
    this.#feed.session(session, { type: 'append', id, text });
  }

  update(session: string, id: string, change: Partial<RowContent>, versions = 1): void {
    const before = this.get(id);
    if (!before) return;
    const { id: _, key, version: previous, streaming, ...body } = { ...before, ...change };
    const version = Number(previous) + versions;
    this.#db.transaction(() => {
      this.#db.run('DELETE FROM appends WHERE row = ?', id);
      this.#db.run(
        'UPDATE rows SET version = ?, streaming = ?, body = ? WHERE id = ?',
        version,
        streaming ? 1 : 0,
        JSON.stringify(body),
        id,
      );
      const row = { id, key, version, ...body, ...(streaming && { streaming }) };
      this.#feed.session(session, { type: 'upsert', row });
    });
  }

  /** Ends a session's streaming rows. A tool call that is still open will never finish. */
  settle(session: string, { crashed = false } = {}): void {
    const sql = 'SELECT * FROM rows WHERE session = ? AND streaming = 1';
    for (const stored of this.#db.all<StoredRow>(sql, session)) {
      const parts = this.#read(stored).parts.map((part) =>
        part.type === 'tool' ? { ...part, state: 'failed' } : part,
      );
      // A power cut can lose appends that clients saw, but no row has more appends than characters.
      this.update(session, stored.id, { parts, streaming: false }, crashed ? LIMITS.rowChars : 1);
    }
  }

  get(id: string): HostRow | undefined {
    const stored = this.#db.get<StoredRow>('SELECT * FROM rows WHERE id = ?', id);
    return stored && this.#read(stored);
  }

  /** The cursor is a key, so it outlives its row. */
  page(session: string, cursor: string | undefined, limit = PAGE_ROWS): Page {
    if (cursor !== undefined && (cursor.length !== KEY_DIGITS || /\D/.test(cursor))) {
      throw new ThroughlineError('bad-cursor', 'This Host did not give out that cursor.');
    }
    const wanted = Math.min(limit, PAGE_ROWS);
    const candidates = this.#db.all<{ id: string; bytes: number }>(
      `SELECT id, octet_length(body)
         + (SELECT total(octet_length(text)) FROM appends WHERE row = rows.id) AS bytes
       FROM rows WHERE session = ? AND seq < ? ORDER BY seq DESC LIMIT ?`,
      session,
      cursor === undefined ? Number.MAX_SAFE_INTEGER : Number(cursor),
      wanted + 1,
    );
    let bytes = 0;
    const rows = candidates
      .filter((row, index) => ((bytes += row.bytes) <= PAGE_BYTES && index < wanted) || index === 0)
      .flatMap(({ id }) => this.get(id) ?? [])
      .reverse();
    return candidates.length > rows.length ? { rows, older: rows[0]?.key } : { rows };
  }

  #read({ seq, id, version, streaming, body }: StoredRow): HostRow {
    const row: HostRow = { id, key: toKey(seq), version, ...JSON.parse(body) };
    if (!streaming) return row;
    const pieces = this.#db
      .all<{ text: string }>('SELECT text FROM appends WHERE row = ? ORDER BY seq', id)
      .map(({ text }) => JSON.parse(text) as string);
    return { ...appended(row, pieces.join(''), pieces.length), streaming: true };
  }
}

function toKey(seq: number): string {
  return String(seq).padStart(KEY_DIGITS, '0');
}
