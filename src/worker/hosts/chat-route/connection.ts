import { childOf, ignore } from '../../../shared/async.ts';
import { hasCode, ThroughlineError } from '../../../shared/errors.ts';
import type { JsonObject } from '../../../shared/model.ts';
import type { Runtime } from '../../../shared/runtime.ts';
import type { Adapter, HostConnection, HostListener } from '../../connection/contract.ts';
import { misshapen, readUser } from './backend.ts';
import { Chat } from './chat.ts';
import { Directory } from './directory.ts';
import { Link } from './link.ts';
import type { Settings } from './options.ts';
import { Runner } from './runner.ts';
import { search } from './search.ts';
import { Sender } from './sender.ts';
import { isStreaming, replyOf } from './turns.ts';

interface Held {
  readonly chat: Chat;
  readonly runner: Runner;
  readonly sender: Sender;
}

export function adapterFor(settings: Settings, runtime: Runtime): Adapter {
  let chats: UserChats | undefined;
  return {
    clientSessionIds: true,
    provisionalRows: true,
    pollEveryMs: settings.pollEveryMs,
    async connect(listener, signal) {
      const user = await (chats?.reconnect(signal) ?? readUser(settings, signal));
      if (chats?.link.user !== user) chats = new UserChats(new Link(settings, runtime, user));
      return chats.connect(listener, signal);
    },
  };
}

/** One user's chats. It outlives a connection, since a reply's stream may. */
class UserChats {
  readonly link: Link;
  readonly #directory: Directory;
  readonly #held = new Map<string, Held>();
  #polls = 0;
  /** Whether the server turned the last attempt to connect away, as it may every further one. */
  #isRefused = false;

  constructor(link: Link) {
    this.link = link;
    this.#directory = new Directory(link, (id) => {
      const chat = this.#held.get(id)?.chat;
      const isOlder = chat && chat.reading.askedAt < this.#directory.reading.askedAt;
      if (isOlder && chat.transcript.isFollowed) void chat.poll();
    });
  }

  /** Resolves who is signed in. The chats that were open are read beside that, for their prompts. */
  async reconnect(signal: AbortSignal): Promise<string> {
    const { link } = this;
    const attempt = childOf(signal);
    link.attach({ list: ignore, closed: ignore, progress: ignore }, attempt.signal);
    this.#outdate();
    if (!this.#isRefused) for (const { chat } of this.#held.values()) chat.readAhead();
    const user = await link.identify().catch((error: unknown) => {
      this.#isRefused = !hasCode(error, 'offline');
      throw error;
    });
    this.#isRefused = false;
    if (user !== link.user) attempt.abort();
    return user;
  }

  connect(listener: HostListener, signal: AbortSignal): HostConnection {
    const { link } = this;
    const { settings } = link;
    const directory = this.#directory;
    link.attach(listener, signal);
    // The first `looking` comes with connecting, and is no return to view. If there was one while
    // the connection opened, the engine has asked `identify` before it.
    let hasJustOpened = true;

    return {
      identity: link.user,
      takesFiles: true,
      takesMessages: true,
      replaces: true,
      identify() {
        hasJustOpened = false;
        return link.identify();
      },
      looking: (inView) => {
        const hasReturned = inView && !hasJustOpened;
        hasJustOpened = false;
        if (!hasReturned) return;
        this.#outdate();
        for (const chat of this.#followed()) void chat.poll();
      },
      probe: () => this.#poll(),
      async list() {
        await directory.reading.refresh();
        return directory.summaries();
      },
      create: async ({ id = link.runtime.uuid(), title, options }) => {
        if (settings.create && !directory.isListed(id)) {
          await link.change('create', { id, title, options });
        }
        if (options?.new === true) this.#hold(id).chat.assumeNew();
        directory.begin(id, title);
        return directory.summary(id)!;
      },
      follow: ({ id }, hear, following, stored = []) =>
        this.#hold(id).chat.follow(hear, following, stored),
      // The whole history has been read anyway. As one page it has no seam at which a change by
      // another device could leave a hole.
      page: async ({ id }, { cursor }) => {
        if (cursor !== undefined) throw new ThroughlineError('bad-cursor', 'A chat is one page.');
        return { rows: this.#hold(id).chat.transcript.rows };
      },
      requests: async ({ id }) => this.#hold(id).chat.transcript.requests,
      route: ({ id }) => this.#hold(id).sender.route(),
      send: ({ id }, prompt, route, files) => this.#hold(id).sender.send(prompt, route, files),
      lookup: ({ id }, prompt, route) => this.#hold(id).sender.lookup(prompt, route),
      answer: ({ id }, requestId, answer) => this.#hold(id).sender.answer(requestId, answer),
      stop: ({ id }) => this.#stop(id),
      call: (method, params) => this.#call(method, Object(params) as JsonObject),
      rename: settings.rename && (({ id }, title) => this.#rename(id, title)),
      delete: settings.delete && (({ id }) => this.#delete(id)),
      upload:
        settings.upload &&
        (async ({ id }, { name, mediaType: type }, data, transfer) => {
          this.#hold(id).sender.noteWait();
          const file = new File([data], name, { type });
          const url = await link.change('upload', { id, file }, transfer.signal);
          if (typeof url === 'string' && url !== '') return url;
          throw new ThroughlineError('rejected', misshapen('upload()', 'a URL', url).message);
        }),
      search:
        settings.search &&
        ((request, wanted) =>
          search(link, request, (id) => this.#held.get(id)?.chat.turns ?? [], wanted)),
    };
  }

  #hold(id: string): Held {
    let held = this.#held.get(id);
    if (held) return held;
    const chat = new Chat(id, this.link, this.#directory, () => runner.review());
    const runner = new Runner(chat);
    this.#held.set(id, (held = { chat, runner, sender: new Sender(chat, runner) }));
    return held;
  }

  #followed(): Chat[] {
    const chats = Array.from(this.#held.values(), ({ chat }) => chat);
    return chats.filter(({ transcript }) => transcript.isFollowed);
  }

  /** Another device may have written while nobody looked, so nothing is posted before a new read. */
  #outdate(): void {
    this.link.doubt();
    this.#directory.reading.outdate();
    for (const { chat } of this.#held.values()) chat.reading.outdate();
  }

  /** Three requests, however many chats are open: many lists do not show that a chat has changed. */
  async #poll(): Promise<void> {
    for (const [id, { chat, runner }] of this.#held) {
      const isNeeded = chat.isInUse || runner.isBusy || chat.turns.some(({ unsaved }) => unsaved);
      if (!isNeeded) this.#held.delete(id);
    }
    const followed = this.#followed();
    // After a break the engine pulls the list itself, and shows the error.
    this.#directory.reading.refresh().catch(() => this.link.tell({ type: 'break' }));
    void followed[this.#polls++ % followed.length]?.poll();
    await this.link.confirm();
  }

  async #stop(id: string): Promise<void> {
    const { chat, runner } = this.#hold(id);
    const onlyWaits = chat.transcript.requests.length > 0;
    const message = replyOf(chat.turns.find(isStreaming) ?? chat.turns.at(-1));
    const asks = this.link.settings.stop && !onlyWaits;
    const atServer = asks
      ? this.link.change('stop', { id, message: structuredClone(message) })
      : undefined;
    runner.stop(atServer);
    await atServer;
  }

  async #rename(id: string, title: string): Promise<void> {
    const directory = this.#directory;
    const held = this.#held.get(id);
    if (!directory.isListed(id) && (held?.runner.isBusy || held?.chat.awaitsSave)) {
      throw new ThroughlineError('busy', 'The server has yet to save this chat.');
    }
    await this.link.confirm();
    await this.link.change('rename', { id, title });
    // The title has been changed either way, and the next poll shows it.
    await directory.reading.renew().catch(ignore);
  }

  async #delete(id: string): Promise<void> {
    const { chat, runner } = this.#hold(id);
    // A turn that went on would save the chat again.
    if (runner.isBusy) await this.#stop(id).catch(ignore);
    await this.link.confirm();
    await this.link.change('delete', { id }).catch((error: unknown) => {
      if (!hasCode(error, 'gone')) throw error;
    });
    chat.reading.outdate();
    chat.erase();
  }

  async #call(method: string, { sessionId }: JsonObject): Promise<undefined> {
    if (method !== 'resume' || typeof sessionId !== 'string') {
      throw new ThroughlineError('unsupported', 'The only call is "resume", with a `sessionId`.');
    }
    const { chat, runner } = this.#hold(sessionId);
    await chat.reading.refresh();
    await runner.resume(true);
  }
}
