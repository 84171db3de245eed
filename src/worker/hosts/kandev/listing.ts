// Kandev has no flat list of sessions: they belong to tasks, and tasks to workspaces.

import * as v from 'valibot';
import { ThroughlineError } from '../../../shared/errors.ts';
import { parse } from '../../../shared/wire/http.ts';
import { oldest } from './history.ts';
import { type KandevApi, listOf, text } from './api.ts';
import type { KandevMessage } from './rows.ts';
import { type KandevSession, sessionsOf, workspacesOf } from './sessions.ts';

export const Task = v.object({
  id: v.string(),
  title: text,
  updated_at: text,
  session_count: v.fallback(v.number(), 0),
  primary_session_id: text,
  primary_session_state: text,
  primary_session_pending_action: text,
  workflow_id: text,
});
export type Task = v.InferOutput<typeof Task>;
const Tasks = v.object({ tasks: listOf(Task), total: v.number() });

const PAGE_TASKS = 100;
const PASSES = 3;
/** More than the rows with which an agent announces its start. */
const FIRST_ROWS = 5;

export async function allTasks(link: KandevApi): Promise<Task[]> {
  const workspaces = await workspacesOf(link);
  return (await Promise.all(workspaces.map(({ id }) => tasksIn(link, id)))).flat();
}

/** Pages are offsets, so a task that comes or goes in between can hide another: then start over. */
async function tasksIn(link: KandevApi, workspaceId: string): Promise<Task[]> {
  const query = `include_ephemeral=true&sort=created_asc&page_size=${PAGE_TASKS}`;
  const path = `/workspaces/${encodeURIComponent(workspaceId)}/tasks?${query}`;
  for (let pass = 0; pass < PASSES; pass++) {
    const found = new Map<string, Task>();
    for (let page = 1, before = 0; ; page++) {
      const { tasks, total } = parse(Tasks, await link.http(`${path}&page=${page}`), 'task list');
      if (total < before) break;
      before = total;
      for (const task of tasks) found.set(task.id, task);
      if (page * PAGE_TASKS < total) continue;
      if (found.size >= total || page === 1) return [...found.values()];
      break;
    }
  }
  throw new ThroughlineError('host-error', 'Kandev’s tasks kept changing while they were listed.');
}

/** A task tells enough about its only session. */
export async function sessionsIn(link: KandevApi, task: Task): Promise<KandevSession[]> {
  if (task.session_count === 0) return [];
  if (task.session_count > 1 || !task.primary_session_id) return sessionsOf(link, task.id);
  return [
    {
      id: task.primary_session_id,
      task_id: task.id,
      name: '',
      state: task.primary_session_state,
      pending_action: task.primary_session_pending_action,
      queue_incarnation_id: '',
      updated_at: task.updated_at,
    },
  ];
}

/**
 * The first line of a chat's first prompt, which is empty if it began otherwise, or undefined if
 * the chat is unused. Kandev does not say which chats are, so their rows are asked.
 */
export async function openingOf(link: KandevApi, sessionId: string): Promise<string | undefined> {
  const { messages, more } = await oldest(link, sessionId, FIRST_ROWS);
  const first = messages.find(({ type }) => type === 'message');
  return first ? firstLine(first) : more ? '' : undefined;
}

export function firstLine({ author_type, content }: KandevMessage): string {
  return (author_type === 'user' && content?.match(/.{1,80}/u)?.[0]) || '';
}
