// What each session's history takes and covers, when it was last read, and which goes first.

import { START, type Interval } from '../../shared/intervals.ts';
import { deleteAllChunks } from './chunks.ts';
import { under, type Transaction } from './database.ts';

const USAGE = 'usage:';
const TOTAL = 'total';

/** A digest of a session's chunks, so that nobody has to read them all to know it. */
export interface Extent {
  readonly ranges: readonly Interval[];
  readonly rows: number;
  /** No stored row is later than this, on the Host's clock. */
  readonly newestAt: number;
}

export const NO_EXTENT: Extent = { ranges: [], rows: 0, newestAt: 0 };

/** One range, from the start of history. */
export function isWhole(extent: Pick<Extent, 'ranges'> | undefined): boolean {
  return extent?.ranges.length === 1 && extent.ranges[0]!.from === START;
}

export interface Usage {
  readonly id: string;
  /** Of the stored JSON, in UTF-8, and of the cached files. */
  readonly bytes: number;
  readonly fileBytes?: number;
  readonly readAt: number;
  /** The wish to keep it offline. */
  readonly kept: boolean;
  /** Absent if a release that knows of none wrote last. It is then counted from the chunks. */
  readonly extent?: Extent;
}

export function requestsKey(id: string): string {
  return `requests:${id}`;
}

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

/** Returns its usage without them. */
export function deleteFiles(tx: Transaction, usage: Usage): Usage {
  const rest = { ...usage, bytes: usage.bytes - (usage.fileBytes ?? 0), fileBytes: 0 };
  tx.delete(under(fileKey(usage.id)));
  tx.put(USAGE + usage.id, rest);
  tx.delete(TOTAL);
  return rest;
}

/** It puts nothing: past its quota, Chromium refuses every transaction that does. */
export function deleteHistories(tx: Transaction, usages: readonly Pick<Usage, 'id'>[]): void {
  for (const { id } of usages) {
    deleteAllChunks(tx, id);
    tx.delete(requestsKey(id));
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
