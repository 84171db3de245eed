// Chooses the next page to fetch: one with rows that are wanted, and not yet known.

import { END, gapsIn, type Interval } from '../../shared/intervals.ts';
import { PAGE_ROWS } from '../../shared/limits.ts';
import type { KeyPageRequest } from '../connection/contract.ts';

export type Want =
  /** These keys, from the top down. */
  | ({ readonly type: 'interval' } & Interval)
  /** The rows from a key upward, or on both sides of it. */
  | { readonly type: 'newer' | 'around'; readonly key: string };

/**
 * The lower end of a page that was read since the last break, with the cursor to the next older.
 */
export interface Edge {
  readonly from: string;
  readonly cursor: string;
}

export type PagePlan =
  /** With no edge it is the latest page, which gives a new cursor. */
  | { readonly type: 'cursor'; readonly edge: Edge | undefined }
  | { readonly type: 'key'; readonly request: KeyPageRequest };

/** Undefined if nothing of `want` lies outside `proven`. */
export function planPage(
  want: Want,
  proven: readonly Interval[],
  edges: readonly Edge[],
  pagesFromKey: boolean,
): PagePlan | undefined {
  const wanted = want.type === 'interval' ? want : { from: want.key, until: END };
  const gaps = gapsIn(proven, wanted);
  const gap = want.type === 'interval' ? gaps.at(-1) : gaps.find(({ from }) => from === want.key);
  if (!gap) return undefined;

  // The closest cursor above the gap, to page backwards from. There may be none once memory
  // has let go of rows, since those are no longer fresh.
  const edge = edges
    .filter(({ from }) => from >= gap.until)
    .reduce<Edge | undefined>((low, next) => (low && low.from < next.from ? low : next), undefined);
  if (!pagesFromKey || (want.type === 'interval' && edge?.from === gap.until)) {
    return { type: 'cursor', edge };
  }
  if (want.type === 'interval') {
    return { type: 'key', request: { key: gap.until, before: PAGE_ROWS, after: 0 } };
  }
  const before = want.type === 'around' ? PAGE_ROWS / 2 : 0;
  return { type: 'key', request: { key: want.key, before, after: PAGE_ROWS - before } };
}
