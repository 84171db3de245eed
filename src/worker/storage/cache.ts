import { gapsIn, intersect } from '../../shared/intervals.ts';
import type { PendingRequest } from '../../shared/model.ts';
import type { Runtime } from '../../shared/runtime.ts';
import type { Report } from '../../shared/snapshots.ts';
import { REQUESTS, SUMMARY, under } from '../../shared/stored/keys.ts';
import {
  isWhole,
  type Extent,
  type StoredSummary,
  type Usage,
} from '../../shared/stored/records.ts';
import type { ChangeBus } from '../context.ts';
import { CacheDatabase } from './cache-database.ts';
import type { LastAmended } from './chunks.ts';
import type { Schema, Transaction } from './database.ts';
import {
  editRanges,
  listRanges,
  NO_TALLY,
  readRanges,
  recount,
  type RangeEdit,
  type RangeQuery,
  type StoredRows,
} from './ranges.ts';
import type { StorageContext } from './recovering.ts';
import {
  bytesOf,
  chooseVictims,
  deleteFiles,
  deleteHistories,
  fileKey,
  listUsage,
  NO_EXTENT,
  putUsage,
  readUsage,
  totalBytes,
} from './usage.ts';

/** Tells an empty list from one that was never stored. */
const LISTED = 'listed';
const MEMORY_BUDGET_BYTES = 16 * 1024 * 1024;

export interface HistoryRead extends StoredRows {
  readonly kept: boolean;
  readonly extent: Extent | undefined;
  readonly requests: readonly PendingRequest[];
  /** The extent is missing, or claims rows that are not there. */
  readonly miscounted: boolean;
}

export interface HistoryWrite {
  readonly edits: readonly RangeEdit[];
  readonly requests?: readonly PendingRequest[];
  readonly files?: ReadonlyMap<string, Blob>;
  readonly kept?: boolean;
  /** Counts as reading, for eviction. So does any write while a tab has the session open. */
  readonly opened?: boolean;
  readonly recount?: boolean;
  readonly lastAmended?: LastAmended;
}

interface Written {
  readonly extent: Extent;
  /** The stored rows were of another history, and have been erased. */
  readonly forked: boolean;
}

/** The session list and the transcripts, within a budget. All of it can be fetched again. */
export class Cache extends CacheDatabase {
  readonly #runtime: Runtime;
  readonly #bus: ChangeBus;
  readonly #diskBudgetBytes: number;

  constructor(context: StorageContext, schema: Schema, budgetBytes: number) {
    super(context, schema);
    this.#runtime = context.runtime;
    this.#bus = context.bus;
    this.#diskBudgetBytes = budgetBytes;
  }

  readList<Summary>(): Promise<StoredSummary<Summary>[] | undefined> {
    return this.read(async (tx) => {
      const [listed, summaries] = await Promise.all([
        tx.get(LISTED),
        tx.scan<StoredSummary<Summary>>(under(SUMMARY)),
      ]);
      return listed ? summaries : undefined;
    });
  }

  /** An id without a value is deleted. With `whole`, so is every id that is not named. */
  writeList(
    summaries: ReadonlyMap<string, StoredSummary<unknown> | undefined>,
    whole: boolean,
  ): Promise<void> {
    return this.write(async (tx) => {
      if (whole) {
        tx.delete(under(SUMMARY));
        tx.put(LISTED, true);
      }
      for (const [id, stored] of summaries) {
        if (stored) tx.put(SUMMARY + id, stored);
        else tx.delete(SUMMARY + id);
      }
    });
  }

  readHistory(id: string, query: RangeQuery): Promise<HistoryRead> {
    return this.read(async (tx) => {
      const [{ bounds, spans }, usage, requests] = await Promise.all([
        readRanges(tx, id, query),
        readUsage(tx, id),
        tx.get<PendingRequest[]>(REQUESTS + id),
      ]);
      const extent = usage ? usage.extent : NO_EXTENT;
      const claimed = intersect(extent?.ranges ?? [], bounds);
      const miscounted = !extent || claimed.some((range) => gapsIn(spans, range).length > 0);
      return {
        bounds,
        spans,
        kept: usage?.kept ?? false,
        extent: miscounted ? undefined : extent,
        requests: (usage?.extent && requests) ?? [],
        miscounted,
      };
    });
  }

  writeHistory(id: string, write: HistoryWrite): Promise<Written> {
    return this.write((tx) => this.#putHistory(tx, id, write));
  }

  readFile(id: string, key: string): Promise<Blob | undefined> {
    return this.read((tx) => tx.get<Blob>(fileKey(id, key)));
  }

  /** Files count towards the size of their session's history, and are evicted with it. */
  writeFiles(id: string, files: ReadonlyMap<string, Blob>): Promise<unknown> {
    return this.writeIfRoom((tx) => this.#putHistory(tx, id, { edits: [], files, opened: true }));
  }

  usages(): Promise<Usage[]> {
    return this.read(listUsage);
  }

  forget(id: string): Promise<void> {
    return this.write(async (tx) => {
      if (await readUsage(tx, id)) deleteHistories(tx, [{ id }]);
    });
  }

  report(): Promise<Pick<Report, 'stored'> & { bytes: number; budgetBytes: number }> {
    return this.read(async (tx) => ({
      stored: await Promise.all(
        (await listUsage(tx)).map(async ({ id, bytes, kept }) => {
          const ranges = await listRanges(tx, id);
          return { id, ranges, bytes, keepWanted: kept, keptOffline: kept && isWhole({ ranges }) };
        }),
      ),
      bytes: await totalBytes(tx),
      budgetBytes: this.#budgetBytes,
    }));
  }

  get #budgetBytes(): number {
    return Math.min(this.#diskBudgetBytes, this.inMemory ? MEMORY_BUDGET_BYTES : Infinity);
  }

  async #putHistory(tx: Transaction, id: string, write: HistoryWrite): Promise<Written> {
    const [usage, totalBefore] = await Promise.all([readUsage(tx, id), totalBytes(tx)]);
    let fileBytes = usage?.fileBytes ?? 0;
    let tally = usage?.extent ? { ...usage.extent, bytes: usage.bytes - fileBytes } : NO_TALLY;
    for (const [key, data] of write.files ?? []) {
      if (await tx.get(fileKey(id, key))) continue;
      tx.put(fileKey(id, key), data);
      fileBytes += data.size;
    }
    if (write.recount || (usage && !usage.extent)) tally = await recount(tx, id);
    let forked = false;
    for (const edit of write.edits) {
      tally = await editRanges(tx, id, edit, tally, write.lastAmended);
      forked ||= tally.forked === true;
    }
    if (write.requests?.length) tx.put(REQUESTS + id, write.requests);
    else if (write.requests || !usage?.extent) tx.delete(REQUESTS + id);

    const { ranges, rows, newestAt } = tally;
    const bytes = tally.bytes + fileBytes;
    const extent = { ranges, rows, newestAt };
    const kept = write.kept ?? usage?.kept ?? false;
    if (bytes === 0 && !kept && !(await tx.get(REQUESTS + id))) {
      if (usage) deleteHistories(tx, [usage]);
      return { extent, forked };
    }
    const readAt = write.opened || this.open.has(id) ? this.#runtime.now() : (usage?.readAt ?? 0);
    const total = totalBefore + bytes - (usage?.bytes ?? 0);
    putUsage(tx, { id, bytes, fileBytes, readAt, kept, extent }, total);
    const evicted = total > this.#budgetBytes ? await this.#keepToBudget(tx) : [];
    for (const victim of evicted) this.#bus.emit({ type: 'evicted', id: victim.id });
    return { extent: evicted.some((victim) => victim.id === id) ? NO_EXTENT : extent, forked };
  }

  /** Kept sessions do not count, or they would leave no room for any other. */
  async #keepToBudget(tx: Transaction): Promise<Usage[]> {
    const usages = (await listUsage(tx)).filter(({ kept }) => !kept);
    if (bytesOf(usages) <= this.#budgetBytes) return [];
    // Going a tenth below the budget spares the next write another eviction.
    let excess = bytesOf(usages) - 0.9 * this.#budgetBytes;
    // Files go first, an open session's too: a few of them outweigh every transcript.
    const counted = usages
      .toSorted((a, b) => a.readAt - b.readAt)
      .map((usage) => {
        if (excess <= 0 || !usage.fileBytes) return usage;
        excess -= usage.fileBytes;
        return deleteFiles(tx, usage);
      });
    const victims =
      excess > 0
        ? chooseVictims(
            counted.filter(({ id }) => !this.open.has(id)),
            excess,
          )
        : [];
    if (victims.length > 0) deleteHistories(tx, victims);
    return victims;
  }
}
