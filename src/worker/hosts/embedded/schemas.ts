import * as v from 'valibot';
import type { CustomPart, HostRow, Json, Part, PendingRequest } from '../../../shared/model.ts';
import { placeholder } from '../../../shared/placeholder.ts';
import type { Page, SessionSummary } from '../../connection/contract.ts';

const text = v.string();
const maybeText = v.optional(text);
const name = v.pipe(text, v.nonEmpty());
const json = v.custom<Json>(() => true);
const maybeFlag = v.optional(v.boolean());

export const Info = v.object({ host: text, protocol: v.number() });

export const Greeting = v.object({
  identity: name,
  takesFiles: maybeFlag,
  takesMessages: maybeFlag,
  replaces: maybeFlag,
});

export const ReplyFrame = v.object({
  id: text,
  result: v.optional(v.unknown()),
  /** The binary frames since the last such reply belong to its result. */
  bytes: maybeFlag,
  error: v.optional(v.object({ code: text, message: text })),
});

export const EventFrame = v.object({ stream: text, seq: v.number(), event: v.unknown() });

export const ShortFrame = v.tuple([text, v.number(), text, v.optional(v.number())]);

export const SliceFrame = v.object({ slice: v.number(), text, last: v.boolean() });

export const Probe = v.object({ streams: v.record(text, v.number()), at: v.number() });

export const Receipt = v.object({ delivery: v.optional(v.picklist(['queued', 'stored'])) });

export const BlockReceipt = v.object({ received: v.number(), at: v.number() });

export const Block = v.object({ size: v.number(), bytes: v.blob() });

export const Summary = v.object({
  id: name,
  title: v.fallback(maybeText, undefined),
  blank: v.fallback(v.boolean(), false),
  running: v.fallback(v.boolean(), false),
  needsAnswer: v.fallback(v.boolean(), false),
  updatedAt: v.fallback(v.number(), 0),
  repliedAt: v.optional(v.number()),
  readUpTo: v.optional(v.number()),
  projections: v.fallback(
    v.optional(v.record(text, v.object({ value: json, seq: v.number() }))),
    undefined,
  ),
}) satisfies v.GenericSchema<unknown, SessionSummary>;

const Typed = v.object({ type: text });

const Custom = v.custom<CustomPart>((raw) => v.is(Typed, raw) && raw.type.startsWith('x-'));

const Previews = v.optional(
  v.array(
    v.union([
      v.object({ type: v.literal('diff'), path: text, oldText: maybeText, newText: text }),
      v.object({ type: v.literal('patch'), path: maybeText, patch: text }),
      v.object({ type: v.literal('command'), command: text, cwd: maybeText }),
      v.object({ type: v.literal('text'), text }),
      Custom,
    ]),
  ),
);

const Question = v.object({
  id: text,
  text,
  options: v.array(v.object({ label: text, description: maybeText })),
  multiple: maybeFlag,
  freeText: maybeFlag,
});

export const Request = v.union([
  v.object({
    type: v.literal('permission'),
    id: text,
    title: text,
    detail: maybeText,
    toolId: maybeText,
    // Without its previews a request can still be judged by its detail.
    previews: v.fallback(Previews, undefined),
    options: v.array(v.object({ id: text, label: text, allows: v.boolean(), lasting: maybeFlag })),
  }),
  v.object({ type: v.literal('question'), id: text, questions: v.array(Question) }),
  v.object({
    type: v.literal('tool'),
    id: text,
    toolId: text,
    name: text,
    input: v.optional(json),
  }),
  v.custom<CustomPart & { id: string }>((raw) => v.is(Custom, raw) && typeof raw.id === 'string'),
]) satisfies v.GenericSchema<unknown, PendingRequest>;

export const ListChanges = v.object({
  groups: v.record(text, v.array(v.unknown())),
  values: v.array(json),
  more: v.boolean(),
});

export const ListEvent = v.variant('type', [
  v.object({ type: v.literal('added'), summary: Summary }),
  v.object({ type: v.literal('deleted'), id: text }),
  v.object({ type: v.literal('break') }),
  v.object({ type: v.literal('erased') }),
]);

const Placed = v.object({ id: name, key: name });

const Edit = v.object({
  path: v.array(v.union([text, v.number()])),
  add: maybeText,
  set: v.optional(json),
});

export const SessionEvent = v.variant('type', [
  v.object({ type: v.literal('upsert'), row: v.looseObject(Placed.entries) }),
  v.object({
    type: v.literal('echo'),
    row: v.looseObject({ ...Placed.entries, promptId: text, parts: v.array(v.unknown()) }),
  }),
  v.object({ type: v.literal('edit'), id: text, version: v.number(), edits: v.array(Edit) }),
  /** A short frame. */
  v.object({ type: v.literal('more'), text, version: v.optional(v.number()) }),
  v.object({ type: v.picklist(['remove', 'request-closed']), id: text }),
  v.object({ type: v.literal('request'), request: Request }),
  v.object({ type: v.literal('transient'), value: json }),
  v.object({ type: v.literal('token'), token: text }),
  v.object({ type: v.picklist(['gone', 'break']) }),
]);

export const Hits = v.object({
  hits: v.array(
    v.object({
      sessionId: name,
      rowId: name,
      key: name,
      role: text,
      time: v.number(),
      snippet: text,
      marks: v.array(v.tuple([v.number(), v.number()])),
    }),
  ),
  complete: v.boolean(),
});

const rawRows = v.array(v.unknown());

export const RawPage = v.object({ rows: rawRows, older: maybeText });

export const RawKeyPage = v.object({ rows: rawRows, hasOlder: v.boolean(), hasNewer: v.boolean() });

export const RawChanges = v.object({
  rows: rawRows,
  token: text,
  changedFrom: text,
  partial: v.boolean(),
});

const KnownPart = v.variant('type', [
  v.object({ type: v.literal('text'), text }),
  v.object({ type: v.literal('reasoning'), text }),
  v.object({ type: v.literal('notice'), level: text, text }),
  v.object({ type: v.literal('placeholder'), reason: text, text }),
  v.object({
    type: v.literal('tool'),
    id: maybeText,
    name: text,
    state: text,
    title: maybeText,
    input: v.optional(json),
    output: maybeText,
    result: v.optional(json),
    previews: Previews,
  }),
  v.object({
    type: v.literal('file'),
    id: maybeText,
    name: maybeText,
    mediaType: maybeText,
    size: v.optional(v.number()),
    ref: v.optional(json),
    url: maybeText,
  }),
  v.object({ type: v.literal('plan'), entries: v.array(v.object({ text, state: text })) }),
  v.object({ type: v.literal('source'), url: maybeText, title: maybeText }),
  v.object({ type: v.literal('data'), name: text, id: maybeText, data: json }),
]);

const Content = v.object({
  version: v.fallback(v.number(), 0),
  role: v.fallback(text, 'system'),
  parts: v.fallback(v.array(v.unknown()), [null]),
  time: v.fallback(v.number(), 0),
  streaming: v.optional(v.boolean()),
  sender: v.optional(v.object({ sessionId: maybeText, name: text })),
  promptId: maybeText,
  data: v.optional(json),
});

function toPart(raw: unknown): Part {
  const part = v.safeParse(KnownPart, raw);
  if (part.success) return part.output;
  if (v.is(Custom, raw)) return raw;
  const unknown =
    v.is(Typed, raw) && KnownPart.options.every(({ entries }) => entries.type.literal !== raw.type);
  return unknown ? placeholder('unknown', raw.type.slice(0, 40)) : placeholder('malformed');
}

export function toRow(raw: { id: string; key: string; version?: unknown }): HostRow {
  const content = v.safeParse(Content, raw);
  const { parts, ...rest } = content.success
    ? content.output
    : v.parse(Content, { version: raw.version });
  return { id: raw.id, key: raw.key, ...rest, parts: parts.map(toPart) };
}

/** A row that lacks even an id and a key is shown just above the row before it, or above `floor`. */
export function toRows(rows: readonly unknown[], floor = ''): HostRow[] {
  let key = floor;
  return rows.map((raw) => {
    const row = toRow(v.is(Placed, raw) ? raw : { id: `${key}!`, key: `${key}!` });
    key = row.key;
    return row;
  });
}

export function toPage({ rows, older }: v.InferOutput<typeof RawPage>): Page {
  return older === undefined ? { rows: toRows(rows) } : { rows: toRows(rows, older), older };
}

/** One unreadable entry does not hide the others. */
export function readableEntries<Schema extends v.GenericSchema>(
  schema: Schema,
  entries: readonly unknown[],
): v.InferOutput<Schema>[] {
  return entries.flatMap((raw) => {
    const entry = v.safeParse(schema, raw);
    return entry.success ? [entry.output] : [];
  });
}
