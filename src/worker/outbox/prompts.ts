import { ignore, Queue } from '../../shared/async.ts';
import { ThroughlineError, toInfo } from '../../shared/errors.ts';
import { LIMITS } from '../../shared/limits.ts';
import type { PendingPrompt } from '../../shared/model.ts';
import type { Intake } from '../../shared/protocol.ts';
import type { Changes } from '../changes.ts';
import type { OutboxStore, StoredPrompt } from '../storage/outbox-store.ts';
import { readable, toPending, type Entry } from './entry.ts';

export type NewPrompt = Omit<StoredPrompt, 'order' | 'state'>;

const NONE: readonly never[] = [];

/**
 * The outbox's entries, and how they reach its database. What lets a prompt be sent, or promises
 * that it will not be, is committed first. News from the Host shows at once and is written behind:
 * losing that write only leads the next worker to ask the Host again.
 */
export class Prompts {
  readonly #store: OutboxStore;
  readonly #changes: Changes;
  readonly #writes = new Queue();
  readonly #byId = new Map<string, Entry>();
  readonly #lanes = new Map<string, readonly Entry[]>();
  readonly #views = new Map<string, readonly PendingPrompt[]>();
  /** The order of each prompt that could not be saved, until its tab hands it in for memory. */
  readonly #places = new Map<string, number>();
  /** Prompts that have left, while the disk has no receipt to stop a repeated `send`. */
  readonly #unreceipted = new Set<string>();
  #loaded = false;
  #lastOrder = 0;

  constructor(store: OutboxStore, changes: Changes) {
    this.#store = store;
    this.#changes = changes;
  }

  get(id: string): Entry | undefined {
    return this.#byId.get(id);
  }

  all(): Entry[] {
    return Array.from(this.#byId.values());
  }

  sessionIds(): string[] {
    return Array.from(this.#lanes.keys());
  }

  lane(sessionId: string): readonly Entry[] {
    return this.#lanes.get(sessionId) ?? NONE;
  }

  view(sessionId: string): readonly PendingPrompt[] {
    const lane = this.#lanes.get(sessionId);
    if (!lane) return NONE;
    const view = this.#views.get(sessionId) ?? lane.map(toPending);
    this.#views.set(sessionId, view);
    return view;
  }

  /** Stored prompts go before any that had to be kept in memory while the disk was out of reach. */
  restore(records: readonly StoredPrompt[]): void {
    const unsaved = this.all();
    for (const entry of unsaved) this.#remove(entry);
    for (const record of records)
      this.#insert({ record: readable(record), saved: true, failures: 0 });
    for (const entry of unsaved.filter(({ record }) => !this.#byId.has(record.id))) {
      entry.record = { ...entry.record, order: this.#lastOrder + 1 };
      this.#insert(entry);
    }
    this.#loaded = true;
    for (const sessionId of this.sessionIds()) this.#changed(sessionId);
    this.#saveUnsavedSoon();
  }

  /** Resolves false if the prompt cannot be saved, and was not taken. */
  add(prompt: NewPrompt, intake: Intake): Promise<boolean> {
    const { sessionId } = prompt;
    const add = async (): Promise<boolean> => {
      if (this.#byId.has(prompt.id) || this.#unreceipted.has(prompt.id)) return true;
      if (this.#byId.size >= LIMITS.pendingPrompts && intake !== 'recovered') {
        throw new ThroughlineError(
          'limit',
          `${LIMITS.pendingPrompts} prompts are waiting already, which is the limit.`,
        );
      }
      const state = intake === 'recovered' ? 'uncertain' : 'waiting';
      const order = this.#places.get(prompt.id) ?? ++this.#lastOrder;
      this.#places.delete(prompt.id);
      const record = { ...prompt, order, state };
      if (intake === 'disk') {
        // Were it saved before those ahead of it, a new worker would send it in their place.
        const saving = this.#loaded
          ? this.#saveUnsaved().then(() => this.#store.add(record))
          : undefined;
        // The store has reported the failure, and the tab goes on to hand the prompt in for memory.
        const added = await saving?.catch(ignore);
        // Before the stored prompts are read, no order is known to lie behind theirs.
        if (added === undefined && this.#loaded) this.#places.set(prompt.id, order);
        if (!added) return added === false;
      }
      this.#insert({ record, saved: intake === 'disk', failures: 0 });
      this.#changed(sessionId);
      if (intake !== 'disk' && !this.#store.failing) this.#saveUnsavedSoon();
      return true;
    };
    return intake === 'disk' ? this.#writes.run(add) : add();
  }

  /**
   * Writes `next` (undefined removes the entry), and shows it once it is on disk. Resolves false
   * if the entry is no longer as the caller saw it.
   */
  commit(entry: Entry, next: StoredPrompt | undefined): Promise<boolean> {
    const seen = entry.record;
    const unchanged = (): boolean => this.#byId.get(seen.id) === entry && entry.record === seen;
    const commit = async (): Promise<boolean> => {
      if (!unchanged()) return false;
      if (entry.saved) {
        await this.#store.replace(seen.id, next).catch((cause: unknown) => {
          const message = `The outbox cannot be written: ${toInfo(cause).message}`;
          throw new ThroughlineError('storage', message, { cause });
        });
      }
      const sameId = next?.id === seen.id;
      // News has come meanwhile, and its own write follows this one.
      if (sameId && !unchanged()) return false;
      if (sameId) {
        entry.record = next;
      } else {
        this.#remove(entry);
        if (next) this.#insert({ record: next, saved: entry.saved === true, failures: 0 });
      }
      this.#changed(seen.sessionId);
      return true;
    };
    return entry.saved ? this.#writes.run(commit) : commit();
  }

  /** Shows `next` (undefined removes the entry) at once, and writes it behind. */
  note(entry: Entry, next: StoredPrompt | undefined): void {
    const { id, sessionId } = entry.record;
    if (this.#byId.get(id) !== entry) return;
    if (next) entry.record = next;
    else this.#remove(entry);
    if (entry.saved && !next) this.#unreceipted.add(id);
    if (entry.saved) this.#writeBehind(id);
    this.#changed(sessionId);
  }

  /** Waits for the writes so far, and resolves whether every stored prompt is among the entries. */
  complete(): Promise<boolean> {
    return this.#writes.run(async () => this.#loaded);
  }

  saveAgain(): void {
    for (const [id, { saved }] of this.#byId) if (saved) this.#writeBehind(id);
    for (const id of this.#unreceipted) this.#writeBehind(id);
    if (!this.#store.failing) this.#saveUnsavedSoon();
  }

  /** The store reports a failure, and its recovery leads here again. */
  #saveUnsavedSoon(): void {
    if (this.#loaded) this.#writes.run(() => this.#saveUnsaved()).catch(ignore);
  }

  async #saveUnsaved(): Promise<void> {
    for (const entry of this.#byId.values()) {
      if (entry.saved) continue;
      // From here its commits wait their turn, or the disk could say `waiting` of one that has left.
      entry.saved = 'saving';
      const added = await this.#store.add(entry.record).catch((error: unknown) => {
        entry.saved = false;
        throw error;
      });
      entry.saved = true;
      if (added) this.#changed(entry.record.sessionId);
      else this.note(entry, undefined);
    }
  }

  #writeBehind(id: string): void {
    const write = async (): Promise<void> => {
      const entry = this.#byId.get(id);
      if (entry?.saved === false) return;
      await this.#store.replace(id, entry?.record);
      if (!entry) this.#unreceipted.delete(id);
    };
    // The store reports a failure, and its recovery leads to `saveAgain`.
    this.#writes.run(write).catch(ignore);
  }

  #insert(entry: Entry): void {
    const { id, sessionId, order } = entry.record;
    const lane = this.lane(sessionId);
    const index = lane.findLastIndex(({ record }) => record.order <= order) + 1;
    this.#byId.set(id, entry);
    this.#lanes.set(sessionId, lane.toSpliced(index, 0, entry));
    this.#lastOrder = Math.max(this.#lastOrder, order);
  }

  #remove(entry: Entry): void {
    const { id, sessionId } = entry.record;
    const rest = this.lane(sessionId).filter((other) => other !== entry);
    this.#byId.delete(id);
    if (rest.length > 0) this.#lanes.set(sessionId, rest);
    else this.#lanes.delete(sessionId);
  }

  #changed(sessionId: string): void {
    this.#views.delete(sessionId);
    this.#changes.emit({ topic: 'outbox', id: sessionId });
  }
}
