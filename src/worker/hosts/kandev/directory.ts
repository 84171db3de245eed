// The session list: pulls, and Kandev's broadcasts as list events. A broadcast tells only a part of
// a summary, so the rest is remembered here.

import * as v from 'valibot';
import { Bell } from '../../../shared/async.ts';
import { Journal } from '../../../shared/journal.ts';
import type { CreateOptions } from '../../../shared/model.ts';
import type { ListEvent, SessionRef, SessionSummary } from '../../connection/contract.ts';
import { ask, eachFew, type KandevApi, text } from './api.ts';
import { allTasks, firstLine, openingOf, sessionsIn, Task } from './listing.ts';
import { type KandevMessage, titleOf } from './rows.ts';
import { createChat, readSession, type KandevSession } from './sessions.ts';
import { epochMs } from './stamps.ts';

const Broadcast = v.object({
  task_id: v.string(),
  session_id: text,
  title: text,
  workflow_id: text,
  archived_at: text,
  name: v.optional(v.string()),
  new_state: text,
  pending_action: text,
  updated_at: text,
});
type Broadcast = v.InferOutput<typeof Broadcast>;

/** What Kandev calls every chat that was given no title. */
const UNTITLED = 'Quick Chat';

type TaskFacts = Pick<Task, 'title' | 'workflow_id' | 'updated_at' | 'session_count'>;

export class KandevList {
  /** Rings when a session's state changes. */
  readonly changed = new Bell();
  readonly #emit: (event: ListEvent) => void;
  readonly #used: Map<string, string>;
  readonly #tasks = new Map<string, TaskFacts>();
  readonly #sessions = new Map<string, KandevSession>();
  /** The task of each unlisted session heard of. Each costs one pull, not one per broadcast. */
  readonly #unlisted = new Map<string, string>();
  readonly #journal = new Journal<[action: string, Broadcast]>();

  /** `used` has the opening line of each chat that is not blank, and outlives the connection. */
  constructor(emit: (event: ListEvent) => void, used: Map<string, string>) {
    this.#emit = emit;
    this.#used = used;
  }

  /** Adds the address to a session that was opened without one. */
  locate({ id, address }: SessionRef): SessionRef {
    return { id, address: address ?? this.#sessions.get(id)?.task_id };
  }

  get newestFirst(): string[] {
    return [...this.#sessions.values()]
      .sort((a, b) => epochMs(b.updated_at) - epochMs(a.updated_at))
      .map(({ id }) => id);
  }

  isRunning(sessionId: string): boolean {
    return this.#sessions.get(sessionId)?.state === 'RUNNING';
  }

  pull(link: KandevApi): Promise<SessionSummary[]> {
    return this.#read(async () => {
      const found: [Task, KandevSession][] = [];
      const tasks = await allTasks(link);
      await link.peer.confirm();
      await eachFew(tasks, async (task) => {
        for (const session of await sessionsIn(link, task)) {
          const maybeUsed = !task.workflow_id && !this.#used.get(session.id);
          const opening = maybeUsed ? await openingOf(link, session.id) : undefined;
          if (opening !== undefined) this.#use(session.id, opening);
          found.push([task, session]);
        }
      });
      return found;
    });
  }

  async create(link: KandevApi, request: CreateOptions): Promise<SessionSummary> {
    const { task_id, session_id } = await createChat(link, request);
    const [summary] = await this.#read(async () => [
      await Promise.all([
        ask(link, 'task.get', { id: task_id }, Task),
        readSession(link, { id: session_id, address: task_id }),
      ]),
    ]);
    return summary!;
  }

  hear(action: string, payload: unknown): void {
    const { success, output } = v.safeParse(Broadcast, payload);
    if (!success) return;
    this.#journal.record([action, output]);
    for (const event of this.#apply(action, output)) this.#emit(event);
  }

  deleted(id: string): void {
    this.#sessions.delete(id);
    this.#emit({ type: 'deleted', id });
  }

  saw(sessionId: string, message: KandevMessage): void {
    if (message.type !== 'message' || !this.#use(sessionId, firstLine(message))) return;
    const session = this.#sessions.get(sessionId);
    if (session) this.#emit(this.#status(session));
  }

  /** Records that a chat is in use, with its opening line. Returns whether anything changed. */
  #use(sessionId: string, opening: string): boolean {
    const known = this.#used.get(sessionId);
    if (known || known === opening) return false;
    this.#used.set(sessionId, opening);
    return true;
  }

  #read(fetch: () => Promise<[Task, KandevSession][]>): Promise<SessionSummary[]> {
    return this.#journal.read(fetch, (found, broadcasts) => {
      for (const [task, session] of found) {
        this.#tasks.set(task.id, { ...task, session_count: Math.max(1, task.session_count) });
        this.#sessions.set(session.id, session);
      }
      for (const [action, broadcast] of broadcasts) this.#apply(action, broadcast);
      return found.map(([, session]) => this.#summary(this.#sessions.get(session.id) ?? session));
    });
  }

  #apply(action: string, broadcast: Broadcast): ListEvent[] {
    switch (action) {
      case 'task.created':
      case 'task.updated':
        return broadcast.archived_at
          ? this.#dropTask(broadcast.task_id, 'removed')
          : this.#setTask(broadcast, action === 'task.created');
      case 'task.state_changed':
        return this.#tasks.has(broadcast.task_id) ? this.#setTask(broadcast, false) : [];
      case 'task.deleted':
        return this.#dropTask(broadcast.task_id, 'deleted');
      case 'session.state_changed': {
        const { new_state: state, name, updated_at } = broadcast;
        if (state === 'RUNNING') this.#use(broadcast.session_id, '');
        return this.#setSession(broadcast, {
          ...(state && { state }),
          ...(name !== undefined && { name }),
          ...(updated_at && { updated_at }),
        });
      }
      case 'session.pending_action_changed':
        return this.#setSession(broadcast, { pending_action: broadcast.pending_action });
      default:
        return [];
    }
  }

  #setTask({ task_id, title, workflow_id, updated_at }: Broadcast, created: boolean): ListEvent[] {
    const known = this.#tasks.get(task_id);
    const session_count = known?.session_count ?? 0;
    this.#tasks.set(task_id, { title, workflow_id, updated_at, session_count });
    // It has come back from the archive, or its creation was missed.
    if (!known) return created ? [] : [{ type: 'break' }];
    if (known.title === title && known.updated_at === updated_at) return [];
    return this.#sessionsOf(task_id).map((session) => this.#status(session));
  }

  #dropTask(taskId: string, type: 'removed' | 'deleted'): ListEvent[] {
    this.#tasks.delete(taskId);
    for (const { id } of this.#sessionsOf(taskId)) {
      this.#sessions.delete(id);
      this.#unlisted.set(id, taskId);
    }
    // Those that were archived earlier may still have stored history.
    return [...this.#unlisted].filter(([, task]) => task === taskId).map(([id]) => ({ type, id }));
  }

  #setSession(broadcast: Broadcast, fields: Partial<KandevSession>): ListEvent[] {
    const { session_id: id, task_id } = broadcast;
    const known = this.#sessions.get(id);
    if (known) {
      const session = { ...known, ...fields };
      this.#sessions.set(id, session);
      // Every new row repeats what is pending.
      if (fields.pending_action === known.pending_action) return [];
      this.changed.ring();
      return [this.#status(session)];
    }
    const task = this.#tasks.get(task_id);
    if (fields.state === 'CREATED' && task) {
      this.#tasks.set(task_id, { ...task, session_count: task.session_count + 1 });
      const unset = { name: '', state: '', pending_action: '', queue_incarnation_id: '' };
      const session = { id, task_id, ...unset, updated_at: '', ...fields };
      this.#sessions.set(id, session);
      return [{ type: 'added', summary: this.#summary(session) }];
    }
    if (this.#unlisted.has(id)) return [];
    this.#unlisted.set(id, task_id);
    return [{ type: 'break' }];
  }

  #sessionsOf(taskId: string): KandevSession[] {
    return [...this.#sessions.values()].filter(({ task_id }) => task_id === taskId);
  }

  #status(session: KandevSession): ListEvent {
    const { address: _, ...status } = this.#summary(session);
    return { type: 'status', ...status };
  }

  #summary(session: KandevSession): SessionSummary {
    const task = this.#tasks.get(session.task_id);
    const opening = task?.title === UNTITLED && this.#used.get(session.id);
    const title = titleOf(opening || (task?.title ?? ''), session.name);
    const needsAnswer = !!session.pending_action;
    return {
      id: session.id,
      ...(title && { title }),
      // A task on a board has a title and a description before its agent starts.
      blank: !task?.workflow_id && !this.#used.has(session.id),
      // While a turn waits for an answer, Kandev gives the state of an idle session.
      running: session.state === 'RUNNING' || needsAnswer,
      needsAnswer,
      // A pull does not read a task's only session, and its time must be the same in every report.
      updatedAt: epochMs((task && task.session_count <= 1 ? task : session).updated_at),
      address: session.task_id,
    };
  }
}
