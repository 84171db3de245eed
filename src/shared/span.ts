import type { Row } from './model.ts';
import { equal } from './patch.ts';
import { partitionPoint } from './search.ts';

/**
 * A range with its rows. Invariant: `rows` ascend by key, and are every row that the session had
 * with `from <= key < until` when the evidence was gathered.
 */
export interface Span {
  readonly from: string;
  readonly until: string;
  readonly rows: readonly Row[];
}

/** Sorts below every key, so a span from here reaches the start of history. */
export const START = '';

/** The least string above `key`. Keys are not dense, so nothing further can be assumed. */
export function justAbove(key: string): string {
  return `${key}\0`;
}

export function covers(span: Span, key: string): boolean {
  return span.from <= key && key < span.until;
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
  return {
    from: span.from,
    until: row.key < span.until ? span.until : justAbove(row.key),
    rows: span.rows.toSpliced(index, known ? 1 : 0, winner),
  };
}
