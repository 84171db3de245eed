import type { Remote } from 'comlink';
import { childOf, ignore, onAbort } from '../../shared/async.ts';
import { ThroughlineError } from '../../shared/errors.ts';
import {
  toResult,
  type Commands,
  type Place,
  type Result,
  type TabApi,
  type Topic,
} from '../../shared/protocol.ts';
import type { Account } from '../account/account.ts';
import type { Engine } from '../account/engine.ts';
import type { Store } from '../account/store.ts';
import type { View } from '../session/view.ts';
import { runCommand, type CommandContext } from './commands.ts';
import { Feed } from './feed.ts';

export type TabContext = Pick<CommandContext, 'account' | 'askFirst' | 'describe' | 'signOut'> & {
  /** Aborts when the tab leaves, dies or is sent away. */
  readonly signal: AbortSignal;
  readonly frame?: () => Promise<void>;
};

/** A tab that has shown no list and no session for this long may have been on a login screen. */
const AWAY_MS = 1000;

/** What the worker holds for one attached tab. All of it is released when the tab goes. */
export class Tab {
  readonly id: string;
  readonly remote: Remote<TabApi>;
  inView = false;
  readonly #feed: Feed;
  readonly #context: TabContext;
  readonly #account: Account;
  readonly #topics = new Map<number, Topic>();
  readonly #views = new Map<number, View>();
  readonly #calls = new Map<number, AbortController>();
  /** What showed when the tab attached. A call that names no identity is for this one. */
  readonly #firstStore: Store;
  /** The one that its views are on. */
  #engine: Engine;
  /** Since when it has been subscribed to nothing but the status. */
  #awaySince: number | undefined;
  readonly #searches: { search?: AbortController; searchHost?: AbortController } = {};

  constructor(id: string, remote: Remote<TabApi>, context: TabContext) {
    const { account, signal } = context;
    this.id = id;
    this.remote = remote;
    this.#context = context;
    this.#account = account;
    this.#awaySince = account.context.runtime.now();
    this.#engine = account.engine;
    this.#firstStore = account.engine.store;
    const feeding = childOf(signal);
    const stopListening = onAbort(account.signal, () => feeding.abort());
    const { deliver } = remote;
    this.#feed = new Feed((batch) => deliver(batch), feeding.signal, context.frame);
    onAbort(signal, () => {
      stopListening();
      // Not `aborted`, which would say that the user has called them off.
      const left = new ThroughlineError('worker-lost', 'The tab has left.');
      for (const call of this.#calls.values()) call.abort(left);
      for (const subscription of Array.from(this.#views.keys())) this.unsubscribe(subscription);
      account.engine.list.save();
    });
  }

  get sessionIds(): string[] {
    return Array.from(this.#topics.values()).flatMap((topic) =>
      topic.type === 'session' ? topic.id : [],
    );
  }

  touch(type: 'status' | 'sessions'): void {
    for (const [subscription, topic] of this.#topics)
      if (topic.type === type) this.#feed.touch(subscription);
  }

  /** If another identity shows, the tab's windows move to its sessions of the same ids. */
  identityChanged(): void {
    const moved = this.#engine !== this.#account.engine;
    this.#engine = this.#account.engine;
    for (const [subscription, topic] of this.#topics) {
      if (moved && topic.type === 'session') this.#openView(subscription, topic.id);
      this.#feed.touch(subscription);
    }
  }

  subscribe(subscription: number, topic: Topic): void {
    const account = this.#account;
    if (account.signal.aborted) return;
    if (topic.type !== 'status') this.#noteReturn();
    this.#topics.set(subscription, topic);
    if (topic.type === 'session') this.#openView(subscription, topic.id, topic.place);
    this.#feed.add(subscription, () => {
      if (topic.type === 'session') return this.#views.get(subscription)!.snapshot();
      return topic.type === 'status' ? account.status() : account.engine.listSnapshot();
    });
  }

  unsubscribe(subscription: number): void {
    this.#feed.remove(subscription);
    this.#topics.delete(subscription);
    this.#views.get(subscription)?.close();
    this.#views.delete(subscription);
    const isAway = Array.from(this.#topics.values()).every(({ type }) => type === 'status');
    if (isAway) this.#awaySince ??= this.#account.context.runtime.now();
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
    if (name === 'search' || name === 'searchHost') {
      this.#searches[name]?.abort(new ThroughlineError('aborted', 'A newer search has begun.'));
      this.#searches[name] = running;
    }
    const result = await toResult(() => {
      this.#account.signal.throwIfAborted();
      return runCommand(name, input, {
        ...this.#context,
        store: () => this.#storeOf(identity),
        named: identity !== undefined,
        repeated,
        signal: running.signal,
        view: (id) => this.#viewOf(id),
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

  #noteReturn(): void {
    const { connector, context } = this.#account;
    if (context.runtime.now() - (this.#awaySince ?? Infinity) >= AWAY_MS) connector.checkIdentity();
    this.#awaySince = undefined;
  }

  #openView(subscription: number, id: string, place?: Place): void {
    const view = this.#engine.sessions.open(id).addView({
      changed: () => this.#feed.touch(subscription),
      transient: (value) => this.#feed.transient(subscription, value),
    });
    this.#views.set(subscription, view);
    if (!place) return;
    const applies = (): boolean =>
      place.identity === undefined || place.identity === (this.#account.identity ?? place.identity);
    // If its rows cannot be had, the window shows the newest ones.
    view.resume(place, applies).catch(ignore);
  }

  #viewOf(id: string): View | undefined {
    const found = Array.from(this.#topics).find(
      ([, topic]) => topic.type === 'session' && topic.id === id,
    );
    return found && this.#views.get(found[0]);
  }

  async #storeOf(identity: string | undefined): Promise<Store> {
    return identity === undefined ? this.#firstStore : this.#account.stores.named(identity);
  }
}
