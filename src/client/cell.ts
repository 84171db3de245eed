import type { Store } from './api.ts';

/** A value with listeners. `onWatched` hears of the first to come and of the last to leave. */
export class Cell<T> implements Store<T> {
  #value: T;
  /** Called with each new value, before the listeners are. */
  onChange: ((value: T) => void) | undefined;
  readonly #listeners = new Set<{ readonly notify: () => void }>();
  readonly #onWatched: ((watched: boolean) => void) | undefined;

  constructor(value: T, onWatched?: (watched: boolean) => void) {
    this.#value = value;
    this.#onWatched = onWatched;
  }

  get value(): T {
    return this.#value;
  }

  get watched(): boolean {
    return this.#listeners.size > 0;
  }

  set(value: T): void {
    if (value === this.#value) return;
    this.#value = value;
    this.onChange?.(value);
    for (const { notify } of Array.from(this.#listeners)) {
      try {
        notify();
      } catch (error) {
        // One listener's failure must not starve the others, or stall the feed.
        console.error(error);
      }
    }
  }

  readonly getSnapshot = (): T => this.#value;

  readonly subscribe = (notify: () => void): (() => void) => {
    const listener = { notify };
    this.#listeners.add(listener);
    if (this.#listeners.size === 1) this.#onWatched?.(true);
    return () => {
      if (this.#listeners.delete(listener) && !this.watched) this.#onWatched?.(false);
    };
  };
}
