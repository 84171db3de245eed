// Kandev's queue of prompts, one per session.

import * as v from 'valibot';
import { ask, type KandevApi, listOf } from './api.ts';
import type { KandevSession } from './sessions.ts';

const KandevQueue = v.object({
  entries: listOf(v.unknown()),
  max: v.number(),
  auto_run: v.boolean(),
  auto_merge_enabled: v.optional(v.boolean()),
});
export type KandevQueue = v.InferOutput<typeof KandevQueue>;

export function readQueue(link: KandevApi, session: KandevSession): Promise<KandevQueue> {
  return ask(link, 'message.queue.get', idsOf(session), KandevQueue);
}

export async function runQueue(link: KandevApi, session: KandevSession): Promise<void> {
  await link.call('message.queue.auto_run.set', { ...idsOf(session), enabled: true });
}

/** Resolves false if the entry has left the queue meanwhile. */
export function removeFromQueue(
  link: KandevApi,
  session: KandevSession,
  entryId: string,
): Promise<boolean> {
  return link.call('message.queue.remove', { ...idsOf(session), entry_id: entryId }).then(
    () => true,
    (error: Error) => {
      if (!/no longer pending/.test(error.message)) throw error;
      return false;
    },
  );
}

/** A queue moves when a turn ends, so after a crash of Kandev it stands still until it is asked. */
export async function wakeQueue(
  link: KandevApi,
  session: KandevSession,
  queue: KandevQueue,
): Promise<void> {
  const idle = session.state === 'WAITING_FOR_INPUT' && !session.pending_action;
  if (idle && queue.auto_run && queue.entries.length > 0) await runQueue(link, session);
}

function idsOf({ id, task_id, queue_incarnation_id }: KandevSession) {
  return { task_id, session_id: id, session_incarnation_id: queue_incarnation_id };
}
