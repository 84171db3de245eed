// The last check on what an adapter hands over, before it can reach a window or the disk.

import { countChars } from '../../shared/chars.ts';
import { ThroughlineError } from '../../shared/errors.ts';
import { END } from '../../shared/intervals.ts';
import { LIMITS } from '../../shared/limits.ts';
import type { HostRow, Row } from '../../shared/model.ts';
import { placeholder } from '../../shared/placeholder.ts';

export function admitRow(row: HostRow): Row {
  const { id, key, version, role, time, promptId } = row;
  if (typeof id !== 'string' || typeof key !== 'string' || key === '' || key >= END) {
    throw unsound('a row without a string id and key');
  }
  const renderKey = promptId ?? id;
  const chars = Array.isArray(row.parts) ? countChars(row) : NaN;
  if (chars <= LIMITS.rowChars) return { ...row, renderKey };
  const problem = Number.isNaN(chars) ? 'malformed' : 'oversized';
  const sound = Object.entries({ version, role, time, promptId, renderKey }).filter(
    ([, value]) => !Number.isNaN(countChars(value)),
  );
  const bare = { id, key, role: 'system', time: 0, renderKey: id };
  return { ...bare, ...Object.fromEntries(sound), parts: [placeholder(problem)] };
}

export function admitRows(rows: readonly HostRow[]): Row[] {
  if (!rows.every((row, index) => row.key > (rows[index - 1]?.key ?? ''))) {
    throw unsound('a page whose keys do not ascend');
  }
  return rows.map(admitRow);
}

export function unsound(what: string): ThroughlineError {
  return new ThroughlineError('host-error', `The adapter gave ${what}.`);
}
