// Reads the newest part of a transcript in steps, so that neither the memory that it takes nor the
// time for which it holds the store grows with the chat.

import type { HostRow } from '../../../src/shared/model.ts';
import type { SqlTransaction } from '../../stores/store.ts';
import { between, KEY_END, type Sized } from './rows.ts';

const STEP_ROWS = 2000;
const STEP_BYTES = 1024 * 1024;

export type Read = <T>(work: (tx: SqlTransaction) => Promise<T>) => Promise<T>;

export interface Extent {
  /** Intervals of keys, the newest first. */
  readonly steps: readonly { low: number; readonly high: number; bytes: number }[];
  readonly bytes: number;
  /** Whether rows were left out. */
  readonly truncated: boolean;
}

/** Finds the newest rows that fit `limit`, down to the key `floor`, without reading them. */
export async function measure(
  read: Read,
  session: number,
  limit: number,
  floor = 0,
): Promise<Extent> {
  const steps: Extent['steps'][number][] = [];
  let bytes = 0;
  for (;;) {
    const end = steps.at(-1)?.low ?? KEY_END;
    const sizes = await read(
      ({ sql }) => sql<Sized>`
        SELECT key, bytes FROM rows
        WHERE session = ${session} AND key >= ${floor} AND key < ${end} AND body IS NOT NULL
        ORDER BY key DESC LIMIT ${STEP_ROWS}`,
    );
    for (const row of sizes) {
      if (bytes + row.bytes > limit) return { steps, bytes, truncated: true };
      bytes += row.bytes;
      const step = steps.at(-1);
      if (step && (step.bytes += row.bytes) <= STEP_BYTES) step.low = row.key;
      else steps.push({ low: row.key, high: row.key, bytes: row.bytes });
    }
    if (sizes.length < STEP_ROWS) return { steps, bytes, truncated: false };
  }
}

/** Oldest first. */
export async function readExtent(
  read: Read,
  session: number,
  { steps }: Extent,
): Promise<HostRow[]> {
  const parts: HostRow[][] = [];
  for (const { low, high } of steps.toReversed()) {
    parts.push(await read((tx) => between(tx, session, low, high)));
  }
  return parts.flat();
}
