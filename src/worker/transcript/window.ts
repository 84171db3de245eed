import { PAGE_ROWS } from '../../shared/limits.ts';
import type { Row } from '../../shared/model.ts';
import { between, indexAt, START, type Span } from '../../shared/span.ts';

const NO_ROWS: readonly Row[] = [];

/** What one tab shows of a session: the span from one older edge upward. */
export class Window {
  /** The older edge. Undefined until there is something to show. */
  from: string | undefined;
  /** Until it is paged or has met a latest page, it gives up stored rows to save a second fetch. */
  #opening = true;
  #sliced: { source: readonly Row[]; from: string; rows: readonly Row[] } | undefined;

  /** Shows one page, and nothing below the fresh edge. */
  start(span: Span, freshFrom: string | undefined): void {
    const from = pageBelow(span, span.rows.length);
    this.from = freshFrom !== undefined && freshFrom > from ? freshFrom : from;
    this.#opening = freshFrom === undefined;
  }

  /** Goes back to where the tab was on an earlier worker, as far as the span reaches. */
  resume(span: Span, from: string): void {
    const page = pageBelow(span, span.rows.length);
    const wanted = from < page ? from : page;
    this.from = wanted > span.from ? wanted : span.from;
    this.#opening = false;
  }

  /** Rows already paged in stay if the latest page met them. Either way the page itself shows. */
  meetLatest(span: Span, pageFrom: string): void {
    const stays = !this.#opening && this.from !== undefined && this.from < pageFrom;
    const wanted = stays ? this.from! : pageFrom;
    this.from = wanted > span.from ? wanted : span.from;
    this.#opening = false;
  }

  /** Shows up to a page more of the span. False if the span has no more and history may. */
  extend(span: Span | undefined): boolean {
    if (!span || this.from === undefined) return false;
    const index = indexAt(span.rows, this.from);
    if (index === 0 && span.from !== START) return false;
    this.from = pageBelow(span, index);
    this.#opening = false;
    return true;
  }

  rows(span: Span | undefined): readonly Row[] {
    const { from } = this;
    if (!span || from === undefined) return NO_ROWS;
    if (this.#sliced?.source !== span.rows || this.#sliced.from !== from) {
      this.#sliced = { source: span.rows, from, rows: between(span.rows, from) };
    }
    return this.#sliced.rows;
  }

  hasOlder(span: Span | undefined): boolean {
    if (!span || this.from === undefined) return false;
    return span.from !== START || indexAt(span.rows, this.from) > 0;
  }
}

/** The edge one page below the row at `index`. */
function pageBelow(span: Span, index: number): string {
  return index > PAGE_ROWS ? span.rows[index - PAGE_ROWS]!.key : span.from;
}
