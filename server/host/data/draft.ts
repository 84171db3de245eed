import { randomUUID } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { ignore } from '../../../src/shared/async.ts';
import { ThroughlineError } from '../../../src/shared/errors.ts';
import { BLOCK_BYTES } from '../../../src/worker/hosts/embedded/protocol.ts';
import { batches, type Scalar, type SqlTransaction } from '../../stores/store.ts';
import type { NodeContext } from '../context.ts';
import { clockAbove } from '../records/commit.ts';
import { addBlock } from '../records/files.ts';
import { asciiFlag } from '../records/rows.ts';
import {
  checkTextRoom,
  lockUser,
  type SessionKey,
  type StoredSession,
} from '../records/sessions.ts';
import { sizeOf } from '../size.ts';
import { hideSession, sweepSession } from './erase.ts';
import type { ImportedFile } from './imported.ts';

const FLUSH_BYTES = 1024 * 1024;
const FLUSH_ROWS = 1000;

interface Batch {
  readonly rows: { readonly key: number; readonly bytes: number; readonly body: string }[];
  readonly files: ImportedFile[];
  bytes: number;
}

const newBatch = (): Batch => ({ rows: [], files: [], bytes: 0 });

/** A hidden session that takes an import's rows and files. They count against its user's limits. */
export class Draft {
  readonly #context: NodeContext;
  readonly #owner: string;
  readonly #id = randomUUID();
  readonly #rev: number;
  #lastKey: number;
  #batch = newBatch();
  /** The write of the last batch that was flushed. */
  #writing: Promise<unknown> | undefined;
  #created = false;

  /** Its rows will come after those of `before`. */
  constructor(context: NodeContext, owner: string, before: StoredSession | undefined) {
    this.#context = context;
    this.#owner = owner;
    this.#rev = clockAbove(before?.rev ?? 0);
    this.#lastKey = clockAbove(before?.last_key ?? 0);
  }

  /** Returns whether it is time to `flush`. */
  add({ bodies, files }: { bodies: string[]; files: ImportedFile[] }): boolean {
    const batch = this.#batch;
    for (const body of bodies) {
      const bytes = sizeOf(body);
      batch.rows.push({ key: ++this.#lastKey, bytes, body });
      batch.bytes += bytes;
    }
    for (const file of files) {
      batch.files.push(file);
      batch.bytes += file.data.length;
    }
    return batch.bytes >= FLUSH_BYTES || batch.rows.length >= FLUSH_ROWS;
  }

  /** Waits only for the write before, so that the next batch is made while this one is written. */
  async flush(): Promise<void> {
    await this.written();
    await setImmediate();
    const batch = this.#batch;
    this.#batch = newBatch();
    this.#writing = this.#context.users.write(this.#owner, (tx) => this.#store(tx, batch));
    // `written` throws it.
    this.#writing.catch(ignore);
  }

  async written(): Promise<void> {
    await this.#writing;
  }

  /** Takes the place of a session that this transaction has created. Resolves its number. */
  async replace(tx: SqlTransaction, created: SessionKey): Promise<number> {
    const { num } = await this.#store(tx, this.#batch);
    await tx.sql`DELETE FROM sessions WHERE num = ${created.num}`;
    await tx.sql`UPDATE sessions SET id = ${created.id}, deleted = 0 WHERE num = ${num}`;
    return this.#advance(tx, num);
  }

  /** Gives its contents to the end of a session. Resolves that session's number. */
  async moveInto(tx: SqlTransaction, { num: to }: SessionKey): Promise<number> {
    const { sql } = tx;
    const { num } = await this.#store(tx, this.#batch);
    await sql`UPDATE rows SET session = ${to} WHERE session = ${num}`;
    await sql`UPDATE files SET session = ${to} WHERE session = ${num}`;
    await sql`UPDATE blocks SET session = ${to} WHERE session = ${num}`;
    await sql`
      UPDATE sessions SET bytes = bytes + (SELECT bytes FROM sessions WHERE num = ${num})
      WHERE num = ${to}`;
    await sql`DELETE FROM sessions WHERE num = ${num}`;
    return this.#advance(tx, to);
  }

  /** Removes what a failed import has written. If that fails too, a later sweep does it. */
  async discard(): Promise<void> {
    const { users, onError, signal } = this.#context;
    if (!this.#writing) return;
    // The import has a cause to give already.
    await this.#writing.catch(ignore);
    try {
      const hidden = await users.write(this.#owner, async (tx) => {
        const session = await this.#touch(tx);
        if (session) await hideSession(tx, session);
        return session;
      });
      if (hidden) await sweepSession(this.#context, hidden);
    } catch (error) {
      if (!signal.aborted) onError(error, "removing an import's draft failed");
    }
  }

  async #store(tx: SqlTransaction, { rows, files }: Batch): Promise<SessionKey> {
    const { sql } = tx;
    const { limits } = this.#context;
    await lockUser(tx, this.#owner);
    if (!this.#created) {
      const values = [[this.#owner, this.#id, 2, Date.now()]];
      await sql`INSERT INTO sessions (owner, id, deleted, updated_at) ${values}`;
      this.#created = true;
    }
    const session = await this.#touch(tx);
    if (!session) {
      const reason = 'its user was erased, or it stood still for an hour';
      throw new ThroughlineError('gone', `The import was given up: ${reason}.`);
    }
    const more = rows.reduce((sum, { bytes }) => sum + bytes, 0);
    await checkTextRoom(tx, this.#owner, more, limits.textBytes);
    await sql`UPDATE sessions SET bytes = bytes + ${more} WHERE num = ${session.num}`;
    for (const some of batches(rows)) {
      const values = some.map(({ key, bytes, body }): Scalar[] => [
        key,
        `i${key}`,
        bytes,
        asciiFlag(body),
        body,
      ]);
      await sql`
        WITH given (key, id, bytes, ascii, body) AS (${values})
        INSERT INTO rows (session, key, id, rev, version, streaming, bytes, ascii, body)
        SELECT ${session.num}, key, id, ${this.#rev}, 1, 0, bytes, ascii, body FROM given`;
    }
    for (const { ref: file, data: all } of files) {
      for (let start = 0; start === 0 || start < all.length; start += BLOCK_BYTES) {
        const data = all.subarray(start, start + BLOCK_BYTES);
        await addBlock(tx, session, { file, size: all.length, start, data }, limits.fileBytes);
      }
    }
    return session;
  }

  /** Resolves it if it is still a draft. Its time shows that its import lives. */
  async #touch({ sql }: SqlTransaction): Promise<SessionKey | undefined> {
    const [session] = await sql<SessionKey>`
      UPDATE sessions SET updated_at = ${Date.now()}
      WHERE owner = ${this.#owner} AND id = ${this.#id} AND deleted = 2 AND updated_at > 0
      RETURNING num, owner, id`;
    return session;
  }

  /**
   * The skip disowns the session's last revisions. So its followers get a break and read a page,
   * where they would otherwise be sent every new row at once.
   */
  async #advance({ sql }: SqlTransaction, num: number): Promise<number> {
    await sql`INSERT INTO skips (session, low, high) ${[[num, -1, this.#rev]]}`;
    await sql`UPDATE sessions SET rev = ${this.#rev}, last_key = ${this.#lastKey} WHERE num = ${num}`;
    return num;
  }
}
