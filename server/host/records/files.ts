// Files that come with prompts. Each is stored as the blocks in which it arrived, so an upload that
// was cut goes on from its last one, on any node.

import { ThroughlineError } from '../../../src/shared/errors.ts';
import { LIMITS } from '../../../src/shared/limits.ts';
import { BLOCK_BYTES } from '../../../src/worker/hosts/embedded/protocol.ts';
import type { SqlTransaction } from '../../stores/store.ts';
import type { Read } from './history.ts';
import type { SessionKey } from './sessions.ts';

export interface Block {
  readonly file: string;
  /** Of the whole file. */
  readonly size: number;
  readonly start: number;
  readonly data: Uint8Array;
}

interface StoredFile {
  readonly size: number;
  readonly received: number;
}

/**
 * Adds the block if it is the next one, and resolves how many bytes the Host now has. An empty block
 * only asks. The session must be locked.
 */
export async function addBlock(
  tx: SqlTransaction,
  session: SessionKey,
  { file, size, start, data }: Block,
  quota: number,
): Promise<number> {
  const { num } = session;
  const stored = (await findFile(tx, num, file)) ?? (await addFile(tx, session, file, size, quota));
  if (stored.size !== size)
    throw new ThroughlineError('rejected', 'That id was used for another file.');
  if (start + data.length > size)
    throw new ThroughlineError('invalid', 'The file is longer than its size.');
  if (start !== stored.received || data.length === 0) return stored.received;
  const received = start + data.length;
  await tx.sql`INSERT INTO blocks (session, file, start, data) ${[[num, file, start, data]]}`;
  await tx.sql`UPDATE files SET received = ${received} WHERE session = ${num} AND id = ${file}`;
  return received;
}

/** Throws `rejected` unless the session has all of the file. */
export async function sizeOfFile(
  tx: SqlTransaction,
  session: number,
  file: string,
): Promise<number> {
  const stored = await findFile(tx, session, file);
  if (stored && stored.received === stored.size) return stored.size;
  throw new ThroughlineError('rejected', 'The Host does not have that file.');
}

export async function readFile(
  tx: SqlTransaction,
  session: number,
  file: string,
  start = 0,
  length: number = LIMITS.fileBytes,
): Promise<{ size: number; data: Uint8Array }> {
  const size = await sizeOfFile(tx, session, file);
  const blocks = await tx.sql<{ start: number; data: ArrayBuffer }>`
    SELECT start, data FROM blocks WHERE session = ${session} AND file = ${file}
      AND start < ${start + length} AND start >= (
        SELECT max(start) FROM blocks WHERE session = ${session} AND file = ${file} AND start <= ${start})
    ORDER BY start`;
  const skipped = start - (blocks[0]?.start ?? start);
  const data = Buffer.concat(blocks.map((block) => Buffer.from(block.data)));
  return { size, data: data.subarray(skipped, skipped + length) };
}

/** In steps, so that a large file keeps nobody else from the store. */
export async function readWholeFile(
  read: Read,
  session: number,
  file: string,
): Promise<Uint8Array> {
  const step = (start: number): ReturnType<typeof readFile> =>
    read((tx) => readFile(tx, session, file, start, BLOCK_BYTES));
  const { size, data } = await step(0);
  const whole = Buffer.concat([data], size);
  for (let at = BLOCK_BYTES; at < size; at += BLOCK_BYTES) whole.set((await step(at)).data, at);
  return whole;
}

export async function bytesOfFiles({ sql }: SqlTransaction, session: number): Promise<number> {
  const [files] = await sql<{ bytes: number | null }>`
    SELECT CAST(sum(size) AS BIGINT) AS bytes FROM files WHERE session = ${session}`;
  return files?.bytes ?? 0;
}

async function findFile(
  { sql }: SqlTransaction,
  session: number,
  id: string,
): Promise<StoredFile | undefined> {
  return (await sql<StoredFile>`SELECT * FROM files WHERE session = ${session} AND id = ${id}`)[0];
}

/** All of its size counts from the start, so a file that will not fit is refused at once. */
async function addFile(
  { sql }: SqlTransaction,
  { num, owner }: SessionKey,
  id: string,
  size: number,
  quota: number,
): Promise<StoredFile> {
  if (size > LIMITS.fileBytes) {
    throw new ThroughlineError('limit', `A file holds at most ${LIMITS.fileBytes} bytes.`);
  }
  const [used] = await sql<{ bytes: number | null }>`
    SELECT CAST(sum(size) AS BIGINT) AS bytes FROM files WHERE owner = ${owner}`;
  if ((used?.bytes ?? 0) + size > quota) {
    const message = `A user's files may take ${quota} bytes (limits.fileBytes). Deleting a session frees its files.`;
    throw new ThroughlineError('limit', message);
  }
  await sql`INSERT INTO files (session, id, owner, size) ${[[num, id, owner, size]]}`;
  return { size, received: 0 };
}
