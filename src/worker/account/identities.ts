import { takenOver } from '../../shared/errors.ts';
import type { JsonObject } from '../../shared/model.ts';
import { equal } from '../../shared/patch.ts';
import { forIdentity, IDENTITIES } from '../../shared/stored/keys.ts';
import type { IdentityRecord } from '../../shared/stored/records.ts';
import type { Context } from '../context.ts';
import type { Disk, Schema } from '../storage/database.ts';
import type { Tenure } from '../storage/owned.ts';
import { ReopeningDatabase } from '../storage/reopening.ts';

/** Stands for a Host whose adapter names no identity. */
export const UNNAMED = '';

/** Whose store something is. Undefined until a Host, a tab or the disk has said. */
export interface Ownership {
  identity: string | undefined;
}

/** Which identities an account has seen, and which pair of databases is whose. */
export class Identities {
  /** Undefined until it has been read. */
  record: IdentityRecord | undefined;
  /**
   * The first identity that this worker has seen. It becomes `first`, unless the record has one.
   */
  firstHere: string | undefined;

  readonly #context: Context & Tenure;
  readonly #db: ReopeningDatabase;
  #reading: Promise<IdentityRecord> | undefined;

  constructor(context: Context & Tenure, schema: Schema) {
    this.#context = context;
    this.#db = new ReopeningDatabase(context, schema);
  }

  async read(): Promise<IdentityRecord> {
    if (this.record) return this.record;
    this.#reading ??= this.#db
      .transact('readonly', IDENTITIES, () => (tx) => tx.get<IdentityRecord>(IDENTITIES))
      .then((stored) => (this.record ??= stored ?? { seen: [] }))
      .finally(() => (this.#reading = undefined));
    return this.#reading;
  }

  /** Makes it the one that shows offline. */
  async markSeen(identity: string): Promise<void> {
    const { first, seen } = await this.read();
    if (seen[0] === identity || (identity === UNNAMED && first === undefined)) return;
    await this.#change(identity, (before) => [
      identity,
      ...before.filter((other) => other !== identity),
    ]);
  }

  async setParams(params: JsonObject): Promise<void> {
    if (equal((await this.read()).params ?? {}, params)) return;
    await this.#update((record) => ({ ...record, params }));
  }

  /** Call it once that identity's databases are gone. */
  forget(identity: string): Promise<void> {
    return this.#change(identity, (seen) => seen.filter((other) => other !== identity));
  }

  /** The name that a database of the account has for `identity`. The record must have been read. */
  nameOf(name: string, identity: string | undefined): string {
    const { first = this.firstHere } = this.record!;
    return identity === undefined || identity === (first ?? identity)
      ? name
      : forIdentity(name, identity);
  }

  /**
   * The disk for one store, with database names mapped to that store's identity. A store without an
   * identity takes the one seen last. Before its first write, the identity is added to the record.
   * A prompt is written before it is sent, so none is sent for an identity that is not recorded.
   */
  diskFor(store: Ownership): Disk {
    const { bus, disk, onFenced } = this.#context;
    return {
      ...disk,
      open: async (schema, onLost) => {
        const { seen } = await this.read();
        if (store.identity === undefined) {
          store.identity = seen[0];
          // Tabs must hear whose store it is before they are shown what is in it.
          bus.emit({ type: 'identity' });
        }
        const name = this.nameOf(schema.name, store.identity);
        const db = await disk.open({ ...schema, name }, onLost);
        return {
          close: () => db.close(),
          transact: async (mode, work) => {
            const { identity } = store;
            if (mode === 'readwrite' && identity !== undefined && this.#lacks(identity)) {
              await this.#change(identity, (seen) =>
                seen.includes(identity) ? seen : [...seen, identity],
              );
            }
            if (this.nameOf(schema.name, identity) === name) return db.transact(mode, work);
            // Only another worker can have given these databases to someone else meanwhile.
            onFenced();
            throw takenOver();
          },
        };
      },
    };
  }

  #lacks(identity: string): boolean {
    const { first, seen } = this.record!;
    return !seen.includes(identity) && (identity !== UNNAMED || first !== undefined);
  }

  #change(
    identity: string,
    reorder: (seen: readonly string[]) => readonly string[],
  ): Promise<void> {
    return this.#update((record) => {
      const { first = this.firstHere ?? identity } = record;
      return {
        ...record,
        first,
        seen: reorder(record.first === undefined ? [first] : record.seen),
      };
    });
  }

  async #update(change: (record: IdentityRecord) => IdentityRecord): Promise<void> {
    const { epoch, onFenced } = this.#context;
    this.record = await this.#db.transact<IdentityRecord, IdentityRecord>(
      'readwrite',
      IDENTITIES,
      (stored) => async (tx) => {
        // If the database was deleted under this worker, it goes on from what it knew.
        const known = this.record!;
        const { writer } = stored ?? known;
        // A worker that was frozen must not name its Host as the last seen, over its successor's.
        if (writer !== known.writer && writer !== epoch) {
          onFenced();
          throw takenOver();
        }
        const record = { ...change(stored ?? known), writer: epoch };
        tx.put(IDENTITIES, record);
        return record;
      },
    );
  }
}
