import { Bell, ignoreOnceAborted } from '../../shared/async.ts';
import type { ErrorInfo } from '../../shared/errors.ts';
import type { Row } from '../../shared/model.ts';
import type { Context } from '../context.ts';
import type { Delivery } from '../connection/contract.ts';
import type { GuardedConnection } from '../connection/guard.ts';
import { Courier, type Followed } from './courier.ts';
import {
  awaitsCreation,
  isOnItsWay,
  isPrompt,
  nextStep,
  promptsIn,
  type PromptEntry,
} from './entry.ts';
import { runErrand, startCreation, type Listing } from './errands.ts';
import type { Operations } from './operations.ts';
import { stopPrompts } from './refusals.ts';
import type { Uploads } from './uploads.ts';

/** The list and the sessions of this outbox's identity. */
export interface Destination extends Listing {
  /**
   * Prompts leave only while their session is followed, so that no echo can be missed. A session
   * that comes to be followed calls `hurry`, which goes on with them.
   */
  followed(sessionId: string): Followed | undefined;
  whyGone(sessionId: string): ErrorInfo | undefined;
  /** What waits for that session has changed. If a prompt is on its way, it is then followed. */
  laneChanged(sessionId: string): void;
  /** The Host has freshly accepted one of its prompts. */
  accepted(sessionId: string): void;
}

/** Takes each session's operations to the Host, one step at a time, and hears what became of them. */
export class Dispatcher {
  connection: GuardedConnection | undefined;
  /** `Engine.start` sets it, for as long as tabs show this identity. */
  destination: Destination | undefined;

  readonly #context: Context;
  readonly #operations: Operations;
  readonly #provisionalRows: boolean;
  readonly #courier: Courier;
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
    this.#courier = new Courier(operations, uploads, (id) => this.destination?.accepted(id));
  }

  setConnection(connection: GuardedConnection | undefined): void {
    this.connection = connection;
    for (const sessionId of this.#operations.sessionIds()) this.hurry(sessionId);
  }

  /** The Host has shown these rows, which settles their prompts. */
  echoed(sessionId: string, rows: readonly Row[]): void {
    for (const { promptId } of rows) {
      const entry = this.#find(sessionId, promptId);
      if (!entry) continue;
      entry.echoed = true;
      // A provisional row is not yet proof that the prompt is stored. But a prompt that a tab
      // recovered from an earlier worker has no route to look it up by, so its row has to count.
      const provisional = this.#provisionalRows && !entry.durable && entry.record.route;
      if (provisional && entry.record.state === 'accepted') continue;
      this.#courier.learn(entry, provisional ? 'accepted' : 'stored');
      this.carry(sessionId);
    }
  }

  delivered(sessionId: string, promptId: string, delivery: Delivery | 'lost'): void {
    const entry = this.#find(sessionId, promptId);
    if (!entry) return;
    this.#courier.learn(entry, delivery);
    this.carry(sessionId);
  }

  /** Asks the Host again about the prompts that it was last known to have in its queue. */
  checkQueued(sessionId: string): void {
    if (!this.connection?.lookup) return;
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
    if (this.#carrying.has(sessionId) || !this.connection) return;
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
    const { connection, destination } = this;
    // A worker that has lost the account is not told that its connection has ended.
    if (!connection || connection.signal.aborted || !destination) return undefined;
    const lane = operations.lane(sessionId);
    const absence = !awaitsCreation(lane) && destination.whyGone(sessionId);
    if (absence && isOnItsWay(lane)) return async () => stopPrompts(operations, sessionId, absence);
    const followed = destination.followed(sessionId);
    const step = nextStep(lane, followed);
    if (!step) return undefined;
    // It may have been written by whoever has just signed in, in a page that has just loaded.
    const checking = connection.identityCheck.pending;
    if (checking) return () => checking;
    if (step.type === 'errand') {
      const { record, failures } = step.entry;
      if (record.kind === 'create' && connection.keepsOrder && failures === 0) {
        return () =>
          startCreation(step.entry, connection, destination, operations, () =>
            this.carry(sessionId),
          );
      }
      return () =>
        runErrand(step.entry, connection, destination, operations, this.#context.runtime);
    }
    const { type, entry } = step;
    // The row may have arrived before the entry was in the outbox, as when the disk was slow, a
    // tab recovered the prompt, or its caller repeated an id. Then the Host need not be asked.
    const row =
      !entry.echoed &&
      followed!.freshRows().findLast(({ promptId }) => promptId === entry.record.id);
    return row
      ? async () => this.echoed(sessionId, [row])
      : () => this.#courier.sendOrLookUp(type, entry, followed!);
  }

  #find(sessionId: string, promptId: string | undefined): PromptEntry | undefined {
    const entry = promptId === undefined ? undefined : this.#operations.get(sessionId, promptId);
    return entry && isPrompt(entry) ? entry : undefined;
  }
}
