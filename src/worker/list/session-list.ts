import { deferred, ignoreOnceAborted, onAbort } from '../../shared/async.ts';
import type { ErrorInfo } from '../../shared/errors.ts';
import { DISK_PATIENCE_MS, LIMITS } from '../../shared/limits.ts';
import { sleep } from '../../shared/runtime.ts';
import type { SessionListSnapshot } from '../../shared/snapshots.ts';
import type { Context } from '../context.ts';
import type { Cache } from '../storage/cache.ts';
import type { GuardedConnection } from '../connection/guard.ts';
import { ListPuller } from './list-puller.ts';
import { Manager } from './manager.ts';
import { MarkSharer } from './mark-sharer.ts';
import type { Summary } from './summaries.ts';

const SAVE_DELAY_MS = 100;

const TOO_MANY: ErrorInfo = {
  code: 'limit',
  message: `Only the ${LIMITS.sessions} most recently updated sessions are listed.`,
};

export interface ListListener {
  rowChanged(id: string): void;
  /** Its agent has finished or asked. */
  replied(id: string): void;
  /** Or its error. */
  phaseChanged(): void;
}

/**
 * The list as tabs see it: restored from the cache, pulled from the Host, and saved as it changes.
 */
export class SessionList {
  readonly manager: Manager;
  readonly puller: ListPuller;

  readonly #sharer: MarkSharer;
  readonly #cache: Cache;
  readonly #context: Context;
  readonly #listener: ListListener;
  #stored: 'unloaded' | 'found' | 'none' = 'unloaded';
  /** Reads of the stored list in flight. A write before they end would lose its marks. */
  #reading = 0;
  /**
   * Whether the cache has this list, apart from the Manager's `unsaved` ids. If not, the next save
   * writes the whole list.
   */
  #inStep = false;
  readonly #firstRead = deferred();
  #cancelSave: (() => void) | undefined;

  constructor(context: Context, cache: Cache, listener: ListListener) {
    this.#listener = listener;
    this.#cache = cache;
    this.#context = context;
    this.manager = new Manager({
      changed: (id) => {
        this.#saveSoon();
        this.#sharer.share(id);
        listener.rowChanged(id);
      },
      replied: (id) => listener.replied(id),
    });
    this.#sharer = new MarkSharer(this.manager, context);
    this.puller = new ListPuller(this.manager, context, () => this.#phaseChanged());
    onAbort(context.signal, () => {
      this.manager.dispose();
      this.puller.setConnection(undefined);
      this.#cancelSave?.();
    });
  }

  /** Resolves once the stored list, with its marks, has been looked for. */
  get firstRead(): Promise<void> {
    return this.#firstRead.promise;
  }

  /** Whether it is the Host's list, with this browser's marks on it. */
  get current(): boolean {
    return this.puller.live && this.#stored !== 'unloaded' && this.#reading === 0;
  }

  setConnection(connection: GuardedConnection | undefined): void {
    this.puller.setConnection(connection);
    this.#sharer.setConnection(connection);
  }

  async restore(): Promise<void> {
    this.#reading++;
    let answers = false;
    if (this.#stored === 'unloaded') {
      // A long list takes a while to read, and far longer to fetch. Only a silent disk is not waited for.
      const patience = sleep(this.#context.runtime, DISK_PATIENCE_MS, undefined, this.firstRead);
      this.puller.restoring ??= patience.then(() => (answers ? this.firstRead : undefined));
    }
    const stored = await this.#cache
      .readList<Summary>(() => (answers = true))
      .finally(() => this.#reading--);
    const found = stored?.every((record) => typeof record?.summary?.id === 'string') && stored;
    if (found || this.#stored === 'unloaded') this.#stored = found ? 'found' : 'none';
    if (found) this.manager.restore(found, this.puller.everPulled);
    this.#inStep = Boolean(found) && !this.puller.everPulled;
    this.puller.restoring = undefined;
    this.#firstRead.resolve();
    this.#phaseChanged();
  }

  /** `unreachable` says why the Host cannot be asked, if it cannot. */
  view(unreachable: ErrorInfo | undefined): SessionListSnapshot {
    const rows = this.manager.rows();
    const { live, everPulled, error } = this.puller;
    if (everPulled || this.#stored === 'found' || (rows.length > 0 && unreachable)) {
      const phase = live ? 'live' : 'cached';
      if (rows.length <= LIMITS.sessions) return { phase, rows, error };
      return { phase, rows: rows.slice(0, LIMITS.sessions), error: error ?? TOO_MANY };
    }
    const cause = this.#stored === 'none' ? (error ?? unreachable) : undefined;
    return { phase: cause ? 'error' : 'loading', rows, error: cause };
  }

  /** The cache may have lost what was written to it, or be readable again. */
  cacheChanged(): Promise<void> {
    const restoring = this.restore();
    for (const id of this.manager.ids())
      this.manager.markStored(id, { caughtUp: undefined, covered: '' });
    return restoring;
  }

  #phaseChanged(): void {
    if (this.#context.signal.aborted) return;
    this.#saveSoon();
    this.#listener.phaseChanged();
  }

  #saveSoon(): void {
    if (!this.#needsSaving) return;
    this.#cancelSave ??= this.#context.runtime.after(SAVE_DELAY_MS, () => this.save());
  }

  save(): void {
    this.#cancelSave?.();
    this.#cancelSave = undefined;
    if (!this.#needsSaving) return;
    const { manager } = this;
    const whole = !this.#inStep;
    const ids = whole ? manager.ids() : Array.from(manager.unsaved);
    manager.unsaved.clear();
    this.#inStep = true;
    this.#cache
      .writeList(new Map(ids.map((id) => [id, manager.stored(id)])), whole)
      .catch(ignoreOnceAborted(this.#context.signal));
  }

  get #needsSaving(): boolean {
    if (this.#stored === 'unloaded' || this.#reading > 0 || this.#context.signal.aborted)
      return false;
    return this.#inStep ? this.manager.unsaved.size > 0 : this.puller.everPulled;
  }
}
