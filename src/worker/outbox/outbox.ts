import { Bell, deferred, ignore, onAbort } from '../../shared/async.ts';
import { ThroughlineError, type ErrorInfo } from '../../shared/errors.ts';
import type { Locks } from '../../shared/locks.ts';
import type { PromptPart, Row } from '../../shared/model.ts';
import type { Intake } from '../../shared/protocol.ts';
import { unlessStalled } from '../../shared/runtime.ts';
import type { Context } from '../changes.ts';
import type { Delivery } from '../connection/contract.ts';
import type { OutboxStore } from '../storage/outbox-store.ts';
import { Courier, type Channel } from './courier.ts';
import { Creations } from './creations.ts';
import {
  inState,
  isOnItsWay,
  isUnsent,
  isWithHost,
  nextStep,
  retried,
  type Entry,
} from './entry.ts';
import { Holds } from './holds.ts';
import { Prompts, type NewPrompt } from './prompts.ts';

const WRITE_LIMIT_MS = 20_000;

export interface OutboxOptions {
  readonly store: OutboxStore;
  readonly locks: Locks | undefined;
  readonly provisionalRows: boolean;
}

/** Prompts on their way to the Host. None is lost, and none is sent twice unless that is safe. */
export class Outbox {
  readonly store: OutboxStore;
  readonly prompts: Prompts;
  readonly creations: Creations;
  readonly holds: Holds;

  readonly #context: Context;
  readonly #provisionalRows: boolean;
  readonly #courier: Courier;
  readonly #channels = new Map<string, Channel>();
  /** The sessions whose prompts are being carried. Ringing cuts a wait between attempts short. */
  readonly #carrying = new Map<string, Bell>();
  /** Resolves once the stored prompts are read, or once that has failed for the first time. */
  readonly #firstLoad = deferred();
  readonly #writes = { progress: 0 };
  #unsent: number | undefined;
  #stopping = false;

  constructor(context: Context, { store, locks, provisionalRows }: OutboxOptions) {
    this.store = store;
    this.#context = context;
    this.#provisionalRows = provisionalRows;
    this.prompts = new Prompts(store, context.changes);
    this.creations = new Creations(store, context);
    this.holds = new Holds(this.prompts, context, locks);
    this.#courier = new Courier(this.prompts, context.changes);
    context.changes.listen(context.signal, (change) => {
      if (change.topic === 'outbox') this.#changed(change.id);
      else if (change.topic === 'storage' && change.database === 'outbox' && !store.failing) {
        this.creations.saveAgain();
        this.prompts.saveAgain();
      }
    });
  }

  get unsent(): number {
    return (this.#unsent ??= this.prompts.all().filter(isUnsent).length);
  }

  /** Of the sessions for which it has anything. */
  sessionIds(): string[] {
    return [...new Set([...this.creations.ids(), ...this.prompts.sessionIds()])];
  }

  /** Reads the stored prompts, trying for as long as it takes. */
  load(): Promise<void> {
    const { retries, signal } = this.#context;
    return retries.run('Reading the outbox', { signal }, async () => {
      try {
        const stored = await this.store.load();
        signal.throwIfAborted();
        // Creations first, so that no prompt finds its session missing. A refused one needs them.
        this.creations.restore(stored.creations.filter(({ error }) => !error));
        this.prompts.restore(stored.prompts);
        this.creations.restore(stored.creations);
        for (const entry of this.prompts.all()) this.holds.restore(entry);
      } finally {
        this.#firstLoad.resolve();
      }
    });
  }

  /** Waits for the writes so far, and resolves whether every stored prompt is among the entries. */
  isKnown(): Promise<boolean> {
    return this.#inTime(this.#firstLoad.promise.then(() => this.prompts.complete()));
  }

  isOnItsWay(sessionId: string): boolean {
    return isOnItsWay(this.prompts.lane(sessionId));
  }

  add(prompt: NewPrompt, intake: Intake): Promise<boolean> {
    return this.#inTime(this.#firstLoad.promise.then(() => this.prompts.add(prompt, intake)));
  }

  async retry(id: string, newId: string, edit: readonly PromptPart[] | undefined): Promise<void> {
    const entry = await this.#withUser(id);
    const { record } = entry;
    if (!edit && record.state === 'waiting') {
      for (const hold of record.holds ?? []) this.holds.release(id, hold);
      return;
    }
    const { sessionId } = record;
    const refused = this.creations.get(sessionId);
    // Its prompts were rejected for the session's sake, so that is what has to be tried again.
    if (refused?.error) void this.creations.set(sessionId, { ...refused, error: undefined });
    entry.failures = 0;
    const edited = edit && {
      ...inState(record, 'waiting'),
      id: newId,
      parts: edit,
      holds: undefined,
    };
    await this.#decide(entry, edited ?? retried(record, newId));
  }

  async discard(id: string): Promise<void> {
    await this.#decide(await this.#withUser(id), undefined);
  }

  /** Resolves once the hold is on disk, if the disk works. */
  async hold(id: string, hold: string, tab: AbortSignal): Promise<void> {
    const entry = await this.#withUser(id);
    if (isWithHost(entry)) throw tooLate();
    this.holds.take(entry, hold, tab);
    await this.isKnown();
  }

  /** Prompts leave only while their session is followed, so that no echo can be missed. */
  open(sessionId: string, channel: Channel): void {
    this.#channels.set(sessionId, channel);
    // It may be over already, if the latest page settled the last prompt of a session without tabs.
    onAbort(channel.signal, () => {
      if (this.#channels.get(sessionId) === channel) this.#channels.delete(sessionId);
    });
    this.#carrying.get(sessionId)?.ring();
    this.#carry(sessionId);
  }

  seen(sessionId: string, rows: readonly Row[]): void {
    for (const { promptId } of rows) {
      const entry = this.#find(sessionId, promptId);
      if (!entry) continue;
      entry.rowSeen = true;
      // One that a tab handed back has no route to look it up by, so its row must do.
      const provisional = this.#provisionalRows && !entry.durable && entry.record.route;
      if (provisional && entry.record.state === 'accepted') continue;
      this.#courier.learn(entry, provisional ? 'accepted' : 'stored');
    }
  }

  delivered(sessionId: string, promptId: string, delivery: Delivery | 'lost'): void {
    const entry = this.#find(sessionId, promptId);
    if (entry) this.#courier.learn(entry, delivery);
  }

  /** The Host does not have the session. Its prompts stop, and keep their text. */
  gone(sessionId: string, error: ErrorInfo): void {
    // Each change below leads back here, which for a long lane would overflow the stack.
    if (this.#stopping) return;
    this.#stopping = true;
    for (const entry of this.prompts.lane(sessionId)) {
      const { record } = entry;
      if (record.state === 'waiting') this.prompts.note(entry, inState(record, 'rejected', error));
      else if (isWithHost(entry)) this.prompts.note(entry, inState(record, 'uncertain', error));
    }
    this.#stopping = false;
  }

  #changed(sessionId: string): void {
    this.#unsent = undefined;
    const refusal = this.creations.get(sessionId)?.error;
    if (refusal && this.prompts.lane(sessionId).length > 0) this.gone(sessionId, refusal);
    else if (refusal) void this.creations.set(sessionId, undefined);
    this.#carry(sessionId);
  }

  /** A fork of a session copies its rows, prompt ids and all. */
  #find(sessionId: string, promptId: string | undefined): Entry | undefined {
    const entry = promptId === undefined ? undefined : this.prompts.get(promptId);
    return entry?.record.sessionId === sessionId ? entry : undefined;
  }

  async #withUser(id: string): Promise<Entry> {
    if (!this.prompts.get(id)) await this.#inTime(this.#firstLoad.promise);
    const entry = this.prompts.get(id);
    if (!entry) throw tooLate();
    return entry;
  }

  async #decide(entry: Entry, next: Entry['record'] | undefined): Promise<void> {
    if (isWithHost(entry) || !(await this.#inTime(this.prompts.commit(entry, next))))
      throw tooLate();
  }

  /** Gives up only on a queue that stands still: a write that is given up on may yet land. */
  async #inTime<T>(write: Promise<T>): Promise<T> {
    const { runtime } = this.#context;
    const result = await unlessStalled(runtime, write, WRITE_LIMIT_MS, 'IndexedDB', this.#writes);
    this.#writes.progress++;
    return result;
  }

  /** One step at a time for each session, across breaks too, which keeps its prompts in order. */
  #carry(sessionId: string): void {
    if (this.#carrying.has(sessionId) || !this.#channels.has(sessionId)) return;
    const { retries, signal } = this.#context;
    const bell = new Bell();
    let reopened = bell.next();
    this.#carrying.set(sessionId, bell);

    const carry = async (progressed: () => void): Promise<void> => {
      for (;;) {
        const channel = this.#channels.get(sessionId);
        const step = channel && nextStep(this.prompts.lane(sessionId), channel.signal);
        if (!step) return void this.#carrying.delete(sessionId);
        // Its row may have come before the entry did, from a slow disk or back from a tab.
        const { record, rowSeen } = step.entry;
        const row =
          step.type === 'look-up' &&
          !rowSeen &&
          channel.freshRows().findLast(({ promptId }) => promptId === record.id);
        if (row) {
          this.seen(sessionId, [row]);
          continue;
        }
        reopened = bell.next();
        await this.#courier.take(step, channel);
        progressed();
      }
    };
    // Not at once: the change that led here may be one of several. It rejects only at the end.
    Promise.resolve()
      .then(() => retries.run(`Sending to ${sessionId}`, { signal, wake: () => reopened }, carry))
      .catch(ignore);
  }
}

function tooLate(): ThroughlineError {
  return new ThroughlineError(
    'not-pending',
    'That prompt is with the Host, or has left the outbox.',
  );
}
