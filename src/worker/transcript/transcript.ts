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
import { Keeper } from './keeper.ts';
import { Requests } from './requests.ts';
import { Saver } from './saver.ts';
import { Waiters } from './waiters.ts';
import type { Window } from './window.ts';
import { Windows } from './windows.ts';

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
  readonly #windows: Windows;
  readonly #keeper: Keeper;
  readonly #waiters = new Waiters();
  readonly #storedReads = new Queue();
  readonly #restoring: Promise<void>;
  #restored = false;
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
      changed: (from, until, cause) => {
        const downloaded = cause === 'page' && this.#keeper.downloading;
        this.#saver.changed(from, until, downloaded ? 'download' : cause);
      },
      passedOver: (row) => this.#saver.passedOver(row),
      leaving: () => this.save(),
      seen: (rows) => context.seen(rows),
    });
    this.#windows = new Windows(this.history);
    this.#keeper = new Keeper(id, cache, () => this.#changed());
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
    this.#keeper.kept = false;
    this.#windows.empty();
    this.save();
    this.#context.cache.forget(this.#id).catch(ignore);
    this.#context.gone();
    this.#changed();
  }

  openWindow(resumeFrom: string | undefined): Window {
    const window = this.#windows.open(resumeFrom !== undefined);
    if (resumeFrom !== undefined) {
      void this.#afterDisk(this.#readStored(resumeFrom)).then(() => {
        this.#windows.resume(window, resumeFrom);
        this.#changed();
      });
    }
    this.#changed();
    return window;
  }

  closeWindow(window: Window): void {
    this.#windows.close(window);
    this.#waiters.check();
    this.save();
    this.#trim();
  }

  /** `unreachable` says why the Host cannot be asked, if it cannot. */
  view(window: Window, unreachable: ErrorInfo | undefined): TranscriptView {
    const { span, fresh } = this.history;
    const shows = span !== undefined && window.from !== undefined;
    const { kept, downloading } = this.#keeper;
    const stuck = this.#restored && !this.#windows.isResuming(window);
    const error = shows ? this.error : stuck ? (this.error ?? unreachable) : undefined;
    const showing = fresh ? 'live' : 'cached';
    return {
      phase: this.isGone ? 'gone' : shows ? showing : error ? 'error' : 'loading',
      rows: window.rows(span),
      hasOlder: window.hasOlder(span),
      requests: this.requests.list,
      keptOffline: kept && !downloading,
      download: downloading ? { rows: this.history.freshRows.length } : undefined,
      error: this.isGone ? this.error : error,
    };
  }

  /** Shows one more page: from memory, else from the disk, else from the Host. */
  async loadOlder(window: Window, signal: AbortSignal): Promise<void> {
    if (window.from === undefined) await this.#afterDisk(this.#restoring, signal);
    const before = window.from;
    const done = (): boolean =>
      !this.#windows.isOpen(window) ||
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
    await abortable(this.#restoring, signal);
    const store = async (downloading: AbortSignal): Promise<void> => {
      this.saveAgain();
      const done = (): boolean => this.history.fresh?.from === START;
      if (!done()) await this.#fetchUntil(done, downloading);
      await abortable(this.#saver.flush(), downloading);
    };
    await this.#keeper.keep(store, signal).finally(() => this.#trim());
  }

  async stopKeepingOffline(): Promise<void> {
    await this.#restoring;
    await this.#keeper.release();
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
        wantsOlder: () =>
          this.#waiters.any || this.#windows.lowestEdge() < this.history.fresh!.from,
        caughtUp: (signal) => {
          this.error = undefined;
          this.#windows.meetLatest();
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
        if (!this.#restored) this.#keeper.kept = kept;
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

  #trim(): void {
    if (this.#waiters.any || this.#windows.anyResuming) return;
    this.history.trim(this.#windows.lowestEdge(), TRIM_ROWS);
  }

  #changed(): void {
    this.#windows.start();
    this.#waiters.check();
    this.#link?.follower.wake();
    this.#context.changed();
  }
}
