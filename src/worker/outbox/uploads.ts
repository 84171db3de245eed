import { abortable, childOf, ignore } from '../../shared/async.ts';
import { ThroughlineError } from '../../shared/errors.ts';
import type { PromptFile } from '../../shared/model.ts';
import { filesOf, totalSize } from '../../shared/prompts.ts';
import type { SessionRef } from '../connection/contract.ts';
import type { GuardedConnection } from '../connection/guard.ts';
import type { Cache } from '../storage/cache.ts';
import type { Files } from '../storage/files.ts';
import type { OutboxStore } from '../storage/outbox-store.ts';
import type { PromptEntry } from './entry.ts';
import type { Operations } from './operations.ts';

/** Gets a prompt's files from the outbox's database to the Host. */
export class Uploads {
  readonly #store: OutboxStore;
  readonly #operations: Operations;
  readonly #cache: Cache;

  constructor(store: OutboxStore, operations: Operations, cache: Cache) {
    this.#store = store;
    this.#operations = operations;
    this.#cache = cache;
  }

  async read({ record }: PromptEntry): Promise<Files> {
    const files = new Map<string, Blob>();
    for (const file of filesOf(record.parts)) files.set(file.id, await this.#read(file));
    return files;
  }

  /** Uploads the next file that the Host lacks. Resolves false if there is none. */
  async next(
    entry: PromptEntry,
    connection: GuardedConnection,
    session: SessionRef,
  ): Promise<boolean> {
    const files = filesOf(entry.record.parts);
    const file = files.find(({ ref }) => ref === undefined);
    if (!file || !connection.upload) return false;
    const done = totalSize(files.filter(({ ref }) => ref !== undefined));
    // An upload ends with the connection. A break in the session's events does not stop it.
    const stop = childOf(connection.signal);
    const progress = (bytes: number): void => {
      if (stop.signal.aborted) return;
      entry.upload = { bytes: done + bytes, total: totalSize(files), stop };
      this.#operations.changed(session.id);
    };
    try {
      progress(0);
      // Committing proves that this worker still owns the outbox, and that it is this identity's.
      if (!(await this.#operations.commit(entry, { ...entry.record }))) return true;
      const data = await this.#read(file);
      const { signal } = stop;
      const ref = await abortable(
        connection.upload(session, file, data, { signal, progress }),
        signal,
      );
      const parts = entry.record.parts.map((part) => (part === file ? { ...file, ref } : part));
      entry.failures = 0;
      this.#operations.note(entry, { ...entry.record, parts });
    } catch (error) {
      // An upload that was stopped because its prompt was discarded or edited has not failed.
      if (!stop.signal.aborted || connection.signal.aborted) throw error;
    } finally {
      stop.abort();
      entry.upload = undefined;
      this.#operations.changed(session.id);
    }
    return true;
  }

  /**
   * Offers the files to the cache, since the outbox deletes them once the Host has their prompt.
   */
  sending(id: string, files: Files): void {
    // It rejects only once the store has closed.
    this.#cache.writeFiles(id, files).catch(ignore);
  }

  async #read({ id, name }: PromptFile): Promise<Blob> {
    const data = await this.#store.file(id).catch((cause: unknown) => {
      throw new ThroughlineError('storage', `${name} cannot be read now.`, { cause });
    });
    if (data) return data;
    throw new ThroughlineError('rejected', `The browser no longer has ${name}. Attach it again.`);
  }
}
