// What a window must satisfy at every moment, and what it must equal in the end.

import type { HostRow } from '../../../src/shared/model.ts';
import type { Changes, KeyPage, Page, RowEvent } from '../../../src/worker/connection/contract.ts';
import { showRow, showRows, type Log } from '../host/log.ts';

/** With this many rows to spare the worker lets go of them, and its fresh edge moves up unseen. */
const TRIMMABLE_ROWS = 1000;

export interface Shown {
  readonly rows: readonly HostRow[];
  readonly hasOlder: boolean;
  readonly hasNewer: boolean;
}

/** What the adapter has reported of one session during one follow. */
export class Reported {
  /** The least count of edits that each reported row may show. */
  readonly edits = new Map<string, number>();
  readonly removed = new Set<string>();
  /** Rows of pages around a key. A window may show them, and need not. */
  readonly glimpsed = new Set<string>();
  /** How far down pages have been read. */
  edge: string | undefined;

  event(event: RowEvent): void {
    if (event.type === 'remove') this.removed.add(event.id);
    else this.#saw(event.row, event.row.data as number);
  }

  page({ rows, older }: Page): void {
    // Without versions, an event that this page overtook takes its row back for a moment.
    for (const row of rows) this.#saw(row, (row.version as number | undefined) ?? 0);
    if (this.edge === undefined || this.edits.size < TRIMMABLE_ROWS) this.edge = older ?? '';
  }

  pageAt({ rows }: Pick<KeyPage, 'rows'>): void {
    for (const { id } of rows) this.glimpsed.add(id);
  }

  changes({ rows, changedFrom, partial }: Changes): void {
    // The worker may set aside an answer that only repeats its check of a live session.
    if (this.edge !== undefined && changedFrom !== '') return this.pageAt({ rows });
    this.page({ rows, older: partial ? rows[0].key : changedFrom });
  }

  #saw({ id }: HostRow, edits: number): void {
    this.edits.set(id, Math.max(edits, this.edits.get(id) ?? 0));
  }
}

/**
 * Any window, however stale, has each row once, in order, and lacks no row of the Host between its
 * ends, unless that row is elusive. With `reported`, the window is live, and from the fresh edge up
 * it also has every row that was reported, no older than reported, and no other.
 */
export function flawIn(shown: Shown, log: Log, reported?: Reported): string | undefined {
  const flaw = findFlaw(shown, log, reported);
  return flaw && `${flaw}\n${contrast(shown, log)}`;
}

function findFlaw(shown: Shown, log: Log, reported?: Reported): string | undefined {
  const { rows, hasOlder, hasNewer } = shown;
  const isFresh = (key: string): boolean => reported?.edge !== undefined && key >= reported.edge;
  const ids = new Set<string>();
  let top = '';
  for (const row of rows) {
    if (ids.has(row.id)) return `duplicate: ${showRow(row)}`;
    if (row.key <= top) return `wrong order: ${showRow(row)}`;
    ids.add(row.id);
    top = row.key;
    if (reported?.removed.has(row.id)) return `removed row: ${showRow(row)}`;
    if (!isFresh(row.key)) continue;
    const edits = reported!.edits.get(row.id) ?? (reported!.glimpsed.has(row.id) ? 0 : undefined);
    if (edits === undefined) return `unreported row: ${showRow(row)}`;
    if ((row.data as number) < edits) return `stale row: ${showRow(row)}, reported v${edits}`;
  }

  const bottom = hasOlder ? rows[0]?.key : '';
  if (bottom === undefined) return undefined;
  for (const row of log.rows) {
    if (hasNewer && row.key > top) break;
    if (row.key < bottom || ids.has(row.id)) continue;
    const proven = row.key < top && !log.elusive.has(row.id);
    if (proven || (isFresh(row.key) && reported!.edits.has(row.id))) return `hole: ${showRow(row)}`;
  }
  return undefined;
}

/** Undefined if the window is the Host's transcript between its edges. */
export function differenceFrom(shown: Shown, log: Log): string | undefined {
  const { rows, hasOlder, hasNewer } = shown;
  const top = rows.at(-1)?.key ?? '';
  const below = hasNewer ? log.rows.filter(({ key }) => key <= top) : log.rows;
  const wanted = hasOlder ? below.slice(Math.max(0, below.length - rows.length)) : below;
  const equal =
    rows.length === wanted.length &&
    rows.every((row, index) => same({ ...row, renderKey: undefined }, wanted[index]));
  return equal ? undefined : `rows differ\n${contrast(shown, log)}`;
}

function contrast({ rows, hasOlder, hasNewer }: Shown, log: Log): string {
  return `window ${hasOlder ? '…' : ''}${showRows(rows)}${hasNewer ? '…' : ''}\nHost   ${showRows(log.rows)}`;
}

/** Deep equality, where an undefined field is an absent one. The product's own is under test. */
export function same(a: any, b: any): boolean {
  if (a === b) return true;
  if (!a || !b || typeof a !== 'object' || typeof b !== 'object') return false;
  if (Array.isArray(a)) return a.length === b.length && a.every((item, at) => same(item, b[at]));
  for (const key in a) if (!same(a[key], b[key])) return false;
  for (const key in b) if (a[key] === undefined && b[key] !== undefined) return false;
  return true;
}
