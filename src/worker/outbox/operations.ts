import { ignore, Queue } from '../../shared/async.ts';
import { ThroughlineError, toInfo, type ErrorInfo } from '../../shared/errors.ts';
import { LIMITS } from '../../shared/limits.ts';
import type { PendingPrompt } from '../../shared/model.ts';
import type { SaveMode } from '../../shared/protocol.ts';
import { operationKey } from '../../shared/stored/keys.ts';
import { isQuotaError } from '../storage/database.ts';
import type { Files } from '../storage/files.ts';
import {
  type Errand,
  type Operation,
  type OutboxStore,
  type StoredPrompt,
} from '../storage/outbox-store.ts';
import {
  inState,
  isPrompt,
  isUntried,
  promptsIn,
  readable,
  toPending,
  type OutboxEntry,
  type Lane,
} from './entry.ts';

export type NewOperation = Omit<StoredPrompt, 'order' | 'state'> | Omit<Errand, 'order' | 'state'>;

const DELETING: ErrorInfo = {
  code: 'gone',
  message: 'It was not sent, since its session was to be deleted.',
};
const NONE: readonly never[] = [];

/**
 * The queue of operations, and how it is saved. A change that allows a send, or promises that there
 * will be none, is on disk before it takes effect (`commit`). News from the Host takes effect at
 * once and is saved afterwards (`note`): if that write is lost, the next worker asks the Host
 * again.
 */
export class Operations {
  readonly #store: OutboxStore;
  readonly #onChange: (sessionId: string) => void;
  readonly #writes = new Queue();
  readonly #byKey = new Map<string, OutboxEntry>();
  readonly #lanes = new Map<string, Lane>();
  readonly #views = new Map<string, readonly PendingPrompt[]>();
  /**
   * The place in the queue of each prompt that could not be saved. Its tab sends it again to be
   * kept in memory, and it then gets the same place.
   */
  readonly #places = new Map<string, number>();
  /**
   * Operations that have left the outbox, but whose receipt is not on disk yet. Until it is, this
   * stops a repeated `send` from adding them again.
   */
  readonly #unreceipted = new Map<string, Operation>();
  #loaded = false;
  #lastOrder = 0;

  constructor(store: OutboxStore, onChange: (sessionId: string) => void) {
    this.#store = store;
    this.#onChange = onChange;
  }

  /** Whether the stored operations have been read. */
  get loaded(): boolean {
    return this.#loaded;
  }

  get(sessionId: string, id: string): OutboxEntry | undefined {
    return this.#byKey.get(operationKey({ sessionId, id }));
  }

  has(entry: OutboxEntry): boolean {
    return this.#byKey.get(operationKey(entry.record)) === entry;
  }

  all(): OutboxEntry[] {
    return Array.from(this.#byKey.values());
  }

  sessionIds(): string[] {
    return Array.from(this.#lanes.keys());
  }

  lane(sessionId: string): Lane {
    return this.#lanes.get(sessionId) ?? NONE;
  }

  view(sessionId: string): readonly PendingPrompt[] {
    const lane = this.#lanes.get(sessionId);
    if (!lane) return NONE;
    const view = this.#views.get(sessionId) ?? promptsIn(lane).map(toPending);
    this.#views.set(sessionId, view);
    return view;
  }

  /** Stored prompts go before any that had to be kept in memory while the disk was out of reach. */
  restore(records: readonly Operation[]): void {
    const unsaved = this.all();
    for (const entry of unsaved) this.#remove(entry);
    for (const record of records) {
      if (!this.#unreceipted.has(operationKey(record)))
        this.#insert({ record: readable(record), saved: true, failures: 0 });
    }
    for (const key of this.#unreceipted.keys()) this.#writeBehind(key);
    for (const entry of unsaved) {
      // If an earlier worker did save it, that copy is used.
      if (this.#byKey.has(operationKey(entry.record))) continue;
      entry.record = placed(entry.record, this.#lastOrder + 1);
      this.#insert(entry);
    }
    this.#loaded = true;
    for (const sessionId of this.sessionIds()) this.changed(sessionId);
  }

  /** Resolves false if it cannot be saved, and was not taken. With files, that is an error. */
  add(operation: NewOperation, mode: SaveMode, files?: Files): Promise<boolean> {
    const { sessionId, kind } = operation;
    const key = operationKey(operation);
    const add = async (): Promise<boolean> => {
      if (this.#byKey.has(key) || this.#unreceipted.has(key)) return true;
      if (this.#byKey.size >= LIMITS.pendingPrompts && mode !== 'recovered' && kind !== 'delete') {
        throw new ThroughlineError(
          'limit',
          `${LIMITS.pendingPrompts} prompts are waiting already, which is the limit.`,
        );
      }
      const state = mode === 'recovered' ? 'uncertain' : 'waiting';
      const order = this.#places.get(key) ?? ++this.#lastOrder;
      this.#places.delete(key);
      const record = placed({ ...operation, order, state }, order);
      // A deletion rejects the session's waiting prompts. If the Host refuses to delete, they show
      // again with their text, but are not sent.
      const doomed = (): OutboxEntry[] =>
        kind === 'delete'
          ? this.lane(sessionId).filter((entry) => isPrompt(entry) && isUntried(entry))
          : [];
      const stopped = (entry: OutboxEntry): Operation =>
        inState(entry.record, 'rejected', DELETING);
      if (mode === 'disk') {
        try {
          // Until the stored operations are read, it is not known which order comes after theirs.
          if (!this.#loaded) throw new Error('It has not been read yet.');
          // Earlier prompts that are only in memory are saved first, or a new worker would send
          // this one ahead of them.
          await this.#saveUnsaved();
          if (!(await this.#store.add(record, files, doomed().map(stopped)))) return true;
        } catch (cause) {
          if (files?.size) throw unwritable(cause);
          // The store has reported the failure. The tab sends the prompt again, to be kept in memory.
          if (this.#loaded) this.#places.set(key, order);
          return false;
        }
      }
      const entries = doomed();
      this.#insert({ record, saved: mode === 'disk', failures: 0 });
      for (const entry of entries) this.note(entry, stopped(entry));
      this.changed(sessionId);
      return true;
    };
    return mode === 'disk' ? this.#writes.run(add) : add();
  }

  /**
   * Writes `next` (undefined removes the entry), and shows it once it is on disk. Resolves false
   * if the entry is no longer as the caller saw it.
   */
  commit<Record extends Operation>(
    entry: OutboxEntry<Record>,
    next: Record | undefined,
    files?: Files,
  ): Promise<boolean> {
    const before = entry.record;
    const unchanged = (): boolean => this.has(entry) && entry.record === before;
    const commit = async (): Promise<boolean> => {
      if (!unchanged()) return false;
      const sameId = next?.id === before.id;
      const successor = next && !sameId ? { ...next, foundAt: undefined } : undefined;
      if (entry.saved) {
        await this.#store.replace(before, successor ?? next, files).catch((cause: unknown) => {
          throw unwritable(cause);
        });
      } else if (files?.size) throw unwritable(new Error('Its files cannot be saved.'));
      // News has come meanwhile, and its own write follows this one.
      if (sameId && !unchanged()) return false;
      if (sameId) entry.record = next;
      else this.#remove(entry);
      // An earlier worker may have saved it, and that copy must not be sent once it can be read.
      if (!sameId && !this.#loaded) this.#unreceipted.set(operationKey(before), before);
      if (successor) this.#insert({ record: successor, saved: entry.saved === true, failures: 0 });
      this.changed(before.sessionId);
      return true;
    };
    return entry.saved ? this.#writes.run(commit) : commit();
  }

  /** Applies `next` in memory at once (undefined removes the entry), and saves it afterwards. */
  note<Record extends Operation>(entry: OutboxEntry<Record>, next: Record | undefined): void {
    const { sessionId } = entry.record;
    const key = operationKey(entry.record);
    if (!this.has(entry)) return;
    if (next) entry.record = next;
    else this.#remove(entry);
    if (entry.saved && !next) this.#unreceipted.set(key, entry.record);
    if (entry.saved) this.#writeBehind(key);
    this.changed(sessionId);
  }

  /** Waits for the writes so far, and resolves whether every stored prompt is among the entries. */
  complete(): Promise<boolean> {
    return this.#writes.run(async () => this.#loaded);
  }

  saveAgain(): void {
    for (const [key, { saved }] of this.#byKey) if (saved) this.#writeBehind(key);
    for (const key of this.#unreceipted.keys()) this.#writeBehind(key);
  }

  /** Saves what is only in memory, if the disk allows. Its recovery leads here again. */
  async saveUnsaved(): Promise<void> {
    if (this.#loaded && !this.#store.failing)
      await this.#writes.run(() => this.#saveUnsaved()).catch(ignore);
  }

  async #saveUnsaved(): Promise<void> {
    for (const entry of this.#byKey.values()) {
      if (entry.saved) continue;
      // From now on its commits queue behind this write. Otherwise it could be sent meanwhile, and
      // the disk would say `waiting` of a prompt that has left.
      entry.saved = 'saving';
      const added = await this.#store.add(entry.record).catch((error: unknown) => {
        entry.saved = false;
        throw error;
      });
      entry.saved = true;
      if (added) this.changed(entry.record.sessionId);
      else this.note(entry, undefined);
    }
  }

  #writeBehind(key: string): void {
    const write = async (): Promise<void> => {
      const entry = this.#byKey.get(key);
      const record = entry?.record ?? this.#unreceipted.get(key);
      if (!record || entry?.saved === false) return;
      await this.#store.replace(record, entry?.record);
      if (!entry) this.#unreceipted.delete(key);
    };
    // The store reports a failure, and its recovery leads to `saveAgain`.
    this.#writes.run(write).catch(ignore);
  }

  #insert(entry: OutboxEntry): void {
    const { sessionId, order } = entry.record;
    const lane = this.lane(sessionId);
    const index = lane.findLastIndex(({ record }) => record.order <= order) + 1;
    this.#byKey.set(operationKey(entry.record), entry);
    this.#lanes.set(sessionId, lane.toSpliced(index, 0, entry));
    this.#lastOrder = Math.max(this.#lastOrder, order);
  }

  #remove(entry: OutboxEntry): void {
    const { sessionId } = entry.record;
    const rest = this.lane(sessionId).filter((other) => other !== entry);
    this.#byKey.delete(operationKey(entry.record));
    entry.upload?.stop.abort();
    if (rest.length > 0) this.#lanes.set(sessionId, rest);
    else this.#lanes.delete(sessionId);
  }

  changed(sessionId: string): void {
    this.#views.delete(sessionId);
    this.#onChange(sessionId);
  }
}

/** A creation goes first in its session. */
function placed(record: Operation, order: number): Operation {
  return { ...record, order: record.kind === 'create' ? 0 : order };
}

function unwritable(cause: unknown): ThroughlineError {
  const why = isQuotaError(cause) ? 'The browser has no room left.' : toInfo(cause).message;
  return new ThroughlineError('storage', `The outbox cannot be written: ${why}`, { cause });
}
