import { ignoreOnceAborted } from '../../shared/async.ts';
import { gapsIn } from '../../shared/intervals.ts';
import type { PendingRequest, Row } from '../../shared/model.ts';
import { equal } from '../../shared/patch.ts';
import type { Extent } from '../../shared/stored/records.ts';
import type { Context } from '../context.ts';
import type { Cache, HistoryWrite } from '../storage/cache.ts';
import type { LastAmended } from '../storage/chunks.ts';
import { filesIn, keyOfFile } from '../storage/files.ts';
import type { History } from './history.ts';
import type { WaitingRequests } from './waiting-requests.ts';

/** How long a write may wait, by its cause, so that several changes can share a transaction. */
const DELAY_MS = { page: 0, background: 30, settled: 1000, streaming: 1000 };
/** A row that has finished streaming is written early, once the session is quiet for this long. */
const LULL_MS = 100;

/** Saves a session's changes a short while after they happen, and tracks what the disk holds. */
export class Saver {
  /** As of the last write. Undefined until the disk has said. */
  stored: Extent | undefined;
  /** Whether the user wants the whole history offline. Undefined until the disk has said. */
  keepWanted: boolean | undefined;
  /** The requests that the disk has, if that is known. */
  savedRequests: readonly PendingRequest[] | undefined;

  readonly #id: string;
  readonly #context: Context;
  readonly #cache: Cache;
  readonly #history: History;
  readonly #requests: WaitingRequests;
  readonly #onSaved: () => void;
  readonly #lastAmended: LastAmended = {};
  #timer: { dueAt: number; cancel: () => void } | undefined;
  #cancelLull: (() => void) | undefined;
  #writing: Promise<void> = Promise.resolve();
  #writes = 0;
  /** The keys of the files that a kept session's rows have shown, and how many of them were written. */
  readonly #files = new Set<string>();
  #filesCounted = 0;

  constructor(
    id: string,
    context: Context,
    cache: Cache,
    { history, requests }: { history: History; requests: WaitingRequests },
    onSaved: () => void,
  ) {
    this.#onSaved = onSaved;
    this.#id = id;
    this.#context = context;
    this.#cache = cache;
    this.#history = history;
    this.#requests = requests;
  }

  get writing(): boolean {
    return this.#writes > 0;
  }

  /** Whether rows with new files have come, of which `stored` does not tell yet. */
  get hasUncountedFiles(): boolean {
    return this.#files.size > this.#filesCounted;
  }

  noteFiles(rows: readonly Row[]): void {
    if (this.keepWanted) for (const file of filesIn(rows)) this.#files.add(keyOfFile(file));
  }

  schedule(cause: keyof typeof DELAY_MS): void {
    const dueAt = this.#context.runtime.now() + DELAY_MS[cause];
    if (!this.#timer || dueAt < this.#timer.dueAt) {
      this.#timer?.cancel();
      this.#timer = { dueAt, cancel: this.#flushAfter(DELAY_MS[cause]) };
    }
    if (cause !== 'settled' && !this.#cancelLull) return;
    this.#cancelLull?.();
    this.#cancelLull = this.#flushAfter(LULL_MS);
  }

  /** Hands everything to the cache now, with `also`, and resolves when it is written. */
  flush(also?: Pick<HistoryWrite, 'opened' | 'recount' | 'absentFile'>): Promise<void> {
    this.#timer?.cancel();
    this.#cancelLull?.();
    this.#timer = this.#cancelLull = undefined;
    const edits = this.#history.takeEdits();
    const { list, heard } = this.#requests;
    const requests = heard && !equal(list, this.savedRequests) ? list : undefined;
    if (requests) this.savedRequests = requests;
    if (edits.length > 0 || requests || also || this.hasUncountedFiles) {
      this.#writing = this.#write({ ...also, edits, requests, kept: this.keepWanted }).catch(
        ignoreOnceAborted(this.#context.signal),
      );
    }
    return this.#writing;
  }

  async #write(write: HistoryWrite): Promise<void> {
    const files = this.#files.size;
    this.#writes++;
    const { extent, forked } = await this.#cache
      .writeHistory(this.#id, { ...write, lastAmended: this.#lastAmended })
      .finally(() => this.#writes--);
    this.stored = extent;
    this.#filesCounted = files;
    if (forked) this.#history.dropUnproven();
    // A kept session may have rows in memory that were evicted from the disk earlier. They would
    // never be fetched again, because memory has them, so they are marked to be written again.
    const { spans } = this.#history.ranges;
    const lacking =
      this.keepWanted && !this.writing && !this.#cache.full
        ? spans.flatMap((span) => gapsIn(extent.ranges, span))
        : [];
    for (const interval of lacking) this.#history.markUnsaved(interval);
    if (forked || lacking.length > 0) this.schedule('background');
    this.#onSaved();
  }

  #flushAfter(delayMs: number): () => void {
    // Waiting for the last write lets a slow disk take larger batches.
    return this.#context.runtime.after(delayMs, () => void this.#writing.then(() => this.flush()));
  }
}
