import { ignore, Queue } from '../../shared/async.ts';
import { ThroughlineError } from '../../shared/errors.ts';
import type { JsonObject, PendingPrompt } from '../../shared/model.ts';
import { realRuntime } from '../../shared/runtime.ts';
import { isDeferrable } from './approvals.ts';
import type { FileUrls } from './file-urls.ts';
import { type ChatContext, checkRequest, type RequestOptions, until } from './options.ts';
import { type Draft, plainly, promptOf } from './prompt.ts';
import { replacing } from './replacing.ts';
import { isSpare, isStuck } from './state.ts';
import type { Change, Place } from './view.ts';

/** The worker shows a saved prompt well within this, unless its id had been sent before. */
const SHOWN_WITHIN_MS = 1000;

/** What the SDK's transport would be told, which a chat route posts. */
export interface Request extends RequestOptions {
  readonly trigger: 'submit-message' | 'regenerate-message';
  readonly messageId?: string;
  /** It goes on with the request before it, whose `body` and `metadata` count. */
  readonly again?: boolean;
}

export interface Submission {
  /** The prompt's. */
  readonly id: string;
  readonly request: Request;
  /** Without one, the Host is asked to go on from the history as it stands. */
  readonly draft?: Draft;
  readonly from?: Place;
}

/** Saves a chat's prompts in the order given, and shows each until the worker does. */
export class Outgoing {
  readonly #chat: ChatContext;
  readonly #files: FileUrls;
  /** Reading a file takes time, and a later message must not overtake it. */
  readonly #queue = new Queue();
  changes: readonly (Change & { readonly id: string })[] = [];
  /** What `generateId` named the newest reply, in case its stream gives it no name. */
  replyId: string | undefined;

  constructor(chat: ChatContext, files: FileUrls) {
    this.#chat = chat;
    this.#files = files;
  }

  /** It shows at once, and is saved once `after` has settled. */
  async submit(submission: Submission, after: Promise<unknown>): Promise<void> {
    const { id, request, draft, from } = submission;
    checkRequest(request);
    if (!this.#isShown(id)) this.changes = [...this.changes, { id, from, message: draft?.message }];
    this.#chat.changed();
    const hide = (): void => {
      this.changes = this.changes.filter((change) => change.id !== id);
      this.#chat.changed();
    };
    // Begun at once, because a blob URL may be revoked as soon as `sendMessage` returns.
    const reading = Promise.all([this.#read(submission), after]);
    const { status } = this.#chat.sync;
    const writer = status.getSnapshot().identity;
    const saving = this.#queue.run(async () => {
      const [content] = await reading;
      if (writer === undefined || writer === status.getSnapshot().identity) {
        return this.#save(submission, content);
      }
      throw new ThroughlineError(
        'rejected',
        'Another user signed in before this message was saved.',
      );
    });
    try {
      await Promise.all([reading, saving]);
    } catch (error) {
      hide();
      throw error;
    }
    if (this.changes.length > 0) realRuntime.after(SHOWN_WITHIN_MS, hide);
  }

  /** Sends a prompt that has failed again. A replacement keeps the aim that it was written with. */
  async resubmit(prompt: PendingPrompt, request: Request): Promise<void> {
    const { session } = this.#chat;
    const { trigger, messageId, metadata, body } = request;
    // A change makes it a new prompt, which could run beside one that may have arrived.
    if (prompt.state === 'uncertain' || !(body ?? prompt.data)) return session.retry(prompt.id);
    const aim = prompt.parts.length > 0 ? { trigger, messageId } : requestOf(prompt);
    const replyId = this.#nameReply();
    await session.retry(prompt.id, {
      edit: prompt.parts,
      options: body ? await bodyOf(this.#chat, body) : prompt.options,
      data:
        prompt.data && ({ ...prompt.data, request: { ...aim, metadata, replyId } } as JsonObject),
    });
  }

  /** Resolves once all that was submitted has been saved, or has failed. */
  saved(): Promise<void> {
    return this.#queue.run(async () => {});
  }

  /** Forgets the changes that the worker now shows, and returns the id of the last of them. */
  dropShown(): string | undefined {
    // An edit of a waiting prompt gets its id from the worker, so it is known by the other's going.
    const shown = this.changes.filter(
      ({ id, from }) => this.#isShown(id) || (from && !('key' in from) && !this.#isShown(from.id)),
    );
    if (shown.length > 0) this.changes = this.changes.filter((each) => !shown.includes(each));
    return shown.at(-1)?.id;
  }

  #nameReply(): string | undefined {
    return (this.replyId = this.#chat.options().generateId?.());
  }

  #isShown(promptId: string): boolean {
    const { pending, rows } = this.#chat.session.getSnapshot();
    return pending.some(({ id }) => id === promptId) || rows.some((r) => r.promptId === promptId);
  }

  async #read({ request, draft, from }: Submission): Promise<Content> {
    const { trigger, messageId, metadata, again, body } = request;
    const replyId = this.#nameReply();
    const [prompt, options] = await Promise.all([
      draft && promptOf(draft, this.#files, from?.parts),
      bodyOf(this.#chat, body),
    ]);
    const { sync } = this.#chat;
    await until(this.#chat, () => {
      const { tab, error } = sync.status.getSnapshot();
      return tab !== 'attaching' || error !== undefined;
    });
    const { supports, connection, identity } = sync.status.getSnapshot();
    const parts = prompt?.parts ?? [];
    // Until a Host has answered, nobody knows what it takes.
    if (!supports.messages && (connection === 'online' || identity !== undefined)) {
      return { parts: await plainly(parts, draft?.message, metadata), options };
    }
    const data = { ...prompt?.data, request: { trigger, messageId, metadata, again, replyId } };
    return { parts, options, data: data as JsonObject };
  }

  async #save({ id, from }: Submission, { parts, options, data }: Content): Promise<void> {
    const { session } = this.#chat;
    if (from && !('key' in from)) {
      const edit = { edit: parts, options: options ?? {}, data: withRequestOf(from, data) };
      return replacing(session, from.id, () => session.retry(from.id, edit));
    }
    const send = async (): Promise<void> => {
      await session.send(parts, { id, options, data, replaces: from?.id });
    };
    if (from) return replacing(session, from.id, send);
    await this.#makeWay(id, options);
    await send();
  }

  /** Clears what a new message would otherwise wait behind, as the SDK's never does. */
  async #makeWay(promptId: string, options: JsonObject | undefined): Promise<void> {
    const { sync, session } = this.#chat;
    const { rows, pending, requests, phase } = session.getSnapshot();
    if (rows.length === 0 && pending.length === 0) {
      // The session may well exist, and only not be loaded. If not, the prompt will be refused.
      const creating = sync.create({ id: session.id });
      await (phase === 'gone' ? creating : creating.catch(ignore));
    }
    // If the stop fails, as it does offline, the request stays on show and the message waits.
    const overtakes = requests.some((each) => each.type !== 'question' && !isDeferrable(each));
    if (overtakes && !this.#chat.options().experimental_queue) session.stop().catch(ignore);

    const stuck = pending.find(isStuck);
    if (!stuck || stuck.id === promptId) return;
    // The user may have mended what was refused, such as the choice of a model.
    const anew = options && { edit: stuck.parts, data: stuck.data, options };
    // If either fails, another tab has seen to it.
    if (isSpare(stuck, rows)) await session.discard(stuck.id).catch(ignore);
    else if (stuck.state === 'rejected') await session.retry(stuck.id, anew).catch(ignore);
  }
}

interface Content {
  readonly parts: Awaited<ReturnType<typeof promptOf>>['parts'];
  readonly options?: JsonObject;
  readonly data?: JsonObject;
}

/** The option `body`, and a request's own on top of it. */
export async function bodyOf(chat: ChatContext, own?: object): Promise<JsonObject | undefined> {
  const { body } = chat.options();
  const always: unknown = typeof body === 'function' ? await body() : body;
  return (always ?? own) ? { ...(always as JsonObject), ...own } : undefined;
}

/**
 * A route looks an edited or regenerated message up by its id, and has none that is still on its
 * way. So a new version of a waiting prompt is asked for as the first version was.
 */
function withRequestOf(waiting: PendingPrompt, data?: JsonObject): JsonObject | undefined {
  if (!data || isStuck(waiting)) return data;
  const { trigger, messageId } = requestOf(waiting);
  return { ...data, request: { ...(data.request as JsonObject), trigger, messageId } };
}

function requestOf({ data }: PendingPrompt): JsonObject {
  return (data?.request ?? {}) as JsonObject;
}
