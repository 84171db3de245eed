// What each session's history takes, when it was last read, and which goes first.

import { deleteAllChunks } from './chunks.ts';
import { under, type Transaction } from './database.ts';

const USAGE = 'usage:';
const TOTAL = 'total';

export interface Usage {
  readonly id: string;
  /** Estimated as the length of the stored JSON. */
  readonly bytes: number;
  readonly readAt: number;
  readonly kept: boolean;
}

export function readUsage(tx: Transaction, id: string): Promise<Usage | undefined> {
  return tx.get(USAGE + id);
}

export function listUsage(tx: Transaction): Promise<Usage[]> {
  return tx.scan(under(USAGE));
}

export async function totalBytes(tx: Transaction): Promise<number> {
  const total = await tx.get<number>(TOTAL);
  return total ?? (await listUsage(tx)).reduce((sum, { bytes }) => sum + bytes, 0);
}

/** Marks a session as read now, and returns the new total. */
export async function recordUsage(
  tx: Transaction,
  id: string,
  { now, growth = 0, kept }: { now: number; growth?: number; kept?: boolean },
): Promise<number> {
  const [usage, total] = await Promise.all([readUsage(tx, id), totalBytes(tx)]);
  const bytes = (usage?.bytes ?? 0) + growth;
  tx.put(USAGE + id, {
    id,
    bytes,
    readAt: now,
    kept: kept ?? usage?.kept ?? false,
  } satisfies Usage);
  if (growth !== 0) tx.put(TOTAL, total + growth);
  return total + growth;
}

/** It puts nothing: past its quota, Chromium refuses every transaction that does. */
export function deleteHistories(tx: Transaction, usages: readonly Usage[]): void {
  for (const { id } of usages) {
    deleteAllChunks(tx, id);
    tx.delete(USAGE + id);
  }
  tx.delete(TOTAL);
}

/** Least recently read first, until `bytes` are freed. Kept sessions go last, if at all. */
export function chooseVictims(usages: readonly Usage[], bytes: number, evenKept: boolean): Usage[] {
  const spare = usages.filter((usage) => !usage.kept);
  const candidates = spare.length === 0 && evenKept ? usages : spare;
  const victims: Usage[] = [];
  let freed = 0;
  for (const usage of candidates.toSorted((a, b) => a.readAt - b.readAt)) {
    victims.push(usage);
    freed += usage.bytes;
    if (freed >= bytes) break;
  }
  return victims;
}
