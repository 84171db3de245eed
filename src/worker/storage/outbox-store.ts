import { ignore } from '../../shared/async.ts';
import type { ErrorInfo } from '../../shared/errors.ts';
import type { CreateOptions, Json, PendingPrompt, Prompt } from '../../shared/model.ts';
import type { Cache } from './cache.ts';
import { isQuotaError, under, type Schema, type Work } from './database.ts';
import { RecoveringDatabase, type StorageContext } from './recovering.ts';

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
  /** The tabs' holds on it, each named as the lock that its tab keeps. */
  readonly holds?: readonly string[];
  /** For its list row, should the Host delete the session. */
  readonly sessionTitle?: string;
  readonly writtenAt?: number;
}

/** A session that was created offline, and that the Host has yet to hear of. */
export interface StoredCreation extends CreateOptions {
  readonly id: string;
  readonly createdAt: number;
  /** Why the Host refused it. */
  readonly error?: ErrorInfo;
}

/** Left by a prompt that has gone, so that a tab's repeated `send` does not bring it back. */
interface Receipt {
  readonly id: string;
  readonly at: number;
}

/** The outbox's own database. A method that rejects has written nothing. */
export class OutboxStore {
  readonly #db: RecoveringDatabase;
  readonly #context: StorageContext;
  readonly #caches: ReadonlySet<Cache>;

  /** `caches` give up their room when the disk is full. */
  constructor(context: StorageContext, schema: Schema, caches: ReadonlySet<Cache>) {
    this.#db = new RecoveringDatabase(context, 'outbox', schema);
    this.#context = context;
    this.#caches = caches;
  }

  get failing(): boolean {
    return this.#db.failing;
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
      const oldest = this.#context.runtime.now() - RECEIPT_LIFE_MS;
      for (const { id, at } of receipts) if (at < oldest) tx.delete(RECEIPT + id);
      return { prompts, creations };
    });
    // It ends by rejecting, when the tenure does.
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
      tx.put(RECEIPT + id, { id, at: this.#context.runtime.now() } satisfies Receipt);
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
        this.#db.worked();
        return result;
      } catch (error) {
        if (isQuotaError(error) && (await this.#makeRoom())) continue;
        this.#db.failed(error);
        throw error;
      }
    }
  }

  async #makeRoom(): Promise<boolean> {
    for (const evenKept of [false, true]) {
      for (const cache of this.#caches) if (await cache.makeRoom(evenKept)) return true;
    }
    return false;
  }
}
