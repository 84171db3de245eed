import type { FinishReason } from 'ai';
import { Queue } from '../../shared/async.ts';
import { ThroughlineError } from '../../shared/errors.ts';
import type { Json } from '../../shared/model.ts';
import { realRuntime } from '../../shared/runtime.ts';
import type { UIMessage } from '../../shared/ui-messages/index.ts';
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

/** A reply that this tab sees arriving. */
interface Reply {
  /** The row of its prompt, once the reply has begun. */
  promptRowId?: string;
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
  /** Called once the app has been told. */
  finished(wentWell: boolean): Promise<void>;
}

/** Calls `onData` and `onFinish` for the replies that arrive while the chat is shown. */
export class Replies {
  readonly #chat: ChatContext;
  readonly #owner: Owner;
  /** A schema may take its time, and the app is still told in order. */
  readonly #telling = new Queue();
  #reply: Reply | undefined;
  #cancelEnd: (() => void) | undefined;
  #lastFinished: UIMessage | undefined;

  constructor(chat: ChatContext, owner: Owner) {
    this.#chat = chat;
    this.#owner = owner;
  }

  get arriving(): boolean {
    return this.#reply !== undefined;
  }

  readonly hear = (value: Json): void => {
    const chunk = (value ?? {}) as Chunk;
    const { type } = chunk;
    if (type?.startsWith('data-')) return this.#data(type, chunk);
    if (type !== 'finish' && type !== 'abort' && type !== 'error') return;
    const last = this.#chat.messages().at(-1);
    if (!this.#reply && last === this.#lastFinished) return;
    const reply = this.#begin();
    reply.ended = true;
    reply.finishReason ??= chunk.finishReason;
    reply.isAbort ||= type === 'abort';
    reply.isDisconnect ||= chunk.disconnected === true;
    const code = chunk.disconnected ? 'offline' : 'host-error';
    if (type === 'error') reply.error ??= new ThroughlineError(code, chunk.errorText ?? '');
    this.review();
  };

  /** Called at each change of the chat but for a mere piece of a reply. */
  review(): void {
    const { rows, phase } = this.#chat.session.getSnapshot();
    const activity = this.#owner.activity();
    const promptRowId = rows.findLast(({ role }) => role === 'user')?.id;
    this.#cancelEnd?.();
    // Between queued turns the session never stops running.
    const { promptRowId: before = promptRowId } = this.#reply ?? {};
    if (before !== promptRowId) this.#end(true);
    if (activity === 'streaming' && phase === 'live') this.#begin().promptRowId = promptRowId;
    else if (activity === 'submitted') this.#begin();

    const reply = this.#reply;
    if (!reply || activity) return;
    // Without a connection nobody can tell that it is over, unless it said so.
    if (!reply.ended && !(isOnline(this.#chat.sync) && phase === 'live')) return;
    this.#cancelEnd = realRuntime.after(reply.ended ? 0 : LAG_MS, () => this.#end(false));
  }

  /** The stream of a stopped turn may end without a word of it. */
  stopped(): void {
    if (this.#reply) this.#reply.isAbort = true;
  }

  /** The chat is no longer shown. */
  forget(): void {
    this.#cancelEnd?.();
    this.#reply = undefined;
  }

  /** A new request follows at once, so a reply that is over waits for no late news. */
  endIfIdle(): void {
    if (!this.#owner.activity() && isOnline(this.#chat.sync)) this.#end(false);
  }

  #begin(): Reply {
    return (this.#reply ??= { isAbort: false, isDisconnect: false });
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

  #end(overtaken: boolean): void {
    const reply = this.#reply;
    if (!reply) return;
    const messages = this.#chat.messages();
    const { rows } = this.#chat.session.getSnapshot();
    const newest = messages.findLast(({ role }) => role === 'assistant');
    const answered = overtaken || rows.findLast(({ role }) => role !== 'system')?.role === 'agent';
    if (reply.error && !overtaken && !this.#owner.error()) this.#chat.fail(reply.error);
    const isError = !!(reply.error ?? (overtaken ? undefined : this.#owner.error()));
    this.forget();
    // Its prompt was taken back.
    if (!answered && !isError && !reply.ended && !reply.isAbort) return;

    const { isAbort, isDisconnect, finishReason } = reply;
    const empty: UIMessage = { id: realRuntime.uuid(), role: 'assistant', parts: [] };
    const message = (answered && newest) || empty;
    this.#lastFinished = messages.at(-1);
    this.#tell(async () => {
      const fits = await this.#metadataFits(message);
      const outcome = { isAbort, isDisconnect, isError: isError || !fits, finishReason };
      this.#chat.options().onFinish?.({ message, messages, ...outcome });
      if (overtaken) return;
      const wentWell = !isAbort && !outcome.isError && (finishReason as string) !== 'interrupted';
      this.#owner.finished(wentWell).catch(this.#chat.fail);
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
