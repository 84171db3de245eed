import { countChars } from '../../shared/chars.ts';
import type { Row } from '../../shared/model.ts';
import type { Runtime } from '../../shared/runtime.ts';

/** A row shorter than this never waits. One of a megabyte is announced about once a frame. */
const CHARS_PER_MS = 64_000;

/**
 * Decides when tabs are told that a row has changed. Finding what a streaming row has gained means
 * comparing all of its text, so doing that for each piece would cost the square of its length. The
 * longer a row is, the more of its pieces are therefore announced together.
 */
export class Pace {
  readonly #runtime: Runtime;
  readonly #announce: () => void;
  /** The rows that were announced a moment ago, by id, each with what it has become since. */
  readonly #resting = new Map<string, Row | undefined>();

  constructor(runtime: Runtime, announce: () => void) {
    this.#runtime = runtime;
    this.#announce = announce;
  }

  changed(row: Row): void {
    const { id, streaming } = row;
    if (streaming && this.#resting.has(id)) return void this.#resting.set(id, row);
    const restMs = streaming ? Math.floor(countChars(row) / CHARS_PER_MS) : 0;
    if (restMs > 0) {
      this.#resting.set(id, undefined);
      this.#runtime.after(restMs, () => {
        const since = this.#resting.get(id);
        this.#resting.delete(id);
        if (since) this.changed(since);
      });
    }
    this.#announce();
  }
}
