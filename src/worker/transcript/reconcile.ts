// How evidence changes a span. Only evidence makes a range: a shared row id proves nothing, because
// one live row on a stale cache would fake the overlap.

import type { Row } from '../../shared/model.ts';
import {
  between,
  covers,
  indexAt,
  justAbove,
  newer,
  START,
  withRow,
  type Span,
} from '../../shared/span.ts';

export type LiveEvent =
  | { readonly type: 'upsert'; readonly row: Row }
  | { readonly type: 'remove'; readonly id: string };

export interface RowPage {
  readonly rows: readonly Row[];
  readonly older?: string;
}

/** What a latest page proves. It ends at the highest key seen, so that a later page must meet it. */
export function provenByLatest({ rows, older }: RowPage): Span {
  const from = older === undefined ? START : rows[0]!.key;
  return { from, until: justAbove(rows.at(-1)?.key ?? START), rows };
}

/** What an older page proves: from its first row up to the edge that it was asked from. */
export function provenByOlder(page: RowPage, edge: string): Span {
  const rows = between(page.rows, START, edge);
  return { from: page.older === undefined ? START : (rows[0]?.key ?? edge), until: edge, rows };
}

/** `head` means that no row above the span has been missed, so a row up there extends it. */
export function applyLive(span: Span, event: LiveEvent, head: boolean): Span {
  if (event.type === 'remove') {
    const index = span.rows.findLastIndex((row) => row.id === event.id);
    return index < 0 ? span : { ...span, rows: span.rows.toSpliced(index, 1) };
  }
  return admits(span, event.row.key, head) ? withRow(span, event.row) : span;
}

export function admits(span: Span, key: string, head: boolean): boolean {
  return head ? key >= span.from : covers(span, key);
}

/** The known rows that `proven` shows to be deleted. With `head`, it speaks for all above too. */
export function lackedBy(proven: Span, known: Span | undefined, head: boolean): Row[] {
  return between(known?.rows ?? [], proven.from, head ? undefined : proven.until).filter(
    (row) => !rowIn(proven, row),
  );
}

/**
 * Lays a proven span over what was known. Where the two do not meet, the proven one alone remains:
 * joining them would hide a gap.
 */
export function overlay(known: Span | undefined, proven: Span, head: boolean): Span {
  if (!known || known.until < proven.from) return proven;
  const rows = between(known.rows, START, proven.from).concat(
    proven.rows.map((row) => newer(rowIn(known, row), row)),
    head ? [] : between(known.rows, proven.until),
  );
  return {
    from: known.from < proven.from ? known.from : proven.from,
    until: head || known.until < proven.until ? proven.until : known.until,
    rows,
  };
}

function rowIn(span: Span | undefined, { id, key }: Row): Row | undefined {
  const found = span?.rows[indexAt(span.rows, key)];
  return found?.id === id ? found : undefined;
}
