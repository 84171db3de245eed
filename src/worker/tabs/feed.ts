import { Bell, ignore } from '../../shared/async.ts';
import { diff, type Patch } from '../../shared/patch.ts';
import type { Batch } from '../../shared/protocol.ts';

interface Source {
  readonly view: () => unknown;
  readonly sessionId: string | undefined;
  stale: boolean;
  sent?: unknown;
}

/**
 * One tab's subscriptions, as a snapshot and then patches. At most one batch is outstanding, and
 * the next is the difference from it, so a slow or frozen tab builds up no backlog.
 */
export class Feed {
  readonly #deliver: (batch: Batch) => Promise<void>;
  readonly #signal: AbortSignal;
  readonly #sources = new Map<number, Source>();
  readonly #posted = new Bell();
  #number = 0;
  #stale = false;
  #busy = false;

  constructor(deliver: (batch: Batch) => Promise<void>, signal: AbortSignal) {
    this.#deliver = deliver;
    this.#signal = signal;
  }

  add(subscription: number, view: () => unknown, sessionId?: string): void {
    this.#sources.set(subscription, { view, sessionId, stale: true });
    this.#schedule();
  }

  remove(subscription: number): void {
    this.#sources.delete(subscription);
  }

  /** With `sessionId`, nothing but that session has changed. */
  invalidate(sessionId?: string): void {
    for (const source of this.#sources.values()) {
      if (sessionId !== undefined && sessionId !== source.sessionId) continue;
      source.stale = true;
      this.#schedule();
    }
  }

  /** Resolves once every change so far has been posted. */
  async flushed(): Promise<void> {
    if (this.#stale) await this.#posted.next(this.#signal).catch(ignore);
  }

  #schedule(): void {
    this.#stale = true;
    if (this.#busy) return;
    this.#busy = true;
    void this.#run();
  }

  async #run(): Promise<void> {
    try {
      // Changes made in one go travel together, such as a row and the pending prompt it replaces.
      await Promise.resolve();
      while (this.#stale && !this.#signal.aborted) {
        this.#stale = false;
        const patches = this.#collect();
        const acknowledged =
          patches.length > 0 && this.#deliver({ number: ++this.#number, patches });
        this.#posted.ring();
        if (acknowledged) await acknowledged;
      }
    } finally {
      this.#busy = false;
    }
  }

  #collect(): [number, Patch][] {
    const patches: [number, Patch][] = [];
    for (const [subscription, source] of this.#sources) {
      if (!source.stale) continue;
      source.stale = false;
      const view = source.view();
      const patch = diff(source.sent, view);
      source.sent = view;
      if (patch) patches.push([subscription, patch]);
    }
    return patches;
  }
}
