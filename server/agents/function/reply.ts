import type { JsonObject } from '../../../src/shared/model.ts';
import type { MessageRow } from '../../../src/shared/ui-messages/index.ts';
import type { RunnerSession } from '../../host/agent.ts';
import { brokenStream, type UIChunk, PART_CHARS, tooLarge, type ToolChunk } from './chunks.ts';
import { type PartContent, MessageWriter, type Slot } from './message.ts';
import { advance, isOpen, splitCall, type ToolCall } from './tool-calls.ts';

type TextChunk = Extract<UIChunk, { type: `${'text' | 'reasoning'}-${'start' | 'delta' | 'end'}` }>;

interface OpenCall {
  readonly slot: Slot;
  readonly step: number;
  call: ToolCall;
}

/** Assembles one turn's chunks into a message, as the AI SDK's own client does. */
export class Reply {
  readonly #session: RunnerSession;
  readonly #message: MessageWriter;
  /** Text and reasoning parts that have begun and not ended, by kind and id. */
  readonly #texts = new Map<string, Slot>();
  /** Data parts that have an id, by type and id. */
  readonly #data = new Map<string, Slot>();
  /** By id, the latest last: some providers number their calls afresh in each step. */
  readonly #calls = new Map<string, OpenCall[]>();
  /** Where plain strings go, until a chunk comes between them. */
  #plain: Slot | undefined;
  #step = 0;

  constructor(session: RunnerSession, messageId: string) {
    this.#session = session;
    this.#message = new MessageWriter(session, messageId);
  }

  get rows(): MessageRow[] {
    return this.#message.rows;
  }

  get awaitingApproval(): ToolCall[] {
    const calls = this.#allCalls().map(({ call }) => call);
    return calls.filter(({ state }) => state === 'approval-requested');
  }

  write(text: string): void {
    if (!text) return;
    this.#plain ??= this.#message.add({ part: { type: 'text', text: '' } });
    this.#message.append(this.#plain, text);
  }

  apply(chunk: UIChunk): void {
    switch (chunk.type) {
      case 'start':
      case 'finish':
      case 'message-metadata':
        return this.#message.describe(chunk.messageId, chunk.messageMetadata);
      case 'start-step':
        this.#endPlain();
        this.#step++;
        return this.#message.startStep();
      case 'reset-step':
        return this.#resetStep();
      case 'error':
        return this.#notice('error', chunk.errorText);
      case 'abort':
        return this.#notice('warning', 'The agent gave up before its reply was finished.');
      case 'text-start':
      case 'text-delta':
      case 'text-end':
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end':
        return this.#text(chunk);
      case 'file':
      case 'reasoning-file': {
        const { url, mediaType, ...rest } = chunk;
        return this.#addWhole({ part: { type: 'file', url, mediaType }, rest });
      }
      case 'source-url':
      case 'source-document': {
        const { url, title, ...rest } = { url: undefined, ...chunk };
        const part = { type: 'source', url, title: title ?? undefined } as const;
        return this.#addWhole({ part, rest });
      }
      case 'custom':
      case 'steering-message':
        return this.#addWhole({ rest: chunk });
      default:
        return isToolChunk(chunk) ? this.#tool(chunk) : this.#dataPart(chunk);
    }
  }

  /** Ends every row. A call that has no result by now will never get one. */
  close(): void {
    for (const { slot, call } of this.#allCalls()) {
      if (!isOpen(call)) continue;
      this.#message.set(slot, { part: { ...splitCall(call).part, state: 'stopped' } });
    }
    this.#message.close();
  }

  #text(chunk: TextChunk): void {
    const type = chunk.type.startsWith('text') ? 'text' : 'reasoning';
    const key = `${type} ${chunk.id}`;
    if (chunk.type.endsWith('start')) {
      const id = type === 'reasoning' ? chunk.id : undefined;
      const rest = { id, providerMetadata: chunk.providerMetadata };
      this.#texts.set(key, this.#add({ part: { type, text: '' }, rest }));
      return;
    }
    const slot = this.#texts.get(key);
    if (!slot)
      throw brokenStream(`"${chunk.type}" names the part "${chunk.id}", which is not open`);
    const added: Record<string, JsonObject[string]> = {};
    if (chunk.providerMetadata != null) added.providerMetadata = chunk.providerMetadata;
    if (chunk.type === 'text-end' && chunk.citations != null) added.citations = chunk.citations;
    if (Object.keys(added).length > 0) {
      this.#message.set(slot, { rest: { ...slot.extras.part, ...added } });
    }
    if ('delta' in chunk) return this.#message.append(slot, chunk.delta);
    this.#texts.delete(key);
    this.#message.end(slot);
  }

  #tool(chunk: ToolChunk): void {
    let open = this.#callOf(chunk);
    if ('toolName' in chunk && open?.step !== this.#step) {
      const { toolCallId, toolName } = chunk;
      const type = chunk.dynamic ? 'dynamic-tool' : undefined;
      const call = advance({ type, toolCallId, toolName, state: 'input-streaming' }, chunk);
      open = { slot: this.#add(splitCall(call)), step: this.#step, call };
      this.#calls.set(toolCallId, [...(this.#calls.get(toolCallId) ?? []), open]);
    } else if (
      !open ||
      (chunk.type === 'tool-input-delta' && open.call.state !== 'input-streaming')
    ) {
      const id = 'toolCallId' in chunk ? chunk.toolCallId : chunk.approvalId;
      throw brokenStream(`"${chunk.type}" names "${id}", which no open tool call has`);
    } else {
      open.call = advance(open.call, chunk);
      if ((open.call.rawInput?.length ?? 0) > PART_CHARS) throw tooLarge();
      this.#message.set(open.slot, splitCall(open.call));
    }
    if (!isOpen(open.call)) this.#message.end(open.slot);
  }

  #callOf(chunk: ToolChunk): OpenCall | undefined {
    if ('toolCallId' in chunk) return this.#calls.get(chunk.toolCallId)?.at(-1);
    return this.#allCalls().find(({ call }) => call.approval?.id === chunk.approvalId);
  }

  #allCalls(): OpenCall[] {
    return [...this.#calls.values()].flat();
  }

  #dataPart({ type, id, data, transient }: Extract<UIChunk, { type: `data-${string}` }>): void {
    if (transient) return;
    const name = type.slice('data-'.length);
    const part = { type: 'data', name, id: id ?? undefined, data: data ?? null } as const;
    const key = JSON.stringify([type, id]);
    const known = this.#data.get(key);
    if (known) return this.#message.set(known, { part });
    // One with an id may be replaced later, so its row goes on streaming.
    if (id == null) this.#addWhole({ part });
    else this.#data.set(key, this.#add({ part }));
  }

  #resetStep(): void {
    this.#endPlain();
    const removed = this.#message.resetStep();
    this.#texts.clear();
    for (const [key, slot] of this.#data) if (removed.has(slot)) this.#data.delete(key);
    for (const calls of this.#calls.values()) if (calls.at(-1)?.step === this.#step) calls.pop();
  }

  #notice(level: 'warning' | 'error', text: string): void {
    this.#session.addRow({ role: 'system', parts: [{ type: 'notice', level, text }] }).end();
  }

  #add(content: PartContent): Slot {
    this.#endPlain();
    return this.#message.add(content);
  }

  #addWhole(content: PartContent): void {
    this.#message.end(this.#add(content));
  }

  #endPlain(): void {
    if (this.#plain) this.#message.end(this.#plain);
    this.#plain = undefined;
  }
}

function isToolChunk(chunk: UIChunk): chunk is ToolChunk {
  return chunk.type.startsWith('tool-');
}
