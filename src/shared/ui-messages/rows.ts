// Writes UI messages as rows. Whatever reading a row's part back would not give is kept beside it,
// so nothing here needs to know all of a part's fields.

import type { DataPart, FilePart, Json, JsonObject, Part, TextPart, ToolPart } from '../model.ts';
import { arranged, unlessEmpty, without } from './fields.ts';
import { fieldsOf } from './parts.ts';
import type { AnyPart, MessageRows, NewRow, PartExtras, UIExtras } from './types.ts';

/** Wide enough for the SDK's own type, whichever version and type arguments it has. */
interface GivenMessage {
  readonly id: string;
  readonly role: string;
  readonly metadata?: unknown;
  readonly parts: readonly { readonly type: string }[];
}

interface PromptContent {
  readonly parts: (TextPart | FilePart | DataPart)[];
  readonly data: { readonly ui: UIExtras };
}

const MESSAGE_KEYS = ['id', 'role', 'metadata', 'parts'];

/** A JSON result is repeated as text, for readers that know only `output`, up to this length. */
const OUTPUT_CHARS = 64 * 1024;

/** What a row shows for each of the SDK's states, where that is not `pending`. */
const SHOWN_STATES = new Map<unknown, ToolPart['state']>([
  ['input-available', 'running'],
  ['output-available', 'done'],
  ['output-error', 'failed'],
  ['output-denied', 'denied'],
]);

export function toRows(message: GivenMessage): MessageRows<NewRow> {
  if (message.role !== 'assistant') return [{ role: message.role, ...toPrompt(message) }];
  const entries: { steps: AnyPart[]; own?: AnyPart }[] = [];
  let steps: AnyPart[] = [];
  for (const own of message.parts as AnyPart[]) {
    if (own.type === 'step-start') steps.push(own);
    else {
      entries.push({ steps, own });
      steps = [];
    }
  }
  if (steps.length > 0 || entries.length === 0) entries.push({ steps });

  return entries.map(({ steps, own }, index): NewRow => {
    const { shown, ...extras } = own ? split(own) : {};
    const ui = arranged({
      messageId: message.id,
      head: index === 0 ? headOf(message) : undefined,
      steps: packSteps(steps),
      ...extras,
      metadata: index === entries.length - 1 ? (message.metadata as Json) : undefined,
    });
    return { role: 'agent', parts: shown ? [shown] : [], data: { ui } };
  }) as MessageRows<NewRow>;
}

/** A user's message as a prompt. A row with these `parts` and `data` reads back as that message. */
export function toPrompt(message: GivenMessage): PromptContent {
  const parts: PromptContent['parts'] = [];
  const entries = (message.parts as AnyPart[]).map((own): PartExtras => {
    const { shown, ...extras } = split(own);
    if (shown?.type !== 'text' && shown?.type !== 'file' && shown?.type !== 'data') {
      return { part: own };
    }
    parts.push(shown);
    return extras;
  });
  const { id: messageId, metadata } = message;
  const ui = { messageId, head: headOf(message), parts: entries, metadata: metadata as Json };
  return { parts, data: { ui: arranged(ui) } };
}

function headOf(message: GivenMessage): UIExtras['head'] {
  const fields = arranged(message as unknown as JsonObject);
  const keys = Object.keys(fields);
  const usual = MESSAGE_KEYS.filter((key) => keys.includes(key));
  if (keys.every((key, index) => key === usual[index])) return {};
  return arranged({ fields: unlessEmpty(without(fields, MESSAGE_KEYS)), keys });
}

export function packSteps(steps: readonly AnyPart[]): UIExtras['steps'] {
  return steps.some((step) => Object.keys(step).length > 1) ? steps : steps.length || undefined;
}

/** What every client can show of a UI part, if anything, and the rest. */
export function split(own: AnyPart): {
  readonly shown?: Part;
  readonly part?: JsonObject;
  readonly keys?: readonly string[];
} {
  const shown = shownOf(own);
  if (!shown) return { part: own };
  const isDynamic = own.type === 'dynamic-tool';
  // These two decide how the rest of a call is read.
  const given = shown.type === 'tool' && { state: own.state, ...(isDynamic && { type: own.type }) };
  const read = fieldsOf(shown, given || undefined);
  const fields = Object.entries(own).filter(([, value]) => value !== undefined);
  const differs = ([key, value]: [string, unknown]) => read?.[key] !== value;
  const part = unlessEmpty({ ...given, ...Object.fromEntries(fields.filter(differs)) });
  return arranged({ shown: arranged(shown), part, keys: fields.map(([key]) => key) });
}

function shownOf(own: AnyPart): Part | undefined {
  const string = (key: string) => (typeof own[key] === 'string' ? own[key] : undefined);
  const { type } = own;
  if (type === 'text' || type === 'reasoning') return { type, text: string('text') ?? '' };
  if (type === 'file' || type === 'reasoning-file') {
    const [url, mediaType, name] = ['url', 'mediaType', 'filename'].map(string);
    return { type: 'file', url, mediaType, name };
  }
  if (type === 'source-url') return { type: 'source', url: string('url'), title: string('title') };
  if (type === 'source-document') return { type: 'source', title: string('title') };
  if (type.startsWith('data-')) {
    const name = type.slice('data-'.length);
    return { type: 'data', name, id: string('id'), data: own.data ?? null };
  }
  if (!isCall(own)) return undefined;

  const state = own.preliminary === true ? 'running' : (SHOWN_STATES.get(own.state) ?? 'pending');
  const result = typeof own.output === 'string' ? undefined : own.output;
  // A result that is still growing gets no text: its JSON does not grow at the end, so each version
  // would be sent whole.
  const text = result === undefined || state === 'running' ? string('output') : asText(result);
  const output = string('errorText') ?? text;
  const [id, title] = ['toolCallId', 'title'].map(string);
  return {
    type: 'tool',
    id,
    name: toolNameOf(own),
    state,
    title,
    input: own.input,
    result,
    output,
  };
}

export function isCall({ type }: { readonly type: string }): boolean {
  return type === 'dynamic-tool' || type.startsWith('tool-');
}

export function toolNameOf({ type, toolName }: AnyPart): string {
  return type === 'dynamic-tool' ? (toolName as string) : type.slice('tool-'.length);
}

/** A reply may be converted at each of its pieces, and its results can be large. */
const texts = new WeakMap<object, string>();

function asText(result: Json): string {
  if (typeof result !== 'object' || result === null) return JSON.stringify(result);
  if (!texts.has(result)) {
    const text = JSON.stringify(result, undefined, 2);
    const isLong = text.length > OUTPUT_CHARS;
    texts.set(result, isLong ? `${text.slice(0, OUTPUT_CHARS)}\n… (cut short)` : text);
  }
  return texts.get(result)!;
}
