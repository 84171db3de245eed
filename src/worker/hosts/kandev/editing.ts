// Renaming and deleting. A session is listed under its task, which may have other sessions.

import { ThroughlineError } from '../../../shared/errors.ts';
import { ask, type KandevApi } from './api.ts';
import { Task } from './listing.ts';
import { type KandevSession, sessionsOf } from './sessions.ts';

export async function rename(
  link: KandevApi,
  session: KandevSession,
  title: string,
): Promise<void> {
  const { task, alone } = await placeOf(link, session);
  if (alone) await link.call('task.update', { id: task.id, title });
  // The user edits the whole listed title, of which the task's is shared with the siblings.
  const shared = `${task.title} · `;
  const name = alone ? '' : title.slice(title.startsWith(shared) ? shared.length : 0);
  if (name !== session.name) await link.call('session.rename', { session_id: session.id, name });
}

/** A quick chat goes with its only session. A task on a board stays, with its work. */
export async function remove(link: KandevApi, session: KandevSession): Promise<void> {
  const { task, alone } = await placeOf(link, session);
  const deleting =
    alone && !task.workflow_id
      ? link.call('task.delete', { id: task.id })
      : link.call('session.delete', { session_id: session.id });
  await deleting.catch((error: Error) => {
    const refused = /cannot delete/.test(error.message);
    throw refused ? new ThroughlineError('rejected', error.message) : error;
  });
}

async function placeOf(
  link: KandevApi,
  { task_id }: KandevSession,
): Promise<{ task: Task; alone: boolean }> {
  const [task, sessions] = await Promise.all([
    ask(link, 'task.get', { id: task_id }, Task),
    sessionsOf(link, task_id),
  ]);
  return { task, alone: sessions.length === 1 };
}
