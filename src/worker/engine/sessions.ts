import type { Context } from '../changes.ts';
import type { GuardedConnection } from '../connection/guard.ts';
import { ResidentSession, type Hold, type SessionParts } from './session.ts';

/** The sessions that something holds. Only these are in memory, and only these are followed. */
export class ResidentSessions {
  host: GuardedConnection | undefined;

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

  /** Makes the session resident, if it is not yet. The caller must take hold of it at once. */
  open(id: string): ResidentSession {
    const session = this.#byId.get(id) ?? new ResidentSession(id, this.#context, this.#parts);
    this.#byId.set(id, session);
    return session;
  }

  /** Keeps the session resident for as long as `work` takes. */
  async during<T>(
    id: string,
    hold: Hold,
    work: (session: ResidentSession) => Promise<T>,
  ): Promise<T> {
    const session = this.open(id);
    const release = session.hold(hold);
    return work(session).finally(release);
  }

  setHost(host: GuardedConnection | undefined): void {
    this.host = host;
    for (const { id } of this.all()) this.review(id);
  }

  /** Builds, updates or drops a resident session, to match its holds and the connection. */
  review(id: string): void {
    if (!this.#byId.has(id) && !this.#parts.outbox.isOnItsWay(id)) return;
    const session = this.open(id);
    session.review(this.host);
    // Reviewing may have led here again, and dropped it already.
    if (session.isHeld || this.#byId.get(id) !== session) return;
    this.#byId.delete(id);
    session.end();
  }
}
