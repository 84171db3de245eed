import { abortable, Bell, deferred, type Deferred } from '../../shared/async.ts';
import { ALL, END, unite, type Interval } from '../../shared/intervals.ts';
import type { Runtime } from '../../shared/runtime.ts';
import { planPage, type Edge, type PagePlan, type Want } from './plan.ts';
import type { Ranges } from './ranges.ts';

/** A link with a longer round trip than this loses less than half of its rate by it. */
const DOWNLOAD_REST_MS = 100;

/** What is wanted of one transcript, most urgent first. */
export class Wants {
  /** Rings when there may be something new to fetch. */
  readonly bell = new Bell();
  /** Callers that wait for a page. */
  readonly #asked = new Map<Deferred<boolean>, Want>();
  /** On screen, so it is kept fresh. */
  #shown: readonly Interval[] = [];
  /** Set while the whole history is wanted: what is on disk of it already. */
  #stored: readonly Interval[] | undefined;
  #resting = false;

  get asked(): boolean {
    return this.#asked.size > 0;
  }

  set(shown: readonly Interval[], stored: readonly Interval[] | undefined): void {
    this.#shown = shown;
    this.#stored = stored;
    this.bell.ring();
  }

  /** Resolves true once any page has been applied, or false if `want` needs none. */
  async ask(want: Want, signal: AbortSignal): Promise<boolean> {
    const asking = deferred<boolean>();
    this.#asked.set(asking, want);
    this.bell.ring();
    try {
      return await abortable(asking.promise, signal);
    } finally {
      this.#asked.delete(asking);
    }
  }

  /** Wakes every caller after a page. Each asks again only if that page was not enough for it. */
  pageApplied(): void {
    for (const asking of this.#asked.keys()) asking.resolve(true);
    this.#asked.clear();
  }

  /** Leaves a gap before the download's next page, for others to have the worker and the link. */
  restDownload(runtime: Runtime): void {
    if (!this.#stored || this.#resting) return;
    this.#resting = true;
    runtime.after(DOWNLOAD_REST_MS, () => {
      this.#resting = false;
      this.bell.ring();
    });
  }

  fail(error: unknown): void {
    for (const asking of this.#asked.keys()) asking.reject(error);
    this.#asked.clear();
  }

  next(ranges: Ranges, edges: readonly Edge[], pagesFromKey: boolean): PagePlan | undefined {
    const plan = (want: Want, proven = ranges.fresh): PagePlan | undefined =>
      planPage(want, proven, edges, pagesFromKey);
    for (const [asking, want] of this.#asked) {
      const page = plan(want);
      if (page) return page;
      asking.resolve(false);
      this.#asked.delete(asking);
    }
    for (const shown of this.#shown) {
      // A Host with only cursors could reach old rows only by paging through all newer ones. So
      // there, a window is refreshed only if it includes the newest rows.
      const page = (pagesFromKey || shown.until === END) && plan({ type: 'interval', ...shown });
      if (page) return page;
    }
    if (!this.#stored || this.#resting) return undefined;
    const held = [...ranges.spans, ...ranges.fresh].reduce(unite, this.#stored);
    return plan({ type: 'interval', ...ALL }, held);
  }
}
