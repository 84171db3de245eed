import { abortable, childOf, ignore, onAbort, Queue } from '../../shared/async.ts';
import { hasCode, ThroughlineError, toInfo, type ErrorInfo } from '../../shared/errors.ts';
import { PAGE_ROWS } from '../../shared/limits.ts';
import type { Row } from '../../shared/model.ts';
import { sleep, type Runtime } from '../../shared/runtime.ts';
import type { SessionSnapshot } from '../../shared/snapshots.ts';
import { justAbove, START } from '../../shared/span.ts';
import { offline, type Host } from '../connection/host.ts';
import type { Cache } from '../storage/cache.ts';
import { Follower, type FollowerContext } from './follower.ts';
import { History } from './history.ts';
import { Requests } from './requests.ts';
import { Saver } from './saver.ts';
import { Waiters } from './waiters.ts';
import { Window } from './window.ts';

/** How long a stored read may hold up asking the Host. It can be stuck behind a frozen worker. */
const DISK_PATIENCE_MS = 500;
const TRIM_ROWS = 10 * PAGE_ROWS;

export interface TranscriptContext extends Pick<FollowerContext, 'ref' | 'delivery' | 'changed'> {
  readonly runtime: Runtime;
  readonly cache: Cache;
  /** Aborts when the Session is dropped. */
  readonly signal: AbortSignal;
  /** The transcript equals the Host's until `signal` aborts. */
  caughtUp(host: Host, signal: AbortSignal): void;
  seen(rows: readonly Row[]): void;
  gone(): void;
}

export type TranscriptView = Pick<
  SessionSnapshot,
  'phase' | 'rows' | 'hasOlder' | 'requests' | 'keptOffline' | 'download' | 'error'
>;

/** One resident session's rows: joins its history to the cache, the Host and the tabs' windows. */
export class Transcript {
  readonly requests = new Requests();
  readonly history: History;
  /** Why the last follow failed, until one catches up. */
  error: ErrorInfo | undefined;

  readonly #id: string;
  readonly #context: TranscriptContext;
  readonly #saver: Saver;
  readonly #windows = new Set<Window>();
  /** Windows that wait for the stored rows that they had on an earlier worker. */
  readonly #resuming = new Set<Window>();
  readonly #waiters = new Waiters();
  readonly #storedReads = new Queue();
  readonly #restoring: Promise<void>;
  #restored = false;
  #kept = false;
  readonly #downloads = new Set<AbortController>();
  #link: { host: Host; follower: Follower; stop: AbortController } | undefined;

  constructor(id: string, context: TranscriptContext) {
    const { runtime, cache, signal } = context;
    this.#id = id;
    this.#context = context;
    this.#saver = new Saver(
      runtime,
      () => this.history.span,
      (edits) => cache.writeRows(id, edits),
    );
    this.history = new History({
      changed: (from, until, cause) => this.#saver.changed(from, until, cause),
      passedOver: (row) => this.#saver.passedOver(row),
      leaving: () => this.save(),
      seen: (rows) => context.seen(rows),
    });
    this.#restoring = this.#readStored().then(() => {
      this.#restored = true;
      this.#changed();
      cache.markRead(id).catch(ignore);
    });
    onAbort(signal, () => {
      this.setHost(undefined);
      this.save();
    });
  }

  get isGone(): boolean {
    return this.error?.code === 'gone';
  }

  setHost(host: Host | undefined): void {
    if (host === this.#link?.host) return;
    this.#unlink(offline());
    if (!this.isGone) this.error = undefined;
    if (host) this.#follow(host);
    else this.save();
  }

  /** Reads everything that is shown again. */
  repair(): void {
    const link = this.#link;
    if (!link) return;
    if (!this.error) return link.follower.restart();
    this.#unlink(offline());
    this.#follow(link.host);
  }

  /** For a session that was created offline: it is empty, whatever the Host says of it so far. */
  assumeEmpty(): void {
    this.history.span ??= { from: START, until: justAbove(START), rows: [] };
    this.error = undefined;
    this.#changed();
  }

  markGone(error: unknown): void {
    this.#link?.stop.abort();
    this.#waiters.fail(error);
    this.error = toInfo(error);
    this.history.span = undefined;
    this.requests.list = [];
    this.#kept = false;
    for (const window of this.#windows) window.from = undefined;
    this.save();
    this.#context.cache.forget(this.#id).catch(ignore);
    this.#context.gone();
    this.#changed();
  }

  openWindow(resumeFrom: string | undefined): Window {
    const window = new Window();
    this.#windows.add(window);
    if (resumeFrom !== undefined) {
      this.#resuming.add(window);
      void this.#afterDisk(this.#readStored(resumeFrom)).then(() => {
        const { span } = this.history;
        if (this.#resuming.delete(window) && span) window.resume(span, resumeFrom);
        this.#changed();
      });
    }
    this.#changed();
    return window;
  }

  closeWindow(window: Window): void {
    this.#windows.delete(window);
    this.#resuming.delete(window);
    this.#waiters.check();
    this.save();
    this.#trim();
  }

  /** `unreachable` says why the Host cannot be asked, if it cannot. */
  view(window: Window, unreachable: ErrorInfo | undefined): TranscriptView {
    const { span, fresh } = this.history;
    const shows = span !== undefined && window.from !== undefined;
    const stuck = this.#restored && !this.#resuming.has(window);
    const error = shows ? this.error : stuck ? (this.error ?? unreachable) : undefined;
    const showing = fresh ? 'live' : 'cached';
    return {
      phase: this.isGone ? 'gone' : shows ? showing : error ? 'error' : 'loading',
      rows: window.rows(span),
      hasOlder: window.hasOlder(span),
      requests: this.requests.list,
      keptOffline: this.#kept && this.#downloads.size === 0,
      download: this.#downloads.size > 0 ? { rows: this.history.freshRows.length } : undefined,
      error: this.isGone ? this.error : error,
    };
  }

  /** Shows one more page: from memory, else from the disk, else from the Host. */
  async loadOlder(window: Window, signal: AbortSignal): Promise<void> {
    if (window.from === undefined) await this.#afterDisk(this.#restoring, signal);
    const before = window.from;
    const done = (): boolean =>
      !this.#windows.has(window) ||
      (window.from !== undefined && (before === undefined || window.from < before)) ||
      window.extend(this.history.span);

    if (!done()) {
      await this.#afterDisk(this.#readStored(), signal);
      if (!done()) await this.#fetchUntil(done, signal);
    }
    this.#changed();
  }

  /** Fetches the whole history, and spares it from eviction unless that fails. */
  async keepOffline(signal: AbortSignal): Promise<void> {
    const { cache } = this.#context;
    await abortable(this.#restoring, signal);
    const download = childOf(signal);
    this.#downloads.add(download);
    this.#changed();
    try {
      await cache.setKept(this.#id, true);
      this.saveAgain();
      const done = (): boolean => this.history.fresh?.from === START;
      if (!done()) await this.#fetchUntil(done, download.signal);
      await abortable(this.#saver.flush(), download.signal);
      if (cache.inMemory) throw new ThroughlineError('storage', 'The history could not be stored.');
      this.#kept = true;
    } finally {
      download.abort();
      this.#downloads.delete(download);
      if (this.#downloads.size === 0 && !this.#kept) cache.setKept(this.#id, false).catch(ignore);
      this.#trim();
      this.#changed();
    }
  }

  async stopKeepingOffline(): Promise<void> {
    await this.#restoring;
    for (const download of this.#downloads) download.abort();
    await this.#context.cache.setKept(this.#id, false);
    this.#kept = false;
    this.#changed();
  }

  save(): void {
    void this.#saver.flush();
  }

  /** The cache may have lost what was written to it. */
  saveAgain(): void {
    const { span, fresh } = this.history;
    if (span) this.#saver.changed(span.from, fresh ? undefined : span.until, 'page');
  }

  #follow(host: Host): void {
    const context = this.#context;
    const stop = childOf(host.signal);
    const follower = new Follower(
      {
        ...context,
        history: this.history,
        requests: this.requests,
        wantsOlder: () => this.#waiters.any || this.#lowestEdge() < this.history.fresh!.from,
        caughtUp: (signal) => {
          const { span, fresh } = this.history;
          this.error = undefined;
          for (const window of this.#windows) {
            if (!this.#resuming.has(window)) window.meetLatest(span!, fresh!.from);
          }
          context.caughtUp(host, signal);
        },
        failed: (error) => {
          if (hasCode(error, 'gone')) return this.markGone(error);
          this.error = toInfo(error);
          this.#waiters.fail(error);
          this.#changed();
        },
        changed: () => this.#changed(),
      },
      host,
    );
    this.#link = { host, follower, stop };
    // Stored rows first, so that the latest page can meet them.
    const reads = this.#storedReads.run(async () => {});
    this.#afterDisk(reads, stop.signal)
      .then(() => follower.run(stop.signal))
      .catch(ignore);
  }

  #unlink(cause: unknown): void {
    this.#link?.stop.abort();
    this.#link = undefined;
    this.#waiters.fail(cause);
  }

  /** Waits for a stored read, though not for long if the Host can be asked instead. */
  #afterDisk(read: Promise<void>, signal?: AbortSignal): Promise<void> {
    if (!this.#link) return abortable(read, signal);
    return sleep(this.#context.runtime, DISK_PATIENCE_MS, signal, read);
  }

  /** Takes a page of stored rows from below the span, or all down to `downTo`. Never rejects. */
  #readStored(downTo?: string): Promise<void> {
    const { history } = this;
    const read = (): Promise<void> =>
      history.journaled(async (journal) => {
        const below = journal.span?.from;
        if (below !== undefined && below <= (downTo ?? START)) return;
        this.save();
        const query = { below, downTo, minRows: downTo === undefined ? PAGE_ROWS : 1 };
        const { span, kept } = await this.#context.cache.readRows(this.#id, query);
        if (this.isGone) return;
        if (!this.#restored) this.#kept = kept;
        if (span) history.applyStored(span, journal);
        this.#changed();
      });
    return this.#storedReads.run(read).catch(ignore);
  }

  async #fetchUntil(done: () => boolean, signal: AbortSignal): Promise<void> {
    if (this.isGone) throw new ThroughlineError('gone', this.error!.message);
    if (!this.#link) throw offline();
    const waiting = this.#waiters.until(done, signal);
    this.#link.follower.wake();
    await waiting;
  }

  /** The lowest edge of any window, or the span's end if none shows anything. */
  #lowestEdge(): string {
    const { span } = this.history;
    let lowest = span?.until ?? START;
    for (const window of this.#windows) {
      if (window.from === undefined) continue;
      // To say that nothing is older is to show all of history, whatever the first row's key.
      const from = window.hasOlder(span) ? window.from : START;
      if (from < lowest) lowest = from;
    }
    return lowest;
  }

  #trim(): void {
    if (this.#waiters.any || this.#resuming.size > 0) return;
    this.history.trim(this.#lowestEdge(), TRIM_ROWS);
  }

  #changed(): void {
    const { span, fresh } = this.history;
    for (const window of this.#windows) {
      if (!span || window.from !== undefined || this.#resuming.has(window)) continue;
      window.start(span, fresh?.from);
    }
    this.#waiters.check();
    this.#link?.follower.wake();
    this.#context.changed();
  }
}
