import { Queue } from '../../shared/async.ts';
import { hasCode, ThroughlineError } from '../../shared/errors.ts';
import type { Answer, Json, PendingRequest } from '../../shared/model.ts';
import { equal } from '../../shared/patch.ts';
import type { UIMessage, UIToolPart } from '../../shared/ui-messages/index.ts';
import { findCall, isDeferrable, isTool, optionFor, type Permission } from './approvals.ts';
import { type ChatContext, checkRequest, isOnline, type RequestOptions } from './options.ts';
import { LAG_MS, unsupported, until } from './options.ts';
import { bodyOf } from './outgoing.ts';

export interface Approval {
  readonly id: string;
  readonly approved: boolean;
  readonly reason?: string;
  readonly options?: RequestOptions;
}

export interface ToolOutput {
  readonly toolCallId: string;
  readonly state?: 'output-available' | 'output-error';
  readonly output?: unknown;
  readonly errorText?: string;
  readonly options?: RequestOptions;
}

interface Given {
  /** The state in which the call waits. */
  readonly open: 'approval-requested' | 'input-available';
  readonly fields: object;
  readonly isFor: (request: PendingRequest) => boolean;
  readonly answerTo: (request: PendingRequest) => Answer;
  taken?: true;
}

/** Gives the Host the page's approvals and tool outputs, and shows each until the Host does. */
export class Answers {
  readonly #chat: ChatContext;
  /** By the id of the call. */
  readonly #given = new Map<string, Given>();
  readonly #queue = new Queue();
  #underWay = 0;
  /** The last answer went to a Host that needs no further request to go on. */
  hostWentOn = false;

  constructor(chat: ChatContext) {
    this.#chat = chat;
  }

  get busy(): boolean {
    return this.#underWay > 0;
  }

  settled(): Promise<void> {
    return this.#queue.run(async () => {});
  }

  /** Both resolve true if it is now for the page to ask the Host to go on. */
  async approve({ id, approved, reason, options = {} }: Approval): Promise<boolean> {
    const call = findCall(this.#chat.messages(), (each) => approvalOf(each)?.id === id);
    // As from the second click of two.
    if (call && approvalOf(call)?.approved === approved) return false;
    if (call?.state !== 'approval-requested') throw notAwaited('approval');
    return this.#give(call.toolCallId, options, {
      open: call.state,
      fields: { state: 'approval-responded', approval: { ...call.approval, approved, reason } },
      isFor: (request) =>
        request.type === 'permission' && (request.id === id || request.toolId === call.toolCallId),
      answerTo: (request) => ({
        type: 'permission',
        optionId: optionFor(request as Permission, approved),
        reason,
      }),
    });
  }

  async output({ toolCallId, state, output, errorText, options = {} }: ToolOutput) {
    const failed = state === 'output-error';
    const fields = failed ? { state, errorText } : { state: 'output-available', output };
    const call = findCall(this.#chat.messages(), (each) => each.toolCallId === toolCallId);
    if (call && equal(call, { ...call, ...fields })) return false;
    if (call?.state !== 'input-available' && call?.state !== 'input-streaming') {
      throw notAwaited("tool's output");
    }
    return this.#give(toolCallId, options, {
      open: 'input-available',
      fields,
      isFor: (request) => request.type === 'tool' && request.toolId === toolCallId,
      answerTo: () =>
        failed
          ? { type: 'tool', error: errorText ?? '' }
          : { type: 'tool', result: output as Json },
    });
  }

  /** Only the last message can have a call that waits. */
  readonly fillIn = (messages: UIMessage[]): UIMessage[] => {
    const last = messages.at(-1);
    if (this.#given.size === 0 || !last) return messages;
    const parts = [...last.parts];
    const { requests } = this.#chat.session.getSnapshot();
    for (const [toolCallId, given] of this.#given) {
      const index = parts.findLastIndex((part) => isTool(part) && part.toolCallId === toolCallId);
      const call = parts[index] as UIToolPart | undefined;
      const askedAgain = given.taken && requests.some(given.isFor);
      if (call?.state === given.open && !askedAgain) parts[index] = { ...call, ...given.fields };
      else if (given.taken) this.#given.delete(toolCallId);
    }
    return [...messages.slice(0, -1), { ...last, parts }];
  };

  async #give(toolCallId: string, options: RequestOptions, given: Given): Promise<boolean> {
    checkRequest(options);
    this.#given.set(toolCallId, given);
    this.#underWay++;
    this.#chat.changed();
    try {
      const deferred = await this.#deliverInTurn(given, options);
      given.taken = true;
      return deferred && this.#underWay === 1;
    } catch (error) {
      this.#given.delete(toolCallId);
      throw error;
    } finally {
      this.#underWay--;
      this.#chat.changed();
    }
  }

  /** A tool has had its effects, so its output waits for a connection, where an approval fails. */
  async #deliverInTurn(given: Given, options: RequestOptions): Promise<boolean> {
    const { sync, session } = this.#chat;
    for (;;) {
      try {
        return await this.#queue.run(() => this.#deliver(given, options));
      } catch (error) {
        if (given.open !== 'input-available' || !hasCode(error, 'offline')) throw error;
        const before = sync.status.getSnapshot();
        await until(this.#chat, () => {
          const isBack = isOnline(sync) && session.getSnapshot().phase === 'live';
          return isBack && sync.status.getSnapshot() !== before;
        });
      }
    }
  }

  async #deliver({ isFor, answerTo }: Given, { body, metadata }: RequestOptions): Promise<boolean> {
    const { session } = this.#chat;
    const request = await this.#requestOf(isFor);
    const deferred = isDeferrable(request);
    if (!deferred && metadata !== undefined) {
      throw unsupported("send an answer's `metadata`", 'only a chat route takes it. Use `body`');
    }
    const how = deferred
      ? { data: { defer: true } }
      : { options: body && (await bodyOf(this.#chat, body)) };
    await session.answer(request.id, { ...answerTo(request), ...how } as Answer);
    this.hostWentOn = !deferred;
    // Then this tab also shows every answer that another gave before it.
    await this.#untilOrOffline(() => !session.getSnapshot().requests.includes(request));
    return deferred;
  }

  /** A call shows a moment before its Host is ready for the answer. */
  async #requestOf(isFor: Given['isFor']): Promise<PendingRequest> {
    const { sync, session } = this.#chat;
    const find = (): PendingRequest | undefined => session.getSnapshot().requests.find(isFor);
    await this.#untilOrOffline(() => {
      const { running, phase } = session.getSnapshot();
      return phase !== 'loading' && phase !== 'cached' && (find() !== undefined || !running);
    });
    // The news that a turn has ended may be just ahead of its requests.
    if (!find() && isOnline(sync)) await until(this.#chat, () => !!find(), LAG_MS);
    const request = find();
    if (request) return request;
    if (isOnline(sync)) throw notAwaited('answer');
    throw new ThroughlineError('offline', 'There is no connection to the Host.');
  }

  /** A page that has just loaded can be clicked before it has connected. */
  #untilOrOffline(test: () => boolean): Promise<void> {
    const { status } = this.#chat.sync;
    return until(this.#chat, () => {
      const { connection } = status.getSnapshot();
      return connection !== 'connecting' && (connection !== 'online' || test());
    });
  }
}

function approvalOf(call: UIToolPart): { id: string; approved?: boolean } | undefined {
  return 'approval' in call ? call.approval : undefined;
}

function notAwaited(what: string): ThroughlineError {
  return new ThroughlineError('not-pending', `The agent does not wait for this ${what}.`);
}
