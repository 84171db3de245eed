import { abortable, deferred, ignore } from '../../shared/async.ts';
import { ThroughlineError, toInfo, type ErrorInfo } from '../../shared/errors.ts';
import type { Locks } from '../../shared/locks.ts';
import { equal } from '../../shared/patch.ts';
import { promptOf } from '../../shared/prompts.ts';
import type { Input, Intake } from '../../shared/protocol.ts';
import { unlessStalled } from '../../shared/runtime.ts';
import { SUPPORTS_NOTHING, type Supports } from '../../shared/snapshots.ts';
import type { Context } from '../context.ts';
import { offline, supportsOf } from '../connection/guard.ts';
import type { Files, Operation, OutboxStore } from '../storage/outbox-store.ts';
import { Dispatcher, type Destination } from './dispatcher.ts';
import {
  errandIn,
  inState,
  isDue,
  isOnItsWay,
  isPrompt,
  isRewrite,
  isUnsent,
  isWithHost,
  promptsIn,
  refusedIn,
  retried,
  type OutboxEntry,
  type PromptEntry,
} from './entry.ts';
import { Holds } from './holds.ts';
import { Operations, type NewOperation } from './operations.ts';
import { Uploads } from './uploads.ts';

const WRITE_LIMIT_MS = 20_000;

export interface OutboxOptions {
  readonly store: OutboxStore;
  readonly locks: Locks | undefined;
  readonly provisionalRows: boolean;
}

/** What the user has done, on its way to the Host. No prompt is lost, or sent twice unless that is safe. */
export class Outbox {
  readonly store: OutboxStore;
  readonly operations: Operations;
  readonly dispatcher: Dispatcher;
  readonly holds: Holds;

  readonly #context: Context;
  /** Resolves once the stored operations are read, or once that has failed for the first time. */
  readonly #firstLoad = deferred();
  readonly #loaded = deferred();
  readonly #writes = { progress: 0 };
  #counts: { readonly prompts: number; readonly errands: number } | undefined;
  #supports: Supports | undefined;
  #storedSupports: Supports | undefined;
  #stopping = false;

  constructor(context: Context, { store, locks, provisionalRows }: OutboxOptions) {
    const { bus, signal } = context;
    const operations = new Operations(store, bus);
    const uploads = new Uploads(store, operations, bus);
    this.store = store;
    this.operations = operations;
    this.dispatcher = new Dispatcher(context, operations, uploads, provisionalRows);
    this.holds = new Holds(operations, context, locks);
    this.#context = context;
    bus.listen(signal, (change) => {
      if (change.type === 'outbox') this.#changed(change.id);
      else if (change.type === 'storage' && change.database === 'outbox' && !store.failing) {
        operations.saveAgain();
        this.#storedSupports = undefined;
        this.#saveSupports();
      }
    });
  }

  /** How many prompts, and how many errands, the Host has not taken. */
  get unsent(): { readonly prompts: number; readonly errands: number } {
    const { operations } = this;
    return (this.#counts ??= {
      prompts: operations
        .sessionIds()
        .flatMap((id) => promptsIn(operations.lane(id)).filter(isUnsent)).length,
      errands: operations.all().filter(isDue).length,
    });
  }

  /** Whether anything will move without the user. */
  get isSending(): boolean {
    const { operations } = this;
    return this.unsent.errands > 0 || operations.sessionIds().some((id) => this.isOnItsWay(id));
  }

  /** As this identity's Host last said. */
  get supports(): Supports {
    return this.#supports ?? { ...SUPPORTS_NOTHING, ...this.#storedSupports };
  }

  /** Reads the stored operations, trying for as long as it takes. */
  load(): Promise<void> {
    const { retries, signal, bus } = this.#context;
    return retries.run('Reading the outbox', { signal }, async () => {
      try {
        const { operations, supports } = await this.store.load();
        signal.throwIfAborted();
        this.#storedSupports = supports;
        this.#saveSupports();
        this.operations.restore(operations);
        for (const entry of this.operations.all()) {
          if (isPrompt(entry)) this.holds.restore(entry);
          // A rename that the Host took was only waiting for the list to show it.
          else if (!isUnsent(entry)) this.operations.note(entry, undefined);
        }
        this.#loaded.resolve();
        bus.emit({ type: 'supports' });
      } finally {
        this.#firstLoad.resolve();
      }
    });
  }

  /** Waits for the writes so far, and resolves whether every stored operation is among the entries. */
  isKnown(): Promise<boolean> {
    return this.#inTime(this.#firstLoad.promise.then(() => this.operations.complete()));
  }

  /** Whether that operation is here, or has been. */
  async hasHad(sessionId: string, id: string): Promise<boolean> {
    if (!(await this.isKnown())) throw unreadable();
    return this.operations.hasHad(sessionId, id).catch(() => Promise.reject(unreadable()));
  }

  setDestination(destination: Destination | undefined): void {
    if (destination) this.#supports = supportsOf(destination.connection);
    void this.#firstLoad.promise.then(() => this.#saveSupports());
    this.dispatcher.setDestination(destination);
  }

  isOnItsWay(sessionId: string): boolean {
    return isOnItsWay(this.operations.lane(sessionId));
  }

  /** Resolves false if it cannot be saved, and was not taken. */
  async add(operation: NewOperation, intake: Intake, files?: Files): Promise<boolean> {
    const { operations } = this;
    const { id, sessionId, kind } = operation;
    await this.#inTime(this.#firstLoad.promise);
    const lane = operations.lane(sessionId);
    if (errandIn(lane, 'delete') && !operations.get(sessionId, id) && intake !== 'recovered') {
      if (kind === 'delete') return true;
      throw new ThroughlineError('gone', 'This session has been deleted.');
    }
    if (!(await this.#inTime(operations.add(operation, intake, files)))) return false;
    const refused = kind && refusedIn(lane, 'rename', 'delete');
    if (refused && refused.record.id !== id) operations.note(refused, undefined);
    if (kind === 'delete') {
      for (const { upload } of lane) upload?.stop.abort();
      this.dispatcher.hurry(sessionId);
    }
    return true;
  }

  async retry(input: Input<'retry'>): Promise<void> {
    const entry = await this.#prompt(input.sessionId, input.promptId);
    const { record } = entry;
    if (!isRewrite(input) && record.state === 'waiting') {
      for (const hold of record.holds ?? []) this.holds.release(record, hold);
      return;
    }
    // If the Host refused to create the session, that is why the prompt failed. Retry that too.
    const creation = refusedIn(this.operations.lane(record.sessionId), 'create');
    if (creation) this.operations.note(creation, inState(creation.record, 'waiting'));
    entry.failures = 0;
    await this.#decide(entry, retried(record, input), input.files);
  }

  /** Drops a prompt, taking it out of the Host's queue if need be, or dismisses a refused errand. */
  async discard(sessionId: string, id: string): Promise<void> {
    const known = this.operations.get(sessionId, id);
    if (known?.record.state === 'rejected') return this.#decide(known, undefined);
    const entry = await this.#prompt(sessionId, id);
    const { record } = entry;
    if (record.state !== 'queued') return this.#decide(entry, undefined);
    const { destination } = this.dispatcher;
    if (!this.supports.withdraw || !record.route) throw tooLate();
    if (!destination) throw offline();
    const session = destination.sessions.ref(record.sessionId);
    const { connection } = destination;
    const withdrawn = await connection.withdraw!(session, promptOf(record), record.route).catch(
      (error: unknown) => {
        // The withdrawal may have worked despite the error, and no event would report that. So the
        // prompt is looked up, or marked as uncertain.
        entry.checkedUnder = undefined;
        if (connection.lookup) this.dispatcher.carry(record.sessionId);
        else if (entry.record === record)
          this.operations.note(entry, inState(record, 'uncertain', toInfo(error)));
        throw error;
      },
    );
    if (!withdrawn) throw tooLate();
    this.operations.note(entry, undefined);
  }

  /** Resolves once the hold is on disk, if the disk works. */
  async hold(
    { sessionId, promptId: id, hold, again }: Input<'hold'>,
    tab: AbortSignal,
    call: AbortSignal,
  ): Promise<void> {
    // Waits for the outbox to be read: to fail would end the hold while the user is still editing.
    if (again && !this.operations.get(sessionId, id)) await abortable(this.#loaded.promise, call);
    const entry = await this.#prompt(sessionId, id);
    // The tab may have released the hold, and cancelled this call, during the waits above.
    call.throwIfAborted();
    if (isWithHost(entry) || (again && !entry.record.holds?.includes(hold))) throw tooLate();
    this.holds.take(entry, hold, tab);
    await this.isKnown();
  }

  /** The Host does not have the session. Its prompts stop, and keep their text. */
  gone(sessionId: string, error: ErrorInfo): void {
    // Each change below leads back here, which for a long lane would overflow the stack.
    if (this.#stopping) return;
    this.#stopping = true;
    const { operations } = this;
    for (const entry of promptsIn(operations.lane(sessionId))) {
      const { record } = entry;
      if (record.state === 'waiting') operations.note(entry, inState(record, 'rejected', error));
      else if (isWithHost(entry)) operations.note(entry, inState(record, 'uncertain', error));
    }
    this.#stopping = false;
  }

  #changed(sessionId: string): void {
    const lane = this.operations.lane(sessionId);
    this.#counts = undefined;
    const creation = refusedIn(lane, 'create');
    if (creation && lane.some(isPrompt)) this.gone(sessionId, creation.record.error!);
    // Drop a refused errand that nothing can show: a creation with no prompts, or a change to a
    // session that is gone. Neither has a list row.
    const pointless = lane.find(
      ({ record }) =>
        record.state === 'rejected' &&
        (record.kind === 'create'
          ? !lane.some(isPrompt)
          : record.kind && record.error?.code === 'gone'),
    );
    if (pointless) this.operations.note(pointless, undefined);
    this.dispatcher.carry(sessionId);
  }

  #saveSupports(): void {
    const supports = this.#supports;
    if (!supports || equal(supports, this.#storedSupports ?? SUPPORTS_NOTHING)) return;
    this.#storedSupports = supports;
    // The store reports a failure, and its recovery leads here again.
    this.store.setSupports(supports).catch(ignore);
  }

  async #prompt(sessionId: string, id: string): Promise<PromptEntry> {
    if (!this.operations.get(sessionId, id)) await this.#inTime(this.#firstLoad.promise);
    const entry = this.operations.get(sessionId, id);
    if (entry && isPrompt(entry)) return entry;
    throw this.operations.loaded ? tooLate() : unreadable();
  }

  async #decide<Record extends Operation>(
    entry: OutboxEntry<Record>,
    next: Record | undefined,
    files?: Files,
  ): Promise<void> {
    // An upload replaces the record as it goes, which makes a commit fail. Try again for as long as
    // the prompt is in the same state, and not with the Host.
    const { state } = entry.record;
    while (!isWithHost(entry) && entry.record.state === state && this.operations.has(entry)) {
      if (await this.#inTime(this.operations.commit(entry, next, files))) return;
    }
    throw tooLate();
  }

  /**
   * Waits for a write, and times out only if no other write finishes meanwhile either. Giving up on
   * a queue that is merely slow would report a failure for a write that then succeeds.
   */
  async #inTime<T>(write: Promise<T>): Promise<T> {
    const { runtime } = this.#context;
    const result = await unlessStalled(runtime, write, WRITE_LIMIT_MS, 'IndexedDB', this.#writes);
    this.#writes.progress++;
    return result;
  }
}

function unreadable(): ThroughlineError {
  return new ThroughlineError('storage', 'The outbox cannot be read.');
}

function tooLate(): ThroughlineError {
  return new ThroughlineError(
    'not-pending',
    'It is too late: that prompt is with the Host, or has left the outbox.',
  );
}
