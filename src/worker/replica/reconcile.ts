// What each answer of the Host proves. Only evidence makes a range: a shared row id proves nothing,
// because one live row on a stale cache would fake the overlap.
//
// A proof is a span. One that reaches `END` also says that no row lies above its last.

import { END, justAbove, lower, START } from '../../shared/intervals.ts';
import { between, type Span } from '../../shared/span.ts';
import type { Changes, KeyPage, KeyPageRequest, Page } from '../connection/contract.ts';
import { admitRows, unsound } from './admit.ts';

/** From the page's first row up to the edge that it was asked from: `END` for the latest page. */
export function provenByPage(page: Page, edge: string): Span {
  if (page.rows.length === 0 && page.older !== undefined) {
    throw unsound('an empty page with a cursor');
  }
  const rows = between(admitRows(page.rows), START, edge);
  return { from: page.older === undefined ? START : (rows[0]?.key ?? edge), until: edge, rows };
}

export function provenByKeyPage(page: KeyPage, { key, before, after }: KeyPageRequest): Span {
  const rows = admitRows(page.rows);
  const from = page.hasOlder ? lower(key, rows[0]?.key ?? key) : START;
  const last = rows.at(-1)?.key ?? START;
  const until = page.hasNewer ? (last < key ? key : justAbove(last)) : END;
  // Such a page makes no progress, so the same request would be repeated for ever.
  if ((before > 0 && page.hasOlder && from === key) || (after > 0 && until === key)) {
    throw unsound('a page that lacks the rows next to its key');
  }
  return { from, until, rows };
}

/**
 * `knownUntil` is where the known rows ended when the token was given. There was no row above it
 * then, and none has been added below `changedFrom` since. So an answer that is not partial
 * continues the known rows without a gap.
 */
export function provenByChanges(changes: Changes, knownUntil: string): Span {
  const rows = between(admitRows(changes.rows), changes.changedFrom);
  if (!changes.partial) return { from: lower(changes.changedFrom, knownUntil), until: END, rows };
  if (rows.length === 0) throw unsound('changes that leave out every row');
  return { from: rows[0]!.key, until: END, rows };
}
