import { Queue } from '../../shared/async.ts';
import { partitionPoint } from '../../shared/bisect.ts';
import type { KeyRange } from '../../shared/stored/keys.ts';
import type { Database, Transaction, Work } from './database.ts';

/** The in-memory twin of an IndexedDB database. It keeps values by reference. */
export class MemoryDatabase implements Database {
  readonly #keys: string[] = [];
  readonly #values = new Map<string, unknown>();
  readonly #queue = new Queue();

  transact<T>(_mode: 'readonly' | 'readwrite', work: Work<T>): Promise<T> {
    return this.#queue.run(async () => {
      const undo = new Map<string, unknown>();
      const write = (key: string, value: unknown): void => {
        if (!undo.has(key)) undo.set(key, this.#values.get(key));
        this.#set(key, value);
      };
      const read = <V>(key: string): V => this.#values.get(key) as V;
      const tx: Transaction = {
        get: async (key) => read(key),
        scan: async (keyRange, count) =>
          this.#within(keyRange)
            .slice(0, count)
            .map((key) => read(key)),
        last: async (keyRange, count) =>
          this.#within(keyRange)
            .slice(-count)
            .reverse()
            .map((key) => read(key)),
        put: write,
        delete: (keys) => {
          for (const key of typeof keys === 'string' ? [keys] : this.#within(keys)) {
            write(key, undefined);
          }
        },
      };
      try {
        return await work(tx);
      } catch (error) {
        for (const [key, value] of undo) this.#set(key, value);
        throw error;
      }
    });
  }

  close(): void {}

  #set(key: string, value: unknown): void {
    if (value === undefined) {
      if (this.#values.delete(key)) this.#keys.splice(this.#indexAt(key), 1);
      return;
    }
    if (!this.#values.has(key)) this.#keys.splice(this.#indexAt(key), 0, key);
    this.#values.set(key, value);
  }

  #within([from, until]: KeyRange): string[] {
    return this.#keys.slice(this.#indexAt(from), this.#indexAt(until));
  }

  #indexAt(key: string): number {
    return partitionPoint(this.#keys, (known) => known < key);
  }
}
