// Reads a row's parts as UI parts.

import type { HostRow, JsonObject, Part, ToolPart } from '../model.ts';
import { arranged, isObject } from './fields.ts';
import { readPartialJson } from './partial-json.ts';
import type { AnyPart, MessageRow, PartExtras, UIExtras, UIPart } from './types.ts';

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
export function toUIParts(row: MessageRow): UIPart[] {
  const extras = extrasOf(row);
  const state = row.role === 'user' ? undefined : row.streaming ? 'streaming' : 'done';
  const read = (index: number, own?: PartExtras): JsonObject | undefined => {
    const part = row.parts[index];
    const fields = part && fieldsOf(part, own?.part, `${row.id}/${index}`, state);
    return (
      fields && (part.type === 'tool' ? asCall(part, fields, own) : arranged(fields, own?.keys))
    );
  };

  let parts: (JsonObject | undefined)[];
  if (row.role === 'user' || row.role === 'system') {
    // A prompt's extras come from a client, and may be any JSON.
    const entries: PartExtras[] = Array.isArray(extras?.parts) ? extras.parts.filter(isObject) : [];
    let shown = 0;
    parts = entries.map((entry) => (entry.keys ? read(shown++, entry) : entry.part));
    while (shown < row.parts.length) parts.push(read(shown++));
  } else {
    const own = row.parts.length > 0 ? row.parts.map((_, at) => read(at, extras)) : [extras?.part];
    parts = [...stepsOf(extras), ...own];
  }
  return parts.filter((part) => typeof part?.type === 'string') as UIPart[];
}

const converted = new WeakMap<MessageRow, UIPart[]>();

/** The same, for rows that never change and are read again and again. */
export function keptUIParts(row: MessageRow): UIPart[] {
  let parts = converted.get(row);
  if (!parts) converted.set(row, (parts = toUIParts(row)));
  return parts;
}

export function stepsOf(extras: UIExtras | undefined): readonly AnyPart[] {
  const steps = extras?.steps ?? 0;
  if (typeof steps !== 'number') return steps;
  return Array.from({ length: steps }, () => ({ type: 'step-start' }));
}

/** The UI part's fields. The undefined ones hold their places in the order that the SDK has. */
export function fieldsOf(
  part: Part,
  rest: JsonObject | undefined,
  fallbackId?: string,
  state?: string,
): JsonObject | undefined {
  switch (part.type) {
    case 'text':
    case 'reasoning': {
      const { type, text } = part;
      return { type, id: undefined, text, providerMetadata: undefined, state, ...rest };
    }
    case 'tool':
      return toolFields(part, part.id ?? fallbackId, rest);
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

function toolFields(
  { name, state: shownState, title, input, output, result = output }: ToolPart,
  toolCallId: string | undefined,
  rest: JsonObject = {
    type: 'dynamic-tool',
    state: TOOL_STATES[shownState] ?? 'input-available',
    approval: shownState === 'denied' ? { id: toolCallId, approved: false } : undefined,
  },
): JsonObject {
  const { type, state } = rest;
  return {
    type: `tool-${name}`,
    toolName: type === 'dynamic-tool' ? name : undefined,
    toolCallId,
    state,
    title,
    input,
    output: state === 'output-available' ? result : undefined,
    errorText: state === 'output-error' ? (output ?? '') : undefined,
    ...rest,
  };
}

function asCall(part: ToolPart, call: JsonObject, extras: PartExtras | undefined): JsonObject {
  const { state, input, rawInput, inputEncoding } = call;
  // The SDK leaves a half-written call out of a model's history, so it can stay as it is.
  if (state !== 'input-streaming' && part.state === 'stopped') return arranged(stopped(call));
  if (state !== 'input-streaming' || input !== undefined || typeof rawInput !== 'string') {
    return arranged(call, extras?.keys);
  }
  const soFar = inputEncoding === 'text' ? rawInput : readPartialJson(rawInput);
  return arranged({ ...call, input: soFar }, extras?.keys);
}

/** Models refuse a history in which a call has no result, so a stopped call is given one. */
function stopped(unfinished: JsonObject): JsonObject {
  const call = { ...unfinished, output: undefined, preliminary: undefined };
  const approval = unfinished.approval as { approved?: boolean } | undefined;
  if (!approval || approval.approved) return { ...call, state: 'output-error', errorText: STOPPED };
  const reason = approval.approved === undefined ? { reason: STOPPED } : {};
  return { ...call, state: 'output-denied', approval: { ...approval, ...reason, approved: false } };
}
