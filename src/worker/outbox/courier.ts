import { hasCode, toInfo, type ErrorInfo } from '../../shared/errors.ts';
import type { Prompt, Row } from '../../shared/model.ts';
import { filesOf, needsMessages, promptOf } from '../../shared/prompts.ts';
import type { Delivery, Route, SessionRef } from '../connection/contract.ts';
import type { GuardedConnection } from '../connection/guard.ts';
import type { Files } from '../storage/files.ts';
import type { StoredPrompt } from '../storage/outbox-store.ts';
import {
  awaitsCreation,
  inState,
  isWithHost,
  isPassing,
  type Following,
  type PromptEntry,
} from './entry.ts';
import { unsupported } from './errands.ts';
import type { Operations } from './operations.ts';
import type { Uploads } from './uploads.ts';

const UNCONFIRMED: ErrorInfo = {
  code: 'offline',
  message: 'The server has not confirmed this prompt. It may or may not have run.',
};
const DROPPED: ErrorInfo = {
  code: 'host-error',
  message: 'The Host accepted this prompt, and no longer has it.',
};

/** A session that is followed, until `signal` aborts. */
export interface Followed extends Following {
  readonly connection: GuardedConnection;
  ref(): SessionRef;
  /** The rows that have been read from the Host under this follow. */
  freshRows(): readonly Row[];
}

/** Takes a prompt through one step, a send or a lookup, and records what the Host says of it. */
export class Courier {
  readonly #operations: Operations;
  readonly #uploads: Uploads;
  readonly #onAccepted: (sessionId: string) => void;

  constructor(operations: Operations, uploads: Uploads, onAccepted: (sessionId: string) => void) {
    this.#uploads = uploads;
    this.#operations = operations;
    this.#onAccepted = onAccepted;
  }

  /** Rejects if the next step should wait a while. */
  async sendOrLookUp(
    type: 'send' | 'look-up',
    entry: PromptEntry,
    followed: Followed,
  ): Promise<void> {
    try {
      if (type === 'look-up') await this.#lookUp(entry, followed);
      else await this.#sendFirst(entry, followed);
    } catch (error) {
      const { record } = entry;
      const info = toInfo(error);
      const news = record.state === 'waiting' && record.error?.message !== info.message;
      if (news && info.code === 'busy')
        this.#operations.note(entry, inState(record, 'waiting', info));
      const refused =
        hasCode(error, 'rejected', 'gone', 'unsupported') ||
        (record.state === 'waiting' && hasCode(error, 'limit', 'invalid'));
      if (!refused && isPassing(error, entry)) throw error;
      entry.checkedUnder = followed.signal;
      if (record.state === 'waiting')
        this.#operations.note(entry, inState(record, 'rejected', info));
      // It may have been held, or its session deleted, while its files were on their way.
      else if (record.state !== 'rejected' && record.state !== 'held')
        this.#doubt(entry, followed, info);
    }
  }

  /** Records a prompt's state at the Host, as learned from a lookup, an event or a row. */
  learn(entry: PromptEntry, delivery: Delivery | 'lost'): void {
    const { record } = entry;
    if (delivery === 'lost') {
      const wasSent = record.route !== undefined || isWithHost(entry);
      if (wasSent) this.#operations.note(entry, inState(record, 'lost', DROPPED));
      return;
    }
    this.#noteAcceptance(entry);
    if (delivery === 'stored') this.#operations.note(entry, undefined);
    // The record is replaced even if its state is the same. A lookup in flight compares records,
    // and so sees that its own answer is out of date.
    else this.#operations.note(entry, inState(record, delivery));
  }

  async #sendFirst(entry: PromptEntry, followed: Followed): Promise<void> {
    const { record } = entry;
    const { connection } = followed;
    const hasFiles = filesOf(record.parts).length > 0;
    if (hasFiles && !connection.takesFiles) unsupported();
    if (record.replaces && !connection.replaces) unsupported();
    if (needsMessages(record.parts) && !connection.takesMessages) unsupported();
    if (hasFiles && (await this.#uploads.next(entry, connection, followed.ref()))) return;
    const files = hasFiles ? await this.#uploads.read(entry) : undefined;
    const route = await connection.route(followed.ref());
    if (entry.record !== record) return;
    const attempt = { ...inState(record, 'sending'), route };
    if (!(await this.#operations.commit(entry, attempt))) return;

    const undo = (state: 'waiting' | 'rejected', error?: ErrorInfo): void => {
      // News that the session is gone can come first, and could only make it uncertain.
      const doubted = entry.record.state === 'uncertain' && entry.record.route === route;
      if (entry.record === attempt || doubted)
        this.#operations.note(entry, inState(attempt, state, error));
    };
    if (followed.signal.aborted) return undo('waiting');
    try {
      this.#replied(entry, attempt, await this.#send(entry, followed, route, files));
    } catch (error) {
      // It left right behind a creation that has failed, and shares what becomes of that.
      if (hasCode(error, 'gone') && awaitsCreation(this.#operations.lane(record.sessionId)))
        return undo('waiting');
      if (hasCode(error, 'rejected', 'gone')) return undo('rejected', toInfo(error));
      if (hasCode(error, 'busy', 'needs-auth')) undo('waiting');
      throw error;
    }
  }

  /**
   * Asks the Host about a prompt that may have been sent. Finding it proves that it arrived. Not
   * finding it proves nothing while an attempt may still be on its way.
   */
  async #lookUp(entry: PromptEntry, followed: Followed): Promise<void> {
    const { record } = entry;
    const { route, state } = record;
    if (entry.durable) return this.#operations.note(entry, undefined);

    const found = route && (await lookUp(entry, followed, route));
    if (found) entry.failures = 0;
    // An answer that straddles a break is asked for again.
    if (followed.signal.aborted) return;
    if (found === 'stored') return this.learn(entry, found);
    // If the prompt changed during the lookup, the answer is dropped and asked for again.
    if (entry.record !== record) return;
    entry.checkedUnder = followed.signal;
    if (found) return this.learn(entry, found);
    if (state === 'uncertain' || state === 'lost') return;

    if (state !== 'sending' && route && followed.connection.lookup)
      return this.learn(entry, 'lost');
    if (route?.deduplicates) return this.#resend(entry, followed, route);
    this.#doubt(entry, followed, UNCONFIRMED);
  }

  /**
   * Sends again on the first attempt's route. That attempt may still arrive, and a Host
   * deduplicates only within one route.
   */
  async #resend(entry: PromptEntry, followed: Followed, route: Route): Promise<void> {
    const { record } = entry;
    // Cleared so that, if the commit below fails, the prompt is looked up and resent again.
    entry.checkedUnder = undefined;
    const files =
      filesOf(entry.record.parts).length > 0 ? await this.#uploads.read(entry) : undefined;
    if (entry.record !== record) return;
    // Committing again proves that this worker still owns the outbox.
    const attempt = inState(entry.record, 'sending');
    if (!(await this.#operations.commit(entry, attempt)) || followed.signal.aborted) return;
    try {
      const delivery = await this.#send(entry, followed, route, files);
      // If the first attempt arrived long ago, its row will not come as a live event, so the prompt
      // must not wait for it. The lookup before this send found no row. If one finds it now, the
      // row is new and its event will come. Otherwise the prompt is finished here.
      const echoless = delivery === 'stored' && !(await lookUp(entry, followed, route));
      if (echoless) this.learn(entry, delivery);
      else this.#replied(entry, attempt, delivery);
    } catch (error) {
      if (!hasCode(error, 'rejected', 'gone')) throw error;
      // Only this attempt was refused. The first one may still have run.
      if (entry.record === attempt) this.#doubt(entry, followed, toInfo(error));
    }
  }

  /**
   * Marks a prompt as uncertain, unless its row has been seen. The row proves delivery, and it also
   * hides the pending prompt, so the user would have no way to resolve it.
   */
  #doubt(entry: PromptEntry, followed: Followed, error: ErrorInfo): void {
    const { record } = entry;
    const shown = followed.freshRows().some(({ promptId }) => promptId === record.id);
    this.#operations.note(
      entry,
      shown ? inState(record, 'accepted') : inState(record, 'uncertain', error),
    );
  }

  async #send(
    entry: PromptEntry,
    followed: Followed,
    route: Route,
    files: Files | undefined,
  ): Promise<Delivery> {
    if (files) this.#uploads.sending(entry.record.sessionId, files);
    entry.attempted = true;
    entry.checkedUnder = followed.signal;
    const delivery = await followed.connection.send(
      followed.ref(),
      promptFor(followed.connection, entry.record),
      route,
      files,
    );
    entry.failures = 0;
    this.#noteAcceptance(entry);
    return delivery;
  }

  /** Records the reply to a send. If an event has changed the prompt meanwhile, that event wins. */
  #replied(entry: PromptEntry, attempt: StoredPrompt, delivery: Delivery): void {
    entry.durable = delivery === 'stored';
    if (entry.durable && entry.echoed) this.#operations.note(entry, undefined);
    else if (entry.record === attempt) {
      this.#operations.note(entry, inState(attempt, delivery === 'queued' ? 'queued' : 'accepted'));
    }
  }

  /** An acceptance engages the session, but only for a prompt that this worker sent. */
  #noteAcceptance(entry: PromptEntry): void {
    if (entry.attempted) this.#onAccepted(entry.record.sessionId);
  }
}

async function lookUp(
  entry: PromptEntry,
  followed: Followed,
  route: Route,
): Promise<Delivery | undefined> {
  return followed.connection.lookup?.(
    followed.ref(),
    promptFor(followed.connection, entry.record),
    route,
  );
}

function promptFor({ takesMessages }: GuardedConnection, record: StoredPrompt): Prompt {
  return promptOf(takesMessages ? record : { ...record, data: undefined });
}
