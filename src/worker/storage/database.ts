// The little that storage needs from a backend: one ordered keyspace with transactions.

import type { KeyRange } from '../../shared/stored/keys.ts';

export interface Transaction {
  get<T>(key: string): Promise<T | undefined>;
  /** Ascending, and at most `count`. */
  scan<T>(keyRange: KeyRange, count?: number): Promise<T[]>;
  /** Descending, and at most `count`. It may give fewer, but gives at least one if there is any. */
  last<T>(keyRange: KeyRange, count: number): Promise<T[]>;
  put(key: string, value: unknown): void;
  delete(keys: string | KeyRange): void;
}

/** It may await the transaction's own reads and nothing else, or IndexedDB commits under it. */
export type Work<T> = (tx: Transaction) => Promise<T>;

export interface Database {
  /** Resolves once committed. If it rejects, nothing was written. */
  transact<T>(mode: 'readonly' | 'readwrite', work: Work<T>): Promise<T>;
  close(): void;
}

export interface Schema {
  readonly name: string;
  /** Content of any other version is dropped. Without a version, whatever is there is opened. */
  readonly version?: number;
  /** Refuses a database of another version, instead of dropping it. */
  readonly asIs?: boolean;
  /** Whether a commit waits for the operating system to flush. */
  readonly durable: boolean;
}

export interface Disk {
  /** `onLost` is called when anything but `close` ends the connection. */
  open(schema: Schema, onLost?: () => void): Promise<Database>;
  remove(name: string): Promise<void>;
  /** The names of all databases of this origin. */
  names(): Promise<string[]>;
}

export function isQuotaError(error: unknown): boolean {
  return (error as Error | undefined)?.name === 'QuotaExceededError';
}
