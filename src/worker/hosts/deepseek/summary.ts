// The Host's list entries and projections in the contract's terms.

import * as v from 'valibot';
import type { Json } from '../../../shared/model.ts';
import type { Projection, SessionSummary } from '../../connection/contract.ts';
import { Projections } from './log.ts';

const text = v.fallback(v.optional(v.string()), undefined);

/** Only the id is required, so that an odd field hides no session. */
export const ListEntry = v.object({
  sessionId: v.string(),
  updatedAt: v.fallback(v.number(), 0),
  running: v.fallback(v.boolean(), false),
  blank: v.fallback(v.boolean(), false),
  parentSessionId: text,
  origin: text,
  cwd: text,
  projections: Projections,
});
export type ListEntry = v.InferOutput<typeof ListEntry>;

export const Hints = v.object({ blank: v.boolean(), lastPromptAt: v.nullable(v.number()) });

/** Our names for the projections that are passed on. Some of the others change with every chunk. */
export const PROJECTIONS = new Map([
  ['sessionListMetadata', 'listMetadata'],
  ...['title', 'subagent', 'todos', 'goal', 'plan', 'tokenUsage'].map((k) => [k, k] as const),
]);

/** A fork names a parent too, but stands alone. */
export function parentOf(item: ListEntry): string | undefined {
  return item.origin === 'subagent' ? item.parentSessionId : undefined;
}

export function toSummary(item: ListEntry, needsAnswer: boolean): SessionSummary {
  const { sessionId: id, blank, running, updatedAt, cwd } = item;
  const { asOfSeq: seq = -1, values = {} } = item.projections ?? {};
  const projections: Record<string, Projection> = {};
  for (const [key, name] of PROJECTIONS) {
    if (key in values) projections[name] = { value: values[key] as Json, seq };
  }
  const parentId = parentOf(item);
  return {
    id,
    blank,
    running,
    needsAnswer,
    updatedAt,
    projections,
    ...(typeof values.title === 'string' && { title: values.title }),
    ...(parentId && { parentId, address: { parentSessionId: parentId } }),
    ...(cwd && { data: { cwd } }),
  };
}
