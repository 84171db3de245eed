// Reads and edits a session's stored ranges, inside one transaction.

import {
  covers,
  END,
  intersect,
  justAbove,
  START,
  unite,
  type Interval,
} from '../../shared/intervals.ts';
import type { Row } from '../../shared/model.ts';
import type { RangeReport } from '../../shared/snapshots.ts';
import { between, clip, disagrees, join, withRow, type Span } from '../../shared/span.ts';
import type { ChunkRecord, Extent } from '../../shared/stored/records.ts';
import {
  chunksWithin,
  deleteAllChunks,
  deleteChunk,
  loadChunk,
  saveSpan,
  sizeOf,
  type Chunk,
  type LastAmended,
} from './chunks.ts';
import type { Transaction } from './database.ts';
import { NO_EXTENT } from './usage.ts';

/** A page of rows usually lies in two full chunks and a part of one. */
const CHUNKS_PER_READ = 3;
const CHUNKS_PER_SCAN = 64;

/** Reads from `key` in one direction. It ends early at the first row past a gap. */
export interface RangeQuery {
  readonly direction: 'older' | 'newer';
  readonly key: string;
  readonly minRows: number;
  /** Go on past `minRows` until this key is reached. */
  readonly through?: string;
}

export interface StoredRows {
  /** The disk has nothing but `spans` here. A damaged chunk counts as a gap. */
  readonly bounds: Interval;
  readonly spans: readonly Span[];
}

export type RangeEdit =
  /** The truth for its interval. With `head`, also that no row lies above it. */
  | { readonly type: 'span'; readonly span: Span; readonly head: boolean }
  /**
   * A single row says nothing of its neighbours, so it is stored only if a range covers its key.
   */
  | { readonly type: 'row'; readonly row: Row }
  /** Deleted rows whose keys are not known. */
  | { readonly type: 'remove'; readonly ids: readonly string[] }
  | { readonly type: 'erase' };

/** What a session's chunks add up to. Each edit returns the new sums. */
export interface Tally extends Extent {
  readonly bytes: number;
  /** An edit disagreed with what was stored, which was therefore erased. */
  readonly forked?: boolean;
}

export const NO_TALLY: Tally = { ...NO_EXTENT, bytes: 0 };

export async function readRanges(
  tx: Transaction,
  sessionId: string,
  { direction, key, minRows, through = key }: RangeQuery,
): Promise<StoredRows> {
  const older = direction === 'older';
  const side = older ? { from: START, until: key } : { from: key, until: END };
  const spans: Span[] = [];
  let edge = key;
  let count = 0;
  let pastGap = false;
  let reached = older ? START : END;
  for await (const { span: stored } of chunksFrom(tx, sessionId, key, direction)) {
    const [span] = stored ? clip([stored], side) : [];
    if (!span) continue;
    pastGap ||= edge !== END && edge !== (older ? span.until : span.from);
    edge = older ? span.from : span.until;
    count += span.rows.length;
    spans.push(span);
    const enough = count >= minRows && (older ? edge <= through : edge >= through);
    if (pastGap ? span.rows.length > 0 : enough) {
      reached = edge;
      break;
    }
  }
  const bounds = older ? { from: reached, until: key } : { from: key, until: reached };
  return { bounds, spans: join(spans) };
}

export async function editRanges(
  tx: Transaction,
  sessionId: string,
  edit: RangeEdit,
  tally: Tally,
  last?: LastAmended,
): Promise<Tally> {
  const save = (span: Span, old: readonly Chunk[]): void => {
    tally = {
      ...tally,
      bytes: tally.bytes + saveSpan(tx, sessionId, span, old, last),
      rows: old.reduce((rows, { record }) => rows - record.count, tally.rows + span.rows.length),
      newestAt: span.rows.reduce(
        (newest, { time }) => (time > newest ? time : newest),
        tally.newestAt,
      ),
    };
  };

  if (edit.type === 'erase') {
    deleteAllChunks(tx, sessionId);
    return NO_TALLY;
  }
  if (edit.type === 'row') {
    const record = await chunkAt(tx, sessionId, edit.row.key);
    const chunk = record && (await loadChunk(tx, sessionId, record));
    if (chunk?.span && covers(chunk.span, edit.row.key))
      save(withRow(chunk.span, edit.row), [chunk]);
    return tally;
  }
  if (edit.type === 'remove') {
    const ids = new Set(edit.ids);
    for await (const chunk of chunksFrom(tx, sessionId, END, 'older', CHUNKS_PER_SCAN)) {
      const { span } = chunk;
      const rows = span?.rows.filter(({ id }) => !ids.delete(id));
      if (span && rows && rows.length < span.rows.length) save({ ...span, rows }, [chunk]);
      if (ids.size === 0) break;
    }
    return tally;
  }

  const { span, head } = edit;
  const old = await chunksAround(tx, sessionId, span, head, last);
  if (old.some((chunk) => chunk.span && disagrees(chunk.span.rows, span))) {
    deleteAllChunks(tx, sessionId);
    tally = { ...NO_TALLY, ranges: [bare(span)], forked: true };
    save(span, []);
    return tally;
  }
  const lowest = old[0]?.span;
  const highest = old.at(-1)?.span;
  const below = lowest && lowest.from < span.from ? lowest : undefined;
  const above = !head && highest && highest.until > span.until ? highest : undefined;
  const rows = between(below?.rows ?? [], START, span.from).concat(
    span.rows,
    between(above?.rows ?? [], span.until),
  );
  save({ from: below?.from ?? span.from, until: above?.until ?? span.until, rows }, old);
  // A damaged chunk has just been deleted, and may have reached past the span.
  if (old.some((chunk) => !chunk.span)) return recount(tx, sessionId);
  const ranges = unite(tally.ranges, bare(span));
  return {
    ...tally,
    ranges: head ? intersect(ranges, { from: START, until: span.until }) : ranges,
  };
}

/** Counts the chunks anew, and deletes any that is damaged. */
export async function recount(tx: Transaction, sessionId: string): Promise<Tally> {
  let { ranges, rows, newestAt, bytes } = NO_TALLY;
  for await (const chunk of chunksFrom(tx, sessionId, START, 'newer', CHUNKS_PER_SCAN)) {
    if (!chunk.span) {
      deleteChunk(tx, sessionId, chunk);
      continue;
    }
    ranges = unite(ranges, bare(chunk.span));
    rows += chunk.record.count;
    bytes += sizeOf(chunk);
    for (const { time } of chunk.span.rows) if (time > newestAt) newestAt = time;
  }
  return { ranges, rows, newestAt, bytes };
}

export async function* storedSpans(tx: Transaction, sessionId: string): AsyncGenerator<Span> {
  for await (const { span } of chunksFrom(tx, sessionId, START, 'newer', CHUNKS_PER_SCAN))
    if (span) yield span;
}

export async function listRanges(tx: Transaction, sessionId: string): Promise<RangeReport[]> {
  const ranges: RangeReport[] = [];
  for (const { from, until, count } of await tx.scan<ChunkRecord>(chunksWithin(sessionId, START))) {
    const joined = ranges.at(-1)?.until === from ? ranges.pop() : undefined;
    ranges.push({ from: joined?.from ?? from, until, rows: (joined?.rows ?? 0) + count });
  }
  return ranges;
}

/** The chunks that have keys below `key`, going down, or those from the one at `key`, going up. */
async function* chunksFrom(
  tx: Transaction,
  sessionId: string,
  key: string,
  direction: RangeQuery['direction'],
  count = CHUNKS_PER_READ,
): AsyncGenerator<Chunk> {
  const older = direction === 'older';
  let edge = older ? key : ((await chunkAt(tx, sessionId, key))?.from ?? key);
  while (!older || edge !== START) {
    const records = await (older
      ? tx.last<ChunkRecord>(chunksWithin(sessionId, START, edge), count)
      : tx.scan<ChunkRecord>(chunksWithin(sessionId, edge), count));
    for (const record of records) yield await loadChunk(tx, sessionId, record);
    const last = records.at(-1)?.from;
    // A damaged record may not say where it lies, and then there is no way past it.
    if (typeof last !== 'string' || (older ? last >= edge : last < edge)) return;
    edge = older ? last : justAbove(last);
  }
}

/**
 * The chunks that `span` overlaps, and one that ends where it starts, so that new rows fill that
 * chunk before another is begun.
 */
async function chunksAround(
  tx: Transaction,
  sessionId: string,
  { from, until }: Span,
  head: boolean,
  last: LastAmended | undefined,
): Promise<Chunk[]> {
  const [first, rest] = await Promise.all([
    chunkAt(tx, sessionId, from),
    head || justAbove(from) < until
      ? tx.scan<ChunkRecord>(chunksWithin(sessionId, justAbove(from), head ? undefined : until))
      : [],
  ]);
  const records = first && first.until >= from ? [first, ...rest] : rest;
  return Promise.all(records.map((record) => loadChunk(tx, sessionId, record, last)));
}

/** The last chunk that starts at or below `key`. */
async function chunkAt(
  tx: Transaction,
  sessionId: string,
  key: string,
): Promise<ChunkRecord | undefined> {
  return (await tx.last<ChunkRecord>(chunksWithin(sessionId, START, justAbove(key)), 1))[0];
}

function bare({ from, until }: Interval): Interval {
  return { from, until };
}
