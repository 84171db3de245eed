import * as v from 'valibot';

export const OpenCodeSession = v.object({
  id: v.string(),
  directory: v.fallback(v.optional(v.string()), undefined),
  parentID: v.fallback(v.optional(v.string()), undefined),
  title: v.fallback(v.string(), ''),
  agent: v.optional(v.unknown()),
  summary: v.optional(v.unknown()),
  revert: v.fallback(
    v.optional(v.object({ messageID: v.string(), partID: v.optional(v.string()) })),
    undefined,
  ),
  time: v.fallback(
    v.object({ created: v.number(), updated: v.number(), archived: v.optional(v.number()) }),
    { created: 0, updated: 0 },
  ),
});
export type OpenCodeSession = v.InferOutput<typeof OpenCodeSession>;

const DEFAULT_TITLE = /^(New|Child) session - \d{4}-[\d-]+T[\d:.]+Z$/;
const FORK_TITLE = / \(fork #\d+\)$/;

/** The fields of a summary that OpenCode's record of a session gives. */
export function describe(session: OpenCodeSession): {
  title?: string;
  blank: boolean;
  updatedAt: number;
} {
  const { title, time } = session;
  return {
    ...(title && !DEFAULT_TITLE.test(title) && { title }),
    blank: isBlank(session),
    updatedAt: time.updated,
  };
}

/**
 * The record has no count of messages, but they leave traces: the first prompt sets `agent`, unless
 * it was chosen at creation, and the first turn sets `summary`. A fork has messages without either.
 */
function isBlank({ agent, summary, title, time }: OpenCodeSession): boolean {
  // The two times are read one after the other at creation, so they can differ by a tick.
  const prompted = agent && time.updated > time.created + 1;
  return !(prompted || summary || FORK_TITLE.test(title));
}
