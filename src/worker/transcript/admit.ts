// The last check on what an adapter hands over, before it can reach a window or the disk.

import { ThroughlineError } from '../../shared/errors.ts';
import { LIMITS } from '../../shared/limits.ts';
import type { HostRow, Row } from '../../shared/model.ts';
import { placeholder } from '../../shared/placeholder.ts';
import type { Page } from '../connection/contract.ts';
import type { RowPage } from './reconcile.ts';

export function admitRow(row: HostRow): Row {
  const renderKey = row.promptId ?? row.id;
  const problem = !Array.isArray(row.parts)
    ? 'malformed'
    : countChars(row) > LIMITS.rowChars && 'oversized';
  if (!problem) return { ...row, renderKey };
  const { id, key, version, role, time, promptId } = row;
  return { id, key, version, role, time, promptId, renderKey, parts: [placeholder(problem)] };
}

/** Refuses a page that could not prove an interval. */
export function admitPage({ rows, older }: Page): RowPage {
  if (rows.length === 0 && older !== undefined) {
    throw new ThroughlineError('host-error', 'The adapter gave an empty page with a cursor.');
  }
  if (!rows.every((row, index) => row.key > (rows[index - 1]?.key ?? ''))) {
    throw new ThroughlineError('host-error', 'The adapter gave a page whose keys do not ascend.');
  }
  return { rows: rows.map(admitRow), older };
}

function countChars(value: unknown): number {
  if (typeof value === 'string') return value.length;
  if (typeof value !== 'object' || value === null) return 1;
  let chars = 0;
  for (const item of Object.values(value)) chars += countChars(item);
  return chars;
}
