import type { Json, Part, ToolPart } from '../model.ts';
import { equal } from '../patch.ts';
import { PART_CHARS, tooLarge } from './chunks.ts';
import { arranged, isObject } from './fields.ts';
import { toUIMessage } from './messages.ts';
import { extrasOf, stepsOf, toUIParts } from './parts.ts';
import { packSteps, split } from './rows.ts';
import type { AnyPart, MessageRow, MessageRows, NewRow, UIExtras } from './types.ts';

/** So many empty steps get a row of their own, since only what is written can be bounded. */
const UNWRITTEN_STEPS = 16;

/** Where a reply goes. Nothing that is handed over is changed afterwards. */
export interface RowSink {
  /** Appends a row, which streams until it is ended. */
  addRow(row: NewRow): RowWriter;
  /** Lets a stored row stream again. */
  reopen(row: MessageRow): RowWriter;
  /** Passes on a chunk that a page's callbacks need: data, `finish`, `error` and `abort`. */
  tell(chunk: Json): void;
}

/** An ended row can still be changed. */
export interface RowWriter {
  readonly id?: string;
  append(index: number, text: string): void;
  setPart(index: number, part: Part): void;
  setData(data: Json): void;
  end(): void;
  remove(): void;
}

/** One UI part, and the row that holds it. */
export interface Slot {
  /** How many steps had begun when it was added. */
  readonly step: number;
  part: AnyPart | undefined;
  extras: UIExtras;
  /** The row as it is stored, until it is written to. */
  row: RowWriter | MessageRow;
  streaming: boolean;
}

/** Writes one assistant message, as a row for each part. */
export class MessageWriter {
  readonly slots: Slot[] = [];
  /** How many steps have begun. */
  step = 0;
  readonly #sink: RowSink;
  #id = '';
  #head: UIExtras['head'] = {};
  #metadata: Json | undefined;
  /** Steps that have begun since the last part. They are stored with the next one. */
  #steps: AnyPart[] = [];

  constructor(sink: RowSink, from: string | readonly MessageRow[]) {
    this.#sink = sink;
    if (typeof from === 'string') this.#id = from;
    else this.#takeUp(from as MessageRows);
  }

  add(part: AnyPart | undefined): Slot {
    const { shown, part: rest } = part ? split(part) : {};
    const isFirst = this.slots.length === 0;
    const extras = arranged({
      messageId: this.#id,
      ...(isFirst && { head: this.#head, metadata: this.#metadata }),
      steps: packSteps(this.#steps),
      part: rest,
    });
    const parts = shown ? [shown] : [];
    const row = this.#sink.addRow({ role: 'agent', parts, data: { ui: extras } });
    const slot = { step: this.step, part, extras, row, streaming: true };
    this.slots.push(slot);
    this.#steps = [];
    return slot;
  }

  set(slot: Slot, part: AnyPart): void {
    const { shown, part: rest, keys } = split((slot.part = part));
    if (shown) this.writerOf(slot).setPart(0, shown);
    this.#setExtras(slot, { part: rest, keys: slot.extras.keys && keys });
  }

  append(slot: Slot, text: string): void {
    const part = slot.part as AnyPart & { text: string };
    if (part.text.length + text.length > PART_CHARS) throw tooLarge();
    slot.part = { ...part, text: part.text + text };
    if (text) this.writerOf(slot).append(0, text);
  }

  /** Shows that a call will never get a result. */
  stopCall(slot: Slot): void {
    const { shown } = split(slot.part as AnyPart);
    this.writerOf(slot).setPart(0, { ...(shown as ToolPart), state: 'stopped' });
  }

  end(slot: Slot): void {
    if (slot.streaming) this.writerOf(slot).end();
    slot.streaming = false;
  }

  writerOf(slot: Slot): RowWriter {
    if ('append' in slot.row) return slot.row;
    slot.streaming = true;
    return (slot.row = this.#sink.reopen(slot.row));
  }

  startStep(step: AnyPart): void {
    if (this.#steps.length >= UNWRITTEN_STEPS) this.end(this.add(undefined));
    this.#steps.push(step);
    this.step++;
  }

  /** Changes the `step-start` part that came last before `slot`, or last of all. */
  changeStep(slot: Slot | undefined, change: (step: AnyPart) => AnyPart): void {
    const changed = (steps: readonly AnyPart[]) =>
      steps.map((step, index) => (index === steps.length - 1 ? change(step) : step));
    if (!slot && this.#steps.length > 0) return void (this.#steps = changed(this.#steps));
    const step = slot?.step ?? this.step;
    const first = this.slots.find((each) => each.step === step);
    if (first) this.#setExtras(first, { steps: packSteps(changed(stepsOf(first.extras))) });
  }

  /** Takes back the current step's parts. */
  resetStep(): void {
    const removed = this.slots.splice(this.slots.findLastIndex(({ step }) => step < this.step) + 1);
    for (const slot of removed) this.writerOf(slot).remove();
    this.#steps.push(...stepsOf(removed[0]?.extras));
    this.describe(undefined, undefined);
  }

  /** Names the message, and merges in metadata. */
  describe(id: string | null | undefined, metadata: Json | undefined): void {
    this.#id = id ?? this.#id;
    if (metadata != null) this.#metadata = merge(this.#metadata, metadata);
    const last = this.slots.at(-1);
    if (last) this.#setExtras(last, { messageId: this.#id, metadata: this.#metadata });
  }

  /** Leaves the metadata on the last row, where a reader of only the newest rows finds it. */
  close(): void {
    // A reply that only began a step has said nothing, and gets no row.
    const needsRow = this.slots.length > 0 ? this.#steps.length > 0 : this.#metadata !== undefined;
    if (needsRow) this.add(undefined);
    this.describe(undefined, undefined);
    for (const slot of this.slots) this.end(slot);
  }

  #takeUp(rows: MessageRows): void {
    const { id, metadata } = toUIMessage(rows, () => []);
    [this.#id, this.#metadata] = [id, metadata as Json];
    this.#head = extrasOf(rows[0])?.head ?? {};
    for (const row of rows) {
      const extras = extrasOf(row) ?? { messageId: id };
      const steps = stepsOf(extras).length;
      const part = toUIParts(row)[steps] as AnyPart | undefined;
      this.slots.push({ step: (this.step += steps), part, extras, row, streaming: false });
    }
  }

  #setExtras(slot: Slot, change: Partial<UIExtras>): void {
    const extras = arranged({ ...slot.extras, ...change }) as UIExtras;
    // A row that has ended is stored whole again at each change, so none is made for nothing.
    if (!equal(extras, slot.extras)) this.writerOf(slot).setData({ ui: (slot.extras = extras) });
  }
}

/** Objects merge key by key, at any depth. Anything else is replaced. */
function merge(base: Json | undefined, change: Json): Json {
  if (!isObject(base) || !isObject(change)) return change;
  const merged = new Map(Object.entries(base));
  for (const [key, value] of Object.entries(change)) {
    if (value !== undefined) merged.set(key, merge(merged.get(key), value));
  }
  return Object.fromEntries(merged);
}
