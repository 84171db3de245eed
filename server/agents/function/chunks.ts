// Checks what an agent function yields: a string, or a chunk of the AI SDK's UI message stream.

import * as v from 'valibot';
import { ThroughlineError } from '../../../src/shared/errors.ts';
import { LIMITS } from '../../../src/shared/limits.ts';
import type { Json } from '../../../src/shared/model.ts';

/** Leaves room for the rest of a row within the limit that clients apply. */
export const PART_CHARS = LIMITS.rowChars - 128 * 1024;

const text = v.string();
const maybeText = v.nullish(text);
const json = v.optional(v.custom<Json>(() => true));
const provided = { providerMetadata: json };
const call = { toolCallId: text, providerExecuted: json, toolMetadata: json, ...provided };
const named = { ...call, toolName: text, dynamic: json, title: maybeText };

function chunk<const Type extends string[], Entries extends v.ObjectEntries>(
  types: Type,
  entries: Entries,
) {
  return v.object({ type: v.picklist(types), ...entries });
}

const Known = v.variant('type', [
  chunk(['start', 'finish', 'message-metadata'], { messageId: maybeText, messageMetadata: json }),
  chunk(['start-step', 'reset-step', 'abort'], {}),
  chunk(['error'], { errorText: text }),
  chunk(['text-start', 'reasoning-start'], { id: text, ...provided }),
  chunk(['text-delta', 'reasoning-delta'], { id: text, delta: text, ...provided }),
  chunk(['text-end', 'reasoning-end'], { id: text, citations: json, ...provided }),
  chunk(['tool-input-start'], { ...named, inputEncoding: maybeText }),
  chunk(['tool-input-delta'], { toolCallId: text, inputTextDelta: text }),
  chunk(['tool-input-available'], { ...named, input: json }),
  chunk(['tool-input-error'], { ...named, input: json, errorText: text }),
  chunk(['tool-approval-request'], {
    toolCallId: text,
    approvalId: text,
    approvalDescriptor: json,
    inputSchemaInput: json,
    reason: maybeText,
    isAutomatic: json,
    signature: json,
  }),
  chunk(['tool-approval-response'], {
    approvalId: text,
    approved: v.boolean(),
    reason: maybeText,
    providerExecuted: json,
    ...provided,
  }),
  chunk(['tool-output-available'], { ...call, output: json, preliminary: json }),
  chunk(['tool-output-error'], { ...call, errorText: text }),
  chunk(['tool-output-denied'], { toolCallId: text }),
  chunk(['file', 'reasoning-file'], { url: text, mediaType: text, ...provided }),
  chunk(['source-url'], { sourceId: text, url: text, title: maybeText, ...provided }),
  chunk(['source-document'], {
    sourceId: text,
    mediaType: text,
    title: text,
    filename: maybeText,
    ...provided,
  }),
  chunk(['custom'], { kind: text, ...provided }),
  chunk(['steering-message'], { id: text, parts: json }),
]);

const Data = v.object({ type: text, id: maybeText, data: json, transient: json });
const Typed = v.object({ type: text });
const KNOWN_TYPES = new Set<string>(Known.options.flatMap(({ entries }) => entries.type.options));

export type UIChunk =
  | v.InferOutput<typeof Known>
  | (v.InferOutput<typeof Data> & { type: `data-${string}` });
export type ToolChunk = Extract<UIChunk, { type: `tool-${string}` }>;

/** Undefined for a type that adds nothing to a message, or that a later SDK has brought. */
export function readChunk(value: unknown): UIChunk | undefined {
  if (!v.is(Typed, value)) {
    const kind = value instanceof Object ? value.constructor.name : typeof value;
    throw brokenStream(`it yielded a value (${kind}) that is no string and no UI message chunk`);
  }
  const isData = value.type.startsWith('data-');
  if (!isData && !KNOWN_TYPES.has(value.type)) return undefined;
  const read = v.safeParse(isData ? Data : Known, asJson(value));
  if (read.success) return read.output as UIChunk;
  throw brokenStream(`a "${value.type}" chunk has no valid "${v.getDotPath(read.issues[0])}"`);
}

/**
 * A copy as the SDK would send it over HTTP, which the agent can no longer change. Strings are
 * shared and not copied: a growing result comes whole in every chunk, and would cost its square.
 */
function asJson(value: { type: string }): unknown {
  const strings: string[] = [];
  let written: string;
  try {
    written = JSON.stringify(value, (_, item: unknown) => {
      const isText = typeof item === 'string' || item instanceof String;
      return isText ? String(strings.push(String(item)) - 1) : item;
    });
  } catch (cause) {
    throw brokenStream(`a "${value.type}" chunk cannot be written as JSON`, cause);
  }
  const chars = strings.reduce((sum, { length }) => sum + length, written.length);
  if (chars > PART_CHARS) throw tooLarge();
  return JSON.parse(written, (_, item: unknown) =>
    typeof item === 'string' ? strings[Number(item)] : item,
  );
}

export function brokenStream(fault: string, cause?: unknown): ThroughlineError {
  return new ThroughlineError('invalid', `The agent's reply was cut off: ${fault}.`, { cause });
}

export function tooLarge(): ThroughlineError {
  const limit = PART_CHARS.toLocaleString('en');
  return new ThroughlineError(
    'limit',
    `The agent's reply was cut off: one part of it is longer than ${limit} characters.`,
  );
}
