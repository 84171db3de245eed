import { ThroughlineError } from '../../shared/errors.ts';
import {
  ALL,
  covers,
  END,
  gapsIn,
  intersect,
  justAbove,
  lower,
  START,
  unite,
  type Interval,
} from '../../shared/intervals.ts';
import { Journal } from '../../shared/journal.ts';
import type { Row } from '../../shared/model.ts';
import { equal } from '../../shared/patch.ts';
import { between, clip, disagrees, newer, type Span } from '../../shared/span.ts';
import type { RangeEdit, StoredRows } from '../storage/stored-ranges.ts';
import {
  afterEvent,
  countWithin,
  headOf,
  lackedBy,
  NOTHING,
  only,
  withEvent,
  withProof,
  withStored,
  type LiveEvent,
  type Ranges,
} from './ranges.ts';

/** What the Host has answered. */
export interface Evidence {
  readonly proof: Span;
  /**
   * The Host confirms that nothing below this key has changed, so rows there that were fresh stay
   * so. If it is absent, no row stays fresh across a break.
   */
  readonly vouchedUntil?: string;
}

/**
 * One transcript's ranges in memory, and which parts of them have yet to be saved. It merges
 * replies and live events in the right order, but never calls the Host or the disk itself.
 */
export class History {
  ranges: Ranges = NOTHING;

  readonly #journal = new Journal<LiveEvent>();
  /**
   * The ids of rows that were deleted during this follow. An upsert that was sent before a deletion
   * can arrive after the page that shows it, and must not bring the row back.
   */
  readonly #deleted = new Set<string>();
  #unsaved: readonly Interval[] = [];
  /** Live events for rows that are not in memory, by id. The disk may have those rows. */
  readonly #passedOver = new Map<string, LiveEvent>();
  #mustErase = false;
  /** Whether the disk has all that memory has, but for what is marked as unsaved. */
  #mirrored = true;
  /**
   * Rises whenever what is on disk stops being valid. A read that began before that is discarded.
   */
  #erasures = 0;

  broke(): void {
    this.ranges = { ...this.ranges, live: false };
    this.#deleted.clear();
  }

  /** Returns whether the event's row is now in a span. */
  hear(event: LiveEvent): boolean {
    if (event.type === 'remove') this.#deleted.add(event.id);
    else if (this.#deleted.has(event.row.id)) return false;
    this.#journal.record(event);

    const before = this.ranges;
    this.ranges = withEvent(before, event);
    const key = event.type === 'upsert' ? event.row.key : keyOf(event.id, before);
    if (key === undefined || !this.ranges.spans.some((span) => covers(span, key))) {
      this.#passOver(event);
      return false;
    }
    if (this.ranges !== before) {
      this.markUnsaved({ from: lower(key, before.spans.at(-1)!.until), until: justAbove(key) });
    }
    return true;
  }

  /** Merges the Host's answer into the ranges and calls `applied`, unless `signal` aborts first. */
  fetch<Answer extends Evidence>(
    request: () => Promise<Answer>,
    signal: AbortSignal,
    applied: (answer: Answer, rows: readonly Row[]) => void,
  ): Promise<void> {
    const asked = this.ranges;
    return this.#journal.read(request, (answer, events) => {
      signal.throwIfAborted();
      // An upsert in the journal may be older than the page that shows its row to be deleted.
      const lacked = new Set(lackedBy(answer.proof, asked).map(({ id }) => id));
      const proof = events
        .filter((event) => event.type === 'remove' || !lacked.has(event.row.id))
        .reduce(afterEvent, answer.proof);
      // With no row left, there would be no range for live rows to extend.
      if (proof.until === END && proof.rows.length === 0 && answer.proof.rows.length > 0) {
        throw new ThroughlineError('bad-cursor', 'The newest rows were deleted on their way.');
      }
      for (const id of lacked) this.#deleted.add(id);
      for (const { id } of lackedBy(proof, this.ranges)) this.#deleted.add(id);
      // A page is the truth, so a row that it has is not deleted, whatever was thought before.
      for (const { id } of proof.rows) this.#deleted.delete(id);
      this.#prove(proof, answer.vouchedUntil ?? (this.ranges.live ? END : START));
      applied(answer, proof.rows);
    });
  }

  /** Takes in the rows that `request` reads from the disk. */
  load<Read extends StoredRows>(request: () => Promise<Read>): Promise<Read> {
    const erasures = this.#erasures;
    return this.#journal.read(request, (read, events) => {
      if (erasures !== this.#erasures) return read;
      const spans = read.spans.map((span) =>
        events.reduce(afterEvent, {
          ...span,
          rows: span.rows.filter(({ id }) => !this.#deleted.has(id)),
        }),
      );
      this.ranges = withStored(this.ranges, read.bounds, spans);
      return read;
    });
  }

  /** Drops every row that is not fresh, on disk too, as when the Host has restored a backup. */
  dropUnproven(): void {
    const { fresh, live } = this.ranges;
    this.ranges = { ...only(this.ranges, live ? fresh : []), loaded: [ALL] };
    this.#erasures++;
    this.#mustErase = true;
    this.#passedOver.clear();
    this.#unsaved = [ALL];
  }

  /** For a session that the Host has yet to hear of. */
  assumeEmpty(): void {
    if (this.ranges.spans.length > 0) return;
    const spans = [{ from: START, until: justAbove(START), rows: [] }];
    this.ranges = { ...NOTHING, spans, loaded: [ALL] };
    this.#mirrored = false;
  }

  evicted(): void {
    this.#mirrored = false;
  }

  /** The disk may have lost what was written to it, and may hold what could not be read before. */
  diskChanged(): void {
    const { spans, live } = this.ranges;
    const head = headOf(this.ranges);
    const held = spans.map(({ from, until }) => ({ from, until }));
    this.ranges = { ...this.ranges, loaded: head ? unite(held, { ...head, until: END }) : held };
    this.#unsaved = live ? [ALL] : this.#unsaved.reduce(unite, held);
    // It may have rows that memory knows to be gone, which only a page can take off it.
    this.#mirrored = false;
    this.#erasures++;
  }

  /** Frees the saved rows outside `kept` from memory, but only if that frees at least `minRows`. */
  trim(kept: readonly Interval[], minRows: number): void {
    const held = countWithin(this.ranges, ALL);
    if (held < minRows) return;
    const trimmed = only(this.ranges, this.#unsaved.reduce(unite, kept));
    if (held - countWithin(trimmed, ALL) >= minRows) this.ranges = trimmed;
  }

  /**
   * Hands over what has to be written. Each edit is valid without the others, so a write that is
   * lost leaves no hole on disk.
   */
  takeEdits(): RangeEdit[] {
    const edits: RangeEdit[] = this.#mustErase ? [{ type: 'erase' }] : [];
    const removed: string[] = [];
    for (const event of this.#passedOver.values()) {
      if (event.type === 'upsert') edits.push({ type: 'row', row: event.row });
      else removed.push(event.id);
    }
    if (removed.length > 0) edits.push({ type: 'remove', ids: removed });
    const { spans } = this.ranges;
    for (const unsaved of this.#unsaved) {
      for (const span of clip(spans, unsaved)) {
        const head = unsaved.until === END && span.until === spans.at(-1)!.until;
        edits.push({ type: 'span', span, head });
      }
    }
    this.#mustErase = false;
    this.#passedOver.clear();
    this.#unsaved = [];
    return edits;
  }

  #prove(proof: Span, vouchedUntil: string): void {
    const { spans, fresh, loaded } = this.ranges;
    const forked = spans.some(({ rows }) => disagrees(rows, proof));
    const vouched = { from: START, until: lower(vouchedUntil, spans.at(-1)?.until ?? START) };
    const standing = proof.until !== END ? fresh : intersect(fresh, vouched);
    this.ranges = withProof({ ...this.ranges, fresh: standing }, proof);
    if (forked) return this.dropUnproven();
    const known = this.#mirrored && gapsIn(loaded, proof).length === 0;
    if (known && equal(spans, this.ranges.spans)) return;
    // An empty answer about the newest rows says that rows stored above `proof.from` are gone. To
    // write that, the save must include a row, so it starts at the last row below.
    const last = between(this.ranges.spans.at(-1)!.rows, START, proof.from).at(-1);
    const anchor = proof.until === END && proof.rows.length === 0 ? last?.key : undefined;
    this.markUnsaved({ from: anchor ?? proof.from, until: proof.until });
  }

  markUnsaved(interval: Interval): void {
    this.#unsaved = unite(this.#unsaved, interval);
  }

  #passOver(event: LiveEvent): void {
    if (event.type === 'remove') return void this.#passedOver.set(event.id, event);
    const earlier = this.#passedOver.get(event.row.id);
    const row = newer(earlier?.type === 'upsert' ? earlier.row : undefined, event.row);
    this.#passedOver.set(row.id, { type: 'upsert', row });
  }
}

function keyOf(id: string, { spans }: Ranges): string | undefined {
  return spans.map(({ rows }) => rows.findLast((row) => row.id === id)).find(Boolean)?.key;
}
