import type { FinishReason } from 'ai';
import { Queue } from '../../shared/async.ts';
import { ThroughlineError } from '../../shared/errors.ts';
import type { Json, Row } from '../../shared/model.ts';
import { realRuntime } from '../../shared/runtime.ts';
import { toUIMessage, type UIMessage } from '../../shared/ui-messages/index.ts';
import { type ChatContext, isOnline, LAG_MS } from './options.ts';
import { validate } from './schemas.ts';
import type { Activity } from './state.ts';

interface Chunk {
  readonly type?: string;
  readonly id?: string;
  readonly data?: unknown;
  readonly errorText?: string;
  readonly disconnected?: boolean;
  readonly finishReason?: FinishReason;
}

/** A reply that this tab expects, or sees arriving. */
interface Reply {
  prompt?: Row;
  begun?: true;
  /** Its stream has said that it is over. */
  ended?: true;
  finishReason?: FinishReason;
  isAbort: boolean;
  isDisconnect: boolean;
  error?: Error;
}

interface Owner {
  activity(): Activity;
  error(): Error | undefined;
  replyId(): string | undefined;
  /** Called once the app has been told. */
  finished(wentWell: boolean): Promise<void>;
}

/** Calls `onData` and `onFinish` for the replies that arrive while the chat is shown. */
export class Replies {
  readonly #chat: ChatContext;
  readonly #owner: Owner;
  /** A schema may take its time, and the app is still told in order. */
  readonly #telling = new Queue();
  /** More than one when a turn follows another with no pause that this tab could see. */
  #open: Reply[] = [];
  /** The rows at the last review, if they were live. */
  #rows: readonly Row[] | undefined;
  #cancelEnd: (() => void) | undefined;
  #lastFinished: UIMessage | undefined;

  constructor(chat: ChatContext, owner: Owner) {
    this.#chat = chat;
    this.#owner = owner;
  }

  get arriving(): boolean {
    return this.#open.length > 0;
  }

  readonly hear = (value: Json): void => {
    const chunk = (value ?? {}) as Chunk;
    const { type, finishReason, errorText = '', disconnected } = chunk;
    if (type?.startsWith('data-')) return this.#data(type, chunk);
    if (type !== 'finish' && type !== 'abort' && type !== 'error') return;
    if (!this.arriving && this.#chat.messages().at(-1) === this.#lastFinished) return;
    // A stream may go on to `finish` after its `error`.
    const isIts = ({ ended, error }: Reply) => !ended || (!!error && finishReason === 'error');
    const reply = this.#open.find(isIts) ?? this.#open.at(-1) ?? this.#expect();
    reply.begun = reply.ended = true;
    if (!reply.error) reply.finishReason ??= finishReason;
    reply.isAbort ||= type === 'abort';
    reply.isDisconnect ||= disconnected === true;
    const code = disconnected ? 'offline' : 'host-error';
    if (type === 'error') reply.error ??= new ThroughlineError(code, errorText);
    this.review();
  };

  /** Called at each change of the chat but for a mere piece of a reply. */
  review(): void {
    const { rows, phase } = this.#chat.session.getSnapshot();
    const activity = this.#owner.activity();
    const live = phase === 'live';
    if (!this.arriving && activity && (live || activity === 'submitted')) this.#expect();
    for (const prompt of this.arriving && this.#rows ? promptsSince(this.#rows, rows) : []) {
      const newest = this.#open.at(-1)!;
      (newest.prompt ? this.#expect() : newest).prompt = prompt;
    }
    this.#rows = live ? rows : undefined;
    const reply = this.#open.at(-1);
    if (reply && live && activity === 'streaming') {
      reply.begun = true;
      reply.prompt ??= rows.findLast(isPrompt);
    }

    // Without a connection nobody can tell that it is over, unless it said so.
    const over = reply && !activity && (reply.ended ?? (live && isOnline(this.#chat.sync)));
    this.#cancelEnd?.();
    if (!over && this.#open.length < 2) return;
    // What a stream says comes just after its rows.
    const delayMs = over && !reply.ended ? LAG_MS : 0;
    this.#cancelEnd = realRuntime.after(delayMs, () => this.#end(!!over));
  }

  /** The stream of a stopped turn may end without a word of it. */
  stopped(): void {
    const reply = this.#open.at(-1);
    if (reply && !reply.ended) reply.isAbort = true;
  }

  /** The chat is no longer shown. */
  forget(): void {
    this.#cancelEnd?.();
    this.#open = [];
    this.#rows = undefined;
  }

  /** A new request follows at once, so a reply that is over waits for no late news. */
  endIfIdle(): void {
    if (!this.#owner.activity() && isOnline(this.#chat.sync)) this.#end(true);
  }

  #expect(): Reply {
    this.#open.push({ isAbort: false, isDisconnect: false });
    return this.#open.at(-1)!;
  }

  #data(type: string, told: Chunk): void {
    const { onData, dataPartSchemas } = this.#chat.options();
    const schema = dataPartSchemas?.[type.slice('data-'.length)];
    if (!onData && !schema) return;
    // A large part that replaces a stored one is only named, since its row has brought it.
    const chunk = 'data' in told ? told : { ...told, data: this.#stored(told)?.data };
    this.#tell(async () => {
      if (schema) await validate(schema, chunk.data, `The part "${type}"`);
      this.#chat.options().onData?.(chunk as never);
    });
  }

  #stored({ type, id }: Chunk): Chunk | undefined {
    const parts = this.#chat.messages().findLast(({ role }) => role === 'assistant')?.parts;
    return (parts as Chunk[] | undefined)?.findLast((part) => part.type === type && part.id === id);
  }

  /** Ends those that another has followed, and with `all` the newest too. */
  #end(all: boolean): void {
    this.#cancelEnd?.();
    const messages = this.#chat.messages();
    for (const reply of this.#open.splice(0, this.#open.length - 1).filter(({ begun }) => begun)) {
      const { error } = reply;
      if (error) this.#tell(async () => this.#chat.options().onError?.(error));
      this.#finish(reply, upToEndOfTurn(messages, reply.prompt), !!error);
    }
    const [reply] = this.#open;
    if (!all || !reply) return;
    if (reply.error && !this.#owner.error()) this.#chat.fail(reply.error);
    const isError = !!this.#owner.error() || !!reply.error;
    this.#open = [];
    // Its prompt was taken back.
    if (!reply.begun && !reply.isAbort && !isError && messages.at(-1)?.role !== 'assistant') return;
    this.#lastFinished = messages.at(-1);
    this.#finish(reply, messages, isError, (wentWell) => this.#owner.finished(wentWell));
  }

  #finish(reply: Reply, messages: UIMessage[], failed: boolean, then?: Owner['finished']): void {
    const { isAbort, isDisconnect, finishReason } = reply;
    const id = this.#owner.replyId() ?? realRuntime.uuid();
    const last = reply.prompt ? upToEndOfTurn(messages, reply.prompt).at(-1) : messages.at(-1);
    const message: UIMessage =
      last?.role === 'assistant' ? last : { id, role: 'assistant', parts: [] };
    this.#tell(async () => {
      const isError = !(await this.#metadataFits(message)) || failed;
      const outcome = { message, messages, isAbort, isDisconnect, isError, finishReason };
      this.#chat.options().onFinish?.(outcome);
      const wentWell = !isAbort && !isError && (finishReason as string) !== 'interrupted';
      then?.(wentWell).catch(this.#chat.fail);
    });
  }

  async #metadataFits({ metadata }: UIMessage): Promise<boolean> {
    try {
      if (metadata === undefined) return true;
      await validate(this.#chat.options().messageMetadataSchema, metadata, "The reply's metadata");
      return true;
    } catch (error) {
      this.#chat.fail(error);
      return false;
    }
  }

  #tell(task: () => Promise<void>): void {
    this.#telling.run(task).catch(this.#chat.fail);
  }
}

function isPrompt({ role }: Row): boolean {
  return role === 'user';
}

function promptsSince(before: readonly Row[], rows: readonly Row[]): Row[] {
  const known = before.findLast(isPrompt)?.id;
  const index = rows.findLastIndex(({ id }) => id === known);
  const prompts = rows.slice(index + 1).filter(isPrompt);
  // If that one has been replaced, the newest has taken its place.
  return known !== undefined && index < 0 ? prompts.slice(-1) : prompts;
}

function upToEndOfTurn(messages: UIMessage[], prompt: Row | undefined): UIMessage[] {
  const promptId = prompt && toUIMessage([prompt]).id;
  const start = messages.findLastIndex(({ id }) => id === promptId);
  const end = messages.findIndex(({ role }, index) => index > start && role === 'user');
  return start < 0 || end < 0 ? messages : messages.slice(0, end);
}
