// Kandev drops frames on a healthy socket. Each change to a conversation names the revision that
// it builds on, which is how a loss shows.

import * as v from 'valibot';
import { listOf, text } from './api.ts';

export const ConversationChange = v.object({
  epoch: text,
  base_revision: text,
  revision: text,
  reset: v.optional(v.boolean()),
  terminal: v.optional(v.boolean()),
  operations: listOf(
    v.object({
      kind: text,
      entity: text,
      id: text,
      message: v.optional(v.unknown()),
      turn: v.nullish(v.object({ completed_at: text })),
    }),
  ),
});
export type ConversationChange = v.InferOutput<typeof ConversationChange>;

export interface RevisionPosition {
  readonly epoch: string;
  readonly revision: string;
}

/**
 * `known`: nothing new. `next`: its operations follow on. `reset`: Kandev changed rows without
 * saying which, as it routinely does. `lost`: frames went missing. `ended`: the subscription is over.
 */
export type Verdict = 'known' | 'next' | 'reset' | 'lost' | 'ended';

export function judge(at: RevisionPosition, change: ConversationChange): Verdict {
  if (change.terminal) return 'ended';
  if (change.reset) return 'reset';
  const numbered = [at.revision, change.revision].every((revision) => /^\d+$/.test(revision));
  if (change.epoch !== at.epoch || !numbered) return 'lost';
  if (BigInt(change.revision) <= BigInt(at.revision)) return 'known';
  // Kandev's periodic check has no operations. If its revision is ahead of ours, frames were lost.
  return change.base_revision === at.revision && change.operations.length > 0 ? 'next' : 'lost';
}
