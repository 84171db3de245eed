import { digest } from '../../shared/digest.ts';
import { check, ThroughlineError } from '../../shared/errors.ts';
import type { PendingPrompt } from '../../shared/model.ts';
import { equal } from '../../shared/patch.ts';
import { realRuntime } from '../../shared/runtime.ts';
import { checkMessage, type UIMessage } from '../../shared/ui-messages/index.ts';
import type { Answers } from './answers.ts';
import { isDeferrable } from './approvals.ts';
import { type ChatContext, checkRequest, type RequestOptions } from './options.ts';
import { LAG_MS, unsupported, until } from './options.ts';
import type { Outgoing, Request, Submission } from './outgoing.ts';
import { type OutgoingMessage, toDraft } from './prompt.ts';
import type { Replies } from './replies.ts';
import { isStuck } from './state.ts';
import type { Change, Place, View } from './view.ts';

/** What `setMessages` did. It holds for as long as the newest row is the one that it was made on. */
interface Cut extends Change {
  readonly newest: string | undefined;
}

interface Parts {
  readonly view: View;
  readonly outgoing: Outgoing;
  readonly answers: Answers;
  readonly replies: Replies;
}

/** Works out which prompt each of the SDK's ways to send stands for. */
export class Actions {
  readonly #chat: ChatContext;
  readonly #parts: Parts;
  #cut: Cut | undefined;
  /** The request whose reply this chat may follow up. Those of other tabs are theirs to follow. */
  #asked: Request | undefined;
  #stops = 0;

  constructor(chat: ChatContext, parts: Parts) {
    this.#chat = chat;
    this.#parts = parts;
  }

  /** A cut that hid rows which came after it would let a send drop them unseen. */
  get cut(): Change | undefined {
    if (this.#cut?.newest !== this.#newest()) this.#cut = undefined;
    return this.#cut;
  }

  async send(given: OutgoingMessage, options: RequestOptions): Promise<void> {
    const draft = toDraft(given, this.#chat.options().generateId ?? (() => realRuntime.uuid()));
    checkMessage(draft.message, 'message');
    const { messageId } = given;
    const request = { ...options, trigger: 'submit-message', messageId } as const;
    if (messageId !== undefined) {
      if (!this.#placeOf(messageId)) await this.#settled();
      const edited = this.#chat.messages().findLast(({ id }) => id === messageId);
      check(edited?.role === 'user', `No user message has the id "${messageId}".`);
      return this.#submit({ request, draft, from: this.#placeOf(messageId) });
    }
    const { from, message } = this.cut ?? {};
    if (message || (from && 'key' in from && from.role !== 'user')) {
      throw unsupported(
        'send a message after one that has no reply',
        'a send replaces from a user message onward. Cut that off too, or `regenerate`',
      );
    }
    return this.#submit({ id: from ? undefined : draft.message.id, request, draft, from });
  }

  async regenerate(request: Request): Promise<void> {
    const { session } = this.#chat;
    const last = this.#chat.messages().at(-1);
    if (last?.role === 'user' && !this.cut && this.#isUnderWay(request)) return;
    if (!last || !this.#placeOf(last.id)) await this.#settled();
    // Components offer `regenerate` as the retry after an error.
    const stuck = session.getSnapshot().pending.find(isStuck);
    if (stuck && !this.cut && request.messageId === undefined) return this.#retry(stuck, request);

    const { messageId } = request;
    const message = this.#promptBefore(messageId) ?? (await this.#pageToPromptBefore(messageId));
    const from = this.#placeOf(message.id);
    if (!from || message.id === this.cut?.message?.id) {
      return this.#submit({ request, draft: { message }, from });
    }
    if ('key' in from) return this.#submit({ request, draft: { message, kept: from.parts }, from });
    // One that is on its way will be answered anyway.
    if (isStuck(from)) await this.#retry(from, request);
  }

  /** `sendMessage()`: asks for a reply to the history as it stands. */
  async goOn(options: RequestOptions): Promise<void> {
    const { answers } = this.#parts;
    checkRequest(options);
    await answers.settled();
    if (answers.hostWentOn) return void (answers.hostWentOn = false);
    await this.#settled();
    const last = this.#chat.messages().at(-1);
    const request = { ...options, trigger: 'submit-message', messageId: last?.id } as const;
    const stuck = this.#chat.session.getSnapshot().pending.find(isStuck);
    if (stuck && !this.cut) return this.#retry(stuck, request);
    const isStored = last && !this.cut && 'key' in (this.#placeOf(last.id) ?? {});
    return isStored ? this.#submit({ request }) : this.regenerate(request);
  }

  /** Asks `sendAutomaticallyWhen`, now that the reply to this chat's own request has ended. */
  async afterReply(wentWell: boolean): Promise<void> {
    const asked = this.#asked;
    const { pending, requests } = this.#chat.session.getSnapshot();
    // A Host that goes on by itself after the answers is still in the same turn.
    const sameTurn = !requests.every(isDeferrable);
    if (!wentWell || !sameTurn) this.#asked = undefined;
    const toolsRun =
      this.#chat.options().onToolCall && requests.some(({ type }) => type === 'tool');
    const waits = pending.length > 0 || sameTurn || toolsRun || this.#parts.answers.busy;
    if (asked && wentWell && !waits) await this.sendIfWanted({ ...asked, again: true });
  }

  async sendIfWanted(options: Omit<Request, 'trigger'>): Promise<void> {
    const { sync, session } = this.#chat;
    const stops = this.#stops;
    if (!sync.status.getSnapshot().supports.messages) return;
    await until(this.#chat, () => !session.getSnapshot().running, LAG_MS);
    // Otherwise the next reply could begin before the app has been told of this one's end.
    this.#parts.replies.endIfIdle();
    const messages = this.#chat.messages();
    const wanted = await this.#chat.options().sendAutomaticallyWhen?.({ messages });
    const { pending, running } = session.getSnapshot();
    const overtaken = pending.length > 0 || this.#parts.outgoing.changes.length > 0 || running;
    if (!wanted || overtaken || stops !== this.#stops) return;
    const last = messages.at(-1);
    // Two tabs that come to this at once make the same id, and so one request.
    const id = `after-${digest(JSON.stringify([this.#newest(), last]))}`;
    const request = { ...options, trigger: 'submit-message', messageId: last?.id } as const;
    await this.#submit({ id, request });
  }

  stopped(): void {
    this.#stops++;
    this.#asked = undefined;
  }

  setMessages(given: UIMessage[]): void {
    check(Array.isArray(given), '`setMessages` takes a list of messages.');
    if (given === this.#chat.messages()) return;
    const { view } = this.#parts;
    const { rows, pending, hasOlder, phase } = this.#chat.session.getSnapshot();
    if (rows.length === 0 && pending.length === 0) return void (view.standIns = [...given]);

    const before = this.#cut;
    this.#cut = undefined;
    const shown = this.#chat.messages();
    // A history that the page has fetched reaches further back than the window.
    const older = hasOlder ? given.findIndex(({ id }) => id === shown[0]?.id) : 0;
    const wanted = given.slice(Math.max(older, 0));
    let same = 0;
    while (same < wanted.length && this.#isSame(wanted[same]!, shown[same])) same++;
    const [message, ...more] = wanted.slice(same);
    const dropped = shown[same];
    const from = dropped && view.placeOf(dropped.id);
    const fits = !message || (message.role === 'user' && (dropped ?? message).role === 'user');
    if (more.length > 0 || !fits || (dropped && !from)) {
      this.#cut = before;
      // The store is behind the server, and will catch up.
      if (phase !== 'live' && same >= shown.length - 1 && more.length > 0) return;
      throw unsupported(
        'set these messages',
        'the Host owns the history. Its end can be cut off, and a last user message changed or added',
      );
    }
    if (from ?? message) this.#cut = { from, message, newest: this.#newest() };
  }

  #submit(submission: Partial<Submission> & Pick<Submission, 'request'>): Promise<void> {
    const { outgoing, answers } = this.#parts;
    const { id = realRuntime.uuid(), request } = submission;
    checkRequest(request);
    this.#cut = undefined;
    this.#asked = request;
    const answered = answers.settled().then(() => void (answers.hostWentOn = false));
    return outgoing.submit({ ...submission, id }, answered);
  }

  /** As after the first click of two. */
  #isUnderWay({ trigger, messageId }: Request): boolean {
    const { pending, running } = this.#chat.session.getSnapshot();
    const busy = running || pending.length > 0 || this.#parts.outgoing.changes.length > 0;
    const same = this.#asked?.trigger === trigger && this.#asked.messageId === messageId;
    return same && busy && !pending.some(isStuck);
  }

  #retry(prompt: PendingPrompt, request: Request): Promise<void> {
    checkRequest(request);
    this.#asked = request;
    return this.#parts.outgoing.resubmit(prompt, request);
  }

  /** This message if it is the user's, or else the one that it answers. The default is the last. */
  #promptBefore(messageId: string | undefined): UIMessage | undefined {
    const messages = this.#chat.messages();
    const index = messages.findLastIndex(({ id }) => id === (messageId ?? id));
    return messages.slice(0, index + 1).findLast(({ role }) => role === 'user');
  }

  /** A long reply can fill the window. */
  async #pageToPromptBefore(messageId: string | undefined): Promise<UIMessage> {
    const { session } = this.#chat;
    if (session.getSnapshot().hasOlder) {
      await session.loadOlder({ until: ({ role }) => role === 'user' });
    }
    const message = this.#promptBefore(messageId);
    if (message) return message;
    const which = messageId === undefined ? '' : ` at or before "${messageId}"`;
    throw new ThroughlineError('invalid', `There is no user message${which} to answer again.`);
  }

  #placeOf(messageId: string): Place | undefined {
    const { cut } = this;
    this.#chat.messages();
    return cut?.message?.id === messageId ? cut.from : this.#parts.view.placeOf(messageId);
  }

  /** Resolves once the session has loaded, and shows all that this chat has sent. */
  async #settled(): Promise<void> {
    const { outgoing } = this.#parts;
    await outgoing.saved();
    await until(this.#chat, () => {
      const { phase } = this.#chat.session.getSnapshot();
      return phase !== 'loading' && outgoing.changes.length === 0;
    });
  }

  #newest(): string | undefined {
    return this.#chat.session.getSnapshot().rows.at(-1)?.id;
  }

  #isSame(given: UIMessage, shown: UIMessage | undefined): boolean {
    if (given.id !== shown?.id) return false;
    return (
      given === shown ||
      this.#parts.view.versions.has(given) ||
      equal(lessUrls(given), lessUrls(shown))
    );
  }
}

/** A file that is shown may have a URL of this tab's making, which a fetched copy has not. */
function lessUrls(message: UIMessage): object {
  return { ...message, parts: message.parts.map((part) => ({ ...part, url: undefined })) };
}
