import { higher, justAbove, lower, type Interval } from './intervals.ts';
import type { Row } from './model.ts';
import { equal } from './patch.ts';
import { partitionPoint } from './bisect.ts';

/**
 * A range with its rows. Invariant: `rows` ascend by key, and are every row that the session had
 * with `from <= key < until` when the evidence was gathered.
 */
export interface Span extends Interval {
  readonly rows: readonly Row[];
}

/** The index of the first row at or above `key`. */
export function indexAt(rows: readonly Row[], key: string): number {
  return partitionPoint(rows, (row) => row.key < key);
}

export function between(rows: readonly Row[], from: string, until?: string): readonly Row[] {
  const start = indexAt(rows, from);
  const end = until === undefined ? rows.length : indexAt(rows, until);
  return start === 0 && end === rows.length ? rows : rows.slice(start, end);
}

/** The higher version, or else the later arrival. An unchanged row keeps its identity. */
export function newer(known: Row | undefined, incoming: Row): Row {
  if (known?.id !== incoming.id) return incoming;
  if (known.version !== undefined && incoming.version !== undefined) {
    if (known.version > incoming.version) return known;
    if (known.version < incoming.version) return incoming;
  }
  return equal(known, incoming) ? known : incoming;
}

/** Puts a row in, widening the span upward if it lies above. */
export function withRow(span: Span, row: Row): Span {
  const index = indexAt(span.rows, row.key);
  const known = span.rows[index]?.key === row.key ? span.rows[index] : undefined;
  const winner = newer(known, row);
  if (winner === known) return span;
  // V8 copies a long array several times as fast with `slice` as with `toSpliced`.
  const rows = span.rows.slice();
  rows.splice(index, known ? 1 : 0, winner);
  return { from: span.from, until: row.key < span.until ? span.until : justAbove(row.key), rows };
}

/** The parts of `spans` that lie within `bounds`. */
export function clip(spans: readonly Span[], bounds: Interval): Span[] {
  return spans.flatMap((span) => {
    const from = higher(span.from, bounds.from);
    const until = lower(span.until, bounds.until);
    return from < until ? [{ from, until, rows: between(span.rows, from, until) }] : [];
  });
}

/** Sorts spans that do not overlap, and makes one of those that meet. A gap stays a gap. */
export function join(spans: readonly Span[]): Span[] {
  const runs: Span[][] = [];
  for (const span of spans.toSorted((a, b) => (a.from < b.from ? -1 : 1))) {
    const run = runs.at(-1);
    if (run?.at(-1)!.until === span.from) run.push(span);
    else runs.push([span]);
  }
  return runs.map((run) => ({
    from: run[0]!.from,
    until: run.at(-1)!.until,
    rows: ([] as Row[]).concat(...run.map(({ rows }) => rows)),
  }));
}

export function rowAt(rows: readonly Row[], key: string): Row | undefined {
  const row = rows[indexAt(rows, key)];
  return row?.key === key ? row : undefined;
}

/**
 * Whether `known` comes from another history, as after a restored backup: one of its keys now has
 * another row. A row that was streaming proves nothing, since a Host may drop it as a draft.
 */
export function disagrees(known: readonly Row[], proven: Span): boolean {
  return between(known, proven.from, proven.until).some(
    ({ id, key, streaming }) => !streaming && (rowAt(proven.rows, key)?.id ?? id) !== id,
  );
}
