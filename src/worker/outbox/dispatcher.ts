import { Bell, ignoreOnceAborted, onAbort } from '../../shared/async.ts';
import type { Row } from '../../shared/model.ts';
import type { Context } from '../context.ts';
import type { Delivery, SessionRef } from '../connection/contract.ts';
import type { GuardedConnection } from '../connection/guard.ts';
import { Courier, type Channel } from './courier.ts';
import { isPrompt, nextStep, promptsIn, type PromptEntry } from './entry.ts';
import { runErrand } from './errands.ts';
import type { Operations } from './operations.ts';
import type { Uploads } from './uploads.ts';

/** The way to this identity's Host. */
export interface Destination {
  readonly connection: GuardedConnection;
  readonly sessions: { ref(sessionId: string): SessionRef };
}

/** Takes each session's operations to the Host, one step at a time, and hears what became of them. */
export class Dispatcher {
  destination: Destination | undefined;

  readonly #context: Context;
  readonly #operations: Operations;
  readonly #provisionalRows: boolean;
  readonly #courier: Courier;
  readonly #channels = new Map<string, Channel>();
  /**
   * The sessions whose operations are being sent. Ringing a bell ends that session's wait to retry.
   */
  readonly #carrying = new Map<string, Bell>();

  constructor(
    context: Context,
    operations: Operations,
    uploads: Uploads,
    provisionalRows: boolean,
  ) {
    this.#context = context;
    this.#operations = operations;
    this.#provisionalRows = provisionalRows;
    this.#courier = new Courier(operations, uploads, context.bus);
  }

  setDestination(destination: Destination | undefined): void {
    this.destination = destination;
    for (const sessionId of this.#operations.sessionIds()) this.hurry(sessionId);
  }

  /** Prompts leave only while their session is followed, so that no echo can be missed. */
  open(sessionId: string, channel: Channel): void {
    this.#channels.set(sessionId, channel);
    // The signal may have aborted already: if the latest page showed the last waiting prompt, and
    // no tab has the session open, nothing holds the session any more.
    onAbort(channel.signal, () => {
      if (this.#channels.get(sessionId) === channel) this.#channels.delete(sessionId);
    });
    this.hurry(sessionId);
  }

  seen(sessionId: string, rows: readonly Row[]): void {
    for (const { promptId } of rows) {
      const entry = this.#find(sessionId, promptId);
      if (!entry) continue;
      entry.rowSeen = true;
      // A provisional row is not yet proof that the prompt is stored. But a prompt that a tab
      // recovered from an earlier worker has no route to look it up by, so its row has to count.
      const provisional = this.#provisionalRows && !entry.durable && entry.record.route;
      if (provisional && entry.record.state === 'accepted') continue;
      this.#courier.learn(entry, provisional ? 'accepted' : 'stored');
    }
  }

  delivered(sessionId: string, promptId: string, delivery: Delivery | 'lost'): void {
    const entry = this.#find(sessionId, promptId);
    if (entry) this.#courier.learn(entry, delivery);
  }

  /** Asks the Host again about the prompts that it was last known to have in its queue. */
  checkQueued(sessionId: string): void {
    if (!this.destination?.connection.lookup) return;
    for (const entry of promptsIn(this.#operations.lane(sessionId))) {
      if (entry.record.state === 'queued') entry.checkedUnder = undefined;
    }
    this.carry(sessionId);
  }

  /** Like `carry`, and it also ends a wait after a failure. */
  hurry(sessionId: string): void {
    this.#carrying.get(sessionId)?.ring();
    this.carry(sessionId);
  }

  /**
   * Starts sending a session's operations, unless that is under way. Only one step runs at a time,
   * even across breaks, which keeps them in order.
   */
  carry(sessionId: string): void {
    if (this.#carrying.has(sessionId) || !this.destination) return;
    const { retries, signal } = this.#context;
    const bell = new Bell();
    let hurried = bell.next();
    this.#carrying.set(sessionId, bell);

    const carry = async (progressed: () => void): Promise<void> => {
      for (;;) {
        const step = this.#nextStep(sessionId);
        if (!step) return void this.#carrying.delete(sessionId);
        hurried = bell.next();
        await step();
        progressed();
      }
    };
    // Not at once: the change that led here may be one of several.
    Promise.resolve()
      .then(() => retries.run(`Sending to ${sessionId}`, { signal, wake: () => hurried }, carry))
      .catch(ignoreOnceAborted(signal));
  }

  #nextStep(sessionId: string): (() => Promise<void>) | undefined {
    const operations = this.#operations;
    const { destination } = this;
    const channel = this.#channels.get(sessionId);
    const step = destination && nextStep(operations.lane(sessionId), channel?.signal);
    if (!step) return undefined;
    // It may have been written by whoever has just signed in, in a page that has just loaded.
    const checking = destination.connection.identityCheck.pending;
    if (checking) return () => checking;
    if (step.type === 'errand') {
      const session = destination.sessions.ref(sessionId);
      return () =>
        runErrand(step.entry, destination.connection, session, operations, this.#context);
    }
    const { type, entry } = step;
    // The row may have arrived before the entry was in the outbox, as when the disk was slow, a
    // tab recovered the prompt, or its caller repeated an id. Then the Host need not be asked.
    const row =
      !entry.rowSeen &&
      channel!.freshRows().findLast(({ promptId }) => promptId === entry.record.id);
    return row
      ? async () => this.seen(sessionId, [row])
      : () => this.#courier.take(type, entry, channel!);
  }

  #find(sessionId: string, promptId: string | undefined): PromptEntry | undefined {
    const entry = promptId === undefined ? undefined : this.#operations.get(sessionId, promptId);
    return entry && isPrompt(entry) ? entry : undefined;
  }
}
