// Which way a prompt takes. Kandev accepts prompts at moments when it cannot keep its promise:
// - a direct one, while another is about to start, is stored and never run;
// - queued ones, while a permission request waits, can change places;
// - a queued one is merged into the one before it, unless the user has turned that off.
// At those moments the prompt takes the route `wait`, and stays in the outbox.

import * as v from 'valibot';
import { listOf } from './link.ts';
import type { Message } from './rows.ts';
import type { Session } from './sessions.ts';

export const Queue = v.object({
  entries: listOf(v.unknown()),
  max: v.number(),
  auto_run: v.boolean(),
  auto_merge_enabled: v.optional(v.boolean()),
});
export type Queue = v.InferOutput<typeof Queue>;

export interface Situation {
  readonly session: Pick<Session, 'state' | 'pending_action'>;
  readonly queue: Queue;
  /** The newest first. */
  readonly messages: readonly Message[];
  /** A prompt that we queued has no row yet. On its way out of the queue it shows nowhere. */
  readonly dequeuing: boolean;
}

/** `starting` is a `wait` that may never end, since a crash leaves the same picture. */
export function chooseRoute(now: Situation): 'direct' | 'queue' | 'wait' | 'starting' {
  const { session, queue } = now;
  const queued = queue.entries.length;
  if (session.pending_action === 'permission') return 'wait';
  if (session.state === 'RUNNING') {
    const hasRoom = queue.max <= 0 || queued < queue.max;
    const staysApart = queued === 0 || !queue.auto_merge_enabled;
    return queue.auto_run && hasRoom && staysApart ? 'queue' : 'wait';
  }
  const unanswered = now.messages.find((message) => !isStartup(message))?.author_type === 'user';
  if (!unanswered && !(queue.auto_run && (queued > 0 || now.dequeuing))) return 'direct';
  return session.state === 'STARTING' ? 'wait' : 'starting';
}

function isStartup({ type, metadata }: Message): boolean {
  return type === 'script_execution' || (type === 'status' && !metadata.cancelled);
}
