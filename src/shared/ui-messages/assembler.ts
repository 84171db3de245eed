import type { Json, JsonObject } from '../model.ts';
import {
  brokenStream,
  type Chunk,
  isData,
  isKnown,
  PART_CHARS,
  readChunk,
  tooLarge,
  type ToolChunk,
} from './chunks.ts';
import { unlessEmpty, without } from './fields.ts';
import { type CallRequest, requestFor } from './requests.ts';
import { isCall } from './rows.ts';
import { advance, isOpen } from './tool-calls.ts';
import type { AnyPart, MessageRow } from './types.ts';
import { MessageWriter, type RowSink, type RowWriter, type Slot } from './writer.ts';

type TextChunk = Chunk<`${'text' | 'reasoning'}-${'start' | 'delta' | 'end'}`>;
type Filled = Slot & { part: AnyPart };

/** So many unknown types of chunk are named. */
const NAMED_TYPES = 5;

/** Assembles a reply's chunks into the rows of one message, as the AI SDK's own client does. */
export class Assembler {
  /** Why it failed: the first `error` chunk's text, or that all its chunks were unknown. */
  error: string | undefined;
  /** Whether the stream had an `abort` chunk. */
  aborted = false;
  readonly #sink: RowSink;
  readonly #message: MessageWriter;
  /** Text and reasoning parts that have begun and not ended, by kind and id. */
  readonly #texts = new Map<string, Filled>();
  /** Data parts that have an id, by type and id. */
  readonly #data = new Map<string, Filled>();
  /** By id, the latest last: some providers number their calls afresh in each step. */
  readonly #calls = new Map<unknown, Filled[]>();
  readonly #unknownTypes = new Set<string>();
  /** Where plain text goes, until a chunk comes between. */
  #plain: Slot | undefined;

  /** `from` is the id of a new message, or the rows of a stored one that goes on. */
  constructor(sink: RowSink, from: string | readonly MessageRow[]) {
    this.#sink = sink;
    this.#message = new MessageWriter(sink, from);
    for (const slot of this.#message.slots) if (slot.part) this.#index(slot as Filled);
    // They stream again at once, so that whatever cuts this reply short also stops them.
    for (const slot of this.#openCalls()) this.#message.writerOf(slot);
  }

  /** What the reply waits for, if its stream has ended, and the row of each call. */
  get waiting(): { request: CallRequest; row: RowWriter }[] {
    return this.#openCalls().flatMap((slot) => {
      const request = requestFor(slot.part);
      return request ? { request, row: this.#message.writerOf(slot) } : [];
    });
  }

  /** Names the types of chunk that were passed over, if any were. */
  get passedOver(): string | undefined {
    const types = [...this.#unknownTypes].map((type) => JSON.stringify(type)).join(', ');
    return types
      ? `The agent sent chunks of an unknown type, which were left out: ${types}.`
      : undefined;
  }

  write(text: string): void {
    if (!text) return;
    this.#plain ??= this.#message.add({ type: 'text', text: '' });
    this.#message.append(this.#plain, text);
  }

  /** Throws if the chunk breaks the SDK's rules. */
  apply(value: unknown): void {
    const chunk = readChunk(value);
    if (isKnown(chunk)) this.#applyKnown(chunk);
    else if (isData(chunk)) this.#dataPart(chunk);
    else if (this.#unknownTypes.size < NAMED_TYPES)
      this.#unknownTypes.add(chunk.type.slice(0, 100));
  }

  /** Ends every row. Calls that have no result stay open, for an answer or a later stream. */
  end(): void {
    const { passedOver } = this;
    this.#message.close();
    if (!passedOver) return;
    const saidNothing = this.#message.slots.length === 0;
    if (saidNothing) this.error ??= passedOver;
    this.#notice(saidNothing ? 'error' : 'warning', passedOver);
    this.#unknownTypes.clear();
  }

  /** Ends every row. A call that has no result by now will never get one. */
  stop(): void {
    for (const slot of this.#openCalls()) this.#message.stopCall(slot);
    this.end();
  }

  #applyKnown(chunk: Chunk): void {
    switch (chunk.type) {
      case 'start':
      case 'message-metadata':
      case 'finish':
        this.#message.describe(chunk.messageId as string | undefined, chunk.messageMetadata);
        return chunk.type === 'finish' ? this.#sink.tell(chunk) : undefined;
      case 'start-step':
        this.#endPlain();
        return this.#message.startStep({ ...chunk, type: 'step-start' });
      case 'finish-step':
        return this.#finishStep(chunk);
      case 'reset-step':
        return this.#resetStep();
      case 'error':
        this.error ??= chunk.errorText;
        this.#notice('error', chunk.errorText);
        return this.#sink.tell(chunk);
      case 'abort':
        this.aborted = true;
        this.#notice('warning', 'The agent gave up before its reply was finished.');
        return this.#sink.tell(chunk);
      case 'text-start':
      case 'text-delta':
      case 'text-end':
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end':
        return this.#text(chunk);
      case 'file':
      case 'reasoning-file':
      case 'source-url':
      case 'source-document':
      case 'custom':
      case 'steering-message':
        return this.#message.end(this.#add(withoutNulls(chunk)));
      default:
        return this.#tool(chunk);
    }
  }

  #text(chunk: TextChunk): void {
    const type = chunk.type.startsWith('text') ? 'text' : 'reasoning';
    const key = `${type} ${chunk.id}`;
    const { providerMetadata } = chunk;
    const isDelta = chunk.type.endsWith('delta');
    const given = isDelta ? { providerMetadata } : without(chunk, ['type', 'id', 'text', 'state']);
    const added = unlessEmpty(withoutNulls(given));
    if (chunk.type.endsWith('start')) {
      const id = type === 'reasoning' ? chunk.id : undefined;
      return void this.#texts.set(key, this.#add({ type, id, text: '', ...added }));
    }
    const slot = this.#texts.get(key);
    if (!slot)
      throw brokenStream(`"${chunk.type}" names the part "${chunk.id}", which is not open`);
    if (added) this.#message.set(slot, { ...slot.part, ...added });
    if (isDelta) return this.#message.append(slot, chunk.delta as string);
    this.#texts.delete(key);
    this.#message.end(slot);
  }

  #tool(chunk: ToolChunk): void {
    let slot = this.#callOf(chunk);
    const isDelta = chunk.type === 'tool-input-delta';
    if (chunk.type.startsWith('tool-input') && !isDelta && slot?.step !== this.#message.step) {
      const type = chunk.dynamic ? 'dynamic-tool' : 'tool-';
      slot = this.#add(advance({ type, toolCallId: chunk.toolCallId }, chunk));
    } else if (!slot) {
      const id = (chunk.toolCallId ?? chunk.approvalId) as string;
      throw brokenStream(`"${chunk.type}" names "${id}", which no tool call has`);
    } else if (!isDelta || slot.part.state === 'input-streaming') {
      const call = advance(slot.part, chunk);
      if (isDelta && (call.rawInput as string).length > PART_CHARS) throw tooLarge();
      this.#message.set(slot, call);
    }
    if (!isOpen(slot.part)) this.#message.end(slot);
  }

  #callOf(chunk: ToolChunk): Filled | undefined {
    if (chunk.type !== 'tool-approval-response') return this.#calls.get(chunk.toolCallId)?.at(-1);
    return [...this.#calls.values()]
      .flat()
      .findLast(({ part }) => (part.approval as JsonObject | undefined)?.id === chunk.approvalId);
  }

  #openCalls(): Filled[] {
    return [...this.#calls.values()].flat().filter(({ part }) => isOpen(part));
  }

  #dataPart(chunk: AnyPart): void {
    if (!chunk.transient) {
      const known = this.#data.get(dataKey(chunk));
      if (known) this.#message.set(known, { ...known.part, data: chunk.data });
      // One with an id may be replaced later, so its row goes on streaming.
      else if (chunk.id != null) this.#add(withoutNulls(chunk));
      else this.#message.end(this.#add(withoutNulls(chunk)));
    }
    this.#sink.tell(chunk);
  }

  /** What a step's end says is kept on its start. A running tool's word goes to that call's step. */
  #finishStep({ runningToolResults, lateToolCallIds, ...others }: AnyPart): void {
    const extend = (slot: Slot | undefined, key: string, items: readonly Json[]) =>
      this.#message.changeStep(slot, (step) => ({
        ...step,
        [key]: [...((step[key] ?? []) as Json[]), ...items],
      }));
    for (const result of (runningToolResults ?? []) as (JsonObject | null)[]) {
      const call = this.#calls.get(result?.toolCallId)?.at(-1);
      if (call) extend(call, 'runningToolResults', [result]);
    }
    if (lateToolCallIds) extend(undefined, 'lateToolCallIds', lateToolCallIds as Json[]);
    const added = unlessEmpty(without(others, ['type']));
    if (added) this.#message.changeStep(undefined, (step) => ({ ...step, ...added }));
  }

  #resetStep(): void {
    const { step } = this.#message;
    this.#endPlain();
    this.#message.resetStep();
    this.#texts.clear();
    for (const [key, slot] of this.#data) if (slot.step === step) this.#data.delete(key);
    for (const calls of this.#calls.values()) if (calls.at(-1)?.step === step) calls.pop();
  }

  #notice(level: 'warning' | 'error', text: string): void {
    this.#sink.addRow({ role: 'system', parts: [{ type: 'notice', level, text }] }).end();
  }

  #add(part: AnyPart): Filled {
    this.#endPlain();
    return this.#index(this.#message.add(part) as Filled);
  }

  /** Notes a part that later chunks can name. */
  #index(slot: Filled): Filled {
    const { part } = slot;
    if (isCall(part)) {
      this.#calls.set(part.toolCallId, [...(this.#calls.get(part.toolCallId) ?? []), slot]);
    } else if (isData(part) && part.id != null && !this.#data.has(dataKey(part))) {
      this.#data.set(dataKey(part), slot);
    }
    return slot;
  }

  #endPlain(): void {
    if (this.#plain) this.#message.end(this.#plain);
    this.#plain = undefined;
  }
}

function dataKey({ type, id }: AnyPart): string {
  return JSON.stringify([type, id]);
}

/** Servers in other languages write `null` for a field that they do not set. */
function withoutNulls<Fields extends JsonObject>(fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value != null)) as Fields;
}
