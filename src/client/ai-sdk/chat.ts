import type { AbstractChat, ChatStatus, UIMessage } from 'ai';
import { ignore } from '../../shared/async.ts';
import { hasCode } from '../../shared/errors.ts';
import { realRuntime } from '../../shared/runtime.ts';
import type { SessionSnapshot } from '../../shared/snapshots.ts';
import { beginsMessage, type UIMessage as Message } from '../../shared/ui-messages/index.ts';
import type { Session, Store, Sync } from '../api.ts';
import { Cell } from '../cell.ts';
import { Actions } from './actions.ts';
import { Answers } from './answers.ts';
import { isDeferrable } from './approvals.ts';
import { Errors } from './errors.ts';
import { FileUrls } from './file-urls.ts';
import { type ChatContext, type ChatOptions, checkOptions, checkRequest } from './options.ts';
import { isOnline, unsupported, until } from './options.ts';
import { Outgoing } from './outgoing.ts';
import { PageTools } from './page-tools.ts';
import type { OutgoingMessage } from './prompt.ts';
import { Replies } from './replies.ts';
import { type Activity, activityOf, stillAwaited, turnHasBegun } from './state.ts';
import { View, wholeMessages } from './view.ts';

const FRAME_MS = 16;

export interface ChatSnapshot<Shown extends UIMessage = UIMessage> {
  /** The newest page, any older ones that were loaded, and then the prompts on their way. */
  readonly messages: Shown[];
  readonly status: ChatStatus;
  readonly error: Error | undefined;
  readonly experimental_queuedMessages: Shown[];
  readonly session: SessionSnapshot;
}

/** The AI SDK's chat, on one session. It is open, and calls back, while it has a subscriber. */
export class Chat<Shown extends UIMessage = UIMessage> implements Store<ChatSnapshot<Shown>> {
  readonly id: string;
  /** For what the SDK has no word for, such as discarding a prompt or answering a question. */
  readonly session: Session;
  #options: ChatOptions<Shown>;
  readonly #context: ChatContext;
  readonly #files: FileUrls;
  readonly #view: View;
  readonly #outgoing: Outgoing;
  readonly #answers: Answers;
  readonly #actions: Actions;
  readonly #tools: PageTools;
  readonly #replies: Replies;
  readonly #errors: Errors;
  readonly #shown: Cell<ChatSnapshot<Shown>>;
  #stopWatching: (() => void)[] = [];
  #stopWatchingList: (() => void) | undefined;
  #heard: SessionSnapshot | undefined;
  #awaited: string | undefined;
  #activity: Activity;
  #pieceShownAt = -Infinity;
  #isPieceDue = false;
  #pagedAt: string | undefined;

  /** Without an id it is a new chat. */
  constructor(sync: Sync, id?: string, options: ChatOptions<Shown> = {}) {
    this.id = id ?? options.id ?? options.generateId?.() ?? realRuntime.uuid();
    checkOptions(this.id, options);
    this.#options = options;
    this.session = sync.session(this.id);
    const context: ChatContext = {
      sync,
      session: this.session,
      options: () => this.#options as unknown as ChatOptions,
      messages: () => this.messages as Message[],
      subscribe: this.subscribe,
      changed: this.#changed,
      fail: this.#fail,
    };
    this.#context = context;
    this.#files = new FileUrls(this.session, () => this.#publish());
    const view = (this.#view = new View(
      context,
      this.#files,
      (options.messages ?? []) as Message[],
    ));
    const outgoing = (this.#outgoing = new Outgoing(context, this.#files));
    const answers = (this.#answers = new Answers(context));
    this.#tools = new PageTools(context);
    this.#errors = new Errors(context);
    this.#replies = new Replies(context, {
      activity: () => this.#activity,
      error: () => this.error,
      replyId: () => outgoing.replyId,
      finished: (wentWell) => this.#actions.afterReply(wentWell),
    });
    this.#actions = new Actions(context, { view, outgoing, answers, replies: this.#replies });
    this.#shown = new Cell(this.#read(), (watched) => this.#watch(watched));
  }

  readonly subscribe = (listener: () => void): (() => void) => this.#shown.subscribe(listener);

  /** What subscribers were last told of. The getters below may be a piece ahead of it. */
  readonly getSnapshot = (): ChatSnapshot<Shown> => {
    if (!this.#shown.watched) this.#publish();
    return this.#shown.value;
  };

  /** Replaces them all. `messages` counts only at the start. */
  setOptions(options: ChatOptions<Shown>): void {
    checkOptions(this.id, options);
    this.#options = options;
  }

  get initialMessages(): Shown[] {
    return this.#options.messages ?? [];
  }

  get messages(): Shown[] {
    const { cut } = this.#actions;
    const changes = cut ? [...this.#outgoing.changes, cut] : this.#outgoing.changes;
    return this.#view.read(changes, this.#answers.fillIn) as Shown[];
  }

  set messages(messages: Shown[]) {
    this.#actions.setMessages(messages as Message[]);
    this.#publish();
  }

  get lastMessage(): Shown | undefined {
    return this.messages.at(-1);
  }

  get status(): ChatStatus {
    return this.#activity ?? (this.error ? 'error' : 'ready');
  }

  get error(): Error | undefined {
    return this.#errors.read(!this.#activity);
  }

  get experimental_queuedMessages(): Shown[] {
    return this.getSnapshot().experimental_queuedMessages;
  }

  readonly setMessages = (messages: Shown[] | ((messages: Shown[]) => Shown[])): void => {
    this.messages = typeof messages === 'function' ? messages(this.messages) : messages;
  };

  readonly sendMessage: AbstractChat<Shown>['sendMessage'] = (message, options = {}) =>
    this.#attempt(() =>
      message
        ? this.#actions.send(message as OutgoingMessage, options)
        : this.#actions.goOn(options),
    );

  readonly regenerate: AbstractChat<Shown>['regenerate'] = (options) =>
    this.#attempt(async () => {
      // As the retry after such an error, it must not replace a good reply. The error stays on show.
      if (this.#errors.isObstacle && options?.messageId === undefined && !this.#actions.cut) {
        return this.#context.sync.refresh().catch(ignore);
      }
      await this.#actions.regenerate({ ...options, trigger: 'regenerate-message' });
      this.#errors.undismiss();
    });

  readonly stop = (): Promise<void> =>
    this.#attempt(async () => {
      this.#actions.stopped();
      // A stop names a turn, so one that comes before its prompt's turn has begun must wait for it.
      await this.#outgoing.saved();
      await until(
        this.#context,
        () => this.#activity !== 'submitted' || turnHasBegun(this.session.getSnapshot()),
      );
      const { running, requests } = this.session.getSnapshot();
      if (!running && requests.every(isDeferrable)) return;
      if (running) this.#replies.stopped();
      await this.session.stop();
    });

  /** The worker resumes by itself. This has a chat route look for a running reply at once. */
  readonly resumeStream: AbstractChat<Shown>['resumeStream'] = (options = {}) =>
    this.#attempt(async () => {
      const { sync } = this.#context;
      checkRequest(options);
      if ((options.body ?? options.metadata) !== undefined) {
        throw unsupported('resume with a `body` or `metadata`', 'all tabs share the one stream');
      }
      if (!isOnline(sync) || !sync.status.getSnapshot().supports.messages) return;
      await sync.call('resume', { sessionId: this.id }).catch((error: unknown) => {
        // Any other Host tells of every reply as it runs.
        if (!hasCode(error, 'unsupported')) throw error;
      });
    });

  readonly addToolApprovalResponse: AbstractChat<Shown>['addToolApprovalResponse'] = (approval) =>
    this.#attempt(async () => {
      if (await this.#answers.approve(approval))
        await this.#actions.sendIfWanted({ ...approval.options });
    });

  readonly addToolOutput: AbstractChat<Shown>['addToolOutput'] = (output) =>
    this.#attempt(async () => {
      // In the SDK that is while the reply streams, and its request's `body` is then sent again.
      const again = this.#tools.running.has(output.toolCallId) || !!this.#activity || undefined;
      if (await this.#answers.output(output))
        await this.#actions.sendIfWanted({ ...output.options, again });
    });

  /** @deprecated Use `addToolOutput`. */
  readonly addToolResult = this.addToolOutput;

  readonly experimental_removeQueuedMessage = (id: string): void => {
    const place = this.#view.placeOf(id);
    if (place && !('key' in place)) this.session.discard(place.id).catch(this.#fail);
  };

  readonly experimental_sendQueuedMessageNow = (id: string): Promise<void> =>
    this.#attempt(async () => {
      const index = this.experimental_queuedMessages.findIndex((message) => message.id === id);
      if (index > 0) throw unsupported('send this message first', 'prompts leave in their order');
      if (index === 0) await this.stop();
    });

  /** By default it goes on until a whole message more shows. */
  readonly loadOlder: Session['loadOlder'] = (options) =>
    this.session.loadOlder({ until: (row) => beginsMessage(row), ...options });

  readonly clearError = (): void => {
    this.#errors.clear();
    this.#publish();
  };

  #watch(watched: boolean): void {
    const { sync, session } = this.#context;
    for (const stop of this.#stopWatching.splice(0)) stop();
    if (!watched) {
      this.#stopWatchingList?.();
      this.#stopWatchingList = undefined;
      this.#files.show([]);
      this.#tools.review([]);
      return this.#replies.forget();
    }
    this.#stopWatching = [
      session.subscribe(this.#sessionChanged),
      session.onTransient(this.#hear),
      sync.status.subscribe(() => (this.#files.retry(), this.#changed())),
    ];
    this.#changed();
  }

  readonly #hear: Replies['hear'] = (value) => this.#replies.hear(value);

  /** A piece of a reply, which is most changes, costs no more than this until it is time to show. */
  readonly #sessionChanged = (): void => {
    const [before, now] = [this.#heard, this.session.getSnapshot()];
    this.#heard = now;
    const isPiece =
      this.#activity === 'streaming' &&
      activityOf(now, true, false) === 'streaming' &&
      now.pending === before?.pending &&
      now.phase === before.phase &&
      now.rows[0]?.id === before.rows[0]?.id &&
      now.rows.slice(before.rows.length).every(({ role }) => role !== 'user');
    if (isPiece) this.#showPiece();
    else this.#changed();
  };

  /** The worker paces growing text too, so a piece that comes a frame later must not wait again. */
  #showPiece(): void {
    if (this.#isPieceDue) return;
    const show = (): void => {
      this.#isPieceDue = false;
      this.#pieceShownAt = realRuntime.now();
      if (this.#shown.watched) this.#publish();
    };
    const { throttle = this.#options.experimental_throttle ?? 0 } = this.#options;
    // The clock may have been set back.
    const waitMs = Math.max(throttle, FRAME_MS) - Math.abs(realRuntime.now() - this.#pieceShownAt);
    this.#isPieceDue = true;
    if (waitMs > 0) realRuntime.after(waitMs, show);
    else show();
  }

  readonly #changed = (): void => {
    const session = this.session.getSnapshot();
    const online = isOnline(this.#context.sync);
    const awaited = this.#outgoing.dropShown() ?? this.#awaited;
    this.#awaited = online ? stillAwaited(awaited, session) : undefined;
    const awaits = this.#awaited !== undefined || this.#outgoing.changes.length > 0;
    const wasIdle = !this.#activity;
    this.#activity = activityOf(session, online, awaits);
    if (wasIdle && this.#activity) this.#errors.failure = undefined;
    if (this.#shown.watched) {
      this.#files.show([...session.rows, ...session.pending].flatMap(({ parts }) => parts));
      this.#replies.review();
      this.#tools.review(session.requests);
      this.#completeWindow(session, online);
      // Only the list can tell a new chat from one that is not stored.
      if (session.phase === 'error') {
        this.#stopWatchingList ??= this.#context.sync.sessions.subscribe(this.#changed);
      }
    }
    this.#publish();
  };

  /** Pages up once from each edge, if the window is all within one reply. */
  #completeWindow(session: SessionSnapshot, online: boolean): void {
    if (!session.hasOlder || wholeMessages(session).length > 0) return;
    const at = `${session.rows[0]?.key} ${session.phase} ${online}`;
    if (at === this.#pagedAt) return;
    this.#pagedAt = at;
    // Offline, `error` says what is missing.
    this.loadOlder().catch((error: unknown) => isOnline(this.#context.sync) && this.#fail(error));
  }

  #read(): ChatSnapshot<Shown> {
    const { messages, status, error } = this;
    const queued = this.#view.queued as Shown[];
    const session = this.session.getSnapshot();
    return { messages, status, error, experimental_queuedMessages: queued, session };
  }

  #publish(): void {
    const [before, now] = [this.#shown.value, this.#read()];
    const keys = Object.keys(now) as (keyof ChatSnapshot)[];
    if (keys.some((key) => now[key] !== before[key])) this.#shown.set(now);
    if (this.#shown.watched) this.#errors.tell(this.#replies.arriving);
  }

  readonly #fail = (error: unknown): void => {
    this.#errors.failure = error instanceof Error ? error : new Error(String(error));
    this.#publish();
  };

  /** Components written for the SDK do not catch, so a failure also shows as `error`. */
  async #attempt(action: () => Promise<void>): Promise<void> {
    // A call may outlive its component, and needs the session until it is done.
    const leave = this.subscribe(ignore);
    this.#errors.failure = undefined;
    this.#replies.endIfIdle();
    try {
      await action();
    } catch (error) {
      this.#fail(error);
      throw error;
    } finally {
      this.#publish();
      leave();
    }
  }
}
