import * as v from 'valibot';
import type { HostRow, Json, Part, PendingRequest } from '../../../shared/model.ts';
import { placeholder } from '../../../shared/placeholder.ts';
import type { Page, SessionSummary } from '../../connection/contract.ts';

const text = v.string();
const maybeText = v.optional(text);
const name = v.pipe(text, v.nonEmpty());

export const Identity = v.object({ host: text, protocol: v.number() });

export const ReplyFrame = v.object({
  id: text,
  result: v.optional(v.unknown()),
  error: v.optional(v.object({ code: text, message: text })),
});

export const EventFrame = v.object({ stream: text, seq: v.number(), event: v.unknown() });

export const Probe = v.object({ streams: v.record(text, v.number()) });

export const Receipt = v.object({ delivery: v.optional(v.picklist(['queued', 'stored'])) });

export const Summary = v.object({
  id: name,
  title: v.fallback(maybeText, undefined),
  blank: v.fallback(v.boolean(), false),
  running: v.fallback(v.boolean(), false),
  needsAnswer: v.fallback(v.boolean(), false),
  updatedAt: v.fallback(v.number(), 0),
}) satisfies v.GenericSchema<unknown, SessionSummary>;

export const Request = v.object({
  type: v.literal('permission'),
  id: text,
  title: text,
  detail: maybeText,
  options: v.array(v.object({ id: text, label: text, allows: v.boolean() })),
}) satisfies v.GenericSchema<unknown, PendingRequest>;

export const ListEvent = v.variant('type', [
  v.object({ type: v.literal('added'), summary: Summary }),
  v.object({ type: v.literal('deleted'), id: text }),
]);

const Placed = v.object({ id: name, key: name });

export const SessionEvent = v.variant('type', [
  v.object({ type: v.literal('upsert'), row: v.looseObject(Placed.entries) }),
  v.object({ type: v.literal('append'), id: text, text }),
  v.object({ type: v.picklist(['remove', 'request-closed']), id: text }),
  v.object({ type: v.literal('request'), request: Request }),
  v.object({ type: v.literal('gone') }),
]);

export const RawPage = v.object({ rows: v.array(v.unknown()), older: maybeText });

const KnownPart = v.variant('type', [
  v.object({ type: v.literal('text'), text }),
  v.object({ type: v.literal('reasoning'), text }),
  v.object({ type: v.literal('notice'), level: text, text }),
  v.object({ type: v.literal('placeholder'), reason: text, text }),
  v.object({
    type: v.literal('tool'),
    name: text,
    state: text,
    title: maybeText,
    input: v.optional(v.custom<Json>(() => true)),
    output: maybeText,
  }),
]);

const Typed = v.object({ type: text });

const Content = v.object({
  version: v.fallback(v.number(), 0),
  role: v.fallback(text, 'system'),
  parts: v.fallback(v.array(v.unknown()), [null]),
  time: v.fallback(v.number(), 0),
  streaming: v.optional(v.boolean()),
  sender: v.optional(v.object({ sessionId: maybeText, name: text })),
  promptId: maybeText,
});

function toPart(raw: unknown): Part {
  const part = v.safeParse(KnownPart, raw);
  if (part.success) return part.output;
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

/** A row that lacks even an id and a key is shown just above the row before it. */
export function toPage({ rows, older }: v.InferOutput<typeof RawPage>): Page {
  let key = older ?? '';
  const read = rows.map((raw) => {
    const row = toRow(v.is(Placed, raw) ? raw : { id: `${key}!`, key: `${key}!` });
    key = row.key;
    return row;
  });
  return older === undefined ? { rows: read } : { rows: read, older };
}
