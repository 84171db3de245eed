// What callers may give, over a socket or through the library.

import * as v from 'valibot';
import { ThroughlineError } from '../../src/shared/errors.ts';
import type { JsonObject } from '../../src/shared/model.ts';
import { TITLE_LIMIT } from './turns/agent-session.ts';

export const Id = v.pipe(
  v.string(),
  v.regex(/^[^\p{Cc}\p{Cs}]{1,200}$/u, 'An id has 1 to 200 printable characters'),
);

export const Title = v.optional(v.pipe(v.string(), v.maxLength(TITLE_LIMIT)));

export const Options = v.optional(jsonObject(64 * 1024));

export const Count = v.pipe(v.number(), v.safeInteger(), v.minValue(0));

const TextPart = v.object({ type: v.literal('text'), text: v.string() });

const FilePart = v.object({
  type: v.literal('file'),
  id: Id,
  name: v.pipe(v.string(), v.maxLength(1000)),
  mediaType: v.pipe(v.string(), v.maxLength(200)),
  size: Count,
  ref: Id,
});

export const Prompt = v.object({
  id: Id,
  parts: v.pipe(
    v.array(v.variant('type', [TextPart, FilePart], 'This Host takes only text and files')),
    v.maxLength(1000),
  ),
  options: Options,
  replaces: v.optional(v.object({ rowId: Id, seen: v.pipe(v.string(), v.maxLength(200)) })),
});

export const Answer = v.pipe(
  v.looseObject({
    answers: v.optional(v.record(v.string(), v.array(v.string()))),
    reason: v.nullish(v.string()),
  }),
  v.transform((answer): unknown => answer),
  jsonObject(1024 * 1024),
);

/** Throws `invalid`, naming the field. */
export function readParams<Entries extends v.ObjectEntries>(
  entries: Entries,
  params: unknown,
): v.InferOutput<v.ObjectSchema<Entries, undefined>> {
  const result = v.safeParse(v.object(entries), params ?? {}, { abortEarly: true });
  if (result.success) return result.output;
  const [issue] = result.issues;
  const where = v.getDotPath(issue) ?? 'params';
  throw new ThroughlineError('invalid', `${where}: ${issue.message.slice(0, 200)}.`);
}

function jsonObject(maxChars: number): v.GenericSchema<unknown, JsonObject> {
  return v.custom<JsonObject>((value) => {
    if (typeof value !== 'object' || value === null || Array.isArray(value)) return false;
    try {
      return JSON.stringify(value).length <= maxChars;
    } catch {
      // It holds itself, or is nested deeper than the stack.
      return false;
    }
  }, `A JSON object of at most ${maxChars} characters is expected`);
}
