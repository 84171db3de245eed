// What the worker has in memory of one transcript, as a value.
//
//   spans     1..40   ~   157..256       two ranges, and the gap between them
//   loaded  ──────────────────────────▶  the disk has nothing more here
//   fresh                 ────────────▶  read from the Host since the last break

import {
  covers,
  END,
  gapsIn,
  intersect,
  justAbove,
  START,
  unite,
  type Interval,
} from '../../shared/intervals.ts';
import type { Row } from '../../shared/model.ts';
import {
  between,
  clip,
  indexAt,
  join,
  newer,
  rowAt,
  withRow,
  type Span,
} from '../../shared/span.ts';
import type { RangeQuery } from '../storage/stored-ranges.ts';

/**
 * Invariants: spans ascend and do not meet, and each lies within `loaded`. `fresh` lies within the
 * spans, except that it may go on above the last. While `live`, the fresh rows equal the Host's, as
 * far as the adapter has reported.
 */
export interface Ranges {
  readonly spans: readonly Span[];
  readonly loaded: readonly Interval[];
  /** Read from the Host. After a break, only the part that the Host confirms unchanged is kept. */
  readonly fresh: readonly Interval[];
  /** The newest rows have been read since the last break, so live rows extend the last span. */
  readonly live: boolean;
  /** Where the last answer with the newest rows began. */
  readonly latestFrom?: string;
}

export type LiveEvent =
  | { readonly type: 'upsert'; readonly row: Row }
  | { readonly type: 'remove'; readonly id: string };

export const NOTHING: Ranges = { spans: [], loaded: [], fresh: [], live: false };

/** The span with the newest rows known, once it is certain that the disk has none above it. */
export function headOf({ spans, loaded }: Ranges): Span | undefined {
  const last = spans.at(-1);
  return last && gapsIn(loaded, { from: last.until, until: END }).length === 0 ? last : undefined;
}

/** How far back the newest rows have been read from the Host without a gap. */
export function freshEdge({ fresh, live }: Ranges): string | undefined {
  return live ? fresh.at(-1)?.from : undefined;
}

/** Whether one span has all of `bounds`. For bounds that reach `END`, that is the head. */
export function isUnbroken(ranges: Ranges, { from, until }: Interval): boolean {
  const head = headOf(ranges);
  return ranges.spans.some((span) => span.from <= from && (span === head || until <= span.until));
}

function rowsWithin({ spans }: Ranges, bounds: Interval): readonly Row[] {
  return clip(spans, bounds).flatMap(({ rows }) => rows);
}

/** The rows that are known to equal the Host's, wherever they lie. */
export function freshRows(ranges: Ranges): readonly Row[] {
  return ranges.live ? ranges.fresh.flatMap((bounds) => rowsWithin(ranges, bounds)) : [];
}

export function countWithin({ spans }: Ranges, { from, until }: Interval): number {
  return spans.reduce((sum, { rows }) => sum + indexAt(rows, until) - indexAt(rows, from), 0);
}

/** Whether memory has all that the query would find on disk. */
export function answers(
  ranges: Ranges,
  { direction, key, minRows, through = key }: RangeQuery,
): boolean {
  const older = direction === 'older';
  const side = older ? { from: START, until: key } : { from: key, until: END };
  const unloaded = gapsIn(ranges.loaded, side).at(older ? -1 : 0);
  if (!unloaded) return true;
  const read = older ? { from: unloaded.until, until: key } : { from: key, until: unloaded.from };
  return read.from <= through && through <= read.until && countWithin(ranges, read) >= minRows;
}

/** A row that lies outside the span is left for paging to reach. */
export function afterEvent(span: Span, event: LiveEvent): Span {
  if (event.type === 'upsert') return covers(span, event.row.key) ? withRow(span, event.row) : span;
  const index = span.rows.findLastIndex((row) => row.id === event.id);
  return index < 0 ? span : { ...span, rows: span.rows.toSpliced(index, 1) };
}

/** The same value if nothing has changed. */
export function withEvent(ranges: Ranges, event: LiveEvent): Ranges {
  const head = ranges.live ? ranges.spans.at(-1) : undefined;
  const spans = ranges.spans.map((span) =>
    span === head && event.type === 'upsert' && event.row.key >= span.from
      ? withRow(span, event.row)
      : afterEvent(span, event),
  );
  return spans.every((span, index) => span === ranges.spans[index]) ? ranges : { ...ranges, spans };
}

/** Replaces all rows in the proof's interval with the proof's. Spans join only where they meet. */
export function withProof(ranges: Ranges, proof: Span): Ranges {
  const known = rowsWithin(ranges, proof);
  const rows = proof.rows.map((row) => newer(rowAt(known, row.key), row));
  const below = clip(ranges.spans, { from: START, until: proof.from });
  const above = clip(ranges.spans, { from: proof.until, until: END });
  return {
    spans: join([...below, ...clip([{ ...proof, rows }], storable(proof)), ...above]),
    loaded: unite(ranges.loaded, proof),
    fresh: unite(ranges.fresh, proof),
    live: ranges.live || proof.until === END,
    latestFrom: proof.until === END ? proof.from : ranges.latestFrom,
  };
}

/**
 * A proof that reaches `END` is stored only up to its last row. Rows that the Host adds during a
 * break then lie outside the range, and show as a gap.
 */
function storable({ from, until, rows }: Span): Interval {
  return { from, until: until === END ? justAbove(rows.at(-1)?.key ?? START) : until };
}

/** Takes what a read of the disk found within `bounds`. What is in memory is at least as new. */
export function withStored(ranges: Ranges, bounds: Interval, stored: readonly Span[]): Ranges {
  const added = gapsIn(ranges.loaded, bounds).flatMap((gap) => clip(stored, gap));
  return {
    ...ranges,
    spans: added.length > 0 ? join([...ranges.spans, ...added]) : ranges.spans,
    loaded: unite(ranges.loaded, bounds),
  };
}

/** Lets go of everything outside `kept`. */
export function only(ranges: Ranges, kept: readonly Interval[]): Ranges {
  return {
    ...ranges,
    spans: kept.flatMap((bounds) => clip(ranges.spans, bounds)),
    loaded: kept.flatMap((bounds) => intersect(ranges.loaded, bounds)),
    fresh: kept.flatMap((bounds) => intersect(ranges.fresh, bounds)),
  };
}

/** The known rows that `proof` shows to be deleted. */
export function lackedBy(proof: Span, { spans }: Ranges): Row[] {
  return spans
    .flatMap(({ rows }) => between(rows, proof.from, proof.until))
    .filter(({ id, key }) => rowAt(proof.rows, key)?.id !== id);
}
