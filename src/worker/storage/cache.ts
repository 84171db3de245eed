import { ignore, Queue } from '../../shared/async.ts';
import { gapsIn, intersect } from '../../shared/intervals.ts';
import type { PendingRequest } from '../../shared/model.ts';
import type { Report } from '../../shared/snapshots.ts';
import { REQUESTS, SUMMARY, under } from '../../shared/stored/keys.ts';
import {
  isWholeWithFiles,
  type Extent,
  type StoredSummary,
  type Usage,
} from '../../shared/stored/records.ts';
import type { LastAmended } from './chunks.ts';
import { isQuotaError, type Transaction, type Work } from './database.ts';
import { toBlob, writeWithFiles, type Files, type StoredFile } from './files.ts';
import { MemoryDatabase } from './memory.ts';
import { missingFiles } from './missing-files.ts';
import { OwnedDatabase, type Slot, type StorageContext } from './owned.ts';
import {
  editRanges,
  listRanges,
  NO_TALLY,
  readRanges,
  recount,
  type RangeEdit,
  type RangeQuery,
  type StoredRows,
} from './stored-ranges.ts';
import {
  deleteHistories,
  evictFor,
  fileKey,
  keepToBudget,
  listUsage,
  NO_EXTENT,
  putUsage,
  putWishAlone,
  readUsage,
  totalBytes,
  type Need,
} from './usage.ts';

/** Tells an empty list from one that was never stored. */
const LISTED = 'listed';
const MEMORY_BUDGET_BYTES = 16 * 1024 * 1024;
/** How long downloads wait before they try a full disk again. */
const FULL_MS = 60_000;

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
  readonly files?: ReadonlyMap<string, StoredFile>;
  /** The key of a missing file that the Host does not have either. */
  readonly absentFile?: string;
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

export interface CacheListener {
  /** That session's stored history has had to make room. */
  evicted(id: string): void;
  /** It may have lost what was written to it, or be readable again. */
  changed(): void;
}

/**
 * The session list and the transcripts, within a budget. All of it can be fetched again. Its
 * transactions run strictly in order, so that a read sees every earlier write, and in memory while
 * IndexedDB fails.
 */
export class Cache {
  /** Set while tabs show this identity. */
  listener: CacheListener | undefined;
  /** The sessions that tabs have open, whose history goes last. */
  readonly open = new Set<string>();
  /** Whether the disk has lately been found full, with nothing left that may be evicted. */
  full = false;

  readonly #context: StorageContext;
  readonly #disk: OwnedDatabase;
  readonly #diskBudgetBytes: number;
  readonly #queue = new Queue();
  #memory: MemoryDatabase | undefined;

  constructor(context: StorageContext, slot: Slot, budgetBytes: number) {
    this.#context = context;
    this.#disk = new OwnedDatabase(context, slot, 'cache', () => this.listener?.changed());
    this.#diskBudgetBytes = budgetBytes;
  }

  get inMemory(): boolean {
    return this.#disk.failing;
  }

  read<T>(work: Work<T>): Promise<T> {
    return this.#run('readonly', work, () => this.#disk.read(work));
  }

  write<T>(work: Work<T>): Promise<T> {
    return this.#run('readwrite', work, () => this.#writeEvicting(work));
  }

  /** Frees some disk for the outbox, and says whether there was any to free. */
  makeRoom(need: Need): Promise<boolean> {
    // A cache that cannot be purged has no room to give.
    return this.#queue.run(() => this.#evict(need)).catch(() => false);
  }

  /** `onAnswer` is called once the disk has begun to answer. */
  readList<Summary>(onAnswer: () => void): Promise<StoredSummary<Summary>[] | undefined> {
    return this.read(async (tx) => {
      const [listed, summaries] = await Promise.all([
        tx.get(LISTED).finally(onAnswer),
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
      const uncounted = !extent || (usage?.kept === true && !extent.missingFiles);
      const miscounted = uncounted || claimed.some((range) => gapsIn(spans, range).length > 0);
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
    return this.read((tx) => tx.get<StoredFile>(fileKey(id, key))).then(toBlob);
  }

  /**
   * Files count towards the size of their session's history, and are evicted with it. Unless it is
   * `kept`, they are not worth an eviction, or a move to memory: on a full disk they are not written.
   */
  writeFiles(id: string, blobs: Files, kept = false): Promise<unknown> {
    const put =
      (files: HistoryWrite['files']): Work<unknown> =>
      (tx) =>
        this.#putHistory(tx, id, { edits: [], files, opened: true });
    return this.#run('readwrite', put(blobs), () =>
      kept
        ? writeWithFiles(blobs, (files) => this.#writeEvicting(put(files)))
        : writeWithFiles(blobs, (files) => this.#disk.write(put(files))).catch((error: unknown) => {
            if (!isQuotaError(error)) throw error;
          }),
    );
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
        (await listUsage(tx)).map(async ({ id, bytes, kept, extent }) => {
          const ranges = await listRanges(tx, id);
          return {
            id,
            ranges,
            bytes,
            keepWanted: kept,
            keptOffline: kept && isWholeWithFiles(extent),
          };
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
    const kept = write.kept ?? usage?.kept ?? false;
    const settled = [
      ...(write.files?.keys() ?? []),
      ...(write.absentFile ? [write.absentFile] : []),
    ];
    const missing = kept && {
      missingFiles: await missingFiles(tx, id, usage?.extent?.missingFiles, write.edits, settled),
    };
    const extent = { ranges, rows, newestAt, ...missing };
    if (bytes === 0 && !kept && !(await tx.get(REQUESTS + id))) {
      if (usage) deleteHistories(tx, [usage]);
      return { extent, forked };
    }
    const readAt =
      write.opened || this.open.has(id) ? this.#context.runtime.now() : (usage?.readAt ?? 0);
    const total = totalBefore + bytes - (usage?.bytes ?? 0);
    putUsage(tx, { id, bytes, fileBytes, readAt, kept, extent }, total);
    const evicted =
      total > this.#budgetBytes ? await keepToBudget(tx, this.#budgetBytes, this.open) : [];
    for (const victim of evicted) this.listener?.evicted(victim.id);
    return { extent: evicted.some((victim) => victim.id === id) ? NO_EXTENT : extent, forked };
  }

  #run<T>(mode: 'readonly' | 'readwrite', work: Work<T>, onDisk: () => Promise<T>): Promise<T> {
    return this.#queue.run(async () => {
      if (!this.inMemory) {
        this.#memory = undefined;
        try {
          return await onDisk();
        } catch (error) {
          if (this.#context.signal.aborted) throw error;
          if (isQuotaError(error)) this.#foundFull();
          this.#disk.failed(error);
        }
      }
      return (this.#memory ??= new MemoryDatabase()).transact(mode, work);
    });
  }

  async #writeEvicting<T>(work: Work<T>): Promise<T> {
    for (;;) {
      try {
        return await this.#disk.write(work);
      } catch (error) {
        if (!isQuotaError(error) || !(await this.#evict({}))) throw error;
      }
    }
  }

  #foundFull(): void {
    if (this.full) return;
    this.full = true;
    this.#context.runtime.after(FULL_MS, () => {
      this.full = false;
      this.listener?.changed();
    });
  }

  async #evict(need: Need): Promise<boolean> {
    const victims = await this.#disk.purge((tx) => evictFor(tx, need, this.open));
    const kept = victims.filter((usage) => usage.kept);
    if (kept.length > 0) {
      this.#foundFull();
      // Remember that these sessions are to be kept offline, so that they are downloaded again. If
      // even that small write fails, it is given up: the room was made for a prompt, which matters
      // more.
      await this.#disk
        .write(async (tx) => kept.forEach((usage) => putWishAlone(tx, usage)))
        .catch(ignore);
    }
    for (const { id } of victims) this.listener?.evicted(id);
    return victims.length > 0;
  }
}
