import type { Row } from '../../shared/model.ts';
import { between, justAbove, type Span } from '../../shared/span.ts';
import {
  admits,
  applyLive,
  lackedBy,
  overlay,
  provenByLatest,
  provenByOlder,
  type LiveEvent,
  type RowPage,
} from './reconcile.ts';

/** The lower end of a page that was read since the last break, and the way below it. */
export interface Edge {
  readonly from: string;
  readonly cursor: string | undefined;
}

/** The live events that have arrived since a read left, to be replayed over its result. */
export interface Journal {
  readonly events: LiveEvent[];
  /** The span and the fresh edge at the time when it left. */
  readonly span: Span | undefined;
  readonly edge: Edge | undefined;
}

export interface HistoryObserver {
  /** The span has changed within these keys. Without `until`, also above its end. */
  changed(from: string, until: string | undefined, cause: 'page' | 'live' | 'stream'): void;
  /** A live row lies outside the span. A range on disk may cover it. */
  passedOver(row: Row): void;
  /** Rows are about to leave the span without having been deleted. */
  leaving(): void;
  /** The Host has just reported these rows, and they are in the span. */
  seen(rows: readonly Row[]): void;
}

/**
 * What the worker knows of one transcript, with no effects of its own.
 *
 * Invariant: `span` is the top of the session's newest range. While there is a fresh edge, the span
 * equals the Host from that edge upward, as far as the adapter has reported.
 */
export class History {
  span: Span | undefined;

  readonly #observer: HistoryObserver;
  /** One for each page since the last break, going down. */
  #edges: Edge[] = [];
  /** Deleted during this follow. A reply can overtake an upsert, which must not bring one back. */
  readonly #deleted = new Set<string>();
  readonly #journals = new Set<Journal>();

  constructor(observer: HistoryObserver) {
    this.#observer = observer;
  }

  /** Undefined until the latest page is applied, and again after a break. */
  get fresh(): Edge | undefined {
    return this.#edges.at(-1);
  }

  get freshRows(): readonly Row[] {
    return this.span && this.fresh ? between(this.span.rows, this.fresh.from) : [];
  }

  broke(): void {
    this.#edges = [];
    this.#deleted.clear();
  }

  /** Keeps a journal for as long as `read` runs. */
  async journaled<T>(read: (journal: Journal) => Promise<T>): Promise<T> {
    const journal = { events: [], span: this.span, edge: this.fresh };
    this.#journals.add(journal);
    try {
      return await read(journal);
    } finally {
      this.#journals.delete(journal);
    }
  }

  live(event: LiveEvent): void {
    if (event.type === 'remove') this.#deleted.add(event.id);
    else if (this.#deleted.has(event.row.id)) return;
    for (const journal of this.#journals) journal.events.push(event);

    const before = this.span;
    const head = this.fresh !== undefined;
    const row =
      event.type === 'upsert' ? event.row : before?.rows.findLast(({ id }) => id === event.id);
    if (!row) return;
    if (!before || !admits(before, row.key, head)) return this.#observer.passedOver(row);

    this.span = applyLive(before, event, head);
    if (this.span !== before) {
      const from = before.until < row.key ? before.until : row.key;
      this.#observer.changed(from, justAbove(row.key), row.streaming ? 'stream' : 'live');
    }
    if (event.type === 'upsert') this.#observer.seen([row]);
  }

  /** The latest page if the journal began with no fresh edge, or else the page below that edge. */
  applyPage(page: RowPage, journal: Journal): void {
    const { edge } = journal;
    if (edge !== this.fresh) return;
    const head = !edge;
    let proven = edge ? provenByOlder(page, edge.from) : provenByLatest(page);

    const lacked = new Set(lackedBy(proven, journal.span, head).map((row) => row.id));
    for (const event of journal.events) {
      if (event.type === 'remove' || !lacked.has(event.row.id)) {
        proven = applyLive(proven, event, head);
      }
    }
    for (const id of lacked) this.#deleted.add(id);
    for (const row of lackedBy(proven, this.span, head)) this.#deleted.add(row.id);
    // A page is the truth, so a row that it has is not deleted, whatever was thought before.
    for (const row of proven.rows) this.#deleted.delete(row.id);

    if (this.span && this.span.until < proven.from) this.#observer.leaving();
    this.span = overlay(this.span, proven, head);
    this.#edges.push({ from: proven.from, cursor: page.older });
    this.#observer.changed(proven.from, head ? undefined : proven.until, 'page');
    this.#observer.seen(proven.rows);
  }

  /** Takes stored rows that were read from just below the span, unless its edge has moved since. */
  applyStored(stored: Span, journal: Journal): void {
    const { span } = this;
    if (span?.from !== journal.span?.from) return;
    let below: Span = { ...stored, rows: stored.rows.filter(({ id }) => !this.#deleted.has(id)) };
    for (const event of journal.events) below = applyLive(below, event, false);
    this.span = span ? { ...span, from: below.from, rows: below.rows.concat(span.rows) } : below;
  }

  /** Lets go of the rows below `key`, if there are `minRows` to spare. They stay on disk. */
  trim(key: string, minRows: number): void {
    // The fresh edge can move up only to where a page ended, as only there is a cursor.
    const last = this.#edges.findIndex((edge) => edge.from <= key);
    const from = this.#edges[last]?.from ?? key;
    const { span } = this;
    if (!span || from >= span.until || between(span.rows, span.from, from).length < minRows) return;
    this.#observer.leaving();
    this.span = { ...span, from, rows: between(span.rows, from) };
    if (last >= 0) this.#edges.length = last + 1;
  }
}
