import { ignore } from '../../shared/async.ts';
import type { Row } from '../../shared/model.ts';
import type { Runtime } from '../../shared/runtime.ts';
import { between, newer, type Span } from '../../shared/span.ts';
import type { RangeEdit } from '../storage/ranges.ts';

/** The pages of a download wait a moment, so that they share transactions. */
const DELAY_MS = { page: 0, download: 30, live: 1000, stream: 1000 };
/** A settled row is written sooner, at the first pause this long. */
const LULL_MS = 100;

/** Without `until`, it reaches past the span's end. */
interface Dirty {
  readonly from: string;
  readonly until: string | undefined;
}

/** Writes a span behind its changes. Each write is true by itself, so losing one leaves no hole. */
export class Saver {
  readonly #runtime: Runtime;
  readonly #span: () => Span | undefined;
  readonly #write: (edits: RangeEdit[]) => Promise<void>;
  #dirty: Dirty[] = [];
  readonly #passedOver = new Map<string, Row>();
  #timer: { dueAt: number; cancel: () => void } | undefined;
  #cancelLull: (() => void) | undefined;
  #writing: Promise<void> = Promise.resolve();

  constructor(
    runtime: Runtime,
    span: () => Span | undefined,
    write: (edits: RangeEdit[]) => Promise<void>,
  ) {
    this.#runtime = runtime;
    this.#span = span;
    this.#write = write;
  }

  changed(from: string, until: string | undefined, cause: keyof typeof DELAY_MS): void {
    let merged: Dirty = { from, until };
    this.#dirty = this.#dirty.filter((other) => {
      if (endsBelow(other, merged.from) || endsBelow(merged, other.from)) return true;
      merged = {
        from: other.from < merged.from ? other.from : merged.from,
        until:
          merged.until !== undefined && !endsBelow(other, merged.until)
            ? other.until
            : merged.until,
      };
      return false;
    });
    this.#dirty.push(merged);
    this.#schedule(DELAY_MS[cause]);
    if (cause !== 'live' && !this.#cancelLull) return;
    this.#cancelLull?.();
    this.#cancelLull = this.#flushAfter(LULL_MS);
  }

  passedOver(row: Row): void {
    this.#passedOver.set(row.id, newer(this.#passedOver.get(row.id), row));
    this.#schedule(DELAY_MS.stream);
  }

  /** Hands everything to the cache now, and resolves when it is written. */
  flush(): Promise<void> {
    this.#timer?.cancel();
    this.#cancelLull?.();
    this.#timer = this.#cancelLull = undefined;
    const edits = Array.from(this.#passedOver.values(), (row): RangeEdit => ({ type: 'row', row }));
    this.#passedOver.clear();
    const span = this.#span();
    for (const dirty of this.#dirty.splice(0)) {
      if (!span) continue;
      const from = dirty.from > span.from ? dirty.from : span.from;
      const until = endsBelow(dirty, span.until) ? dirty.until! : span.until;
      if (from >= until) continue;
      const rows = between(span.rows, from, until);
      edits.push({ type: 'span', span: { from, until, rows }, head: dirty.until === undefined });
    }
    // The cache fails only when this worker has lost the account.
    if (edits.length > 0) this.#writing = this.#write(edits).catch(ignore);
    return this.#writing;
  }

  #schedule(delayMs: number): void {
    const dueAt = this.#runtime.now() + delayMs;
    if (this.#timer && this.#timer.dueAt <= dueAt) return;
    this.#timer?.cancel();
    this.#timer = { dueAt, cancel: this.#flushAfter(delayMs) };
  }

  #flushAfter(delayMs: number): () => void {
    // Waiting for the last write lets a slow disk take larger batches.
    return this.#runtime.after(delayMs, () => void this.#writing.then(() => this.flush()));
  }
}

function endsBelow({ until }: Dirty, key: string): boolean {
  return until !== undefined && until < key;
}
