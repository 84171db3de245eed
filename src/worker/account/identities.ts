import { Queue } from '../../shared/async.ts';
import { takenOver } from '../../shared/errors.ts';
import { equal } from '../../shared/patch.ts';
import { deadline } from '../../shared/runtime.ts';
import { IDENTITIES } from '../../shared/stored/keys.ts';
import type { IdentityRecord } from '../../shared/stored/records.ts';
import type { Schema } from '../storage/database.ts';
import { IDENTITY, type StorageContext } from '../storage/owned.ts';
import { ReopeningDatabase, START_LIMIT_MS } from '../storage/reopening.ts';
import { identitiesIn, schemasFor } from '../storage/schemas.ts';

/** Keeps the first slot from everybody when it must be someone's, and nothing says whose. */
const FORGOTTEN = '\0forgotten';

/** The record of the identities that an account has seen. If it is lost, the stores tell it again. */
export class Identities {
  /** Undefined until it has been read. */
  record: IdentityRecord | undefined;

  readonly #context: StorageContext;
  readonly #account: string;
  readonly #db: ReopeningDatabase;
  readonly #writes = new Queue();
  #reading: Promise<IdentityRecord> | undefined;
  /** Whether the record knows more than its database does. */
  #rebuilt = false;

  constructor(context: StorageContext, account: string) {
    this.#context = context;
    this.#account = account;
    this.#db = new ReopeningDatabase(context, () =>
      context.disk.open(schemasFor(account).identities),
    );
  }

  async read(): Promise<IdentityRecord> {
    if (this.record) return this.record;
    this.#reading ??= this.#load().finally(() => (this.#reading = undefined));
    return this.#reading;
  }

  update(change: (record: IdentityRecord) => IdentityRecord): Promise<void> {
    const { epoch, onFenced } = this.#context;
    return this.#writes.run(async () => {
      const known = await this.read();
      const next = change(known);
      if (equal(known, next) && !this.#rebuilt) return;
      const record = { ...next, writer: epoch };
      await this.#db.transact<IdentityRecord, void>(
        'readwrite',
        IDENTITIES,
        (stored) => async (tx) => {
          // A worker that was frozen must not name its Host as the last seen, over its successor's.
          const { writer } = stored ?? known;
          if (writer === known.writer || writer === epoch) return tx.put(IDENTITIES, record);
          onFenced();
          throw takenOver();
        },
      );
      this.record = record;
      this.#rebuilt = false;
    });
  }

  async #load(): Promise<IdentityRecord> {
    const stored = await this.#get<IdentityRecord>(this.#db, IDENTITIES);
    if (stored?.first !== undefined) return (this.record = stored);

    const { disk, runtime } = this.#context;
    const names = await deadline(runtime, disk.names(), START_LIMIT_MS, 'IndexedDB');
    const { outbox, cache } = schemasFor(this.#account);
    const present = [outbox, cache].filter(({ name }) => names.includes(name));
    const signed = await Promise.all(present.map((schema) => this.#signatureOf(schema)));
    const later = identitiesIn(this.#account, names);
    const owner = signed.find((identity) => identity !== undefined);
    this.#rebuilt = owner !== undefined || later.length > 0;
    if (!this.#rebuilt) return (this.record = stored ?? { seen: [] });
    const seen = owner === undefined ? [...later, FORGOTTEN] : [owner, ...later];
    return (this.record = { ...stored, first: owner ?? FORGOTTEN, seen });
  }

  #signatureOf(schema: Schema): Promise<string | undefined> {
    const db = new ReopeningDatabase(this.#context, () => this.#context.disk.open(schema));
    return this.#get<string>(db, IDENTITY).finally(() => db.close());
  }

  #get<T>(db: ReopeningDatabase, key: string): Promise<T | undefined> {
    return db.transact('readonly', key, () => (tx) => tx.get<T>(key));
  }
}
