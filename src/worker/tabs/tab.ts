import type { Remote } from 'comlink';
import { childOf, onAbort } from '../../shared/async.ts';
import { ThroughlineError } from '../../shared/errors.ts';
import {
  toResult,
  type Commands,
  type Result,
  type TabApi,
  type Topic,
} from '../../shared/protocol.ts';
import type { Change } from '../context.ts';
import type { Account } from '../account/account.ts';
import { Reading } from '../session/snapshot.ts';
import { runCommand, type CommandContext } from './commands.ts';
import { Feed } from './feed.ts';

export type TabContext = Pick<CommandContext, 'account' | 'askFirst' | 'describe' | 'signOut'> & {
  /** Aborts when the tab leaves, dies or is sent away. */
  readonly signal: AbortSignal;
};

/** What the worker holds for one attached tab. All of it is released when the tab goes. */
export class Tab {
  readonly id: string;
  readonly remote: Remote<TabApi>;
  inView = false;
  readonly #feed: Feed;
  readonly #context: TabContext;
  readonly #account: Account;
  readonly #readings = new Map<number, Reading>();
  readonly #calls = new Map<number, AbortController>();
  /**
   * The first identity that this tab could have shown. A call that names no identity is for this
   * one.
   */
  #firstIdentity: string | undefined;
  #searching: AbortController | undefined;

  constructor(id: string, remote: Remote<TabApi>, context: TabContext) {
    const { account, signal } = context;
    this.id = id;
    this.remote = remote;
    this.#context = context;
    this.#account = account;
    this.#firstIdentity = account.identity;
    const feeding = childOf(signal);
    const stopListening = onAbort(account.signal, () => feeding.abort());
    const { deliver } = remote;
    this.#feed = new Feed((batch) => deliver(batch), feeding.signal);
    onAbort(signal, () => {
      stopListening();
      // Not `aborted`, which would say that the user has called them off.
      const left = new ThroughlineError('worker-lost', 'The tab has left.');
      for (const call of this.#calls.values()) call.abort(left);
      for (const subscription of Array.from(this.#readings.keys())) this.unsubscribe(subscription);
      account.engine.list.save();
    });
  }

  get sessionIds(): string[] {
    return Array.from(this.#readings.values(), ({ id }) => id);
  }

  hear(change: Change): void {
    if (change.type === 'identity') {
      const { engine, identity } = this.#account;
      this.#firstIdentity ??= identity;
      for (const [subscription, reading] of this.#readings) {
        if (reading.engine === engine) continue;
        this.#readings.set(subscription, new Reading(this.#account, reading.id));
      }
    }
    this.#feed.hear(change);
  }

  subscribe(subscription: number, topic: Topic): void {
    const account = this.#account;
    if (account.signal.aborted) return;
    if (topic.type === 'session') {
      this.#readings.set(subscription, new Reading(account, topic.id, topic.place));
    }
    this.#feed.add(subscription, topic, () => {
      if (topic.type === 'session') return this.#readings.get(subscription)!.snapshot();
      return topic.type === 'status' ? account.status() : account.engine.listSnapshot();
    });
  }

  unsubscribe(subscription: number): void {
    this.#feed.remove(subscription);
    this.#readings.get(subscription)?.close();
    this.#readings.delete(subscription);
  }

  async run(
    call: number,
    name: keyof Commands,
    input: unknown,
    identity: string | undefined,
    repeated = false,
  ): Promise<Result<unknown>> {
    const running = new AbortController();
    this.#calls.set(call, running);
    if (name === 'search') {
      this.#searching?.abort(new ThroughlineError('aborted', 'A newer search has begun.'));
      this.#searching = running;
    }
    const result = await toResult(() => {
      this.#account.signal.throwIfAborted();
      return runCommand(name, input, {
        ...this.#context,
        identity: identity ?? this.#firstIdentity,
        repeated,
        repeatedBlind: repeated && identity === undefined,
        signal: running.signal,
        tabSignal: this.#context.signal,
        reading: (id) => Array.from(this.#readings.values()).find((reading) => reading.id === id),
      });
    });
    this.#calls.delete(call);
    await this.#feed.flushed();
    return result;
  }

  cancel(call: number): void {
    this.#calls.get(call)?.abort();
  }

  wake(): void {
    this.#account.engine.wake();
  }
}
