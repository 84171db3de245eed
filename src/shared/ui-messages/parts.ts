import type { HostRow, JsonObject, Part, ToolPart } from '../model.ts';
import { readPartialJson } from './partial-json.ts';
import type { UIExtras, UIPart } from './types.ts';

type Fields = Record<string, unknown>;

const STOPPED = 'The turn ended before this call had finished.';

/** For the tool calls of Hosts that know nothing of the SDK. */
const TOOL_STATES: Readonly<Record<string, string>> = {
  done: 'output-available',
  failed: 'output-error',
  denied: 'output-denied',
};

export function extrasOf({ data }: Pick<HostRow, 'data'>): UIExtras | undefined {
  const extras = (data as { ui?: UIExtras } | null | undefined)?.ui;
  return typeof extras?.messageId === 'string' ? extras : undefined;
}

/** What one row, of any Host, adds to its message. */
export function toUIParts(row: Omit<HostRow, 'key' | 'time'>): UIPart[] {
  const extras = extrasOf(row);
  const steps = Array.from({ length: extras?.steps ?? 0 }, () => ({ type: 'step-start' }));
  const state = row.role === 'user' ? undefined : row.streaming ? 'streaming' : 'done';
  const parts =
    row.parts.length === 0
      ? [extras?.part]
      : row.parts.map((part, index) => toUIPart(part, `${row.id}/${index}`, state, extras?.part));
  return [...steps, ...parts.flatMap((part) => (part ? withoutUndefined(part) : []))] as UIPart[];
}

function toUIPart(
  part: Part,
  fallbackId: string,
  state: string | undefined,
  rest: JsonObject | undefined,
): Fields | undefined {
  switch (part.type) {
    case 'text':
    case 'reasoning':
      return { type: part.type, text: part.text, state, ...rest };
    case 'tool':
      return toUITool(part, part.id ?? fallbackId, rest);
    case 'file': {
      const { name: filename, mediaType = 'application/octet-stream', url = '' } = part;
      return { type: 'file', mediaType, url, filename, ...rest };
    }
    case 'source': {
      const { url, title } = part;
      if (url !== undefined)
        return { type: 'source-url', sourceId: fallbackId, url, title, ...rest };
      const document = { sourceId: fallbackId, mediaType: 'text/plain', title: title ?? '' };
      return { type: 'source-document', ...document, ...rest };
    }
    case 'data':
      return { type: `data-${part.name}`, id: part.id, data: part.data, ...rest };
    case 'plan':
      return { type: 'data-plan', data: part.entries };
    case 'placeholder':
      return { type: 'text', text: part.text, state };
    case 'notice':
      // The Host's words are not the agent's, and a model must not be told that it said them.
      return undefined;
    default:
      return { type: `data-${part.type}`, data: part };
  }
}

function toUITool(part: ToolPart, toolCallId: string, rest: JsonObject | undefined): Fields {
  const tool: Fields = { toolCallId, title: part.title, input: part.input, ...rest };
  if (!rest) {
    tool.type = 'dynamic-tool';
    tool.state = TOOL_STATES[part.state] ?? 'input-available';
    if (part.state === 'denied') tool.approval = { id: toolCallId, approved: false };
  }
  tool.type ??= `tool-${part.name}`;
  if (tool.type === 'dynamic-tool') tool.toolName = part.name;

  if (tool.state === 'input-streaming') {
    // The SDK leaves a half-written call out of a model's history, so it can stay as it is.
    const { rawInput, inputEncoding } = tool;
    if (typeof rawInput !== 'string') return tool;
    return { ...tool, input: inputEncoding === 'text' ? rawInput : readPartialJson(rawInput) };
  }
  if (part.state === 'stopped') return stopped(tool);
  if (tool.state === 'output-error') tool.errorText = part.output ?? '';
  if (tool.state === 'output-available') {
    tool.output = part.result === undefined ? part.output : part.result;
  }
  return tool;
}

/** Models refuse a history in which a call has no result, so a stopped call is given one. */
function stopped(unfinished: Fields): Fields {
  const tool: Fields = { ...unfinished, preliminary: undefined };
  const approval = tool.approval as { approved?: boolean } | undefined;
  if (!approval || approval.approved) return { ...tool, state: 'output-error', errorText: STOPPED };
  const reason = approval.approved === undefined ? { reason: STOPPED } : {};
  return { ...tool, state: 'output-denied', approval: { ...approval, ...reason, approved: false } };
}

function withoutUndefined(fields: Fields): Fields {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value !== undefined));
}
