// Holds one chat's stream, which outlives the tab that began it and the connection.
//
//   idle ─post─▶ posting ─headers─▶ streaming ─end, error, stop or cut─▶ idle
//     └──────────resume───────────────▲   └─cut, and resumed at once─┐
//                                     └──────────────────────────────┘

import { abortable, Bell, ignore } from '../../../shared/async.ts';
import { hasCode, ThroughlineError, toInfo } from '../../../shared/errors.ts';
import type { JsonObject } from '../../../shared/model.ts';
import { sleep } from '../../../shared/runtime.ts';
import type { UIMessage } from '../../../shared/ui-messages/index.ts';
import { waitingIn, type Chat } from './chat.ts';
import type { Post } from './options.ts';
import { Reply } from './reply.ts';
import { post, reconnect, type Chunks } from './transport.ts';
import {
  CUT,
  fingerprint,
  idOf,
  isAhead,
  isStreaming,
  mintedReplyId,
  replyOf,
  textOf,
  toolsOf,
  withReply,
  type Turn,
} from './turns.ts';

/** Pieces that come faster than anyone reads are shown together, which spares worker and tabs. */
const GATHER_MS = 30;
/**
 * Showing costs the whole reply, so past this many chunks of other kinds those are gathered too. No
 * more than `MOST_GATHERED` are, since the rows of a larger burst would be told as a break.
 */
const SHOWN_AT_ONCE = 20;
const MOST_GATHERED = 200;

export type Request = Pick<Post, 'trigger' | 'messageId' | 'body' | 'metadata'>;

const STOP_LIMIT_MS = 20_000;
const STOPPED = new ThroughlineError('aborted', 'The reply was stopped.');

export class Runner {
  /** Rings when it turns idle. */
  readonly idle = new Bell();

  readonly #chat: Chat;
  #running: AbortController | undefined;
  /** Stops on their way to the server. Each names only the chat, and would hit a later turn. */
  #stops = 0;
  #heardAt = 0;
  /** What the last turn said when it was found to have nothing to resume. */
  #settled: string | undefined;
  /** Kept for a server that resumes where it was cut, and not from the start. */
  #cutReply: Reply | undefined;

  constructor(chat: Chat) {
    this.#chat = chat;
  }

  get isBusy(): boolean {
    return this.#running !== undefined || this.#stops > 0;
  }

  get isPosting(): boolean {
    return this.#running !== undefined && !this.#chat.turns.some(isStreaming);
  }

  /**
   * Posts `turns`, and shows them once the route has answered. The reply belongs to the last,
   * and has `replyId` unless the stream names it.
   */
  async post(turns: readonly Turn[], request: Request, replyId?: string): Promise<void> {
    const chat = this.#chat;
    const { signal } = (this.#running = new AbortController());
    const messages = structuredClone(turns.flatMap((turn) => turn.messages));
    const posting = post(chat.link.settings, {
      ...request,
      chatId: chat.id,
      messages,
      abortSignal: signal,
    });
    const chunks = await abortable(posting, signal).catch((error: unknown) => {
      // As with the SDK's hook, a prompt that is stopped on its way stays in the chat.
      if (error === STOPPED) return undefined;
      this.#rest();
      throw error;
    });
    const turn = turns.at(-1)!;
    const reply = replyOf(turn);
    chat.showPosted(turns.with(-1, this.#opened(turn, reply?.parts.length)));
    void this.#stream(chunks, new Reply(reply ?? replyId ?? mintedReplyId(turn)), false);
  }

  /** Ends the turn, and withdraws what it waits for. `atServer` is the same being asked there. */
  stop(atServer: Promise<unknown> | undefined): void {
    if (atServer) {
      this.#stops++;
      const over = sleep(this.#chat.link.runtime, STOP_LIMIT_MS, undefined, atServer.catch(ignore));
      void over.then(() => {
        this.#stops--;
        if (!this.isBusy) this.idle.ring();
      });
    }
    const { turns } = this.#chat;
    const last = turns.at(-1);
    this.#settled = last && fingerprint(last.messages);
    if (this.#running) this.#running.abort(STOPPED);
    else if (last) this.#chat.show(turns.with(-1, withdrawn(last)));
  }

  /** Gives up on a request that has gone silent, as if it had been cut. */
  abandon(): void {
    this.#running?.abort(new ThroughlineError('offline', 'The route has gone silent.'));
  }

  /** Acts on a history that has just been read. */
  review(): void {
    const { link, turns, saved = [] } = this.#chat;
    const open = turns.find(isStreaming);
    if (!open) return link.settings.resume ? void this.resume() : undefined;
    // A socket can die unnoticed. Silence alone proves nothing, since a tool may take long.
    const theirs = saved.findLast((turn) => idOf(turn) === idOf(open));
    const isSaved =
      replyOf(theirs) &&
      !isAhead(replyOf(open), replyOf(theirs)) &&
      !open.unsaved!.replaces?.includes(fingerprint(theirs!.messages));
    if (isSaved && link.runtime.now() - this.#heardAt > link.settings.savesWithinMs) this.abandon();
  }

  /** Joins the reply that the last turn seems to wait for, if the server is still writing it. */
  async resume(evenIfSettled = false): Promise<void> {
    const chat = this.#chat;
    const turn = chat.turns.at(-1);
    if (!turn || !isUnfinished(turn)) return;
    const said = fingerprint(turn.messages);
    if (this.isBusy || (said === this.#settled && !evenIfSettled)) return;
    this.#settled = said;
    const running = new AbortController();
    const chunks = await reconnect(chat.link.settings, chat.id, running.signal).catch((error) => {
      if (!hasCode(error, 'rejected')) this.#settled = undefined;
    });
    const last = chat.turns.at(-1);
    if (!chunks || this.isBusy || !last || fingerprint(last.messages) !== said) {
      return running.abort();
    }
    this.#running = running;
    const reply = replyOf(last);
    const answered = reply && hasAnsweredCall(reply) ? reply.parts.length : undefined;
    const continues = last.unsaved?.stream ? last.unsaved.continues : answered;
    chat.show(chat.turns.with(-1, this.#opened(last, continues)));
    void this.#stream(chunks, this.#resumedReply(this.#cutReply), true);
  }

  #opened(turn: Turn, continues: number | undefined): Turn {
    const at = (this.#heardAt = this.#chat.link.runtime.now());
    const unsaved = { ...turn.unsaved, at, stream: 'open' as const, continues };
    return { ...turn, notices: undefined, unsaved };
  }

  #resumedReply(cut: Reply | undefined): Reply {
    const { settings } = this.#chat.link;
    const turn = this.#chat.turns.find(isStreaming)!;
    const shown = replyOf(turn);
    if (!shown) return new Reply(mintedReplyId(turn));
    if ((settings.transport ?? settings).resumeStreamIsReplay === false) {
      return cut ?? new Reply(shown);
    }
    const { continues } = turn.unsaved!;
    return new Reply(continues ? { ...shown, parts: shown.parts.slice(0, continues) } : shown.id);
  }

  async #stream(chunks: Chunks | undefined, reply: Reply, isResumed: boolean): Promise<void> {
    const { id, link } = this.#chat;
    const { signal } = this.#running!;
    let progressed = !isResumed;
    let outcome = await this.#read(chunks, reply, isResumed);
    while (link.settings.resume && outcome.moved && hasCode(outcome.error, 'offline')) {
      progressed = true;
      // If this fails, the reply shows as cut, and each later read tries again.
      const resumed = await link.read(() => reconnect(link.settings, id, signal)).catch(ignore);
      if (!resumed || !this.#chat.turns.some(isStreaming)) break;
      reply = this.#resumedReply(reply);
      outcome = await this.#read(resumed, reply, true);
    }
    const error: unknown = signal.aborted ? signal.reason : outcome.error;
    this.#end(reply, error, outcome.caughtUp);
    if (progressed || outcome.moved) this.#chat.watchForSave();
  }

  /** A replay shows nothing until it has caught up, so that the text never shrinks. */
  async #read(chunks: Chunks | undefined, reply: Reply, isReplay: boolean) {
    const chat = this.#chat;
    const { signal } = this.#running!;
    const shown = replyOf(chat.turns.find(isStreaming));
    const outcome = { caughtUp: !isReplay || !shown, moved: false, error: undefined as unknown };
    const { runtime } = chat.link;
    let pieceShownAt = -Infinity;
    let others = 0;
    let cancelShow: (() => void) | undefined;
    const show = (): void => {
      cancelShow?.();
      cancelShow = undefined;
      const { message } = reply;
      const told = reply.told.splice(0);
      outcome.caughtUp ||= message !== undefined && covers(message, shown!);
      if (!outcome.caughtUp) return;
      outcome.moved ||= !isReplay || isAhead(message, shown);
      chat.show(
        chat.turns.map((turn) => (isStreaming(turn) ? filled(turn, reply, message) : turn)),
      );
      for (const value of told) chat.transcript.tell({ type: 'transient', value });
    };
    const showPiece = (): void => {
      show();
      pieceShownAt = runtime.now();
    };
    const read = async (): Promise<void> => {
      for await (const chunk of chunks ?? []) {
        signal.throwIfAborted();
        this.#heardAt = runtime.now();
        reply.assembler.apply(chunk);
        const isDelta = (chunk as { type: string }).type.endsWith('-delta');
        if (!isDelta && (++others <= SHOWN_AT_ONCE || others % MOST_GATHERED === 0)) show();
        else if (Math.abs(this.#heardAt - pieceShownAt) >= GATHER_MS) showPiece();
        else cancelShow ??= runtime.after(GATHER_MS, showPiece);
      }
    };
    await abortable(read(), signal).catch((error: unknown) => (outcome.error = error));
    if (cancelShow) show();
    return outcome;
  }

  #end(reply: Reply, error: unknown, caughtUp: boolean): void {
    const chat = this.#chat;
    const isCut = error !== STOPPED && (hasCode(error, 'offline') || !caughtUp);
    const errorText = isCut ? CUT.text : toInfo(error).message;
    let told: JsonObject | undefined;
    if (error === STOPPED) told = { type: 'abort' };
    else if (isCut) told = { type: 'error', errorText, disconnected: true };
    else if (error) reply.assembler.apply((told = { type: 'error', errorText }));
    reply.end();

    const turns = chat.turns.map((turn): Turn => {
      if (!isStreaming(turn)) return turn;
      const at = chat.link.runtime.now();
      const unsaved = { ...turn.unsaved, at, stream: isCut ? ('cut' as const) : undefined };
      const ended = { ...(caughtUp ? filled(turn, reply, reply.message) : turn), unsaved };
      this.#settled = isCut && caughtUp ? undefined : fingerprint(ended.messages);
      return error || reply.assembler.error || reply.assembler.aborted ? withdrawn(ended) : ended;
    });
    this.#cutReply = isCut ? reply : undefined;
    this.#running!.abort();
    this.#rest();
    // A stream that ends early may be behind what the server was seen to have meanwhile.
    if (told) chat.showOverSaved(turns, { type: 'transient', value: told });
    else chat.show(turns);
  }

  #rest(): void {
    this.#running = undefined;
    if (!this.isBusy) this.idle.ring();
  }
}

function filled(turn: Turn, { notices }: Reply, message: UIMessage | undefined): Turn {
  return { ...(message ? withReply(turn, message) : turn), notices };
}

function withdrawn(turn: Turn): Turn {
  const ids = waitingIn(turn).map(({ id }) => id);
  return ids.length > 0 ? { ...turn, withdrawn: [...(turn.withdrawn ?? []), ...ids] } : turn;
}

function isUnfinished(turn: Turn): boolean {
  const reply = replyOf(turn);
  if (turn.unsaved) return turn.unsaved.stream === 'cut' || !reply;
  if (!reply) return idOf(turn) !== '';
  const isPartial = reply.parts.some((part) => 'state' in part && part.state === 'streaming');
  return isPartial || reply.parts.length === 0 || hasAnsweredCall(reply);
}

function hasAnsweredCall(reply: UIMessage): boolean {
  return toolsOf(reply).some(({ state }) => state === 'approval-responded');
}

function covers(replayed: UIMessage, shown: UIMessage): boolean {
  const last = shown.parts.at(-1);
  const same = replayed.parts[shown.parts.length - 1];
  return (
    same?.type === last?.type &&
    textOf(replayed).startsWith(textOf(shown)) &&
    (last?.type !== 'reasoning' || (same as typeof last).text.startsWith(last.text))
  );
}
