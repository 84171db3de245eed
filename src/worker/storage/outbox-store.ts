// The outbox's format only grows: a release keeps the fields, and the records, that it does not know.
// An operation stays under the key at which it was found, so nothing is ever migrated.

import { ignoreOnceAborted } from '../../shared/async.ts';
import type { ErrorInfo } from '../../shared/errors.ts';
import type { CreateOptions, Json, KnownState, PendingPrompt, Prompt } from '../../shared/model.ts';
import { filesOf, totalSize } from '../../shared/prompts.ts';
import type { Supports } from '../../shared/snapshots.ts';
import {
  CREATION,
  OPERATION,
  operationKey,
  PROMPT,
  QUEUED,
  under,
} from '../../shared/stored/keys.ts';
import type { Cache } from './cache.ts';
import { isQuotaError, type Transaction } from './database.ts';
import { toBlob, writeWithFiles, type Files, type StoredFile } from './files.ts';
import { OwnedDatabase, type Slot, type StorageContext } from './owned.ts';
import type { Need } from './usage.ts';

const FILE = 'file:';
const RECEIPT = 'receipt:';
const SUPPORTS = 'supports';
const FORMAT = 'format';
const OUTBOX_FORMAT = 3;
/** Longer than a tab could stay frozen in the middle of a `send`. */
const RECEIPT_LIFE_MS = 30 * 24 * 60 * 60 * 1000;

interface Queued {
  readonly id: string;
  readonly sessionId: string;
  readonly order: number;
  readonly state: PendingPrompt['state'];
  readonly error?: ErrorInfo;
  /** For its list row, should the Host delete the session. */
  readonly sessionTitle?: string;
  readonly writtenAt?: number;
  /** Its key, if an earlier format stored it. */
  readonly foundAt?: string;
}

export interface StoredPrompt extends Prompt, Queued {
  readonly kind?: undefined;
  /** The route of the attempt that may have reached the Host. */
  readonly route?: { readonly name: string; readonly deduplicates: boolean; readonly data?: Json };
  /** While it is `held`: the ids of the holds that have not been released. */
  readonly holds?: readonly string[];
}

/** Done to a session as a whole. Each can be repeated without harm. */
export interface Errand extends CreateOptions, Queued {
  readonly kind: 'create' | 'rename' | 'delete';
  /** For a deletion. */
  readonly known?: KnownState;
}

export type Operation = StoredPrompt | Errand;

/** Left by an operation that has gone, so that a tab's repeated call does not bring it back. */
interface Receipt {
  /** The operation's key. */
  readonly id: string;
  readonly at: number;
}

/** The outbox's own database. A method that rejects has written nothing. */
export class OutboxStore {
  readonly #db: OwnedDatabase;
  readonly #context: StorageContext;
  readonly #caches: ReadonlySet<Cache>;

  /** `caches` give up their room when the disk is full. `onRecovery` should write everything again. */
  constructor(
    context: StorageContext,
    slot: Slot,
    caches: ReadonlySet<Cache>,
    onRecovery: () => void,
  ) {
    this.#db = new OwnedDatabase(context, slot, 'outbox', () => this.failing || onRecovery());
    this.#context = context;
    this.#caches = caches;
  }

  get failing(): boolean {
    return this.#db.failing;
  }

  /**
   * Reads the outbox in a write transaction, which also commits this owner's epoch. The previous
   * owner therefore cannot change anything after this read.
   */
  async load(): Promise<{ operations: Operation[]; supports: Supports | undefined }> {
    const stored = await this.#write(async (tx) => {
      const [format = 0, supports, queued, prompts, creations, others, receipts] =
        await Promise.all([
          tx.get<number>(FORMAT),
          tx.get<Supports>(SUPPORTS),
          tx.scan<Operation>(under(QUEUED)),
          tx.scan<StoredPrompt>(under(PROMPT)),
          tx.scan<Partial<Errand> & { id: string; createdAt: number }>(under(CREATION)),
          tx.scan<Operation>(under(OPERATION)),
          tx.scan<Receipt>(under(RECEIPT)),
        ]);
      if (format < OUTBOX_FORMAT) tx.put(FORMAT, OUTBOX_FORMAT);
      const oldest = this.#context.runtime.now() - RECEIPT_LIFE_MS;
      for (const { id, at } of receipts) if (at < oldest) tx.delete(RECEIPT + id);
      const errands = creations.map((creation): Errand => {
        const place = { sessionId: creation.id, order: 0, writtenAt: creation.createdAt };
        return { state: 'waiting', ...creation, ...place, kind: 'create' };
      });
      const found = (prefix: string, records: readonly Operation[]): Operation[] =>
        records.map((record) => ({ ...record, foundAt: prefix + record.id }));
      const earlier = [found(CREATION, errands), found(PROMPT, prompts), found(OPERATION, others)];
      return { operations: [...earlier.flat().map(withHoldAsState), ...queued], supports };
    });
    this.#db.watch().catch(ignoreOnceAborted(this.#context.signal));
    return stored;
  }

  /**
   * Resolves false, and writes nothing, if that operation has been through the outbox already.
   * `changed` are other operations, which change in the same transaction.
   */
  add(operation: Operation, files?: Files, changed: readonly Operation[] = []): Promise<boolean> {
    return this.#write(async (tx, storable) => {
      if (await tx.get(RECEIPT + operationKey(operation))) return false;
      for (const each of [operation, ...changed]) tx.put(keyOf(each), each);
      for (const [id, data] of storable) tx.put(FILE + id, data);
      return true;
    }, files);
  }

  /**
   * Replaces `before` with `next`. If `next` is absent or has another id, `before` is deleted and
   * leaves a receipt.
   */
  replace(before: Operation, next: Operation | undefined, files?: Files): Promise<void> {
    return this.#write(async (tx, storable) => {
      if (next) tx.put(keyOf(next), next);
      if (next?.id === before.id) return;
      for (const [id, data] of storable) tx.put(FILE + id, data);
      const kept = fileIds(next);
      for (const id of fileIds(before)) if (!kept.includes(id)) tx.delete(FILE + id);
      tx.delete(keyOf(before));
      const receipt: Receipt = { id: operationKey(before), at: this.#context.runtime.now() };
      tx.put(RECEIPT + receipt.id, receipt);
    }, files);
  }

  file(id: string): Promise<Blob | undefined> {
    return this.#db.read((tx) => tx.get<StoredFile>(FILE + id)).then(toBlob);
  }

  setSupports(supports: Supports): Promise<void> {
    return this.#write(async (tx) => tx.put(SUPPORTS, supports));
  }

  /**
   * On a full disk, it evicts cached history and tries again. A write with files evicts only once,
   * and only for their size. If it still fails, it is refused, but the outbox does not count as
   * failing.
   */
  async #write<T>(
    work: (tx: Transaction, files: ReadonlyMap<string, StoredFile>) => Promise<T>,
    files?: Files,
  ): Promise<T> {
    const bytes = files?.size ? totalSize(files.values()) : undefined;
    for (let attempts = 1; ; attempts++) {
      try {
        const result = await writeWithFiles(files, (storable) =>
          this.#db.write((tx) => work(tx, storable)),
        );
        this.#db.worked();
        return result;
      } catch (error) {
        const needs =
          bytes === undefined ? [{}, { evenKept: true }] : attempts === 1 ? [{ bytes }] : [];
        if (isQuotaError(error) && (await this.#makeRoom(needs))) continue;
        if (bytes === undefined) this.#db.failed(error);
        throw error;
      }
    }
  }

  async #makeRoom(needs: readonly Need[]): Promise<boolean> {
    for (const need of needs) {
      for (const cache of this.#caches) if (await cache.makeRoom(need)) return true;
    }
    return false;
  }
}

function keyOf(operation: Operation): string {
  return operation.foundAt ?? QUEUED + operationKey(operation);
}

/** In format 2 a held prompt was `waiting`. */
function withHoldAsState(record: Operation): Operation {
  const isHeld = !record.kind && record.state === 'waiting' && Boolean(record.holds?.length);
  return isHeld ? { ...record, state: 'held' } : record;
}

function fileIds(operation: Operation | undefined): string[] {
  return operation && !operation.kind ? filesOf(operation.parts).map(({ id }) => id) : [];
}
