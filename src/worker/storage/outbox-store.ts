import { ignore } from '../../shared/async.ts';
import type { ErrorInfo } from '../../shared/errors.ts';
import type { CreateOptions, Json, PendingPrompt, Prompt } from '../../shared/model.ts';
import { backoffMs, sleep } from '../../shared/runtime.ts';
import { isQuotaError, under, type Schema, type Work } from './database.ts';
import { FencedDatabase, type Tenure } from './fenced.ts';

const PROMPT = 'prompt:';
const CREATION = 'creation:';
const RECEIPT = 'receipt:';
const FORMAT = 'format';
const OUTBOX_FORMAT = 1;
/** Longer than a tab could stay frozen in the middle of a `send`. */
const RECEIPT_LIFE_MS = 30 * 24 * 60 * 60 * 1000;

/** The format only grows: a release keeps the fields, and the records, that it does not know. */
export interface StoredPrompt extends Prompt {
  readonly sessionId: string;
  readonly order: number;
  readonly state: PendingPrompt['state'];
  /** The route of the attempt that may have reached the Host. */
  readonly route?: { readonly name: string; readonly deduplicates: boolean; readonly data?: Json };
  readonly error?: ErrorInfo;
}

/** A session that was created offline, and that the Host has yet to hear of. */
export interface StoredCreation extends CreateOptions {
  readonly id: string;
  readonly createdAt: number;
}

/** Left by a prompt that has gone, so that a tab's repeated `send` does not bring it back. */
interface Receipt {
  readonly id: string;
  readonly at: number;
}

export interface OutboxStoreEvents {
  /** Frees some disk, and says whether there was any to free. */
  makeRoom(): Promise<boolean>;
  /** The database may lack what was written to it. */
  wiped(): void;
  /** `failing` has changed. */
  changed(cause?: unknown): void;
}

/** The outbox's own database. A method that rejects has written nothing. */
export class OutboxStore {
  failing = false;
  readonly #db: FencedDatabase;
  readonly #tenure: Tenure;
  readonly #events: OutboxStoreEvents;
  #recovering = false;
  #retries = 0;

  constructor(tenure: Tenure, schema: Schema, events: OutboxStoreEvents) {
    const wiped = (): void => events.wiped();
    // Offline, no write would come to find that the waiting prompts are no longer saved.
    this.#db = new FencedDatabase(tenure, schema, wiped, wiped);
    this.#tenure = tenure;
    this.#events = events;
  }

  /** A write, so that the last owner is fenced out at the very point where its records are read. */
  async load(): Promise<{ prompts: StoredPrompt[]; creations: StoredCreation[] }> {
    const stored = await this.#write(async (tx) => {
      const [format, prompts, creations, receipts] = await Promise.all([
        tx.get(FORMAT),
        tx.scan<StoredPrompt>(under(PROMPT)),
        tx.scan<StoredCreation>(under(CREATION)),
        tx.scan<Receipt>(under(RECEIPT)),
      ]);
      if (format === undefined) tx.put(FORMAT, OUTBOX_FORMAT);
      const oldest = this.#tenure.runtime.now() - RECEIPT_LIFE_MS;
      for (const { id, at } of receipts) if (at < oldest) tx.delete(RECEIPT + id);
      return { prompts, creations };
    });
    this.#db.watch().catch(ignore);
    return stored;
  }

  /** Resolves false, and writes nothing, if that prompt has been through the outbox already. */
  add(prompt: StoredPrompt): Promise<boolean> {
    return this.#write(async (tx) => {
      if (await tx.get(RECEIPT + prompt.id)) return false;
      tx.put(PROMPT + prompt.id, prompt);
      return true;
    });
  }

  /** Puts `next` in the place of the prompt `id`. Without it, or under another id, that one goes. */
  replace(id: string, next: StoredPrompt | undefined): Promise<void> {
    return this.#write(async (tx) => {
      if (next) tx.put(PROMPT + next.id, next);
      if (next?.id === id) return;
      tx.delete(PROMPT + id);
      tx.put(RECEIPT + id, { id, at: this.#tenure.runtime.now() } satisfies Receipt);
    });
  }

  setCreation(id: string, creation: StoredCreation | undefined): Promise<void> {
    return this.#write(async (tx) => {
      if (creation) tx.put(CREATION + id, creation);
      else tx.delete(CREATION + id);
    });
  }

  async #write<T>(work: Work<T>): Promise<T> {
    for (;;) {
      try {
        const result = await this.#db.write(work);
        this.#setFailing(false);
        return result;
      } catch (error) {
        if (isQuotaError(error) && (await this.#events.makeRoom())) continue;
        this.#setFailing(true, error);
        throw error;
      }
    }
  }

  #setFailing(failing: boolean, cause?: unknown): void {
    if (failing === this.failing || this.#tenure.signal.aborted) return;
    this.failing = failing;
    this.#events.changed(cause);
    if (failing && !this.#recovering) this.#recover().catch(ignore);
  }

  /** Waits until writes work again, since no other may come to show it, and has all saved anew. */
  async #recover(): Promise<void> {
    const { runtime, signal } = this.#tenure;
    this.#recovering = true;
    while (this.failing) {
      await sleep(runtime, backoffMs(runtime, this.#retries++), signal);
      if (this.failing) await this.#write(async () => {}).catch(ignore);
    }
    this.#recovering = false;
    this.#events.wiped();
  }
}
