import { abortable, deferred, ignore } from '../../shared/async.ts';
import { ThroughlineError, toInfo, type ErrorInfo } from '../../shared/errors.ts';
import { equal } from '../../shared/patch.ts';
import { promptOf } from '../../shared/prompts.ts';
import type { Hold, Input, SaveMode } from '../../shared/protocol.ts';
import { unlessStalled } from '../../shared/runtime.ts';
import { SUPPORTS_NOTHING, type Supports } from '../../shared/snapshots.ts';
import { offline, supportsOf, type GuardedConnection } from '../connection/guard.ts';
import type { Cache } from '../storage/cache.ts';
import type { Files } from '../storage/files.ts';
import { OutboxStore, type Operation } from '../storage/outbox-store.ts';
import type { Slot, StorageContext } from '../storage/owned.ts';
import { Dispatcher } from './dispatcher.ts';
import {
  errandIn,
  inState,
  isDue,
  isOnItsWay,
  isPrompt,
  isRewrite,
  isUnsent,
  isUntried,
  isWithHost,
  promptsIn,
  refusedIn,
  retried,
  withHold,
  withoutHold,
  type OutboxEntry,
  type PromptEntry,
} from './entry.ts';
import { Operations, type NewOperation } from './operations.ts';
import { settleRefusals, stopPrompts } from './refusals.ts';
import { Uploads } from './uploads.ts';

const WRITE_LIMIT_MS = 20_000;

export interface OutboxOptions {
  readonly slot: Slot;
  /** It keeps the files that have been sent. */
  readonly cache: Cache;
  /** They give up their room when the disk is full. */
  readonly caches: ReadonlySet<Cache>;
  readonly provisionalRows: boolean;
  /** `unsent` or `supports` may have changed. */
  readonly onChange: () => void;
}

/** What the user has done, on its way to the Host. No prompt is lost, or sent twice unless that is safe. */
export class Outbox {
  readonly store: OutboxStore;
  readonly operations: Operations;
  readonly dispatcher: Dispatcher;

  readonly #context: StorageContext;
  readonly #onChange: () => void;
  /** Resolves once the stored operations are read, or once that has failed for the first time. */
  readonly #firstLoad = deferred();
  readonly #loaded = deferred();
  readonly #writes = { progress: 0 };
  #counts: { readonly prompts: number; readonly errands: number } | undefined;
  #supports: Supports | undefined;
  #storedSupports: Supports | undefined;

  constructor(
    context: StorageContext,
    { slot, cache, caches, provisionalRows, onChange }: OutboxOptions,
  ) {
    this.#context = context;
    this.#onChange = onChange;
    this.store = new OutboxStore(context, slot, caches, () => this.#saveAgain());
    this.operations = new Operations(this.store, (sessionId) => {
      this.#counts = undefined;
      this.dispatcher.destination?.laneChanged(sessionId);
      onChange();
    });
    const uploads = new Uploads(this.store, this.operations, cache);
    this.dispatcher = new Dispatcher(context, this.operations, uploads, provisionalRows);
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
    const { retries, signal } = this.#context;
    const { operations } = this;
    return retries.run('Reading the outbox', { signal }, async () => {
      try {
        const stored = await this.store.load();
        signal.throwIfAborted();
        this.#storedSupports = stored.supports;
        this.#saveSupports();
        operations.restore(stored.operations);
        for (const entry of operations.all()) {
          // A rename that the Host took was only waiting for the list to show it.
          if (!isPrompt(entry) && !isUnsent(entry)) operations.note(entry, undefined);
        }
        for (const sessionId of operations.sessionIds()) this.#goOn(sessionId);
        this.#saveUnsaved();
        this.#loaded.resolve();
        this.#onChange();
      } finally {
        this.#firstLoad.resolve();
      }
    });
  }

  /** Waits for the writes so far, and resolves whether every stored operation is among the entries. */
  isKnown(): Promise<boolean> {
    return this.#inTime(this.#firstLoad.promise.then(() => this.operations.complete()));
  }

  setConnection(connection: GuardedConnection | undefined): void {
    if (connection) this.#supports = supportsOf(connection);
    void this.#firstLoad.promise.then(() => this.#saveSupports());
    this.dispatcher.setConnection(connection);
  }

  isOnItsWay(sessionId: string): boolean {
    return isOnItsWay(this.operations.lane(sessionId));
  }

  /** Saves an operation, and sends it on its way. Resolves false if it cannot be saved, and was not taken. */
  async add(operation: NewOperation, mode: SaveMode, files?: Files): Promise<boolean> {
    const { operations } = this;
    const { id, sessionId, kind } = operation;
    await this.#inTime(this.#firstLoad.promise);
    const lane = operations.lane(sessionId);
    if (errandIn(lane, 'delete') && !operations.get(sessionId, id) && mode !== 'recovered') {
      if (kind === 'delete') return true;
      throw new ThroughlineError('gone', 'This session has been deleted.');
    }
    // A write that outlasts the caller's patience still counts.
    const adding = operations.add(operation, mode, files).finally(() => this.#goOn(sessionId));
    if (!(await this.#inTime(adding))) return false;
    if (mode !== 'disk') this.#saveUnsaved();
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
    const { options = record.options, data = record.data } = input;
    const same = !isRewrite(input) && equal([options, data], [record.options, record.data]);
    if (same && record.state === 'waiting') return;
    // If the Host refused to create the session, that is why the prompt failed. Retry that too.
    const creation = refusedIn(this.operations.lane(record.sessionId), 'create');
    if (creation) this.operations.note(creation, inState(creation.record, 'waiting'));
    entry.failures = 0;
    await this.#decide(entry, (now) => retried(now, input), input.files);
  }

  /** Drops a prompt, taking it out of the Host's queue if need be, or dismisses a refused errand. */
  async discard(sessionId: string, id: string): Promise<void> {
    const known = this.operations.get(sessionId, id);
    if (known?.record.state === 'rejected') return this.#decide(known, () => undefined);
    const entry = await this.#prompt(sessionId, id);
    if (entry.record.state !== 'queued') return this.#decide(entry, () => undefined);
    await this.#withdraw(entry).finally(() => this.#goOn(sessionId));
  }

  /** Resolves once the hold is saved, as far as its prompt is. */
  async hold({ id: hold, sessionId, promptId }: Hold): Promise<void> {
    const entry = await this.#prompt(sessionId, promptId);
    // An earlier worker may have saved it, and that copy would leave once it can be read.
    if (!this.operations.loaded && !isUntried(entry)) throw unreadable();
    await this.#decide(entry, (now) => withHold(now, hold));
  }

  async release({ id, sessionId, promptId }: Hold, signal: AbortSignal): Promise<void> {
    const { operations } = this;
    if (!operations.get(sessionId, promptId)) await abortable(this.#loaded.promise, signal);
    // The hold itself may still be on its way to the disk.
    await this.isKnown();
    const entry = operations.get(sessionId, promptId);
    if (
      !entry ||
      !isPrompt(entry) ||
      entry.record.state !== 'held' ||
      !entry.record.holds?.includes(id)
    )
      return;
    operations.note(entry, withoutHold(entry.record, id));
    this.#goOn(sessionId);
  }

  /** The Host does not have the session. */
  gone(sessionId: string, error: ErrorInfo): void {
    stopPrompts(this.operations, sessionId, error);
    this.#goOn(sessionId);
  }

  /** Sends whatever of a session can leave now. */
  #goOn(sessionId: string): void {
    settleRefusals(this.operations, sessionId);
    this.dispatcher.carry(sessionId);
  }

  async #withdraw(entry: PromptEntry): Promise<void> {
    const { record } = entry;
    const { connection, destination } = this.dispatcher;
    if (!this.supports.withdraw || !record.route) throw tooLate();
    if (!connection || !destination) throw offline();
    const session = destination.ref(record.sessionId);
    const withdrawn = await connection.withdraw!(session, promptOf(record), record.route).catch(
      (error: unknown) => {
        // The withdrawal may have worked despite the error, and no event would report that. So the
        // prompt is looked up, or marked as uncertain.
        entry.checkedUnder = undefined;
        if (!connection.lookup && entry.record === record)
          this.operations.note(entry, inState(record, 'uncertain', toInfo(error)));
        throw error;
      },
    );
    if (!withdrawn) throw tooLate();
    this.operations.note(entry, undefined);
  }

  /** The disk may lack earlier writes. */
  #saveAgain(): void {
    this.operations.saveAgain();
    this.#saveUnsaved();
    this.#storedSupports = undefined;
    this.#saveSupports();
  }

  /** Saving a prompt can show that it has left already, which frees those behind it. */
  #saveUnsaved(): void {
    const { operations, dispatcher } = this;
    void operations
      .saveUnsaved()
      .then(() => operations.sessionIds().forEach((id) => dispatcher.carry(id)));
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

  /** Saves the user's decision about an operation, and then acts on it. */
  async #decide<Record extends Operation>(
    entry: OutboxEntry<Record>,
    change: (record: Record) => Record | undefined,
    files?: Files,
  ): Promise<void> {
    const { operations } = this;
    const { state, sessionId } = entry.record;
    const untried = isUntried(entry);
    // An upload or a hold replaces the record, which makes a commit fail. Try again for as long as
    // the prompt stands where it stood, and is not with the Host.
    const stands = (): boolean => (untried ? isUntried(entry) : entry.record.state === state);
    while (!isWithHost(entry) && stands() && operations.has(entry)) {
      const committing = operations
        .commit(entry, change(entry.record), files)
        .finally(() => this.#goOn(sessionId));
      if (await this.#inTime(committing)) return;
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
