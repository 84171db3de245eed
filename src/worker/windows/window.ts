// What one tab shows of a session: an unbroken slice of one range. Every function here is pure.

import { covers, END, gapsIn, higher, justAbove, lower, START } from '../../shared/intervals.ts';
import type { Interval } from '../../shared/intervals.ts';
import { PAGE_ROWS } from '../../shared/limits.ts';
import type { Row } from '../../shared/model.ts';
import { between, indexAt, type Span } from '../../shared/span.ts';
import { freshEdge, headOf, type Ranges } from '../replica/ranges.ts';

/**
 * Invariant: one span covers it. If `until` is `END`, it includes the newest rows and grows with
 * them.
 */
export interface Window extends Interval {
  /** Its tab has jumped, so it stays put when the newest rows turn out to lie past a gap. */
  readonly pinned: boolean;
  /**
   * It shows stored rows that the user has not paged through. When the latest page arrives it shows
   * that page alone, because checking the stored rows below it would cost a second request.
   */
  readonly opening: boolean;
}

export interface Slice {
  readonly rows: readonly Row[];
  readonly hasOlder: boolean;
  readonly hasNewer: boolean;
}

/** One page of the newest rows. While live, it includes only rows that are fresh. */
export function latestWindow(ranges: Ranges): Window | undefined {
  const head = headOf(ranges);
  if (!head) return undefined;
  const from = higher(edgeBelow(head, head.rows.length, PAGE_ROWS), freshEdge(ranges) ?? START);
  return { from, until: END, pinned: false, opening: !ranges.live };
}

/** The page around `key`. Undefined if that lies in a gap. */
export function windowAround(ranges: Ranges, key: string): Window | undefined {
  const span = spanAt(ranges, key);
  if (!span) return undefined;
  const index = indexAt(span.rows, key);
  const above = Math.min(PAGE_ROWS / 2, span.rows.length - index);
  const from = edgeBelow(span, index, PAGE_ROWS - above);
  return { from, until: edgeAbove(ranges, span, index, above), pinned: true, opening: false };
}

/** As much as is at hand of what a tab showed on an earlier worker. */
export function resumedWindow(ranges: Ranges, place: Omit<Window, 'opening'>): Window | undefined {
  const head = headOf(ranges);
  if (place.pinned) return settled({ ...place, opening: false }, ranges);
  if (!head) return undefined;
  const from = lower(place.from, edgeBelow(head, head.rows.length, PAGE_ROWS));
  return { from: higher(from, head.from), until: END, pinned: false, opening: false };
}

/** Where a window stands once the ranges have changed under it. */
export function settled(window: Window, ranges: Ranges): Window | undefined {
  const head = headOf(ranges);
  if (window.pinned) {
    const span = ranges.spans.find(({ from, until }) => window.from < until && from < window.until);
    if (!span) return undefined;
    const reachesHead = span === head && indexAt(span.rows, window.until) === span.rows.length;
    const until = reachesHead ? END : lower(window.until, span.until);
    return { ...window, from: higher(window.from, span.from), until };
  }
  // Rows have gone from under it, or a gap has opened above it.
  const adrift = !head || window.from < head.from || window.from >= head.until;
  return adrift ? latestWindow(ranges) : window;
}

/**
 * The window once the latest page has come. It shows all of that page, and keeps older rows that
 * the user paged in if no gap separates them from it.
 */
export function atLatestPage(window: Window | undefined, ranges: Ranges): Window | undefined {
  const head = headOf(ranges);
  const latest = latestWindow(ranges);
  if (window?.pinned || !head || !latest) return window;
  const page = higher(head.from, lower(latest.from, ranges.latestFrom ?? END));
  const stays = window && !window.opening && window.from >= head.from;
  return { ...latest, from: stays ? lower(window.from, page) : page };
}

/** Up to a page more. Undefined if the next rows are not in memory. */
export function withOlder(window: Window, ranges: Ranges): Window | undefined {
  const span = spanOf(window, ranges);
  const index = indexAt(span.rows, window.from);
  if (index === 0 && span.from !== START) return undefined;
  return { ...window, from: edgeBelow(span, index, PAGE_ROWS), opening: false };
}

/** Up to a page more. Undefined if the next rows are not in memory. */
export function withNewer(window: Window, ranges: Ranges): Window | undefined {
  const span = spanOf(window, ranges);
  const index = indexAt(span.rows, window.until);
  const until = edgeAbove(ranges, span, index, PAGE_ROWS);
  if (index === span.rows.length && until !== END) return undefined;
  return { ...window, until, pinned: until !== END };
}

export function sliceOf(window: Window, ranges: Ranges): Slice {
  const span = spanOf(window, ranges);
  return {
    rows: between(span.rows, window.from, window.until),
    hasOlder: span.from !== START || indexAt(span.rows, window.from) > 0,
    hasNewer: window.until !== END,
  };
}

/**
 * The keys that must be fresh for this window to be right. If it shows that there are no older
 * rows, that includes all keys down to `START`.
 */
export function claimOf(window: Window, ranges: Ranges): Interval {
  const span = spanOf(window, ranges);
  const showsAll = span.from === START && indexAt(span.rows, window.from) === 0;
  return { from: showsAll ? START : window.from, until: window.until };
}

/** What lies past one edge of a window. */
export type Beyond =
  /** More rows of its own range, or no stored row at all. */
  | { readonly type: 'nothing' }
  /** A gap, and then the row with this key. */
  | { readonly type: 'row'; readonly key: string }
  /** The disk has to be read from this key to tell. */
  | { readonly type: 'unloaded'; readonly key: string };

export function beyondOlder(window: Window, ranges: Ranges): Beyond {
  const span = spanOf(window, ranges);
  if (indexAt(span.rows, window.from) > 0) return { type: 'nothing' };
  const lowerSpans = ranges.spans.filter(({ from }) => from < span.from);
  const key = lowerSpans.findLast(({ rows }) => rows.length > 0)?.rows.at(-1)!.key;
  const unloaded = gapsIn(ranges.loaded, { from: key ?? START, until: span.from }).at(-1);
  if (unloaded) return { type: 'unloaded', key: unloaded.until };
  return key === undefined ? { type: 'nothing' } : { type: 'row', key };
}

export function beyondNewer(window: Window, ranges: Ranges): Beyond {
  const span = spanOf(window, ranges);
  const inside = indexAt(span.rows, window.until) < span.rows.length;
  if (inside || window.until === END) return { type: 'nothing' };
  const key = ranges.spans.find(({ from, rows }) => from > span.from && rows[0])?.rows[0]!.key;
  const unloaded = gapsIn(ranges.loaded, { from: span.until, until: key ?? END })[0];
  if (unloaded) return { type: 'unloaded', key: unloaded.from };
  return key === undefined ? { type: 'nothing' } : { type: 'row', key };
}

function spanOf(window: Window, { spans }: Ranges): Span {
  return spans.findLast(({ from }) => from <= window.from)!;
}

function spanAt(ranges: Ranges, key: string): Span | undefined {
  const head = ranges.live ? ranges.spans.at(-1) : undefined;
  return head && key >= head.from ? head : ranges.spans.find((span) => covers(span, key));
}

/** The edge `count` rows below the row at `index`. */
function edgeBelow(span: Span, index: number, count: number): string {
  return index > count ? span.rows[index - count]!.key : span.from;
}

/** The edge that takes in `count` rows from the one at `index`. */
function edgeAbove(ranges: Ranges, span: Span, index: number, count: number): string {
  if (index + count < span.rows.length) return justAbove(span.rows[index + count - 1]!.key);
  return span === headOf(ranges) ? END : span.until;
}
