import { ignore, onAbort } from '../../../shared/async.ts';
import { hasCode, ThroughlineError } from '../../../shared/errors.ts';
import type { HostRow, PendingRequest } from '../../../shared/model.ts';
import { sleep } from '../../../shared/runtime.ts';
import { requestsOf, type UIMessage } from '../../../shared/ui-messages/index.ts';
import type { SessionEvent } from '../../connection/contract.ts';
import { readMessages } from './backend.ts';
import type { Directory } from './directory.ts';
import type { Link } from './link.ts';
import { Reading } from './reading.ts';
import { turnsIn } from './rows.ts';
import { Transcript } from './transcript.ts';
import {
  isPromptSaved,
  isStreaming,
  merge,
  replyOf,
  toTurns,
  unsavedBeside,
  type Turn,
} from './turns.ts';

const FIRST_RECHECK_MS = 1000;
/** How long a read that left while the connection opened may stand in for a follow's own. */
const AHEAD_MS = 5000;

/** One chat: what the server was last seen to have, and what is shown. */
export class Chat {
  readonly id: string;
  readonly link: Link;
  readonly transcript = new Transcript();
  readonly reading: Reading<readonly UIMessage[]>;
  /** Undefined until it has been read. */
  saved: readonly Turn[] | undefined;

  readonly #directory: Directory;
  /** The present wait for a save. An earlier one ends when it sees that it has been replaced. */
  #watch: object | undefined;
  #follows = 0;
  /** Whether it was followed until the connection ended. */
  #wasOpen = false;
  #ahead: Promise<void> | undefined;

  constructor(id: string, link: Link, directory: Directory, onRead: () => void) {
    this.id = id;
    this.link = link;
    this.#directory = directory;
    const apply = (messages: readonly UIMessage[]): void => {
      const isFirstSave = this.saved?.length === 0 && messages.length > 0;
      // If this fails, the next poll lists it.
      if (isFirstSave && !this.#watch) directory.reading.refresh().catch(ignore);
      this.saved = toTurns(messages);
      this.showOverSaved(this.turns);
      onRead();
    };
    this.reading = new Reading(link.runtime, () => this.#read(), apply);
  }

  get turns(): readonly Turn[] {
    return this.transcript.turns;
  }

  /** Whether a turn has ended that the server may yet save. */
  get awaitsSave(): boolean {
    return this.turns.some(
      (turn) => turn.unsaved && !isStreaming(turn) && this.#mayBeSaved(turn.unsaved.at),
    );
  }

  /** When a turn was cut that the server may still be running. */
  get cutAt(): number | undefined {
    return this.turns
      .map(({ unsaved }) => (unsaved?.stream === 'cut' ? unsaved.at : unsaved?.behindCut))
      .findLast((at) => at !== undefined && this.#mayBeSaved(at));
  }

  /** Whether it is followed, or about to be. */
  get isInUse(): boolean {
    return this.#follows > 0;
  }

  async follow(
    listener: (event: SessionEvent) => void,
    signal: AbortSignal,
    stored: readonly HostRow[],
  ): Promise<void> {
    this.#follows++;
    onAbort(signal, () => {
      this.#follows--;
      this.#wasOpen = this.link.signal.aborted;
    });
    if (!this.saved) this.transcript.show(turnsIn(stored), []);
    // A new chat is followed again as it is created, and its first prompt must not wait for a read.
    const isNew = this.turns.length === 0 && !this.#directory.isListed(this.id);
    // A list that has come since may tell of more than was read ahead.
    const ahead = this.#directory.reading.askedAt <= this.reading.askedAt && this.#ahead;
    this.#ahead = undefined;
    if (ahead) await ahead.then(() => this.reading.ensure(AHEAD_MS));
    else if (isNew || this.turns.some(isStreaming)) await this.ensureCurrent();
    else await this.reading.refresh();
    if (!this.turns.every(isPromptSaved)) {
      await this.#directory.reading.ensure();
      this.#directory.begin(this.id);
    }
    signal.throwIfAborted();
    this.transcript.follow(listener, signal, stored);
    if (!this.#watch) this.watchForSave(FIRST_RECHECK_MS);
  }

  /** Reads for the follow that a new connection will bring. If that fails, the follow reads again. */
  readAhead(): void {
    if (this.#wasOpen) this.#ahead = this.reading.refresh().catch(ignore);
  }

  /** Whether its history may be posted with no further read. Polls keep an open chat this new. */
  get isCurrent(): boolean {
    return this.reading.isNewerThan(2 * this.link.settings.pollEveryMs);
  }

  async ensureCurrent(): Promise<void> {
    if (!this.isCurrent) await this.reading.refresh();
  }

  /** Reads for the follower's sake. If that fails, the follower is sent to find out why. */
  async poll(): Promise<void> {
    await this.reading.refresh().catch((error: unknown) => {
      if (hasCode(error, 'host-error')) this.transcript.tell({ type: 'break' });
    });
  }

  showOverSaved(turns: readonly Turn[], beforeIdle?: SessionEvent): void {
    const merged = merge(turns, this.saved ?? [], (since) => this.#mayBeSaved(since));
    this.show(merged, beforeIdle);
    for (const promptId of unsavedBeside(turns, merged)) {
      this.transcript.tell({ type: 'delivery', promptId, delivery: 'lost' });
    }
  }

  /** The route has these turns. A prompt that they lack was replaced, and need no longer be kept. */
  showPosted(turns: readonly Turn[]): void {
    const replaced = unsavedBeside(this.turns, turns);
    this.showOverSaved(turns);
    for (const promptId of replaced) {
      this.transcript.tell({ type: 'delivery', promptId, delivery: 'stored' });
    }
  }

  /** A chat is listed as running from before a turn's first row until `beforeIdle` has been told. */
  show(turns: readonly Turn[], beforeIdle?: SessionEvent): void {
    const running = turns.some(isStreaming);
    const requests = running ? [] : waitingIn(turns.at(-1));
    const activity = { blank: turns.length === 0, running, needsAnswer: requests.length > 0 };
    if (running) this.#directory.begin(this.id);
    if (running) this.#directory.setActivity(this.id, activity);
    this.transcript.show(turns, requests);
    if (beforeIdle) this.transcript.tell(beforeIdle);
    this.#directory.setActivity(this.id, activity);
  }

  /** Reads at doubling intervals until the server has saved what it was sent, or never will. */
  watchForSave(delayMs = 0): void {
    const watch = (this.#watch = {});
    const { runtime, signal } = this.link;
    const run = async (): Promise<void> => {
      for (; this.awaitsSave; delayMs = 2 * delayMs || FIRST_RECHECK_MS) {
        if (delayMs > 0) await sleep(runtime, delayMs, signal);
        if (this.#watch !== watch) return;
        // The save also gives the chat its place in the list, and perhaps a title.
        await Promise.all([this.#directory.reading.renew(), this.reading.renew()]);
      }
    };
    // After a failure the polls go on looking.
    void run()
      .catch(ignore)
      .then(() => this.#watch === watch && (this.#watch = undefined));
  }

  /** Its id has just been minted, so there is no history that its first prompt could overwrite. */
  assumeNew(): void {
    if (this.saved || this.turns.length > 0 || this.#directory.isListed(this.id)) return;
    this.reading.outdate();
    this.reading.askedAt = this.link.runtime.now();
    this.saved = [];
  }

  /** The server has deleted it. */
  erase(): void {
    this.transcript.tell({ type: 'gone' });
    this.transcript.show([], []);
    this.saved = undefined;
    this.reading.askedAt = -Infinity;
    this.#directory.forget(this.id);
  }

  #mayBeSaved(since: number): boolean {
    return Math.abs(this.link.runtime.now() - since) < this.link.settings.savesWithinMs;
  }

  /** A chat that the server never had is empty. One that it had is gone only if the list lacks it too. */
  async #read(): Promise<readonly UIMessage[]> {
    const list = this.#directory.reading;
    const read = (): Promise<UIMessage[] | undefined> =>
      this.link.read((settings, signal) => readMessages(settings, this.id, signal));
    const wasSaved = Boolean(this.saved?.length) || this.turns.some(isPromptSaved);
    // A new chat will need the list, which then costs no round trip of its own.
    if (!this.#directory.isListed(this.id)) list.ensure().catch(ignore);
    const messages = await read();
    if (messages && (messages.length > 0 || !wasSaved)) return messages;

    const wasKnown = wasSaved || this.#directory.isListed(this.id);
    await (wasKnown ? list.renew() : list.ensure());
    if (this.#directory.isListed(this.id)) {
      // It may have been saved between the two reads.
      const again = messages ?? (await read());
      if (again) return again;
      throw new ThroughlineError(
        'host-error',
        "chatRoute's messages() finds no such chat, though chats() lists it.",
      );
    }
    if (!wasKnown) return [];
    this.erase();
    throw new ThroughlineError('gone', 'The server no longer has this chat.');
  }
}

/** A call in a reply that was cut may be running at the server, so nobody is asked about it. */
export function waitingIn(turn: Turn | undefined): PendingRequest[] {
  const reply = replyOf(turn);
  if (!reply || turn!.unsaved?.stream) return [];
  return requestsOf(reply)
    .filter(({ id }) => !turn!.withdrawn?.includes(id))
    .map((request) => ({ ...request, deferrable: true }));
}
