import { START } from '../../shared/span.ts';
import type { History } from './history.ts';
import { Window } from './window.ts';

/** The windows that tabs have on one history. */
export class Windows {
  readonly #history: History;
  readonly #open = new Set<Window>();
  /** Those that wait for the stored rows that they had on an earlier worker. */
  readonly #resuming = new Set<Window>();

  constructor(history: History) {
    this.#history = history;
  }

  get anyResuming(): boolean {
    return this.#resuming.size > 0;
  }

  isOpen(window: Window): boolean {
    return this.#open.has(window);
  }

  isResuming(window: Window): boolean {
    return this.#resuming.has(window);
  }

  /** With `resuming`, it shows nothing until `resume` is called. */
  open(resuming: boolean): Window {
    const window = new Window();
    this.#open.add(window);
    if (resuming) this.#resuming.add(window);
    return window;
  }

  resume(window: Window, from: string): void {
    const { span } = this.#history;
    if (this.#resuming.delete(window) && span) window.resume(span, from);
  }

  close(window: Window): void {
    this.#open.delete(window);
    this.#resuming.delete(window);
  }

  /** Gives a first page to each that shows nothing yet. */
  start(): void {
    const { span, fresh } = this.#history;
    for (const window of this.#open) {
      if (!span || window.from !== undefined || this.#resuming.has(window)) continue;
      window.start(span, fresh?.from);
    }
  }

  /** Call it when the latest page has been applied. */
  meetLatest(): void {
    const { span, fresh } = this.#history;
    for (const window of this.#open) {
      if (!this.#resuming.has(window)) window.meetLatest(span!, fresh!.from);
    }
  }

  empty(): void {
    for (const window of this.#open) window.from = undefined;
  }

  /** The lowest edge of any, or the span's end if none shows anything. */
  lowestEdge(): string {
    const { span } = this.#history;
    let lowest = span?.until ?? START;
    for (const window of this.#open) {
      if (window.from === undefined) continue;
      // To say that nothing is older is to show all of history, whatever the first row's key.
      const from = window.hasOlder(span) ? window.from : START;
      if (from < lowest) lowest = from;
    }
    return lowest;
  }
}
