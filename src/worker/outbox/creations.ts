import { ignore } from '../../shared/async.ts';
import { hasCode, toInfo } from '../../shared/errors.ts';
import type { Context } from '../changes.ts';
import type { GuardedConnection } from '../connection/guard.ts';
import type { OutboxStore, StoredCreation } from '../storage/outbox-store.ts';

/** Sessions created offline, for a Host that takes client-chosen ids and so can be told twice. */
export class Creations {
  readonly #store: OutboxStore;
  readonly #context: Context;
  readonly #byId = new Map<string, StoredCreation>();
  #host: GuardedConnection | undefined;

  constructor(store: OutboxStore, context: Context) {
    this.#store = store;
    this.#context = context;
  }

  get(id: string): StoredCreation | undefined {
    return this.#byId.get(id);
  }

  ids(): string[] {
    return Array.from(this.#byId.keys());
  }

  restore(creations: readonly StoredCreation[]): void {
    for (const creation of creations)
      if (!this.#byId.has(creation.id)) this.#show(creation.id, creation);
  }

  /** If it cannot be saved, it is saved when the disk works again. */
  async set(id: string, creation: StoredCreation | undefined): Promise<void> {
    this.#show(id, creation);
    await this.#store.setCreation(id, creation).catch(ignore);
  }

  saveAgain(): void {
    for (const [id, creation] of this.#byId) this.#store.setCreation(id, creation).catch(ignore);
  }

  setHost(host: GuardedConnection | undefined): void {
    if (host === this.#host) return;
    this.#host = host;
    for (const creation of this.#byId.values()) this.#deliver(creation);
  }

  #show(id: string, creation: StoredCreation | undefined): void {
    if (creation) this.#byId.set(id, creation);
    else this.#byId.delete(id);
    if (creation) this.#deliver(creation);
    this.#context.changes.emit({ topic: 'outbox', id });
  }

  #deliver(creation: StoredCreation): void {
    const host = this.#host;
    const { id, title, options, error } = creation;
    if (!host || error) return;
    const attempt = async (): Promise<void> => {
      try {
        const summary = await host.create({ id, title, options });
        this.#context.changes.emit({ topic: 'created', summary });
        await this.set(id, undefined);
      } catch (refusal) {
        if (!hasCode(refusal, 'rejected', 'gone', 'invalid', 'limit')) throw refusal;
        await this.set(id, { ...creation, error: toInfo(refusal) });
      }
    };
    // It rejects when the connection ends, and the next one starts it again.
    this.#context.retries.run(`Creating ${id}`, { signal: host.signal }, attempt).catch(ignore);
  }
}
