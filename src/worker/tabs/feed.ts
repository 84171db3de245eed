import { Bell, ignoreOnceAborted } from '../../shared/async.ts';
import type { Json } from '../../shared/model.ts';
import { diff, type Patch } from '../../shared/patch.ts';
import type { Batch } from '../../shared/protocol.ts';

/** A frozen tab is kept no more than this many transient values, the newest. */
const MAX_TRANSIENTS = 10_000;

interface Subscription {
  readonly snapshot: () => unknown;
  stale: boolean;
  sent?: unknown;
}

/**
 * One tab's subscriptions, as a snapshot and then patches. At most one batch is outstanding, and
 * the next is the difference from it, so a slow or frozen tab builds up no backlog.
 */
export class Feed {
  readonly #deliver: (batch: Batch) => Promise<void>;
  readonly #frame: (() => Promise<void>) | undefined;
  readonly #signal: AbortSignal;
  readonly #sources = new Map<number, Subscription>();
  readonly #posted = new Bell();
  #transients: [subscription: number, value: Json][] = [];
  #number = 0;
  #stale = false;
  #busy = false;

  /** `frame` resolves when the screen can show more. Without it, pieces go as fast as they come. */
  constructor(
    deliver: (batch: Batch) => Promise<void>,
    signal: AbortSignal,
    frame?: () => Promise<void>,
  ) {
    this.#frame = frame;
    this.#deliver = deliver;
    this.#signal = signal;
  }

  add(subscription: number, snapshot: () => unknown): void {
    this.#sources.set(subscription, { snapshot, stale: true });
    this.#schedule();
  }

  remove(subscription: number): void {
    this.#sources.delete(subscription);
  }

  /** Has that subscription's snapshot looked at again. */
  touch(subscription: number): void {
    const source = this.#sources.get(subscription);
    if (!source) return;
    source.stale = true;
    this.#schedule();
  }

  transient(subscription: number, value: Json): void {
    if (this.#transients.push([subscription, value]) > MAX_TRANSIENTS) this.#transients.shift();
    this.touch(subscription);
  }

  /** Resolves once every change so far has been posted. */
  async flushed(): Promise<void> {
    if (this.#stale) await this.#posted.next(this.#signal).catch(ignoreOnceAborted(this.#signal));
  }

  #schedule(): void {
    this.#stale = true;
    if (this.#busy) return;
    this.#busy = true;
    void this.#run();
  }

  async #run(): Promise<void> {
    try {
      // Waiting one microtask puts changes that were made together into one batch, such as a row
      // and the removal of the pending prompt that it replaces.
      await Promise.resolve();
      while (this.#stale && !this.#signal.aborted) {
        this.#stale = false;
        const patches = this.#collect();
        const transients = this.#transients.splice(0);
        const acknowledged =
          patches.length + transients.length > 0 &&
          this.#deliver({
            number: ++this.#number,
            patches,
            ...(transients.length > 0 && { transients }),
          });
        this.#posted.ring();
        const frame = this.#frame && patches.some(([, patch]) => grows(patch)) && this.#frame();
        if (acknowledged) await acknowledged;
        if (frame) await frame;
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
      const snapshot = source.snapshot();
      const patch = diff(source.sent, snapshot);
      source.sent = snapshot;
      if (patch) patches.push([subscription, patch]);
    }
    return patches;
  }
}

/** Whether some text has grown, as with a piece of a reply. */
function grows(patch: Patch | undefined): boolean {
  if (!patch || 'set' in patch) return false;
  if ('keys' in patch) return patch.keys.some(([, change]) => grows(change));
  return 'append' in patch || patch.items.some((step) => 'edit' in step && grows(step.patch));
}
