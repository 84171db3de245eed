import { EventEmitter } from 'node:events';
import type { ListEvent } from '../../src/worker/connection/contract.ts';
import type { WireEvent } from '../../src/worker/hosts/embedded/protocol.ts';
import type { Database } from './database.ts';

/** Carries committed changes to the connections that listen. */
export class Feed {
  readonly #events = new EventEmitter().setMaxListeners(0);
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  list(event: ListEvent): void {
    this.#db.afterCommit(() => this.#events.emit('list', event));
  }

  session(id: string, event: WireEvent): void {
    this.#db.afterCommit(() => this.#events.emit(`session ${id}`, event));
  }

  onList(listener: (event: ListEvent) => void): () => void {
    this.#events.on('list', listener);
    return () => this.#events.off('list', listener);
  }

  onSession(id: string, listener: (event: WireEvent) => void): () => void {
    this.#events.on(`session ${id}`, listener);
    return () => this.#events.off(`session ${id}`, listener);
  }
}
