import { ignore, onAbort } from '../../shared/async.ts';
import type { ErrorInfo } from '../../shared/errors.ts';
import { LIMITS } from '../../shared/limits.ts';
import type { Runtime } from '../../shared/runtime.ts';
import type { SessionListSnapshot } from '../../shared/snapshots.ts';
import type { Cache } from '../storage/cache.ts';
import { ListPuller } from './list-puller.ts';
import { Manager } from './manager.ts';
import type { Summary } from './summaries.ts';

const SAVE_DELAY_MS = 100;

const TOO_MANY: ErrorInfo = {
  code: 'limit',
  message: `Only the ${LIMITS.sessions} most recently updated sessions are listed.`,
};

/** The list as tabs see it: restored from the cache, pulled from the Host, and saved behind. */
export class SessionList {
  readonly manager: Manager;
  readonly puller: ListPuller;

  readonly #cache: Cache;
  readonly #runtime: Runtime;
  readonly #onChange: () => void;
  #stored: 'reading' | 'found' | 'none' = 'reading';
  /** Whether the cache holds this list, but for `#unsaved`. If not, it is written whole. */
  #inStep = false;
  readonly #unsaved = new Set<string>();
  #cancelSave: (() => void) | undefined;

  constructor(cache: Cache, runtime: Runtime, signal: AbortSignal, onChange: () => void) {
    this.#cache = cache;
    this.#runtime = runtime;
    this.#onChange = onChange;
    this.manager = new Manager((storedId) => {
      if (storedId !== undefined) this.#unsaved.add(storedId);
      this.#changed();
    });
    this.puller = new ListPuller(this.manager, runtime, () => this.#changed());
    onAbort(signal, () => {
      this.manager.dispose();
      this.puller.setHost(undefined);
      this.#cancelSave?.();
    });
  }

  async restore(): Promise<void> {
    const stored = await this.#cache.readList<Summary>();
    const found = stored?.every((record) => typeof record?.summary?.id === 'string') && stored;
    this.#stored = found ? 'found' : 'none';
    if (found && !this.puller.everPulled) {
      this.manager.restore(found);
      this.#inStep = true;
    }
    this.#changed();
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

  /** The cache may have lost what was written to it. */
  saveAgain(): void {
    this.#inStep = false;
    this.#changed();
  }

  save(): void {
    this.#cancelSave?.();
    this.#cancelSave = undefined;
    if (!this.#needsSaving) return;
    const whole = !this.#inStep;
    const ids = whole ? this.manager.ids() : Array.from(this.#unsaved);
    this.#unsaved.clear();
    this.#inStep = true;
    this.#cache
      .writeList(new Map(ids.map((id) => [id, this.manager.stored(id)])), whole)
      .catch(ignore);
  }

  get #needsSaving(): boolean {
    return this.#inStep ? this.#unsaved.size > 0 : this.puller.everPulled;
  }

  #changed(): void {
    if (this.#needsSaving)
      this.#cancelSave ??= this.#runtime.after(SAVE_DELAY_MS, () => this.save());
    this.#onChange();
  }
}
