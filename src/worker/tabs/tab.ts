import type { Remote } from 'comlink';
import { childOf, onAbort } from '../../shared/async.ts';
import {
  toResult,
  type Commands,
  type Result,
  type TabApi,
  type Topic,
} from '../../shared/protocol.ts';
import type { Engine } from '../engine/engine.ts';
import { OpenSession } from '../engine/open-session.ts';
import { runCommand, type CommandContext } from './commands.ts';
import { Feed } from './feed.ts';

export type TabContext = Pick<CommandContext, 'engine' | 'askFirst' | 'describe' | 'signOut'> & {
  /** Aborts when the tab leaves, dies or is sent away. */
  readonly signal: AbortSignal;
};

/** What the worker holds for one attached tab. All of it is released when the tab goes. */
export class Tab {
  readonly id: string;
  readonly remote: Remote<TabApi>;
  readonly feed: Feed;
  readonly #context: TabContext;
  readonly #engine: Engine;
  readonly #sessions = new Map<number, OpenSession>();
  readonly #calls = new Map<number, AbortController>();

  constructor(id: string, remote: Remote<TabApi>, context: TabContext) {
    this.id = id;
    this.remote = remote;
    this.#context = context;
    this.#engine = context.engine;
    const feeding = childOf(context.signal);
    const stopListening = onAbort(context.engine.signal, () => feeding.abort());
    const { deliver } = remote;
    this.feed = new Feed((batch) => deliver(batch), feeding.signal);
    onAbort(context.signal, () => {
      stopListening();
      for (const subscription of Array.from(this.#sessions.keys())) this.unsubscribe(subscription);
      this.#engine.list.save();
    });
  }

  get sessionIds(): string[] {
    return Array.from(this.#sessions.values(), ({ id }) => id);
  }

  subscribe(subscription: number, topic: Topic): void {
    const engine = this.#engine;
    if (engine.signal.aborted) return;
    if (topic.type === 'status') return this.feed.add(subscription, () => engine.status());
    if (topic.type === 'sessions') return this.feed.add(subscription, () => engine.sessions());
    const session = new OpenSession(engine, topic.id, topic.from);
    this.#sessions.set(subscription, session);
    this.feed.add(subscription, () => session.view(), topic.id);
  }

  unsubscribe(subscription: number): void {
    this.feed.remove(subscription);
    this.#sessions.get(subscription)?.close();
    this.#sessions.delete(subscription);
  }

  async run(call: number, name: keyof Commands, input: unknown): Promise<Result<unknown>> {
    const running = childOf(this.#context.signal);
    this.#calls.set(call, running);
    const result = await toResult(() => {
      this.#engine.signal.throwIfAborted();
      return runCommand(name, input, {
        ...this.#context,
        signal: running.signal,
        opened: (id) => Array.from(this.#sessions.values()).find((session) => session.id === id),
      });
    });
    this.#calls.delete(call);
    running.abort();
    await this.feed.flushed();
    return result;
  }

  cancel(call: number): void {
    this.#calls.get(call)?.abort();
  }

  wake(): void {
    this.#engine.wake();
    for (const session of this.#sessions.values()) session.repair();
  }
}
