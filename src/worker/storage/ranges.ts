// Reads and edits a session's stored ranges, inside one transaction.

import type { Row } from '../../shared/model.ts';
import type { RangeReport } from '../../shared/snapshots.ts';
import { between, covers, justAbove, START, withRow, type Span } from '../../shared/span.ts';
import {
  chunkKey,
  chunksWithin,
  deleteChunk,
  loadChunk,
  saveSpan,
  type ChunkRecord,
} from './chunks.ts';
import type { Transaction } from './database.ts';

/** A page of rows usually lies in two full chunks and a part of one. */
const CHUNKS_PER_READ = 3;

export interface RangeQuery {
  /** Read the range that reaches up to this key. Without it, the newest range. */
  readonly below?: string;
  readonly minRows: number;
  /** Go on past `minRows` until this key is covered. */
  readonly downTo?: string;
}

export type RangeEdit =
  /** The truth for its interval. With `head`, also that no row lies above it. */
  | { readonly type: 'span'; readonly span: Span; readonly head: boolean }
  /** Proves nothing, so it is stored only if a range covers it. */
  | { readonly type: 'row'; readonly row: Row };

/** `damaged` names the chunks whose claim was dropped, for `dropDamaged`. */
export async function readRange(
  tx: Transaction,
  sessionId: string,
  { below, minRows, downTo }: RangeQuery,
): Promise<{ span: Span | undefined; damaged: string[] }> {
  const damaged: string[] = [];
  const pieces: (readonly Row[])[] = [];
  let until = below;
  let edge = below;
  let count = 0;
  let ahead: ChunkRecord[] = [];
  while (edge !== START && (count < minRows || (downTo !== undefined && downTo < edge!))) {
    if (ahead.length === 0) {
      ahead = await tx.last(chunksWithin(sessionId, START, edge), CHUNKS_PER_READ);
    }
    const record = ahead.shift();
    const chunk = record && (await loadChunk(tx, sessionId, record));
    if (!chunk || (until !== undefined && chunk.record.until < edge!)) break;
    if (!chunk.span) {
      damaged.push(chunk.record.from);
      // With nothing found yet, the newest sound range lies further down.
      if (until !== undefined || typeof chunk.record.from !== 'string') break;
    } else {
      const rows = between(chunk.span.rows, START, edge);
      pieces.unshift(rows);
      count += rows.length;
      until ??= chunk.span.until;
    }
    edge = chunk.record.from;
  }
  const span = pieces.length > 0 ? { from: edge!, until: until!, rows: pieces.flat() } : undefined;
  return { span, damaged };
}

/** Returns by how much the stored size grew. */
export async function editRanges(
  tx: Transaction,
  sessionId: string,
  edit: RangeEdit,
): Promise<number> {
  if (edit.type === 'row') {
    const record = await chunkAt(tx, sessionId, edit.row.key);
    const chunk = record && (await loadChunk(tx, sessionId, record));
    if (!chunk?.span || !covers(chunk.span, edit.row.key)) return 0;
    return saveSpan(tx, sessionId, withRow(chunk.span, edit.row), [chunk]);
  }

  const { span, head } = edit;
  const [first, rest] = await Promise.all([
    chunkAt(tx, sessionId, span.from),
    head || justAbove(span.from) < span.until
      ? tx.scan<ChunkRecord>(
          chunksWithin(sessionId, justAbove(span.from), head ? undefined : span.until),
        )
      : [],
  ]);
  // A chunk that ends where the span starts is taken in too, so that appended rows fill it up.
  const records = first && first.until >= span.from ? [first, ...rest] : rest;
  const old = await Promise.all(records.map((record) => loadChunk(tx, sessionId, record)));

  const lowest = old[0]?.span;
  const highest = old.at(-1)?.span;
  const lower = lowest && lowest.from < span.from ? lowest : undefined;
  const upper = !head && highest && highest.until > span.until ? highest : undefined;
  const merged = {
    from: lower?.from ?? span.from,
    until: upper?.until ?? span.until,
    rows: between(lower?.rows ?? [], START, span.from).concat(
      span.rows,
      between(upper?.rows ?? [], span.until),
    ),
  };
  return saveSpan(tx, sessionId, merged, old);
}

export async function dropDamaged(
  tx: Transaction,
  sessionId: string,
  from: string,
): Promise<number> {
  const record = await tx.get<ChunkRecord>(chunkKey(sessionId, from));
  const chunk = record && (await loadChunk(tx, sessionId, record));
  return chunk && !chunk.span ? deleteChunk(tx, sessionId, chunk) : 0;
}

export async function listRanges(tx: Transaction, sessionId: string): Promise<RangeReport[]> {
  const ranges: RangeReport[] = [];
  for (const { from, until, count } of await tx.scan<ChunkRecord>(chunksWithin(sessionId, START))) {
    const joined = ranges.at(-1)?.until === from ? ranges.pop() : undefined;
    ranges.push({ from: joined?.from ?? from, until, rows: (joined?.rows ?? 0) + count });
  }
  return ranges;
}

/** The last chunk that starts at or below `key`. */
async function chunkAt(
  tx: Transaction,
  sessionId: string,
  key: string,
): Promise<ChunkRecord | undefined> {
  return (await tx.last<ChunkRecord>(chunksWithin(sessionId, START, justAbove(key)), 1))[0];
}
