// A chunk is a span in one record: bounds and rows are written together, and a stored range is a
// run of chunks that meet. So a chunk that is lost, evicted or damaged leaves a gap, never a hole.
//
// A chunk that was written with a streaming row takes amendments: patches in records of their own.
// Rewriting it as the text grows would cost the square of the text's length.

import { countChars } from '../../shared/chars.ts';
import { justAbove } from '../../shared/intervals.ts';
import { diff, equal } from '../../shared/patch.ts';
import type { Span } from '../../shared/span.ts';
import { amendmentPrefix, chunkKey, under, type KeyRange } from '../../shared/stored/keys.ts';
import { decodeChunk, type ChunkRecord } from '../../shared/stored/records.ts';
import type { Transaction } from './database.ts';

const CHUNK_ROWS = 50;
/** Chromium moves a value of more than 64 KiB into a file of its own, which reads slower. */
const CHUNK_CHARS = 48 * 1024;

export interface Chunk {
  readonly record: ChunkRecord;
  readonly amendments: readonly string[];
  /** Undefined if the rows do not match the bounds. */
  readonly span: Span | undefined;
}

/** The chunk that a session's writer last amended, so that it need not read every amendment back. */
export interface LastAmended {
  chunk?: Chunk;
}

/** The chunks that start at or above `from`, and below `until` if that is given. */
export function chunksWithin(sessionId: string, from: string, until?: string): KeyRange {
  const [, end] = under(chunkKey(sessionId, ''));
  return [chunkKey(sessionId, from), until === undefined ? end : chunkKey(sessionId, until)];
}

export async function loadChunk(
  tx: Transaction,
  sessionId: string,
  record: ChunkRecord,
  { chunk: known }: LastAmended = {},
): Promise<Chunk> {
  if (known && equal(known.record, record)) {
    // Each amendment holds its number, so a match also shows that the last write was committed.
    const [last] = await tx.last<string>(under(amendmentPrefix(sessionId, record.from)), 1);
    if (last === known.amendments.at(-1)) return known;
  }
  const amendments = await readAmendments(tx, sessionId, record);
  return { record, amendments, span: decodeChunk(record, amendments) };
}

export async function readAmendments(
  tx: Transaction,
  sessionId: string,
  { amendable, from }: ChunkRecord,
): Promise<string[]> {
  return amendable ? tx.scan<string>(under(amendmentPrefix(sessionId, from))) : [];
}

const encoder = new TextEncoder();
const scratch = new Uint8Array(2 * CHUNK_CHARS);

/** In UTF-8. One buffer is used over and over, since allocating one costs more than encoding. */
function bytesOf(text: string): number {
  let bytes = 0;
  for (let rest = text; rest !== '';) {
    const { read, written } = encoder.encodeInto(rest, scratch);
    bytes += written;
    rest = rest.slice(read);
  }
  return bytes;
}

export function sizeOf({ record, amendments }: Omit<Chunk, 'span'>): number {
  return amendments.reduce((sum, text) => sum + bytesOf(text), bytesOf(record.rows));
}

/** Writes `span` in place of the `old` chunks, and returns by how much the stored size grew. */
export function saveSpan(
  tx: Transaction,
  sessionId: string,
  span: Span,
  old: readonly Chunk[],
  last: LastAmended = {},
): number {
  last.chunk = old.length === 1 ? amend(tx, sessionId, span, old[0]!) : undefined;
  if (last.chunk) return bytesOf(last.chunk.amendments[old[0]!.amendments.length] ?? '');

  const fresh = new Map(split(span).map((record) => [record.from, record]));
  let growth = 0;
  for (const chunk of old) {
    const twin = fresh.get(chunk.record.from);
    const current =
      chunk.amendments.length > 0 ? JSON.stringify(chunk.span?.rows) : chunk.record.rows;
    if (chunk.span && twin?.until === chunk.record.until && twin.rows === current) {
      fresh.delete(twin.from);
    } else {
      growth += deleteChunk(tx, sessionId, chunk);
    }
  }
  for (const record of fresh.values()) {
    tx.put(chunkKey(sessionId, record.from), record);
    growth += bytesOf(record.rows);
  }
  return growth;
}

export function deleteChunk(tx: Transaction, sessionId: string, chunk: Chunk): number {
  const { from, amendable } = chunk.record;
  tx.delete(chunkKey(sessionId, from));
  if (amendable) tx.delete(under(amendmentPrefix(sessionId, from)));
  return -sizeOf(chunk);
}

export function deleteAllChunks(tx: Transaction, sessionId: string): void {
  tx.delete(under(chunkKey(sessionId, '')));
  tx.delete(under(amendmentPrefix(sessionId)));
}

function amend(tx: Transaction, sessionId: string, span: Span, chunk: Chunk): Chunk | undefined {
  const { record, amendments } = chunk;
  const sameShape =
    record.from === span.from && record.until === span.until && record.count === span.rows.length;
  if (!record.amendable || !chunk.span || !sameShape) return undefined;

  const patch = diff(chunk.span.rows, span.rows);
  if (!patch) return chunk;
  const text = JSON.stringify([amendments.length, patch]);
  // Text that is replaced, not appended to, would make the amendments outgrow the rows.
  if (countChars(amendments) + text.length > 2 * countChars(span.rows)) return undefined;
  const number = String(amendments.length).padStart(8, '0');
  tx.put(amendmentPrefix(sessionId, record.from) + number, text);
  return { record, amendments: [...amendments, text], span };
}

function split({ from, until, rows }: Span): ChunkRecord[] {
  const records: ChunkRecord[] = [];
  let texts: string[] = [];
  let chars = 0;
  let amendable = false;
  const close = (end: string): void => {
    const start = records.at(-1)?.until ?? from;
    records.push({
      from: start,
      until: end,
      count: texts.length,
      rows: `[${texts.join()}]`,
      amendable,
    });
    texts = [];
    chars = 0;
    amendable = false;
  };
  for (const [index, row] of rows.entries()) {
    const text = JSON.stringify(row);
    const full = texts.length === CHUNK_ROWS || chars + text.length > CHUNK_CHARS;
    if (full && texts.length > 0) close(justAbove(rows[index - 1]!.key));
    texts.push(text);
    chars += text.length;
    amendable ||= row.streaming === true;
  }
  close(until);
  return records;
}
