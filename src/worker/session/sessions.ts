import type { Context } from '../context.ts';
import type { GuardedConnection } from '../connection/guard.ts';
import { ResidentSession, type Reason, type SessionParts } from './session.ts';

/** The sessions that something needs. Only these are in memory, and only these are followed. */
export class ResidentSessions {
  connection: GuardedConnection | undefined;

  readonly #context: Context;
  readonly #parts: SessionParts;
  readonly #byId = new Map<string, ResidentSession>();

  constructor(context: Context, parts: SessionParts) {
    this.#context = context;
    this.#parts = parts;
  }

  get(id: string): ResidentSession | undefined {
    return this.#byId.get(id);
  }

  all(): ResidentSession[] {
    return Array.from(this.#byId.values());
  }

  /** Makes the session resident, if it is not yet. The caller must give it a reason to stay at once. */
  open(id: string): ResidentSession {
    const session = this.#byId.get(id) ?? new ResidentSession(id, this.#context, this.#parts);
    this.#byId.set(id, session);
    return session;
  }

  /** Keeps the session resident for as long as `work` takes. */
  async during<T>(
    id: string,
    reason: Reason,
    work: (session: ResidentSession) => Promise<T>,
  ): Promise<T> {
    const session = this.open(id);
    const release = session.keepFor(reason);
    return work(session).finally(release);
  }

  setConnection(connection: GuardedConnection | undefined): void {
    this.connection = connection;
    for (const { id } of this.all()) this.review(id);
  }

  /** Builds, updates or drops a resident session, to match its reasons to stay and the connection. */
  review(id: string): void {
    if (!this.#byId.has(id) && !this.#parts.outbox.isOnItsWay(id)) return;
    const session = this.open(id);
    session.review(this.connection);
    // Reviewing may have led here again, and dropped it already.
    if (session.isNeeded || this.#byId.get(id) !== session) return;
    this.#byId.delete(id);
    session.end();
  }
}
