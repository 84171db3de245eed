import type { Json, JsonObject, Part } from '../../../src/shared/model.ts';
import { equal } from '../../../src/shared/patch.ts';
import type { MessageRow, UIExtras } from '../../../src/shared/ui-messages/index.ts';
import type { RowWriter, RunnerSession } from '../../host/agent.ts';
import { PART_CHARS, tooLarge } from './chunks.ts';

/** One UI part: what every client can show of it, if anything, and its other fields. */
export interface PartContent {
  readonly part?: Part;
  readonly rest?: JsonObject;
}

/** One UI part, and the row that holds it. */
export interface Slot {
  readonly writer: RowWriter;
  part: Part | undefined;
  extras: UIExtras;
  streaming: boolean;
}

/** Writes one assistant message to a session, as a row for each part. */
export class MessageWriter {
  readonly #session: RunnerSession;
  readonly #slots: Slot[] = [];
  #id: string;
  #metadata: Json | undefined;
  /** Steps that have begun since the last part. They are stored with the next one. */
  #steps = 0;
  /** The index of the current step's first slot. */
  #stepStart = 0;

  constructor(session: RunnerSession, id: string) {
    this.#session = session;
    this.#id = id;
  }

  /** The message's rows as they will be once they are committed. */
  get rows(): MessageRow[] {
    return this.#slots.map(({ writer: { id }, part, extras, streaming }) => ({
      id,
      role: 'agent',
      parts: part ? [part] : [],
      streaming,
      data: { ui: extras },
    }));
  }

  add({ part, rest }: PartContent): Slot {
    const extras = { messageId: this.#id, steps: this.#steps || undefined, part: rest };
    const first = this.#slots.length === 0;
    const ui = first ? { ...extras, metadata: this.#metadata } : extras;
    const writer = this.#session.addRow({ role: 'agent', parts: part ? [part] : [], data: { ui } });
    const slot = { writer, part, extras: ui, streaming: true };
    this.#slots.push(slot);
    this.#steps = 0;
    return slot;
  }

  set(slot: Slot, { part, rest }: PartContent): void {
    if (part) slot.writer.setPart(0, (slot.part = part));
    if (rest) this.#setExtras(slot, { part: { ...rest } });
  }

  append(slot: Slot, text: string): void {
    const part = slot.part as Extract<Part, { type: 'text' | 'reasoning' }>;
    if (part.text.length + text.length > PART_CHARS) throw tooLarge();
    slot.part = { type: part.type, text: part.text + text };
    if (text) slot.writer.append(0, text);
  }

  end(slot: Slot): void {
    if (slot.streaming) slot.writer.end();
    slot.streaming = false;
  }

  startStep(): void {
    this.#steps++;
    this.#stepStart = this.#slots.length;
  }

  /** Takes back the current step's parts, and returns them. */
  resetStep(): Set<Slot> {
    const removed = this.#slots.splice(this.#stepStart);
    for (const { writer } of removed) writer.remove();
    this.#steps += removed[0]?.extras.steps ?? 0;
    this.describe(undefined, undefined);
    return new Set(removed);
  }

  /** Names the message, and merges in metadata. */
  describe(id: string | null | undefined, metadata: Json | undefined): void {
    this.#id = id ?? this.#id;
    if (metadata != null) this.#metadata = merge(this.#metadata, metadata);
    const last = this.#slots.at(-1);
    const change = { messageId: this.#id, metadata: this.#metadata };
    // A row that has ended is stored whole again at each change, so none is made for nothing.
    if (last && !equal(last.extras, { ...last.extras, ...change })) this.#setExtras(last, change);
  }

  /** Leaves the metadata on the last row, where a reader of only the newest rows finds it. */
  close(): void {
    if (this.#slots.length === 0 && this.#metadata !== undefined) this.add({});
    this.describe(undefined, undefined);
    for (const slot of this.#slots) this.end(slot);
  }

  #setExtras(slot: Slot, change: Partial<UIExtras>): void {
    slot.extras = { ...slot.extras, ...change } as UIExtras;
    slot.writer.setData({ ui: slot.extras });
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

function isObject(value: Json | undefined): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
