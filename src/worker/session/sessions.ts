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
    const onChange = (session: ResidentSession): void => {
      parts.onChange(session);
      this.#dropIfUnneeded(session);
    };
    this.#parts = { ...parts, onChange };
  }

  get(id: string): ResidentSession | undefined {
    return this.#byId.get(id);
  }

  all(): ResidentSession[] {
    return Array.from(this.#byId.values());
  }

  /** Makes the session resident, if it is not yet. The caller must give it a reason to stay at once. */
  open(id: string): ResidentSession {
    const known = this.#byId.get(id);
    if (known) return known;
    const session = new ResidentSession(id, this.#context, this.#parts, () =>
      this.all().some(({ isRead, replica }) => isRead && replica.streaming),
    );
    this.#byId.set(id, session);
    session.start(this.connection);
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
    for (const session of this.all()) session.setConnection(connection);
  }

  /** A prompt that is on its way makes its session resident. */
  laneChanged(id: string): void {
    const session = this.#byId.get(id);
    if (session) session.laneChanged();
    else if (this.#parts.outbox.isOnItsWay(id)) this.open(id);
  }

  /** Not at once: the session is in the middle of a step, and the next may give it a new reason. */
  #dropIfUnneeded(session: ResidentSession): void {
    if (session.isNeeded) return;
    void Promise.resolve().then(() => {
      if (session.isNeeded || this.#byId.get(session.id) !== session) return;
      this.#byId.delete(session.id);
      session.end();
    });
  }
}
