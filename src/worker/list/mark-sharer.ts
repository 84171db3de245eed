import { ignoreOnceAborted } from '../../shared/async.ts';
import { hasCode } from '../../shared/errors.ts';
import type { GuardedConnection } from '../connection/guard.ts';
import type { Context } from '../context.ts';
import type { Manager } from './manager.ts';

/** Tells a Host that keeps read marks of those set here. They wait in the stored list meanwhile. */
export class MarkSharer {
  readonly #manager: Manager;
  readonly #context: Context;
  #connection: GuardedConnection | undefined;
  /** The highest mark of each session that has left on this connection. */
  readonly #sent = new Map<string, number>();

  constructor(manager: Manager, context: Context) {
    this.#manager = manager;
    this.#context = context;
  }

  setConnection(connection: GuardedConnection | undefined): void {
    this.#connection = connection;
    this.#sent.clear();
    for (const id of connection?.markRead ? this.#manager.ids() : []) this.share(id);
  }

  share(id: string): void {
    const connection = this.#connection;
    const upTo = this.#manager.unsharedMark(id);
    if (!connection?.markRead || upTo === undefined || upTo === this.#sent.get(id)) return;
    this.#sent.set(id, upTo);
    const { signal } = connection;
    const send = (): Promise<void> =>
      connection.markRead!(this.#manager.ref(id), upTo).catch((error: unknown) => {
        if (!hasCode(error, 'gone', 'rejected', 'invalid')) throw error;
      });
    this.#context.retries
      .run(`Marking ${id} as read`, { signal }, send)
      .catch(ignoreOnceAborted(signal));
  }
}
