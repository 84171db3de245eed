// What callers may give, over a socket or through the library.

import * as v from 'valibot';
import { ThroughlineError } from '../../src/shared/errors.ts';
import { LIMITS } from '../../src/shared/limits.ts';
import type { CustomPart, Json, JsonObject } from '../../src/shared/model.ts';
import { toJson } from './edits.ts';

export const TITLE_LIMIT = 1000;
/** How far down in a row a caller's JSON may come to lie. */
const DEPTH_IN_ROW = 5;

export const Id = v.pipe(
  v.string(),
  v.regex(/^[^\p{Cc}\p{Cs}]{1,200}$/u, 'An id has 1 to 200 printable characters'),
);

export const Title = v.optional(
  v.pipe(v.string(), v.maxLength(TITLE_LIMIT, `A title has at most ${TITLE_LIMIT} characters.`)),
);

export const Options = v.optional(jsonObject(64 * 1024));

export const Count = v.pipe(v.number(), v.safeInteger(), v.minValue(0));

const TextPart = v.object({ type: v.literal('text'), text: v.string() });

const FileName = v.pipe(v.string(), v.maxLength(1000));
const MediaType = v.pipe(v.string(), v.maxLength(200));

const FilePart = v.variant('ref', [
  v.object({
    type: v.literal('file'),
    id: Id,
    name: FileName,
    mediaType: MediaType,
    size: Count,
    ref: Id,
  }),
  v.object({
    type: v.literal('file'),
    name: v.optional(FileName),
    mediaType: v.optional(MediaType),
    url: v.string(),
    ref: v.optional(v.undefined()),
  }),
]);

const Value = v.custom<Json>(fitsRow, 'It is nested too deeply');

const DataPart = v.object({
  type: v.literal('data'),
  name: v.string(),
  id: v.optional(v.string()),
  data: Value,
});

const OtherPart = v.custom<CustomPart>(
  (part) => v.is(v.object({ type: v.pipe(v.string(), v.startsWith('x-')) }), part) && fitsRow(part),
  'This Host takes only text, files and data',
);

const PARTS = { text: TextPart, file: FilePart, data: DataPart };

const Part = v.lazy((part) => {
  const known = v.is(v.object({ type: v.picklist(['text', 'file', 'data']) }), part);
  return known ? PARTS[part.type] : OtherPart;
});

export const Prompt = v.object({
  id: Id,
  parts: v.pipe(v.array(Part), v.maxLength(1000)),
  options: Options,
  data: v.optional(jsonObject(LIMITS.promptBytes)),
  replaces: v.optional(v.object({ rowId: Id, seen: v.pipe(v.string(), v.maxLength(200)) })),
});

export const Answer = v.pipe(
  v.looseObject({
    answers: v.optional(v.record(v.string(), v.array(v.string()))),
    reason: v.nullish(v.string()),
    error: v.optional(v.string()),
    options: Options,
  }),
  v.transform((answer): unknown => answer),
  jsonObject(LIMITS.promptBytes),
);

/** Throws `invalid`, naming the field. A message that is a whole sentence is for users, and stands alone. */
export function readParams<Entries extends v.ObjectEntries>(
  entries: Entries,
  params: unknown,
): v.InferOutput<v.ObjectSchema<Entries, undefined>> {
  const result = v.safeParse(v.object(entries), params ?? {}, { abortEarly: true });
  if (result.success) return result.output;
  const [issue] = result.issues;
  if (issue.message.endsWith('.'))
    throw new ThroughlineError('invalid', issue.message.slice(0, 200));
  const where = v.getDotPath(issue) ?? 'params';
  throw new ThroughlineError('invalid', `${where}: ${issue.message.slice(0, 200)}.`);
}

function jsonObject(maxChars: number): v.GenericSchema<unknown, JsonObject> {
  return v.custom<JsonObject>((value) => {
    if (typeof value !== 'object' || value === null || Array.isArray(value)) return false;
    return fitsRow(value) && JSON.stringify(value).length <= maxChars;
  }, `A JSON object of at most ${maxChars} characters is expected`);
}

function fitsRow(value: unknown): boolean {
  try {
    return toJson(value, DEPTH_IN_ROW) !== undefined;
  } catch {
    // It holds itself, or is nested too deeply.
    return false;
  }
}
