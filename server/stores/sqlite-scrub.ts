// `secure_delete` zeroes what is deleted, but not the copy that SQLite leaves behind when it moves a
// record to another page. That copy lies in the gap between the page's cell pointers and its cells:
// https://www.sqlite.org/fileformat2.html#b_tree_pages. `VACUUM` would clear it too, but stops the
// process for as long as it takes to copy the database, and needs room for the copy.

import { setImmediate } from 'node:timers/promises';
import type { SqlDatabase, SqlTransaction } from './store.ts';

const PAGES_PER_STEP = 256;
/** The page that holds this byte is kept for file locks, and cannot be read. */
const LOCK_BYTE = 2 ** 30;
/** By a b-tree page's first byte. */
const HEADER_BYTES: Readonly<Record<number, number>> = { 2: 12, 5: 12, 10: 8, 13: 8 };

/** Zeroes the gap of every page, a few at a time. */
export async function zeroGaps(write: SqlDatabase['write']): Promise<void> {
  // The first page holds only the schema.
  for (let first = 2; await write((tx) => step(tx, first)); first += PAGES_PER_STEP) {
    await setImmediate();
  }
}

/** Resolves whether there are more pages. */
async function step({ sql }: SqlTransaction, first: number): Promise<boolean> {
  const [file] = await sql<{ page_count: number; page_size: number }>`
    SELECT * FROM pragma_page_count, pragma_page_size`;
  const { page_count: count, page_size: size } = file!;
  const end = Math.min(first + PAGES_PER_STEP, count + 1);
  for (let number = first; number < end; number++) {
    if (number === LOCK_BYTE / size + 1) continue;
    const [stored] = await sql<{ data: ArrayBuffer }>`
      SELECT data FROM sqlite_dbpage WHERE pgno = CAST(${number} AS INTEGER)`;
    const page = Buffer.from(stored!.data);
    const gap = gapOf(page, count);
    if (!gap?.some(Boolean)) continue;
    gap.fill(0);
    await sql`UPDATE sqlite_dbpage SET data = ${page} WHERE pgno = CAST(${number} AS INTEGER)`;
  }
  return end <= count;
}

function gapOf(page: Buffer, pageCount: number): Buffer | undefined {
  const header = HEADER_BYTES[page.readUInt8(0)];
  // The pages that are no b-tree's begin with the number of another.
  if (!header || page.readUInt32BE(0) <= pageCount) return undefined;
  return page.subarray(header + 2 * page.readUInt16BE(3), page.readUInt16BE(5) || page.length);
}
