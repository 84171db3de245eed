import { randomUUID } from 'node:crypto';
import { LIMITS } from '../../../src/shared/limits.ts';
import type { HostRow, Json, Part } from '../../../src/shared/model.ts';
import { placeholder } from '../../../src/shared/placeholder.ts';
import {
  edited,
  takesEdits,
  type Edit,
  type RowPiece,
} from '../../../src/worker/hosts/embedded/protocol.ts';
import type { RowWriter } from '../agent.ts';
import { editsBetween, merged, toJson, weight } from '../edits.ts';
import type { UnplacedRow } from '../records/commit.ts';
import { stoppedIfOpen } from '../records/rows.ts';

/** Leaves room for the rest of a row within the limit that clients apply. */
export const CONTENT_CHARS = LIMITS.rowChars - 1024;
/** A row is written whole again when its pieces outweigh it by this, which keeps the cost linear. */
const SPARE_PIECE_CHARS = 64 * 1024;

/** An ended row of this size is marked as growing when it changes, until it has rested this long. */
const GROWING_CHARS = 16 * 1024;
const REST_MS = 60_000;
/** What a row is taken to cost in memory besides its content. */
const OVERHEAD_CHARS = 1024;

export type NewRow = Pick<HostRow, 'role' | 'parts' | 'data' | 'sender' | 'promptId'>;

export type DraftChange =
  | { readonly row: UnplacedRow }
  | { readonly piece: RowPiece }
  | { readonly removed: string };

export interface DraftOwner {
  changed(draft: RowDraft): void;
  wrote?(chars: number): void;
  /** What the row holds in memory has changed by this much since the last commit. */
  grew?(chars: number): void;
}

/** A row that this node is writing, and what of it has not been committed. */
export class RowDraft implements RowWriter {
  readonly id: string;
  unsavedChars = 0;
  readonly #owner: DraftOwner;
  #row: Omit<UnplacedRow, 'version'>;
  #version: number;
  #edits: readonly Edit[] = [];
  /** Values that were set, by part index. They are compared once for each commit, not each call. */
  readonly #staged = new Map<number | 'data', unknown>();
  /** At least the row's weight. */
  #chars: number;
  /** The weight that its owner has been told of. */
  #counted = 0;
  /** How much more may be stored as pieces. Below zero, the next write is whole. */
  #allowance = -1;
  #removed = false;
  #storedEnded: boolean;
  #rest: NodeJS.Timeout | undefined;
  /** The row in which a part's text goes on, once this one is full. */
  readonly #overflow = new Map<number, RowDraft>();

  static add({ parts, data, ...fields }: NewRow, owner: DraftOwner): RowDraft {
    const row = { id: randomUUID(), ...fields, parts: [], time: Date.now(), streaming: true };
    const draft = new RowDraft({ ...row, version: 0 }, owner);
    owner.changed(draft);
    parts.forEach((part, index) => draft.#set(index, part));
    draft.#set('data', data);
    return draft;
  }

  /** The caller may go on to change `stored`, so the draft has a copy. */
  static edit(stored: HostRow, owner: DraftOwner): RowDraft {
    const { key: _key, ...row } = structuredClone(stored);
    return new RowDraft({ ...row, version: Number(row.version) }, owner);
  }

  private constructor({ version, ...row }: UnplacedRow, owner: DraftOwner) {
    this.id = row.id;
    this.#owner = owner;
    this.#row = row;
    this.#version = version;
    this.#chars = weight(row);
    this.#storedEnded = !row.streaming;
  }

  /** Whether it streams or grows, and so needs a last write. */
  get open(): boolean {
    return takesEdits(this.#row) && !this.#removed;
  }

  append(index: number, text: string): void {
    this.#settle();
    const overflow = this.#overflow.get(index);
    if (overflow) return overflow.append(0, text);
    const part = this.#row.parts[index];
    if (!part) throw new RangeError(`The row has no part ${index}.`);
    // Output that has outgrown its row is dropped, as the placeholder says.
    if (!text || part.type === 'placeholder') return;
    const field = part.type === 'tool' ? 'output' : 'text';
    const path = ['parts', index, field];
    const grows = typeof (part as Record<string, unknown>)[field] === 'string';
    this.#apply(index, [grows ? { path, add: text } : { path, set: text }]);
    this.#contentChanged();
  }

  setPart(index: number, part: Part): void {
    if (index >= this.#row.parts.length) this.#settle();
    if (!Number.isInteger(index) || index < 0 || index > this.#row.parts.length) {
      throw new RangeError(`The row has ${this.#row.parts.length} parts, so none can be ${index}.`);
    }
    this.#staged.set(index, part);
    this.#contentChanged();
  }

  setData(data: Json): void {
    this.#staged.set('data', data);
    this.#contentChanged();
  }

  end(): void {
    this.#settle();
    for (const overflow of this.#overflow.values()) overflow.end();
    if (!this.#row.streaming) return;
    this.#row = edited(this.#row, [{ path: ['streaming'] }]);
    this.#owner.changed(this);
  }

  remove(): void {
    for (const overflow of this.#overflow.values()) overflow.remove();
    this.#removed = true;
    this.#owner.changed(this);
  }

  /** Ends it because its turn has. A row that had ended already keeps its content. */
  cutOff(): void {
    if (this.#row.growing) return this.#stopGrowing();
    if (!this.#row.streaming) return;
    this.#settle();
    for (const [index, part] of this.#row.parts.entries()) {
      if (part.type === 'tool') this.#set(index, stoppedIfOpen(part));
    }
    this.end();
  }

  /** What to commit. */
  take(): DraftChange | undefined {
    if (this.#removed) return { removed: this.id };
    this.#settle();
    const edits = this.#edits;
    this.#edits = [];
    this.unsavedChars = 0;
    const chars = weight(this.#row);
    this.#owner.grew?.(chars + OVERHEAD_CHARS - this.#counted);
    this.#counted = chars + OVERHEAD_CHARS;
    this.#allowance -= edits.length && weight(edits);
    if (this.open && this.#allowance >= 0) {
      return edits.length ? { piece: { id: this.id, version: ++this.#version, edits } } : undefined;
    }
    this.#storedEnded = !this.#row.streaming;
    this.#allowance = SPARE_PIECE_CHARS + 2 * chars;
    return { row: { ...this.#row, version: ++this.#version } };
  }

  /**
   * The last commit may have failed, so the row is written whole next time, not as a further piece.
   */
  doubt(): void {
    this.#allowance = -1;
  }

  #contentChanged(): void {
    if (this.#row.growing) this.#rest?.refresh();
    else if (this.#storedEnded && this.#chars > GROWING_CHARS) {
      this.#row = { ...this.#row, growing: true };
      this.#allowance = -1;
      this.#rest = setTimeout(() => this.#stopGrowing(), REST_MS).unref();
    }
    this.#owner.changed(this);
  }

  #stopGrowing(): void {
    clearTimeout(this.#rest);
    this.#row = edited(this.#row, [{ path: ['growing'] }]);
    this.#owner.changed(this);
  }

  #settle(): void {
    if (this.#staged.size === 0) return;
    const staged = [...this.#staged];
    this.#staged.clear();
    for (const [slot, value] of staged) this.#set(slot, value);
  }

  #set(slot: number | 'data', value: unknown): void {
    const before = slot === 'data' ? this.#row.data : this.#row.parts[slot];
    const overflow = slot === 'data' ? undefined : this.#overflow.get(slot);
    if (overflow && isProse(before) && isProse(value)) {
      return overflow.setPart(0, { ...value, text: value.text.slice(before.text.length) });
    }
    let edits: Edit[] = [{ path: pathTo(slot), set: toJson(placeholder('malformed')) }];
    try {
      if (slot === 'data' || (value as Part).type)
        edits = editsBetween(before, value, pathTo(slot));
    } catch {
      // It is not JSON, such as a value that holds itself. The placeholder says so.
    }
    this.#apply(slot, edits);
  }

  #apply(slot: number | 'data', edits: readonly Edit[]): void {
    if (edits.length === 0) return;
    const row = edited(this.#row, edits);
    const chars = weight(edits);
    this.#chars += chars;
    this.unsavedChars += chars;
    this.#owner.wrote?.(chars);
    if (this.#chars > CONTENT_CHARS) this.#chars = weight(row);
    if (this.#chars > CONTENT_CHARS) return this.#spill(slot, row);
    this.#row = row;
    this.#edits = merged(this.#edits, edits);
  }

  /** Text goes on in a new row. Anything else that does not fit becomes a placeholder. */
  #spill(slot: number | 'data', wanted: Pick<HostRow, 'parts'>): void {
    const [before, after] = slot === 'data' ? [] : [this.#row.parts[slot], wanted.parts[slot]];
    const kept = isProse(before) ? before.text : '';
    let edits: Edit[] = [{ path: pathTo(slot), set: toJson(placeholder('oversized')) }];
    if (slot !== 'data' && isProse(after) && after.text.startsWith(kept)) {
      const rest = after.text.slice(kept.length);
      const room = CONTENT_CHARS - weight(this.#row) - 100;
      // A piece stays in one row if any can hold it. Otherwise it is cut between characters.
      const cut = rest.length < CONTENT_CHARS / 2 ? 0 : Math.max(0, room);
      const fits = rest.slice(0, cut).replace(/[\ud800-\udbff]$/, '');
      const overflow = RowDraft.add({ role: this.#row.role, parts: [] }, this.#owner);
      this.#overflow.set(slot, overflow);
      overflow.setPart(0, { type: after.type, text: rest.slice(fits.length) });
      if (!this.#row.streaming) overflow.end();
      edits = editsBetween(before, { type: after.type, text: kept + fits }, pathTo(slot));
    }
    this.#row = edited(this.#row, edits);
    this.#edits = merged(this.#edits, edits);
    this.#chars = weight(this.#row);
  }
}

function pathTo(slot: number | 'data'): Edit['path'] {
  return slot === 'data' ? [slot] : ['parts', slot];
}

function isProse(part: unknown): part is { type: 'text' | 'reasoning'; text: string } {
  const { type, text } = (part ?? {}) as { type?: unknown; text?: unknown };
  return (type === 'text' || type === 'reasoning') && typeof text === 'string';
}
