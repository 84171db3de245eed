import { abortable, childOf, ignoreOnceAborted, onAbort, Queue } from '../../shared/async.ts';
import { fromInfo, type ErrorInfo } from '../../shared/errors.ts';
import { ALL, END, gapsIn, unite, type Interval } from '../../shared/intervals.ts';
import { DISK_PATIENCE_MS, PAGE_ROWS } from '../../shared/limits.ts';
import { sleep } from '../../shared/runtime.ts';
import { isWholeWithFiles } from '../../shared/stored/records.ts';
import type { Context } from '../context.ts';
import type { SessionRef } from '../connection/contract.ts';
import { offline, type GuardedConnection } from '../connection/guard.ts';
import type { Cache } from '../storage/cache.ts';
import type { RangeQuery } from '../storage/stored-ranges.ts';
import { NO_EXTENT } from '../storage/usage.ts';
import { Follower, type Follow, type ReplicaListener } from './follower.ts';
import { History } from './history.ts';
import { KeptFiles } from './kept-files.ts';
import type { Want } from './plan.ts';
import { answers, countWithin, headOf, type Ranges } from './ranges.ts';
import { Saver } from './saver.ts';
import { WaitingRequests } from './waiting-requests.ts';
import { Wants } from './wants.ts';

/** A reply that has been silent for this long is waiting, as for a tool. */
const SILENT_MS = 250;
const TRIM_ROWS = 10 * PAGE_ROWS;
/** One row more than a page shows what lies below that page: more rows, or a gap. */
const NEWEST: RangeQuery = { direction: 'older', key: END, minRows: PAGE_ROWS + 1 };

/** What this browser knows of one transcript: in memory, on disk, and by way of the Host. */
export class Replica {
  readonly requests = new WaitingRequests();
  readonly keptFiles: KeptFiles;
  /** Whether the newest stored rows have been read. */
  restored = false;

  readonly #id: string;
  readonly #context: Context;
  readonly #cache: Cache;
  readonly #listener: ReplicaListener;
  readonly #history = new History();
  readonly #wants = new Wants();
  readonly #saver: Saver;
  readonly #follower: Follower;
  readonly #reads = new Queue();
  #lastRead = Promise.resolve();
  #unfinishedReads = 0;
  #following:
    | { readonly connection: GuardedConnection; readonly stop: AbortController }
    | undefined;

  constructor(id: string, context: Context, cache: Cache, listener: ReplicaListener) {
    const parts = { history: this.#history, requests: this.requests, wants: this.#wants };
    this.#id = id;
    this.#context = context;
    this.#cache = cache;
    this.#listener = listener;
    this.#saver = new Saver(id, context, cache, parts, () => listener.changed());
    this.keptFiles = new KeptFiles(context, cache, this.#saver, () => listener.changed());
    this.#follower = new Follower(id, context, { ...parts, saver: this.#saver, listener });
    onAbort(context.signal, () => this.setConnection(undefined, this.#follower.ref));
  }

  /** Reads the newest stored rows. */
  loadNewest(): void {
    this.#lastRead = this.#read(NEWEST);
  }

  get ranges(): Ranges {
    return this.#history.ranges;
  }

  get follow(): Follow | undefined {
    return this.#follower.follow;
  }

  /** The follow that a prompt can leave under, which need not have been answered yet. */
  get askedFollow(): Pick<Follow, 'connection' | 'signal'> | undefined {
    return this.follow ?? this.#follower.asked;
  }

  get error(): ErrorInfo | undefined {
    return this.#follower.error;
  }

  get isGone(): boolean {
    return this.error?.code === 'gone';
  }

  get whyGone(): ErrorInfo | undefined {
    return this.isGone ? this.error : undefined;
  }

  /** Whether the Host is being asked for something that a caller waits for. */
  get busy(): boolean {
    return this.#following !== undefined && !this.error && (!this.follow || this.#wants.asked);
  }

  /** Whether rows are coming or growing just now. */
  get streaming(): boolean {
    return this.#context.runtime.now() - this.#follower.heardAt < SILENT_MS;
  }

  /** Whether the disk has yet to answer a read. */
  get loading(): boolean {
    return this.#unfinishedReads > 0;
  }

  get keepWanted(): boolean {
    return this.#saver.keepWanted ?? false;
  }

  /** In memory or on disk. */
  get coveredRows(): number {
    const { ranges = [], rows = 0 } = this.#saver.stored ?? {};
    return gapsIn(ranges, ALL).reduce((sum, gap) => sum + countWithin(this.ranges, gap), rows);
  }

  /** The keys whose every row is in memory or on disk. Undefined until the disk has said. */
  get covered(): readonly Interval[] | undefined {
    const { stored } = this.#saver;
    return stored && this.ranges.spans.reduce(unite, stored.ranges);
  }

  /** Whether the disk has one range from the start of history, with its files, and no row is known past a gap. */
  get whole(): boolean {
    const { stored, hasUncountedFiles } = this.#saver;
    return (
      isWholeWithFiles(stored) &&
      !hasUncountedFiles &&
      this.covered!.length === 1 &&
      !this.#cache.inMemory
    );
  }

  /** Follows the session on `connection`, or stops following it. */
  setConnection(connection: GuardedConnection | undefined, ref: SessionRef): void {
    this.#follower.ref = ref;
    if (connection === this.#following?.connection) return;
    const before = this.#following;
    const following = connection && { connection, stop: childOf(connection.signal) };
    this.#following = following;
    if (!this.isGone) this.#follower.error = undefined;
    this.#wants.fail(offline());
    before?.stop.abort();
    if (!following) return void this.save();
    // Stored rows first, so that the latest page can meet them.
    this.afterReads(following.stop.signal)
      .then(() => this.#follower.run(following.connection, following.stop.signal))
      .catch(ignoreOnceAborted(following.stop.signal));
  }

  /** Reads the newest rows and the requests again, or tries again now if the last follow failed. */
  check(): void {
    const connection = this.#following?.connection;
    const { ref } = this.#follower;
    if (!this.isGone) return this.#follower.check();
    this.setConnection(undefined, ref);
    this.setConnection(connection, ref);
  }

  /** The list has just shown this session. It is followed again if the Host has called it gone. */
  listed(): void {
    if (this.isGone) this.check();
    else this.#follower.listed();
  }

  /** `shown` is kept fresh. With `download`, the gaps on disk are filled too, and files fetched. */
  want(shown: readonly Interval[], download: boolean): void {
    this.#wants.set(shown, download ? this.#saver.stored?.ranges : undefined);
    this.keptFiles.want(download, this.follow, this.#follower.ref);
  }

  /**
   * Asks for the rows of `want`. Resolves true once one more page has come, which may not be
   * enough, or false if no page is needed.
   */
  async fetch(want: Want, signal: AbortSignal): Promise<boolean> {
    if (this.isGone) throw fromInfo(this.error!);
    if (!this.#following) throw offline();
    return this.#wants.ask(want, signal);
  }

  /** Brings stored rows into memory. */
  load(query: RangeQuery, signal?: AbortSignal): Promise<void> {
    if (!answers(this.ranges, query)) this.#lastRead = this.#read(query);
    return this.afterReads(signal);
  }

  /**
   * Waits for the disk reads so far. With a connection it gives up early, as the Host can be asked.
   */
  afterReads(signal?: AbortSignal): Promise<void> {
    if (!this.#following) return abortable(this.#lastRead, signal);
    return sleep(this.#context.runtime, DISK_PATIENCE_MS, signal, this.#lastRead);
  }

  /** Frees saved rows from memory, except for the newest page and those in `shown`. */
  trim(shown: readonly Interval[]): void {
    const head = headOf(this.ranges);
    if (!head || this.#saver.writing) return;
    const from = head.rows.at(-1 - PAGE_ROWS)?.key ?? head.from;
    this.#history.trim(shown.reduce(unite, [{ from, until: END }]), TRIM_ROWS);
  }

  /** Resolves once everything so far is written. */
  save(): Promise<void> {
    return this.#saver.flush();
  }

  /** Moves the session to the back of the line for eviction. */
  markOpened(): void {
    void this.#lastRead.then(() => this.#saver.flush({ opened: true }));
  }

  setKeepWanted(wanted: boolean): Promise<void> {
    this.#saver.keepWanted = wanted;
    this.#listener.changed();
    return this.#saver.flush({ opened: true });
  }

  /** Removes a request that was answered from here. Not every Host sends an event for that. */
  closeRequest(id: string): void {
    this.requests.receive({ type: 'request-closed', id });
    this.#saver.schedule('settled');
    this.#listener.changed();
  }

  /** For a session that was created offline: it is empty, whatever the Host says of it so far. */
  assumeEmpty(): void {
    this.#history.assumeEmpty();
    this.#follower.error = undefined;
  }

  /** The Host has just created the session, so a `gone` from before no longer holds. */
  created(): void {
    if (!this.isGone) return this.#follower.listed();
    this.check();
    this.assumeEmpty();
    this.#listener.changed();
  }

  markGone(error: unknown): void {
    this.#following?.stop.abort();
    this.#follower.fail(error);
  }

  /** Drops all that is known of the session, on disk too. */
  erase(): void {
    this.#history.dropUnproven();
    this.#history.takeEdits();
    this.requests.list = this.#saver.savedRequests = [];
    this.#saver.keepWanted = false;
    this.#saver.stored = undefined;
    this.#cache.forget(this.#id).catch(ignoreOnceAborted(this.#context.signal));
  }

  evicted(): void {
    this.#history.evicted();
    this.#saver.stored = NO_EXTENT;
    this.#saver.savedRequests = [];
    this.#listener.changed();
  }

  /** The cache may have lost what was written to it, or be readable again. */
  cacheChanged(): void {
    if (this.isGone) return this.erase();
    this.#history.diskChanged();
    this.#saver.stored = this.#saver.savedRequests = undefined;
    this.#saver.schedule('page');
    this.loadNewest();
    this.#listener.changed();
  }

  #read(query: RangeQuery): Promise<void> {
    const read = async (): Promise<void> => {
      const saver = this.#saver;
      // The cache works in order, so the read then sees every change so far.
      void this.save();
      const loading = this.#history.load(() => this.#cache.readHistory(this.#id, query));
      const answered = (): number => this.#unfinishedReads--;
      loading.then(answered, answered);
      const found = await loading;
      if (this.isGone) return;
      if (!this.#cache.inMemory) saver.keepWanted ??= found.kept;
      saver.stored ??= found.extent;
      saver.savedRequests ??= found.requests;
      this.requests.restore(found.requests);
      if (found.miscounted) void saver.flush({ recount: true });
    };
    this.#unfinishedReads++;
    return this.#reads
      .run(read)
      .catch(ignoreOnceAborted(this.#context.signal))
      .then(() => {
        this.restored = true;
        this.#listener.changed();
      });
  }
}
