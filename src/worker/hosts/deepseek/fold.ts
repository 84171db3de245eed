// Folds a session's events into rows. Live events and pages both pass through here.

import * as v from 'valibot';
import type { HostRow, Json, Part } from '../../../shared/model.ts';
import { placeholder } from '../../../shared/placeholder.ts';
import {
  Blocks,
  ToolCall,
  ToolCallBlock,
  toParts,
  toText,
  toToolPart,
  failureOf,
} from './content.ts';
import { isBoundary, type LogEvent } from './log.ts';

const text = v.optional(v.string());
const UserMessage = v.object({
  content: Blocks,
  source: v.object({ kind: v.string(), rpcId: text, senderSessionId: text, summary: text }),
});
const Chunk = v.object({
  chunk: v.object({ type: v.string(), index: v.optional(v.number()), text }),
});
const AssistantMessage = v.object({ message: v.object({ content: Blocks }) });
const Call = v.object({ ...ToolCall.entries, callId: v.string() });
const Result = v.object({
  message: v.object({
    content: v.tuple([
      v.object({ toolCallId: v.string(), content: Blocks, isError: v.optional(v.boolean()) }),
    ]),
  }),
});
const TurnEnd = v.object({
  reason: v.object({ kind: v.string(), error: v.optional(v.object({ message: v.string() })) }),
});
const CommandDone = v.object({ kind: v.string(), text });

/** The families of events that are the Host's own bookkeeping, apart from those folded below. */
const BOOKKEEPING =
  /^(agent|agent-preset|approval|command|compaction|feedback|goal|hook|llm|permission|plan|request|sandbox|schedule|session|step|subagent|team|todo|tool|tool-workflow|turn|web)\//;

const ENDINGS = new Map([
  ['aborted', 'The turn was stopped.'],
  ['interrupted', 'The Host ended before this turn did.'],
  ['max-tokens', 'The reply reached its length limit.'],
]);

/** Feed it every event in order, from a boundary on. It holds nothing but the current step. */
export class Fold {
  readonly #isChild: boolean;
  /** The reply of the model call under way, and its text by block index. */
  #draft: { row: HostRow; blocks: Map<number, { type: string; text: string }> } | undefined;
  /** The calls that the step's reply asked for, and the rows of those that run. */
  #asked: v.InferOutput<typeof ToolCallBlock>[] = [];
  readonly #running = new Map<string, HostRow>();

  constructor(isChild: boolean) {
    this.#isChild = isChild;
  }

  /** The rows that `event` adds or changes. */
  apply(event: LogEvent): HostRow[] {
    const ended = isBoundary(event) ? this.endStep() : [];
    // Compaction rewrites what the model sees. The transcript keeps what happened.
    if (typeof event.surfaceOp === 'object') return ended;
    try {
      return [...ended, ...this.#rows(event)];
    } catch (error) {
      if (!v.isValiError(error)) throw error;
      return [...ended, rowAt(event, 'system', [placeholder('malformed', event.type)])];
    }
  }

  /** The arguments of a call that has no result yet. */
  inputOf(callId: string): Json | undefined {
    return this.#running.get(callId)?.parts.find((part) => part.type === 'tool')?.input;
  }

  #rows(event: LogEvent): HostRow[] {
    const { type, data } = event;
    switch (type) {
      case 'user/message':
        return this.#userMessage(event);
      case 'assistant/chunk':
        return this.#chunk(event);
      case 'assistant/message':
        return this.#assistantMessage(event);
      case 'tool/call': {
        const call = v.parse(Call, data);
        const row = rowAt(event, 'agent', [toToolPart(call.callId, call)]);
        this.#running.set(call.callId, row);
        return [{ ...row, streaming: true }];
      }
      case 'tool/result':
        return [this.#toolResult(event)];
      case 'llm/retry':
        return [...this.#endDraft(), notice(event, 'The model call failed, and is tried again.')];
      case 'compaction/summary':
        return [notice(event, 'Earlier messages were summarised for the model.')];
      case 'command/done': {
        const done = v.parse(CommandDone, data);
        return done.text ? [notice(event, done.text, done.kind === 'error')] : [];
      }
      case 'turn/end': {
        const { kind, error } = v.parse(TurnEnd, data).reason;
        const why = error?.message ?? ENDINGS.get(kind) ?? `The turn ended: ${kind}.`;
        return kind === 'completed' ? [] : [notice(event, why, kind !== 'aborted')];
      }
      default:
        if (event.ignorable === true || BOOKKEEPING.test(type)) return [];
        return [rowAt(event, 'system', [placeholder(type ? 'unknown' : 'malformed', type)])];
    }
  }

  #userMessage(event: LogEvent): HostRow[] {
    const { content, source } = v.parse(UserMessage, event.data);
    const row = rowAt(event, 'user', toParts(content));
    if (source.senderSessionId) {
      const name = source.kind === 'coordinator' ? 'Parent session' : 'Subagent';
      return [{ ...row, sender: { sessionId: source.senderSessionId, name } }];
    }
    // Any other source is context for the model, of which only a summary is meant for people.
    if (source.kind !== 'user') return source.summary ? [notice(event, source.summary)] : [];
    if (source.rpcId) return [{ ...row, promptId: source.rpcId }];
    return [this.#isChild ? { ...row, sender: { name: 'Parent session' } } : row];
  }

  #chunk(event: LogEvent): HostRow[] {
    const { type, index = 0, text: delta } = v.parse(Chunk, event.data).chunk;
    const draft = (this.#draft ??= { row: rowAt(event, 'agent', []), blocks: new Map() });
    if (!delta || (type !== 'text-delta' && type !== 'reasoning-delta')) return [];
    const soFar = draft.blocks.get(index)?.text ?? '';
    draft.blocks.set(index, { type: type.replace('-delta', ''), text: soFar + delta });
    draft.row = { ...draft.row, parts: toParts([...draft.blocks.values()]) };
    return [{ ...draft.row, streaming: true }];
  }

  #assistantMessage(event: LogEvent): HostRow[] {
    const { content } = v.parse(AssistantMessage, event.data).message;
    this.#asked = content.filter((block) => v.is(ToolCallBlock, block));
    const parts = toParts(content);
    if (parts.length === 0) return this.#endDraft();
    const row = this.#draft?.row ?? rowAt(event, 'agent', []);
    this.#draft = undefined;
    return [{ ...row, parts }];
  }

  #toolResult(event: LogEvent): HostRow {
    const [{ toolCallId, content, isError }] = v.parse(Result, event.data).message.content;
    // After a crash, a call that never started has a result and nothing else.
    const asked = this.#asked.find(({ id }) => id === toolCallId) ?? {
      name: 'tool',
      arguments: '',
    };
    const row =
      this.#running.get(toolCallId) ?? rowAt(event, 'agent', [toToolPart(toolCallId, asked)]);
    this.#running.delete(toolCallId);
    const output = toText(content);
    return finished(row, { state: isError ? failureOf(output) : 'done', output });
  }

  /** A reply that a crash or an error cut short keeps the text that it had. */
  #endDraft(): HostRow[] {
    const row = this.#draft?.row;
    this.#draft = undefined;
    return row?.parts.length ? [row] : [];
  }

  endStep(): HostRow[] {
    const abandoned = [...this.#running.values()].map((row) => finished(row, { state: 'failed' }));
    this.#running.clear();
    this.#asked = [];
    return [...this.#endDraft(), ...abandoned];
  }
}

/** The rows of events that start at a boundary, ascending. `closed` says that they end at one. */
export function foldAll(events: readonly LogEvent[], isChild: boolean, closed: boolean): HostRow[] {
  const fold = new Fold(isChild);
  const rows = new Map<string, HostRow>();
  for (const event of events) for (const row of fold.apply(event)) rows.set(row.key, row);
  if (closed) for (const row of fold.endStep()) rows.set(row.key, row);
  return [...rows.values()].sort((a, b) => (a.key < b.key ? -1 : 1));
}

/**
 * After a crash the Host gives a lost event's number to another, so the time is part of the name.
 * So is the type, since the events that close a crashed turn borrow the time of the last one saved.
 */
export function nameOf({ seq, time, type }: LogEvent): string {
  return `${String(seq).padStart(10, '0')}-${time.toString(36)}-${type.split('/').at(-1)}`;
}

function rowAt(event: LogEvent, role: HostRow['role'], parts: Part[]): HostRow {
  const name = nameOf(event);
  return { id: name, key: name, role, parts, time: event.time };
}

function notice(event: LogEvent, words: string, failed = false): HostRow {
  return rowAt(event, 'system', [
    { type: 'notice', level: failed ? 'error' : 'info', text: words },
  ]);
}

function finished(row: HostRow, outcome: { state: string; output?: string }): HostRow {
  return { ...row, parts: row.parts.map((part) => ({ ...part, ...outcome })) };
}
