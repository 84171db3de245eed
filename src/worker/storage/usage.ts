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

export function bytesOf(usages: readonly Usage[]): number {
  return usages.reduce((sum, { bytes }) => sum + bytes, 0);
}

/** Deletes a session's cached files, and returns its reduced usage. */
export function deleteFiles(tx: Transaction, usage: Usage): Usage {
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

/** Least recently read first, until `bytes` are freed. */
export function chooseVictims(candidates: readonly Usage[], bytes: number): Usage[] {
  const victims: Usage[] = [];
  let freed = 0;
  for (const usage of candidates.toSorted((a, b) => a.readAt - b.readAt)) {
    victims.push(usage);
    freed += usage.bytes;
    if (freed >= bytes) break;
  }
  return victims;
}
