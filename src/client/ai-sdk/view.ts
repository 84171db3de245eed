import type { PendingPrompt, Row } from '../../shared/model.ts';
import { share } from '../../shared/patch.ts';
import type { SessionSnapshot } from '../../shared/snapshots.ts';
import { beginsMessage, toUIMessages, type UIMessage } from '../../shared/ui-messages/index.ts';
import { withApprovals } from './approvals.ts';
import type { FileUrls } from './file-urls.ts';
import type { ChatContext } from './options.ts';
import { isSpare, isStuck } from './state.ts';
import { Transcript } from './transcript.ts';

/** Where a message is kept: from a row onward, or in a prompt that is on its way. */
export type Place = Row | PendingPrompt;

/** What this tab has done to the end of the chat, and the worker does not show yet. */
export interface Change {
  /** This goes, with all that follows it. */
  readonly from?: Place;
  readonly message?: UIMessage;
}

interface Unsent {
  readonly prompt?: PendingPrompt;
  readonly message: UIMessage;
}

/** The messages to show: the stored ones, the prompts on their way, and this tab's changes. */
export class View {
  readonly #chat: ChatContext;
  readonly #files: FileUrls;
  readonly #transcript: Transcript;
  #unsent: Unsent[] = [];
  #queue: Unsent[] = [];
  /** Stand in until the store has messages of its own. */
  standIns: UIMessage[];
  queued: UIMessage[] = [];
  /** Each state of a reply that has been read. */
  readonly versions = new WeakSet<UIMessage>();

  constructor(chat: ChatContext, files: FileUrls, standIns: UIMessage[]) {
    this.#chat = chat;
    this.#files = files;
    this.#transcript = new Transcript(files);
    this.standIns = standIns;
  }

  read(changes: readonly Change[], fillIn: (messages: UIMessage[]) => UIMessage[]): UIMessage[] {
    const session = this.#chat.session.getSnapshot();
    const whole = wholeMessages(session);
    if (whole.length > 0 && this.standIns.length > 0) this.standIns = [];
    let rows = whole;
    let unsent: Unsent[] = [];
    this.#queue = [];
    for (const [index, prompt] of session.pending.entries()) {
      const replaces = willReplace(prompt, session);
      if (replaces) rows = before(rows, ({ id }) => id === prompt.replaces?.rowId);
      const message = this.#messageOf(prompt, session, replaces);
      const queues = this.#chat.options().experimental_queue && isQueued(index, session);
      if (message) (queues ? this.#queue : unsent).push({ prompt, message });
    }
    for (const { from, message } of changes) {
      if (from && 'key' in from) [rows, unsent] = [before(rows, ({ id }) => id === from.id), []];
      else if (from) unsent = before(unsent, ({ prompt }) => prompt?.id === from.id);
      if (message) unsent.push({ message });
    }
    this.#unsent = unsent;
    this.queued = share(this.queued, this.#queue.map(messageIn));

    const isSent = ({ id }: UIMessage): boolean => unsent.some(({ message }) => message.id === id);
    const messages = this.#transcript.read(rows, (newest) => [
      ...this.standIns.filter((message) => !isSent(message)),
      ...fillIn(rows === whole ? withApprovals(newest, session.requests) : newest),
      ...unsent.map(messageIn),
    ]);
    const reply = messages.at(-1 - unsent.length);
    if (reply?.role === 'assistant') this.versions.add(reply);
    return messages;
  }

  /** Of a message that the last `read` gave. A stand-in has none, nor one that is being saved. */
  placeOf(messageId: string): Place | undefined {
    const unsent = [...this.#unsent, ...this.#queue].find(
      ({ message }) => message.id === messageId,
    );
    return unsent ? unsent.prompt : this.#transcript.firstRowOf(messageId);
  }

  #messageOf(
    prompt: PendingPrompt,
    { rows }: SessionSnapshot,
    replaces: boolean,
  ): UIMessage | undefined {
    if (!replaces && isSpare(prompt, rows)) return undefined;
    const { id, parts, data } = prompt;
    const [message] = toUIMessages([this.#files.fill({ id, role: 'user', parts, data })]);
    // An edit has the id of the message that it replaces, and here both show.
    return message && prompt.replaces && !replaces ? { ...message, id } : message;
  }
}

/** The window, less a message at either edge of which it may have only a part. */
export function wholeMessages({ rows, hasOlder, hasNewer }: SessionSnapshot): readonly Row[] {
  if (!hasOlder && !hasNewer) return rows;
  const start = hasOlder ? rows.findIndex((row) => beginsMessage(row)) : 0;
  const end = hasNewer ? rows.findLastIndex(({ role }) => role === 'user') + 1 : rows.length;
  return start < 0 ? [] : rows.slice(start, end);
}

/**
 * As in the SDK, what an edit replaces goes at once. It is back when the Host refuses, or is bound
 * to because the chat has gone on: rows that are hidden would count as seen by the next edit.
 */
function willReplace(prompt: PendingPrompt, { rows }: SessionSnapshot): boolean {
  if (!prompt.replaces || isStuck(prompt)) return false;
  const { rowId, seen } = prompt.replaces;
  return (rows.at(-1)?.key ?? '') <= seen || !rows.some(({ id }) => id === rowId);
}

function isQueued(index: number, { pending, running, requests }: SessionSnapshot): boolean {
  const { state, replaces } = pending[index]!;
  const behind = index > 0 || running || requests.length > 0;
  return behind && !replaces && (state === 'waiting' || state === 'queued');
}

function before<Items extends readonly unknown[]>(
  items: Items,
  isFirstDropped: (item: Items[number]) => boolean,
): Items {
  const index = items.findLastIndex(isFirstDropped);
  return index < 0 ? items : (items.slice(0, index) as unknown as Items);
}

function messageIn({ message }: Unsent): UIMessage {
  return message;
}
