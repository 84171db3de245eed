// Checks a chunk of the AI SDK's UI message stream.

import { ThroughlineError } from '../errors.ts';
import { LIMITS } from '../limits.ts';
import { isObject } from './fields.ts';
import type { AnyPart } from './types.ts';

/** Leaves room for the rest of a row within the limit that clients apply. */
export const PART_CHARS = LIMITS.rowChars - 128 * 1024;

/** The fields that each type of chunk must have as strings. */
const STRINGS = {
  start: [],
  finish: [],
  'message-metadata': [],
  'start-step': [],
  'finish-step': [],
  'reset-step': [],
  abort: [],
  error: ['errorText'],
  'text-start': ['id'],
  'text-delta': ['id', 'delta'],
  'text-end': ['id'],
  'reasoning-start': ['id'],
  'reasoning-delta': ['id', 'delta'],
  'reasoning-end': ['id'],
  'tool-input-start': ['toolCallId', 'toolName'],
  'tool-input-delta': ['toolCallId', 'inputTextDelta'],
  'tool-input-available': ['toolCallId', 'toolName'],
  'tool-input-error': ['toolCallId', 'toolName', 'errorText'],
  'tool-approval-request': ['toolCallId', 'approvalId'],
  'tool-approval-response': ['approvalId'],
  'tool-output-available': ['toolCallId'],
  'tool-output-error': ['toolCallId', 'errorText'],
  'tool-output-denied': ['toolCallId'],
  file: ['url', 'mediaType'],
  'reasoning-file': ['url', 'mediaType'],
  'source-url': ['sourceId', 'url'],
  'source-document': ['sourceId', 'mediaType', 'title'],
  custom: ['kind'],
  'steering-message': ['id'],
} as const;

/** In a known chunk that has one of these, it is of this kind, or null. */
const OPTIONAL = Object.entries({
  messageId: 'string',
  runningToolResults: 'array',
  lateToolCallIds: 'array',
});

type Known = keyof typeof STRINGS;
export type Chunk<Type extends Known = Known> = Type extends unknown
  ? AnyPart & { readonly type: Type } & Readonly<Record<(typeof STRINGS)[Type][number], string>>
  : never;
export type ToolChunk = Chunk<Extract<Known, `tool-${string}`>>;

/** Throws unless it is a sound chunk, or one of a type that is not known here. */
export function readChunk(value: unknown): AnyPart {
  if (!isObject(value) || typeof value.type !== 'string') {
    const kind = value instanceof Object ? value.constructor.name : typeof value;
    throw brokenStream(`it has a value (${kind}) that is no UI message chunk`);
  }
  const chunk = asJson(value as AnyPart);
  if (!isKnown(chunk)) return chunk;
  const required: readonly string[] = STRINGS[chunk.type];
  const lacksVerdict =
    chunk.type === 'tool-approval-response' && kindOf(chunk.approved) !== 'boolean';
  const wrong =
    required.find((key) => typeof chunk[key] !== 'string') ??
    OPTIONAL.find(([key, kind]) => chunk[key] != null && kindOf(chunk[key]) !== kind)?.[0] ??
    (lacksVerdict && 'approved');
  if (wrong) throw brokenStream(`a "${chunk.type}" chunk has no valid "${wrong}"`);
  return chunk;
}

export function isKnown(chunk: AnyPart): chunk is Chunk {
  return Object.hasOwn(STRINGS, chunk.type);
}

export function isData({ type }: AnyPart): boolean {
  return type.startsWith('data-');
}

function kindOf(value: unknown): string {
  return Array.isArray(value) ? 'array' : typeof value;
}

/**
 * A copy as the SDK would send it over HTTP, which the agent can no longer change. Strings are
 * shared and not copied: a growing result comes whole in every chunk, and would cost its square.
 */
function asJson(value: AnyPart): AnyPart {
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
  ) as AnyPart;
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
