// What each session's history takes and covers, when it was last read, and which goes first.

import { REQUESTS, under, USAGE } from '../../shared/stored/keys.ts';
import type { Extent, Usage } from '../../shared/stored/records.ts';
import { deleteAllChunks } from './chunks.ts';
import type { Transaction } from './database.ts';

const TOTAL = 'total';

export const NO_EXTENT: Extent = { ranges: [], rows: 0, newestAt: 0 };

export function fileKey(id: string, file = ''): string {
  return `file:${JSON.stringify(id)}:${file}`;
}

export function readUsage(tx: Transaction, id: string): Promise<Usage | undefined> {
  return tx.get(USAGE + id);
}

export function listUsage(tx: Transaction): Promise<Usage[]> {
  return tx.scan(under(USAGE));
}

export async function totalBytes(tx: Transaction): Promise<number> {
  const total = await tx.get<number>(TOTAL);
  return total ?? bytesOf(await listUsage(tx));
}

export function putUsage(tx: Transaction, usage: Usage, total: number): void {
  tx.put(USAGE + usage.id, usage);
  tx.put(TOTAL, total);
}

export function putWishAlone(tx: Transaction, { id, readAt }: Usage): void {
  tx.put(USAGE + id, { id, bytes: 0, readAt, kept: true, extent: NO_EXTENT } satisfies Usage);
}

function bytesOf(usages: readonly Usage[]): number {
  return usages.reduce((sum, { bytes }) => sum + bytes, 0);
}

/** Deletes a session's cached files, and returns its reduced usage. */
function deleteFiles(tx: Transaction, usage: Usage): Usage {
  const rest = { ...usage, bytes: usage.bytes - (usage.fileBytes ?? 0), fileBytes: 0 };
  tx.delete(under(fileKey(usage.id)));
  tx.put(USAGE + usage.id, rest);
  tx.delete(TOTAL);
  return rest;
}

/** It only deletes: past its quota, Chromium refuses every transaction that has a `put`. */
export function deleteHistories(tx: Transaction, usages: readonly Pick<Usage, 'id'>[]): void {
  for (const { id } of usages) {
    deleteAllChunks(tx, id);
    tx.delete(REQUESTS + id);
    tx.delete(under(fileKey(id)));
    tx.delete(USAGE + id);
  }
  tx.delete(TOTAL);
}

export interface Need {
  readonly evenKept?: boolean;
  /** Nothing is evicted unless it frees this much. Without it, a quarter of the cache goes. */
  readonly bytes?: number;
}

/** For a full disk. It only deletes, and returns whose history went. */
export async function evictFor(
  tx: Transaction,
  { evenKept = false, bytes }: Need,
  open: ReadonlySet<string>,
): Promise<Usage[]> {
  const usages = (await listUsage(tx)).filter((usage) => usage.bytes > 0);
  const tiers: ((usage: Usage) => boolean)[] = [
    ({ id, kept }) => !kept && !open.has(id),
    ({ kept }) => !kept,
    () => evenKept,
  ];
  const candidates = tiers.map((tier) => usages.filter(tier)).find(({ length }) => length > 0);
  const chosen = chooseVictims(candidates ?? [], bytes ?? (await totalBytes(tx)) / 4);
  if (chosen.length === 0 || bytesOf(chosen) < (bytes ?? 0)) return [];
  deleteHistories(tx, chosen);
  return chosen;
}

/** Returns whose history went. Kept sessions do not count, or they would leave no room for any other. */
export async function keepToBudget(
  tx: Transaction,
  budgetBytes: number,
  open: ReadonlySet<string>,
): Promise<Usage[]> {
  const usages = (await listUsage(tx)).filter(({ kept }) => !kept);
  if (bytesOf(usages) <= budgetBytes) return [];
  // Going a tenth below the budget spares the next write another eviction.
  let excess = bytesOf(usages) - 0.9 * budgetBytes;
  // Files go first, an open session's too: a few of them outweigh every transcript.
  const counted = usages
    .toSorted((a, b) => a.readAt - b.readAt)
    .map((usage) => {
      if (excess <= 0 || !usage.fileBytes) return usage;
      excess -= usage.fileBytes;
      return deleteFiles(tx, usage);
    });
  const closed = counted.filter(({ id }) => !open.has(id));
  const victims = excess > 0 ? chooseVictims(closed, excess) : [];
  if (victims.length > 0) deleteHistories(tx, victims);
  return victims;
}

/** Least recently read first, until `bytes` are freed. */
function chooseVictims(candidates: readonly Usage[], bytes: number): Usage[] {
  const victims: Usage[] = [];
  let freed = 0;
  for (const usage of candidates.toSorted((a, b) => a.readAt - b.readAt)) {
    victims.push(usage);
    freed += usage.bytes;
    if (freed >= bytes) break;
  }
  return victims;
}
