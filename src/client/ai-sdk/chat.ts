import { ignore, Queue } from '../../shared/async.ts';
import { fromInfo, ThroughlineError, toInfo } from '../../shared/errors.ts';
import type { JsonObject, Row } from '../../shared/model.ts';
import type { SessionSnapshot } from '../../shared/snapshots.ts';
import { groupByMessage, toUIMessage, type UIMessage } from '../../shared/ui-messages/index.ts';
import type { Session, Store, Sync } from '../api.ts';
import { Cell } from '../cell.ts';
import { callAwaiting, optionFor, type Permission, permissionsIn } from './approvals.ts';
import { share } from '../share.ts';
import { FileUrls } from './file-urls.ts';
import {
  type Draft,
  type OutgoingMessage,
  type RequestOptions,
  toDraft,
  toOptions,
} from './prompt.ts';
import { replacing } from './replacing.ts';
import {
  activityOf,
  type AwaitedPrompt,
  isStuck,
  messagesOf,
  stillAwaited,
  type Trouble,
  troubleOf,
  turnHasBegun,
} from './state.ts';

interface ChatSnapshot {
  readonly messages: UIMessage[];
  readonly status: 'submitted' | 'streaming' | 'ready' | 'error';
  readonly error: Error | undefined;
  readonly session: SessionSnapshot;
}

/** What only this component knows: its last call's failure, and the error that it has cleared. */
interface Local {
  readonly failure?: Trouble;
  readonly dismissed?: string;
}

interface Approval {
  readonly id: string;
  readonly approved: boolean;
  readonly reason?: string;
}

/** One session as the AI SDK's chat: a store of what it shows, and its actions. */
export class Chat implements Store<ChatSnapshot> {
  readonly session: Session;
  readonly #sync: Sync;
  readonly #files: FileUrls;
  readonly #local = new Cell<Local>({}, (watched) => this.#watchFiles(watched));
  /** Reading a file takes time, and a later message must not overtake it. */
  readonly #sends = new Queue();
  #stopWatching: (() => void)[] = [];
  #awaited: AwaitedPrompt | undefined;
  #last: { inputs: unknown[]; trouble?: Trouble; snapshot: ChatSnapshot } | undefined;

  constructor(sync: Sync, id: string) {
    this.#sync = sync;
    this.session = sync.session(id);
    this.#files = new FileUrls(this.session, () => this.#refresh());
  }

  readonly subscribe = (listener: () => void): (() => void) => {
    const stores = [this.session, this.#sync.status, this.#local];
    const stops = stores.map((store) => store.subscribe(listener));
    return () => stops.forEach((stop) => stop());
  };

  readonly getSnapshot = (): ChatSnapshot => {
    const session = this.session.getSnapshot();
    const online = this.#sync.status.getSnapshot().connection === 'online';
    const local = this.#local.value;
    const inputs = [session, online, local];
    const last = this.#last;
    if (last?.inputs.every((input, index) => input === inputs[index])) return last.snapshot;

    this.#awaited = online ? stillAwaited(this.#awaited, session) : undefined;
    const activity = activityOf(session, online, this.#awaited);
    const found = local.failure ?? (activity ? undefined : troubleOf(session));
    const trouble = share(last?.trouble, found?.id === local.dismissed ? undefined : found);
    const error = trouble === last?.trouble ? last?.snapshot.error : trouble && fromInfo(trouble);
    const messages = share(last?.snapshot.messages ?? [], messagesOf(session, this.#files));
    const snapshot = {
      messages,
      status: activity ?? (error ? 'error' : 'ready'),
      error,
      session,
    } as const;
    this.#last = { inputs, trouble, snapshot };
    return snapshot;
  };

  readonly sendMessage = (message?: OutgoingMessage, request?: RequestOptions): Promise<void> =>
    this.#attempt(async () => {
      const options = toOptions(request);
      // Begun at once, because a component may clear its file input as soon as this returns.
      const drafting = toDraft(message, this.#files);
      const editedId = message?.messageId;
      const sending = this.#sends.run(async () => {
        const draft = await drafting;
        if (editedId === undefined) return this.#send(draft, options);
        if (this.#isPending(editedId)) {
          const edit = { edit: draft, options: options ?? {} };
          return replacing(this.session, editedId, () => this.session.retry(editedId, edit));
        }
        const row = this.session.getSnapshot().rows.find((each) => isPrompt(each, editedId));
        if (!row)
          throw new ThroughlineError('invalid', `No user message has the id "${editedId}".`);
        await replacing(this.session, row.id, () => this.#send(draft, options, row));
      });
      await Promise.all([drafting, sending]);
    });

  readonly regenerate = (request: RequestOptions & { messageId?: string } = {}): Promise<void> =>
    this.#attempt(async () => {
      const options = toOptions(request);
      await this.#sends.run(async () => {
        const { messages, session } = this.getSnapshot();
        // Components offer `regenerate` as the retry after an error.
        const id = request.messageId ?? (session.pending.find(isStuck) ?? messages.at(-1))?.id;
        const prompt = session.pending.find((each) => each.id === id);
        if (prompt) {
          // Another body makes it a new prompt, which could run beside one that may have arrived.
          const anew = options && prompt.state !== 'uncertain' && { edit: prompt.parts, options };
          await this.session.retry(prompt.id, { ...anew });
          // It may keep its id, and a second refusal must show though the first was cleared.
          return this.#local.set({});
        }
        const row = await this.#promptBefore(id);
        await replacing(this.session, row.id, () => this.#send(row.parts as Draft, options, row));
      });
    });

  readonly stop = (): Promise<void> =>
    this.#attempt(async () => {
      // A stop names a turn, so one that comes before its prompt's turn has begun must wait for it.
      await this.#sends.run(async () => {});
      while (
        this.getSnapshot().status === 'submitted' &&
        !turnHasBegun(this.session.getSnapshot())
      ) {
        await nextChange(this);
      }
      const { running, requests } = this.session.getSnapshot();
      if (running || requests.length > 0) await this.session.stop();
    });

  readonly addToolApprovalResponse = ({ id, approved, reason }: Approval): Promise<void> =>
    this.#attempt(async () => {
      const request = await this.#requestFor(id);
      const answer = {
        type: 'permission',
        optionId: optionFor(request, approved),
        reason,
      } as const;
      await this.session.answer(request.id, answer);
    });

  readonly loadOlder: Session['loadOlder'] = (options) => this.session.loadOlder(options);

  readonly clearError = (): void => {
    this.#local.set({ dismissed: troubleOf(this.session.getSnapshot())?.id });
  };

  async #send(draft: Draft, options: JsonObject | undefined, replaced?: Row): Promise<void> {
    // As in the SDK, a new message overtakes an unanswered approval. If the stop fails, as it does
    // offline, the approval stays on show and the message waits behind it.
    if (!replaced && this.#permissions().length > 0) this.session.stop().catch(ignore);
    const { id } = await this.session.send(draft, { options, replaces: replaced?.id });
    this.#awaited = { id, shown: false };
    this.#refresh();
  }

  /** The row of this message if it is a prompt, or else of the prompt that it answers. */
  async #promptBefore(messageId: string | undefined): Promise<Row> {
    const groups = groupByMessage(this.session.getSnapshot().rows);
    const first = groups.findLast((group) => toUIMessage(group).id === messageId)?.[0];
    const isEarlierPrompt = (row: Row): boolean =>
      first !== undefined && row.role === 'user' && row.key <= first.key;
    const find = (): Row | undefined => this.session.getSnapshot().rows.findLast(isEarlierPrompt);
    // A long reply can fill the window.
    if (first && !find()) await this.session.loadOlder({ until: isEarlierPrompt });
    const row = find();
    if (!row) throw new ThroughlineError('invalid', 'There is no prompt to answer again.');
    return row;
  }

  #isPending(messageId: string): boolean {
    return this.session.getSnapshot().pending.some(({ id }) => id === messageId);
  }

  #watchFiles(watched: boolean): void {
    const show = (): void => {
      const { rows, pending } = this.session.getSnapshot();
      this.#files.show(watched ? [...rows, ...pending].flatMap(({ parts }) => parts) : []);
    };
    const retry = (): void => this.#files.retry();
    for (const stop of this.#stopWatching) stop();
    this.#stopWatching = watched
      ? [this.session.subscribe(show), this.#sync.status.subscribe(retry)]
      : [];
    show();
  }

  #refresh(): void {
    this.#local.set({ ...this.#local.value });
  }

  /** A call shows that it needs approval a moment before its agent is ready for the answer. */
  async #requestFor(approvalId: string): Promise<Permission> {
    for (;;) {
      const { messages, session } = this.getSnapshot();
      const call = callAwaiting(messages, approvalId);
      const request = this.#permissions().find(
        ({ id, toolId }) => id === approvalId || (call && toolId === call.toolCallId),
      );
      if (request) return request;
      if (!call || !session.running) {
        throw new ThroughlineError('not-pending', 'The agent does not wait for this approval.');
      }
      await nextChange(this);
    }
  }

  #permissions(): Permission[] {
    return permissionsIn(this.session.getSnapshot().requests);
  }

  /** Components written for the SDK do not catch, so a failure also shows as `error`. */
  async #attempt(action: () => Promise<void>): Promise<void> {
    const { failure, dismissed } = this.#local.value;
    if (failure) this.#local.set({ dismissed });
    try {
      await action();
    } catch (error) {
      this.#local.set({ dismissed, failure: { id: 'call', ...toInfo(error) } });
      throw error;
    }
  }
}

function isPrompt(row: Row, messageId: string): boolean {
  return row.role === 'user' && toUIMessage([row]).id === messageId;
}

function nextChange(store: Store<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const stop = store.subscribe(() => {
      stop();
      resolve();
    });
  });
}
