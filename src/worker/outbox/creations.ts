import { ignore } from '../../shared/async.ts';
import { hasCode } from '../../shared/errors.ts';
import { backoffMs, sleep, type Runtime } from '../../shared/runtime.ts';
import type { SessionSummary } from '../connection/contract.ts';
import type { Host } from '../connection/host.ts';
import type { OutboxStore, StoredCreation } from '../storage/outbox-store.ts';

export interface CreationEvents {
  created(summary: SessionSummary): void;
  changed(): void;
}

/** Sessions created offline, for a Host that takes client-chosen ids and so can be told twice. */
export class Creations {
  readonly #store: OutboxStore;
  readonly #runtime: Runtime;
  readonly #events: CreationEvents;
  readonly #waiting = new Map<string, StoredCreation>();
  #host: Host | undefined;

  constructor(store: OutboxStore, runtime: Runtime, events: CreationEvents) {
    this.#store = store;
    this.#runtime = runtime;
    this.#events = events;
  }

  has(id: string): boolean {
    return this.#waiting.has(id);
  }

  list(): StoredCreation[] {
    return Array.from(this.#waiting.values());
  }

  restore(creations: readonly StoredCreation[]): void {
    for (const creation of creations) this.#hold(creation);
    this.#events.changed();
  }

  /** If it cannot be saved, it lasts as long as the worker, like the prompts sent to it. */
  async add(creation: StoredCreation): Promise<void> {
    await this.#store.setCreation(creation.id, creation).catch(ignore);
    this.restore([creation]);
  }

  saveAgain(): void {
    for (const [id, creation] of this.#waiting) this.#store.setCreation(id, creation).catch(ignore);
  }

  setHost(host: Host | undefined): void {
    if (host === this.#host) return;
    this.#host = host;
    for (const creation of this.#waiting.values()) this.#deliver(creation).catch(ignore);
  }

  #hold(creation: StoredCreation): void {
    if (this.#waiting.has(creation.id)) return;
    this.#waiting.set(creation.id, creation);
    this.#deliver(creation).catch(ignore);
  }

  async #deliver({ id, title, options }: StoredCreation): Promise<void> {
    const host = this.#host;
    if (!host) return;
    for (let failures = 0; ; failures++) {
      try {
        this.#events.created(await host.create({ id, title, options }));
        break;
      } catch (error) {
        // The session then proves to be gone, which rejects its prompts and keeps their text.
        if (hasCode(error, 'rejected', 'gone', 'invalid', 'limit')) break;
        await sleep(this.#runtime, backoffMs(this.#runtime, failures), host.signal);
      }
    }
    this.#waiting.delete(id);
    this.#events.changed();
    await this.#store.setCreation(id, undefined);
  }
}
