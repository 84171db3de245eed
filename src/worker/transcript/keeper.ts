import { childOf, ignore } from '../../shared/async.ts';
import { ThroughlineError } from '../../shared/errors.ts';
import type { Cache } from '../storage/cache.ts';

/** Whether one session is kept offline, and the downloads that are to make it so. */
export class Keeper {
  /** The whole history was stored, and is spared from eviction. */
  kept = false;

  readonly #id: string;
  readonly #cache: Cache;
  readonly #changed: () => void;
  readonly #downloads = new Set<AbortController>();

  constructor(id: string, cache: Cache, changed: () => void) {
    this.#id = id;
    this.#cache = cache;
    this.#changed = changed;
  }

  get downloading(): boolean {
    return this.#downloads.size > 0;
  }

  /** The session is spared while `store` runs, and from then on unless that fails. */
  async keep(store: (signal: AbortSignal) => Promise<void>, signal: AbortSignal): Promise<void> {
    const cache = this.#cache;
    const download = childOf(signal);
    this.#downloads.add(download);
    this.#changed();
    try {
      await cache.setKept(this.#id, true);
      await store(download.signal);
      if (cache.inMemory) throw new ThroughlineError('storage', 'The history could not be stored.');
      this.kept = true;
    } finally {
      download.abort();
      this.#downloads.delete(download);
      if (!this.downloading && !this.kept) cache.setKept(this.#id, false).catch(ignore);
      this.#changed();
    }
  }

  async release(): Promise<void> {
    for (const download of this.#downloads) download.abort();
    await this.#cache.setKept(this.#id, false);
    this.kept = false;
    this.#changed();
  }
}
