// Decides what is posted for a prompt or an answer, and finds out whether a post arrived.

import { ignore } from '../../../shared/async.ts';
import { hasCode, ThroughlineError, toInfo } from '../../../shared/errors.ts';
import type { Answer, JsonObject, Prompt, Replacement } from '../../../shared/model.ts';
import { filesOf, isAttached } from '../../../shared/prompts.ts';
import { sleep } from '../../../shared/runtime.ts';
import {
  toRows,
  toUIMessages,
  withAnswer,
  type UIMessage,
} from '../../../shared/ui-messages/index.ts';
import { encodeFiles } from '../../../shared/wire/files.ts';
import type { Delivery, Route } from '../../connection/contract.ts';
import { waitingIn, type Chat } from './chat.ts';
import { hasSeenAll, turnIndexOf } from './rows.ts';
import type { Request, Runner } from './runner.ts';
import {
  fingerprint,
  idOf,
  isPromptSaved,
  promptIdOf,
  promptOf,
  replacedBy,
  replyOf,
  textOf,
  unsavedBeside,
  withReply,
  type Turn,
} from './turns.ts';

/** The engine gives a call a minute, so a longer wait is made of several. */
const CALL_MS = 40_000;
/** A prompt that was kept back for less than this has not waited. */
const MOMENT_MS = 1000;
const LOOK_AGAIN_MS = { first: 500, most: 8000 };
/** A request that has had no answer at all gets this many times `savesWithinMs`. */
const UNANSWERED_FACTOR = 5;

interface Attempt extends JsonObject {
  readonly at: number;
  /** What the server's last turn was before it. */
  readonly last: string;
}

export class Sender {
  readonly #chat: Chat;
  readonly #runner: Runner;
  /** The prompts that only made a turn go on, and so have no message to be found by. */
  readonly #continuations = new Set<string>();
  #lastRequest: Request | undefined;
  /** The unsaved prompts that the last post replaces. They stay until it is known to have arrived. */
  #replacing: { readonly by: string; readonly promptIds: readonly string[] } | undefined;
  #waitingSince: number | undefined;
  /** Whether an answer has been filled in that no prompt has come for yet. */
  #hasDeferred = false;

  constructor(chat: Chat, runner: Runner) {
    this.#chat = chat;
    this.#runner = runner;
  }

  /** The next prompt is kept back from now on. If that lasts, the history is read again for it. */
  noteWait(): void {
    this.#waitingSince ??= this.#chat.link.runtime.now();
  }

  /** Waits for the turn before, and for a history that is safe to post. */
  async route(): Promise<Route> {
    const chat = this.#chat;
    const { runtime, signal } = chat.link;
    const calledAt = runtime.now();
    if (this.#runner.isBusy) {
      this.noteWait();
      await sleep(runtime, CALL_MS, signal, this.#runner.idle.next());
    }
    if (this.#runner.isBusy) throw busy();
    // One that was queued behind a reply means to follow all of it, and the server may still write.
    while (this.#isQueuedBehindCut) {
      if (runtime.now() - calledAt > CALL_MS) throw busy();
      await sleep(runtime, MOMENT_MS, signal);
    }
    const waited = runtime.now() - (this.#waitingSince ?? Infinity) > MOMENT_MS;
    this.#waitingSince = undefined;
    // A POST that fails may have arrived, and a read that fails costs nothing.
    if (waited || globalThis.navigator?.onLine === false) chat.reading.outdate();
    await chat.ensureCurrent();
    const data: Attempt = { at: runtime.now(), last: markOf(chat.saved?.at(-1)) };
    return { name: 'route', deduplicates: false, data };
  }

  async send(prompt: Prompt, route: Route, files?: ReadonlyMap<string, Blob>): Promise<Delivery> {
    const chat = this.#chat;
    const inline = filesOf(prompt.parts).filter(({ ref }) => ref === undefined);
    const message = messageOf(prompt, await encodeFiles({ ...prompt, parts: inline }, files));
    if (this.#runner.isBusy || !chat.isCurrent) throw busy();
    // A prompt that the user retries may have arrived after all.
    const mayBeKnown = message ? !prompt.replaces : this.#continuations.has(prompt.id);
    const known = mayBeKnown && this.#find(prompt, route);
    if (known) return this.#reported(prompt, known);
    if (!message && this.#hasGoneOn(requestOf(prompt).messageId))
      return this.#reported(prompt, 'stored');

    this.#hasDeferred = false;
    const turns = message ? this.#turnsWith(prompt, message) : this.#turnsToContinue();
    this.#replacing = { by: prompt.id, promptIds: unsavedBeside(chat.turns, turns) };
    try {
      await this.#runner.post(
        turns,
        this.#requestFor(prompt, turns.at(-1)!),
        requestOf(prompt).replyId,
      );
    } catch (error) {
      return this.#afterFailure(error, prompt, route);
    }
    if (!message) this.#continuations.add(prompt.id);
    return this.#reported(prompt, this.#find(prompt, route) ?? 'accepted');
  }

  /** Goes on looking for as long as the server may yet save it. */
  async lookup(prompt: Prompt, route: Route): Promise<Delivery | undefined> {
    const { reading, link } = this.#chat;
    const { runtime, signal, settings } = link;
    const calledAt = runtime.now();
    for (let isRead = false; ; isRead = true) {
      const found = this.#find(prompt, route);
      if (found) return this.#arrived(prompt, found);
      const ageMs = Math.abs(runtime.now() - (route.data as Attempt).at);
      const leftMs =
        settings.savesWithinMs * (this.#runner.isPosting ? UNANSWERED_FACTOR : 1) - ageMs;
      if (isRead && leftMs <= 0) break;
      if (runtime.now() - calledAt > CALL_MS) throw busy('The server has yet to show this prompt.');
      const delayMs = Math.min(Math.max(ageMs, LOOK_AGAIN_MS.first), LOOK_AGAIN_MS.most, leftMs);
      if (isRead) await sleep(runtime, delayMs, signal);
      await reading.renew();
    }
    if (this.#runner.isPosting) this.#runner.abandon();
    return undefined;
  }

  /** Fills the answer in. Unless it is deferred, the last one posts the history. */
  async answer(requestId: string, answer: Answer): Promise<void> {
    const chat = this.#chat;
    const { options, data } = answer as { options?: JsonObject; data?: JsonObject };
    if (!data?.defer) await chat.ensureCurrent();
    const request = chat.transcript.requests.find(({ id }) => id === requestId);
    if (!request || this.#runner.isBusy) {
      throw new ThroughlineError('not-pending', 'This request no longer waits for an answer.');
    }
    if (request.type !== answer.type) {
      throw new ThroughlineError(
        'invalid',
        `This request needs an answer of type "${request.type}".`,
      );
    }
    const turn = chat.turns.at(-1)!;
    const reply = answered(replyOf(turn)!, (request as { toolId: string }).toolId, answer);
    const unsaved = { ...turn.unsaved, at: turn.unsaved?.at ?? 0 };
    const turns = chat.turns.with(-1, { ...withReply(turn, reply), unsaved });
    this.#hasDeferred = Boolean(data?.defer);
    if (data?.defer || waitingIn(turns.at(-1)).length > 0) return chat.show(turns);

    const body = options ?? this.#lastRequest?.body;
    const posting = this.#runner.post(turns, {
      trigger: 'submit-message',
      messageId: reply.id,
      body,
    });
    await posting.catch((error: unknown) => {
      chat.reading.outdate();
      if (hasCode(error, 'rejected', 'needs-auth')) throw error;
      // It may have arrived, and to ask again could run an approved tool twice.
      const cut = {
        at: chat.link.runtime.now(),
        stream: 'cut' as const,
        continues: reply.parts.length,
      };
      chat.showOverSaved(turns.with(-1, { ...turns.at(-1)!, unsaved: { ...unsaved, ...cut } }));
      chat.watchForSave();
      throw error;
    });
  }

  get #isQueuedBehindCut(): boolean {
    return (this.#chat.cutAt ?? -Infinity) >= (this.#waitingSince ?? Infinity);
  }

  #turnsWith(prompt: Prompt, given: UIMessage): Turn[] {
    const { id: promptId, replaces } = prompt;
    const { turns, saved = [], link } = this.#chat;
    const index = replaces ? this.#aim(replaces) : turns.length;
    const kept = turns.slice(0, index);
    if (replaces && isForLaterReply(requestOf(prompt), turns[index]!)) {
      throw new ThroughlineError(
        'rejected',
        'Only the first reply to a prompt can be regenerated.',
      );
    }
    const id = isBareEdit(prompt) ? idOf(turns[index]) : given.id;
    // A prompt that was edited while in doubt has the id of a message that did arrive.
    const message = { ...given, id: kept.some((turn) => idOf(turn) === id) ? promptId : id };
    const unsaved = {
      at: link.runtime.now(),
      after: idOf(kept.at(-1)),
      behindCut: this.#chat.cutAt,
      replaces: replaces && replacedBy(message, index, turns, saved),
    };
    return [...kept, { messages: [message], promptId, unsaved }];
  }

  /** Whether another device has got there first, so that going on would run the turn again. */
  #hasGoneOn(messageId: string | undefined): boolean {
    const last = this.#chat.turns.at(-1);
    const isAimed = [undefined, last?.messages.at(-1)?.id, last?.replyId].includes(messageId);
    const wasAnsweredThere = this.#hasDeferred && !last?.unsaved;
    this.#hasDeferred = false;
    return !isAimed || wasAnsweredThere;
  }

  #turnsToContinue(): readonly Turn[] {
    const { turns } = this.#chat;
    return turns.length > 0 ? turns : [{ messages: [], unsaved: { at: 0, after: '' } }];
  }

  /** The index of the turn to replace. Nothing that the user had not seen may go with it. */
  #aim({ rowId, seen }: Replacement): number {
    const { rows } = this.#chat.transcript;
    if (hasSeenAll(rows, seen) && rows.some(({ id, role }) => id === rowId && role === 'user')) {
      return turnIndexOf(rowId);
    }
    throw new ThroughlineError('rejected', 'The chat has changed since this prompt was written.');
  }

  #requestFor(prompt: Prompt, turn: Turn): Request {
    const given = requestOf(prompt);
    const { trigger = 'submit-message' } = given;
    const messageId = isBareEdit(prompt) ? idOf(turn) : given.messageId;
    const { body, metadata } = (given.again && this.#lastRequest) || {
      ...given,
      body: prompt.options,
    };
    return (this.#lastRequest = { trigger, messageId, body, metadata });
  }

  /** A route may store a prompt and then fail, or refuse a copy that the browser sent by itself. */
  async #afterFailure(error: unknown, prompt: Prompt, route: Route): Promise<Delivery> {
    const { reading, link, transcript } = this.#chat;
    reading.outdate();
    if (hasCode(error, 'offline', 'host-error')) link.confirm().catch(ignore);
    if (!hasCode(error, 'rejected')) throw error;
    // If the history cannot be read, the refusal stands, and a retry looks in it before it posts.
    await reading.refresh().catch(ignore);
    if (this.#find(prompt, route) !== 'stored') throw error;
    this.#arrived(prompt, 'stored');
    const errorText = toInfo(error).message;
    const turns = this.#chat.turns;
    const last = turns.at(-1);
    if (last && !replyOf(last)) {
      const notices = [{ type: 'notice', level: 'error', text: errorText } as const];
      this.#chat.show(turns.with(-1, { ...last, notices }));
      transcript.tell({ type: 'transient', value: { type: 'error', errorText } });
    }
    return this.#reported(prompt, 'stored');
  }

  /** A post has turned up whose response did not say that it had arrived. */
  #arrived({ id }: Prompt, delivery: Delivery): Delivery {
    const replaced = this.#replacing?.by === id ? this.#replacing.promptIds : [];
    const { turns } = this.#chat;
    const kept = turns.filter(
      (turn) => isPromptSaved(turn) || !replaced.includes(promptIdOf(turn)),
    );
    if (kept.length < turns.length) this.#chat.showPosted(kept);
    return delivery;
  }

  /** The engine waits for a row with the prompt's id, which some prompts never get. */
  #reported({ id: promptId }: Prompt, delivery: Delivery): Delivery {
    if (delivery === 'stored') this.#chat.transcript.tell({ type: 'delivery', promptId, delivery });
    return delivery;
  }

  #find(prompt: Prompt, route: Route): Delivery | undefined {
    const { turns, saved = [] } = this.#chat;
    const message = messageOf(prompt);
    const own = turns.find((turn) => promptIdOf(turn) === prompt.id);
    if (own) return isPromptSaved(own) ? 'stored' : 'accepted';
    const { last } = route.data as Attempt;
    const hasMoved = markOf(saved.at(-1)) !== last && !saved.some((turn) => markOf(turn) === last);
    if (!message) return hasMoved || this.#continuations.has(prompt.id) ? 'stored' : undefined;
    const isThere = saved
      .flatMap((turn) => promptOf(turn) ?? [])
      .some(
        (each) =>
          (each.id === message.id || isBareEdit(prompt)) && textOf(each) === textOf(message),
      );
    // A regenerated turn has the same prompt as before, so only the old turn's going shows it.
    return isThere && (hasMoved || !prompt.replaces) ? 'stored' : undefined;
  }
}

/** Undefined for a prompt that only makes the turn go on. `encoded` has its files as base64. */
function messageOf(prompt: Prompt, encoded?: ReadonlyMap<string, string>): UIMessage | undefined {
  const parts = prompt.parts.map((part) => {
    if (!isAttached(part)) return part;
    const inline = `data:${part.mediaType};base64,${encoded?.get(part.id) ?? ''}`;
    return { ...part, url: typeof part.ref === 'string' ? part.ref : inline };
  });
  return toUIMessages([{ id: prompt.id, role: 'user', parts, data: prompt.data }])[0];
}

/** What the hook says of the request. `again` asks for the last post's body and metadata. */
function requestOf({ data }: Prompt): Partial<Request> & { again?: boolean; replyId?: string } {
  return Object(data?.request) as object;
}

function isForLaterReply({ trigger, messageId }: Partial<Request>, { messages }: Turn): boolean {
  const replies = messages.filter(({ role }) => role === 'assistant');
  const target =
    messageId === undefined ? replies.length - 1 : replies.findIndex(({ id }) => id === messageId);
  return trigger === 'regenerate-message' && target > 0;
}

/** A replacement that names no message. It goes as the SDK's edit does, under the old one's id. */
function isBareEdit({ replaces, data }: Prompt): boolean {
  return replaces !== undefined && data?.ui === undefined;
}

function answered(reply: UIMessage, toolId: string, answer: Answer): UIMessage {
  const rows = toRows(reply).map((row, index) => ({ ...row, id: String(index) }));
  const at = rows.findLastIndex(({ parts: [part] }) => part?.type === 'tool' && part.id === toolId);
  return toUIMessages(rows.with(at, { ...rows[at]!, ...withAnswer(rows[at]!, answer) }))[0]!;
}

function markOf(turn: Turn | undefined): string {
  return turn ? `${fingerprint(turn.messages)} ${replyOf(turn)?.id ?? ''}` : '';
}

function busy(reason = 'The reply before it is still running.'): ThroughlineError {
  return new ThroughlineError('busy', reason);
}
