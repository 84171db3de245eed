// Which way a prompt takes. Kandev accepts prompts at moments when it cannot keep its promise:
// - a direct one, while another is about to start, is stored and never run;
// - a direct one, while a question waits, is stored and then fails;
// - queued ones, while a permission request waits, can change places;
// - a queued one is merged into the one before it, unless the user has turned that off.
// At those moments the prompt waits in the outbox.

import type { KandevQueue } from './queue.ts';
import type { KandevMessage } from './rows.ts';
import type { KandevSession } from './sessions.ts';

export interface Situation {
  readonly session: Pick<KandevSession, 'state' | 'pending_action'>;
  readonly queue: KandevQueue;
  /** The newest first. */
  readonly messages: readonly KandevMessage[];
  /** A prompt that we queued has no row yet. On its way out of the queue it shows nowhere. */
  readonly dequeuing: boolean;
}

/** `starting` is a `wait` that may never end, since a crash leaves the same picture. */
export function chooseRoute(now: Situation): 'direct' | 'queue' | 'wait' | 'starting' {
  const { session, queue } = now;
  const queued = queue.entries.length;
  if (session.pending_action) return 'wait';
  if (session.state === 'RUNNING') {
    const hasRoom = queue.max <= 0 || queued < queue.max;
    const staysApart = queued === 0 || !queue.auto_merge_enabled;
    return queue.auto_run && hasRoom && staysApart ? 'queue' : 'wait';
  }
  const unanswered = now.messages.find((message) => !isStartup(message))?.author_type === 'user';
  if (!unanswered && !now.dequeuing && !(queue.auto_run && queued > 0)) return 'direct';
  return session.state === 'STARTING' ? 'wait' : 'starting';
}

function isStartup({ type, metadata }: KandevMessage): boolean {
  return type === 'script_execution' || (type === 'status' && !metadata.cancelled);
}
