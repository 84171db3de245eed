import type * as acp from '@agentclientprotocol/sdk';
import { LIMITS } from '../../src/shared/limits.ts';
import type { Json, Part, ToolPart } from '../../src/shared/model.ts';
import { placeholder } from '../../src/shared/placeholder.ts';
import type { Rows } from './rows.ts';

/** Leaves room for the rest of a row within the limit that clients apply. */
const CONTENT_CHARS = LIMITS.rowChars - 1024;

const TOOL_STATES = {
  pending: 'pending',
  in_progress: 'running',
  completed: 'done',
  failed: 'failed',
} as const;

interface OpenText {
  readonly id: string;
  readonly type: 'text' | 'reasoning';
  readonly messageId: string | undefined;
  chars: number;
}

/** Turns one turn's ACP updates into rows: one for each message, thought and tool call. */
export class Reply {
  readonly #rows: Rows;
  readonly #session: string;
  readonly #tools = new Map<string, { readonly id: string; readonly part: ToolPart }>();
  #open: OpenText | undefined;
  #empty = true;

  constructor(rows: Rows, session: string) {
    this.#rows = rows;
    this.#session = session;
  }

  /** Whether the agent has said and done nothing. */
  get empty(): boolean {
    return this.#empty;
  }

  apply(update: acp.SessionUpdate): void {
    switch (update.sessionUpdate) {
      case 'agent_message_chunk':
        return this.#chunk('text', update);
      case 'agent_thought_chunk':
        return this.#chunk('reasoning', update);
      case 'tool_call':
      case 'tool_call_update':
        return void this.tool(update);
      case 'plan':
        return void this.tool(planAsTool(update));
      case 'notice':
        return this.notice(
          update.severity === 'error' ? 'error' : 'info',
          [update.title, update.description].filter(Boolean).join('\n'),
        );
      default:
      // The rest describes the agent's settings and usage, which a transcript does not show.
    }
  }

  notice(level: 'info' | 'error', text: string): void {
    this.#add({ type: 'notice', level, text }, false, 'system');
  }

  /** Adds a tool call or changes it, and returns all that is known of it. */
  tool(update: acp.ToolCallUpdate): ToolPart {
    const known = this.#tools.get(update.toolCallId);
    const part = mergeTool(known?.part, update);
    const streaming = part.state === 'pending' || part.state === 'running';
    if (known) this.#rows.update(this.#session, known.id, { parts: [bounded(part)], streaming });
    this.#tools.set(update.toolCallId, { id: known?.id ?? this.#add(part, streaming), part });
    return part;
  }

  #chunk(type: OpenText['type'], chunk: acp.ContentChunk): void {
    const text = textOf(chunk.content);
    if (text === undefined) return void this.#add(placeholder('unknown', chunk.content.type));
    if (!text) return;
    const messageId = chunk.messageId ?? undefined;
    const open = this.#open;
    const continues = open?.type === type && open.messageId === messageId;
    if (continues && open.chars + text.length <= CONTENT_CHARS) {
      this.#rows.append(this.#session, open.id, text);
      open.chars += text.length;
    } else {
      this.#open = { id: this.#add({ type, text }, true), type, messageId, chars: text.length };
    }
  }

  #add(part: Part, streaming = false, role = 'agent'): string {
    if (this.#open) this.#rows.update(this.#session, this.#open.id, { streaming: false });
    this.#open = undefined;
    this.#empty &&= role !== 'agent';
    return this.#rows.add(this.#session, { role, parts: [bounded(part)], streaming });
  }
}

function bounded(part: Part): Part {
  const chars = 'text' in part && typeof part.text === 'string' ? part.text : JSON.stringify(part);
  return chars.length > CONTENT_CHARS ? placeholder('oversized') : part;
}

function mergeTool(before: ToolPart | undefined, update: acp.ToolCallUpdate): ToolPart {
  const { rawOutput } = update;
  const raw = typeof rawOutput === 'string' ? rawOutput : JSON.stringify(rawOutput ?? undefined);
  return {
    type: 'tool',
    name: update.name ?? before?.name ?? update.kind ?? 'tool',
    state: update.status ? TOOL_STATES[update.status] : (before?.state ?? 'pending'),
    title: update.title ?? before?.title,
    input: (update.rawInput as Json | undefined) ?? before?.input,
    output: update.content?.map(describe).join('\n') || raw || before?.output,
  };
}

function planAsTool({ entries }: acp.Plan): acp.ToolCallUpdate {
  const lines = entries.map((e) => `[${e.status === 'completed' ? 'x' : ' '}] ${e.content}`);
  return {
    toolCallId: 'throughline/plan',
    name: 'plan',
    title: 'Plan',
    status: 'completed',
    rawOutput: lines.join('\n'),
  };
}

function describe(content: acp.ToolCallContent): string {
  if (content.type === 'diff') return `${content.path}\n${content.newText}`;
  if (content.type === 'content') return textOf(content.content) ?? `[${content.content.type}]`;
  return `[${content.type}]`;
}

function textOf(block: acp.ContentBlock): string | undefined {
  if (block.type === 'text') return block.text;
  if (block.type === 'resource_link') return block.uri;
  return block.type === 'resource' && 'text' in block.resource ? block.resource.text : undefined;
}
