import { ignore } from '../../shared/async.ts';
import type { JsonObject } from '../../shared/model.ts';
import type { Runtime } from '../../shared/runtime.ts';
import type { Report } from '../../shared/snapshots.ts';
import type { Span } from '../../shared/span.ts';
import type { CacheBackend } from './cache-backend.ts';
import { under, type Transaction } from './database.ts';
import {
  dropDamaged,
  editRanges,
  listRanges,
  readRange,
  type RangeEdit,
  type RangeQuery,
} from './ranges.ts';
import {
  chooseVictims,
  deleteHistories,
  listUsage,
  readUsage,
  recordUsage,
  totalBytes,
} from './usage.ts';

const SUMMARY = 'summary:';
/** Tells an empty list from one that was never stored. */
const LISTED = 'listed';
const MEMORY_BUDGET_BYTES = 16 * 1024 * 1024;

export const DEFAULT_BUDGET_BYTES = 256 * 1024 * 1024;

export interface StoredSummary<Summary> {
  /** As the Host sent it. */
  readonly summary: Summary;
  readonly projections?: JsonObject;
}

/** The session list and the transcripts, within a budget. All of it can be fetched again. */
export class Cache {
  readonly #backend: CacheBackend;
  readonly #runtime: Runtime;
  readonly #diskBudgetBytes: number;

  constructor(backend: CacheBackend, runtime: Runtime, budgetBytes: number) {
    this.#backend = backend;
    this.#runtime = runtime;
    this.#diskBudgetBytes = budgetBytes;
  }

  get inMemory(): boolean {
    return this.#backend.inMemory;
  }

  open(): Promise<void> {
    return this.#backend.read(async () => {});
  }

  /** Commits this owner's epoch, which fences the last one out. */
  claim(): Promise<void> {
    return this.#backend.write(async () => {});
  }

  readList<Summary>(): Promise<StoredSummary<Summary>[] | undefined> {
    return this.#backend.read(async (tx) => {
      const [listed, summaries] = await Promise.all([
        tx.get(LISTED),
        tx.scan<StoredSummary<Summary>>(under(SUMMARY)),
      ]);
      return listed ? summaries : undefined;
    });
  }

  /** An id without a value is deleted. With `whole`, so is every id that is not named. */
  writeList(
    changes: ReadonlyMap<string, StoredSummary<unknown> | undefined>,
    whole: boolean,
  ): Promise<void> {
    return this.#backend.write(async (tx) => {
      if (whole) {
        tx.delete(under(SUMMARY));
        tx.put(LISTED, true);
      }
      for (const [id, stored] of changes) {
        if (stored) tx.put(SUMMARY + id, stored);
        else tx.delete(SUMMARY + id);
      }
    });
  }

  async readRows(id: string, query: RangeQuery): Promise<{ span?: Span; kept: boolean }> {
    const [{ span, damaged }, usage] = await this.#backend.read((tx) =>
      Promise.all([readRange(tx, id, query), readUsage(tx, id)]),
    );
    for (const from of damaged) this.#edit(id, (tx) => dropDamaged(tx, id, from)).catch(ignore);
    return { span, kept: usage?.kept ?? false };
  }

  writeRows(id: string, edits: readonly RangeEdit[]): Promise<void> {
    return this.#edit(id, async (tx) => {
      let growth = 0;
      for (const edit of edits) growth += await editRanges(tx, id, edit);
      return growth;
    });
  }

  /** Moves a session to the back of the line for eviction. */
  markRead(id: string): Promise<void> {
    return this.#backend.write(async (tx) => {
      if (await readUsage(tx, id)) await recordUsage(tx, id, { now: this.#runtime.now() });
    });
  }

  setKept(id: string, kept: boolean): Promise<unknown> {
    return this.#backend.write((tx) => recordUsage(tx, id, { now: this.#runtime.now(), kept }));
  }

  forget(id: string): Promise<void> {
    return this.#backend.write(async (tx) => {
      const usage = await readUsage(tx, id);
      if (usage) deleteHistories(tx, [usage]);
    });
  }

  report(): Promise<Pick<Report, 'stored'> & { bytes: number; budgetBytes: number }> {
    return this.#backend.read(async (tx) => ({
      stored: await Promise.all(
        (await listUsage(tx)).map(async ({ id, bytes, kept }) => ({
          id,
          ranges: await listRanges(tx, id),
          bytes,
          keptOffline: kept,
        })),
      ),
      bytes: await totalBytes(tx),
      budgetBytes: this.#budgetBytes,
    }));
  }

  get #budgetBytes(): number {
    return Math.min(this.#diskBudgetBytes, this.inMemory ? MEMORY_BUDGET_BYTES : Infinity);
  }

  #edit(id: string, edit: (tx: Transaction) => Promise<number>): Promise<void> {
    return this.#backend.write(async (tx) => {
      const growth = await edit(tx);
      const total = await recordUsage(tx, id, { now: this.#runtime.now(), growth });
      if (total <= this.#budgetBytes) return;
      // Kept sessions do not count, or they would leave no room for any other.
      const usages = await listUsage(tx);
      const spare = usages.reduce((sum, usage) => sum + (usage.kept ? 0 : usage.bytes), 0);
      if (spare <= this.#budgetBytes) return;
      // Going a tenth below the budget spares the next write another eviction.
      deleteHistories(tx, chooseVictims(usages, spare - 0.9 * this.#budgetBytes, false));
    });
  }
}
