import { ignore } from '../../shared/async.ts';
import { fromInfo, ThroughlineError, toInfo } from '../../shared/errors.ts';
import { share } from '../../shared/patch.ts';
import type { SessionSnapshot } from '../../shared/snapshots.ts';
import type { UIMessage } from '../../shared/ui-messages/index.ts';
import type { Session, Store, Sync } from '../api.ts';
import { Cell } from '../cell.ts';
import { callAwaiting, optionFor, type Permission, permissionsIn } from './approvals.ts';
import {
  type OutgoingMessage,
  type RequestOptions,
  toOptions,
  toPrompt,
  unsupported,
} from './prompt.ts';
import {
  activityOf,
  type AwaitedPrompt,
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
  readonly #local = new Cell<Local>({});
  #awaited: AwaitedPrompt | undefined;
  #sending: Promise<unknown> | undefined;
  #last: { inputs: unknown[]; trouble?: Trouble; snapshot: ChatSnapshot } | undefined;

  constructor(sync: Sync, id: string) {
    this.#sync = sync;
    this.session = sync.session(id);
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
    const messages = share(last?.snapshot.messages ?? [], messagesOf(session));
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
      const [prompt, options] = [toPrompt(message), toOptions(request)];
      // As in the SDK, a new message overtakes an unanswered approval. If the stop fails, as it
      // does offline, the approval stays on show and the message waits behind it.
      if (this.#permissions().length > 0) this.session.stop().catch(ignore);
      const sending = this.session.send(prompt, { options }).then(({ id }) => {
        this.#awaited = { id, shown: false };
        this.#local.set({ ...this.#local.value });
      });
      this.#sending = sending.catch(ignore);
      await sending;
    });

  readonly regenerate = (): Promise<void> =>
    this.#attempt(async () => {
      throw unsupported('regenerate', 'a prompt cannot take the place of an earlier one');
    });

  readonly stop = (): Promise<void> =>
    this.#attempt(async () => {
      // A stop names a turn, so one that comes before its prompt's turn has begun must wait for it.
      await this.#sending;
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

function nextChange(store: Store<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const stop = store.subscribe(() => {
      stop();
      resolve();
    });
  });
}
