import { randomUUID } from 'node:crypto';
import { setImmediate } from 'node:timers/promises';
import { ignore } from '../../../src/shared/async.ts';
import { ThroughlineError } from '../../../src/shared/errors.ts';
import { BLOCK_BYTES } from '../../../src/worker/hosts/embedded/protocol.ts';
import { batches, type Scalar, type SqlTransaction } from '../../stores/store.ts';
import type { NodeContext } from '../context.ts';
import { clockAbove } from '../records/commit.ts';
import { addBlock } from '../records/files.ts';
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

interface DraftRow {
  readonly key: number;
  readonly bytes: number;
  readonly body: string;
}

/** A hidden session that takes an import's rows and files. They count against its user's limits. */
export class Draft {
  readonly #context: NodeContext;
  readonly #owner: string;
  readonly #id = randomUUID();
  readonly #rev: number;
  #num: number | undefined;
  #lastKey: number;
  #bytes = 0;
  #rows: DraftRow[] = [];
  #files: ImportedFile[] = [];
  #unwrittenBytes = 0;
  #writing = Promise.resolve();

  /** Its rows will come after those of `before`. */
  constructor(context: NodeContext, owner: string, before: StoredSession | undefined) {
    this.#context = context;
    this.#owner = owner;
    this.#rev = clockAbove(before?.rev ?? 0);
    this.#lastKey = clockAbove(before?.last_key ?? 0);
  }

  /** Returns whether it is time to `flush`. */
  add({ bodies, files }: { bodies: string[]; files: ImportedFile[] }): boolean {
    for (const body of bodies) {
      const bytes = sizeOf(body);
      this.#rows.push({ key: ++this.#lastKey, bytes, body });
      this.#unwrittenBytes += bytes;
    }
    for (const file of files) {
      this.#files.push(file);
      this.#unwrittenBytes += file.data.length;
    }
    return this.#unwrittenBytes >= FLUSH_BYTES || this.#rows.length >= FLUSH_ROWS;
  }

  /** Waits only for the write before, so that the next batch is made while this one is written. */
  async flush(): Promise<void> {
    await this.#writing;
    await setImmediate();
    this.#writing = this.#store(this.#rows, this.#files);
    [this.#rows, this.#files, this.#unwrittenBytes] = [[], [], 0];
    // The next `flush` or `finish` throws it.
    this.#writing.catch(ignore);
  }

  async finish(): Promise<void> {
    await this.flush();
    await this.#writing;
  }

  async #store(rows: readonly DraftRow[], files: readonly ImportedFile[]): Promise<void> {
    const { limits } = this.#context;
    const more = rows.reduce((sum, { bytes }) => sum + bytes, 0);
    this.#num ??= await this.#write((tx) => this.#create(tx));
    await this.#write(async (tx) => {
      await lockUser(tx, this.#owner);
      const session = await this.#lock(tx);
      await checkTextRoom(tx, this.#owner, more, limits.textBytes);
      await tx.sql`UPDATE sessions SET bytes = bytes + ${more} WHERE num = ${session.num}`;
      for (const batch of batches(rows)) {
        const values = batch.map(({ key, bytes, body }): Scalar[] => [key, `i${key}`, bytes, body]);
        await tx.sql`
          WITH given (key, id, bytes, body) AS (${values})
          INSERT INTO rows (session, key, id, rev, version, streaming, bytes, body)
          SELECT ${session.num}, key, id, ${this.#rev}, 1, 0, bytes, body FROM given`;
      }
      for (const { ref: file, data: all } of files) {
        for (let start = 0; start === 0 || start < all.length; start += BLOCK_BYTES) {
          const data = all.subarray(start, start + BLOCK_BYTES);
          await addBlock(tx, session, { file, size: all.length, start, data }, limits.fileBytes);
        }
      }
    });
    this.#bytes += more;
  }

  /** Takes the place of a session that this transaction has created. Resolves its number. */
  async replace(tx: SqlTransaction, created: SessionKey): Promise<number> {
    const { num } = await this.#lock(tx);
    await tx.sql`DELETE FROM sessions WHERE num = ${created.num}`;
    await tx.sql`UPDATE sessions SET id = ${created.id}, deleted = 0 WHERE num = ${num}`;
    return this.#advance(tx, num);
  }

  /** Gives its contents to the end of a session. Resolves that session's number. */
  async moveInto(tx: SqlTransaction, { num: to }: SessionKey): Promise<number> {
    const { sql } = tx;
    const { num } = await this.#lock(tx);
    await sql`UPDATE rows SET session = ${to} WHERE session = ${num}`;
    await sql`UPDATE files SET session = ${to} WHERE session = ${num}`;
    await sql`UPDATE blocks SET session = ${to} WHERE session = ${num}`;
    await sql`UPDATE sessions SET bytes = bytes + ${this.#bytes} WHERE num = ${to}`;
    await hideSession(tx, { num });
    return this.#advance(tx, to);
  }

  /** Removes whatever has not become a session's. If that fails, a later sweep does it. */
  async discard(): Promise<void> {
    const { onError, signal } = this.#context;
    // The import has failed already, or this has not.
    await this.#writing.catch(ignore);
    const num = this.#num;
    if (num === undefined || signal.aborted) return;
    try {
      await this.#write(async (tx) => {
        if (await this.#touch(tx)) await hideSession(tx, { num });
      });
      await sweepSession(this.#context, { num, owner: this.#owner });
    } catch (error) {
      onError(error, "removing an import's draft failed");
    }
  }

  #write<T>(work: (tx: SqlTransaction) => Promise<T>): Promise<T> {
    return this.#context.users.write(this.#owner, work);
  }

  async #create({ sql }: SqlTransaction): Promise<number> {
    const [created] = await sql<{ num: number }>`
      INSERT INTO sessions (owner, id, deleted, updated_at) ${[[this.#owner, this.#id, 2, Date.now()]]}
      RETURNING num`;
    return created!.num;
  }

  /** Whether it is still a draft. Its time shows that its import lives. */
  async #touch({ sql }: SqlTransaction): Promise<boolean> {
    const touched = await sql`
      UPDATE sessions SET updated_at = ${Date.now()}
      WHERE owner = ${this.#owner} AND id = ${this.#id} AND deleted = 2 AND updated_at > 0
      RETURNING num`;
    return touched.length > 0;
  }

  async #lock(tx: SqlTransaction): Promise<SessionKey> {
    if (this.#num !== undefined && (await this.#touch(tx))) {
      return { num: this.#num, owner: this.#owner, id: this.#id };
    }
    const message = 'The import was given up: its user was erased, or it stood still for an hour.';
    throw new ThroughlineError('gone', message);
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
