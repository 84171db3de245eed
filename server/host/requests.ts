import { randomUUID } from 'node:crypto';
import { onAbort } from '../../src/shared/async.ts';
import { ThroughlineError } from '../../src/shared/errors.ts';
import type { PendingRequest } from '../../src/shared/model.ts';
import type { Feed } from './feed.ts';
import type { Sessions } from './sessions.ts';

type Permission = Extract<PendingRequest, { type: 'permission' }>;

interface Waiting {
  readonly session: string;
  readonly request: Permission;
  close(optionId?: string): void;
}

/** Permission requests that wait for the user. They end with their turn, so none is stored. */
export class Requests {
  readonly #waiting = new Map<string, Waiting>();
  readonly #feed: Feed;
  readonly #sessions: Sessions;

  constructor(feed: Feed, sessions: Sessions) {
    this.#feed = feed;
    this.#sessions = sessions;
  }

  /** Resolves the chosen option, or undefined if `signal` withdrew the request. */
  ask(
    session: string,
    content: Omit<Permission, 'id' | 'type'>,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const request: Permission = { type: 'permission', id: randomUUID(), ...content };
    return new Promise((resolve) => {
      const close = (optionId?: string): void => {
        if (!this.#waiting.delete(request.id)) return;
        this.#feed.session(session, { type: 'request-closed', id: request.id });
        this.#sessions.flag(session, 'needsAnswer', this.list(session).length > 0);
        resolve(optionId);
      };
      this.#waiting.set(request.id, { session, request, close });
      this.#feed.session(session, { type: 'request', request });
      this.#sessions.flag(session, 'needsAnswer', true);
      onAbort(signal, () => close());
    });
  }

  list(session: string): Permission[] {
    return [...this.#waiting.values()]
      .filter((waiting) => waiting.session === session)
      .map(({ request }) => request);
  }

  answer(session: string, id: string, optionId: string): void {
    const waiting = this.#waiting.get(id);
    if (waiting?.session !== session) {
      throw new ThroughlineError('not-pending', 'That request was answered or withdrawn already.');
    }
    if (!waiting.request.options.some((option) => option.id === optionId)) {
      throw new ThroughlineError('invalid', 'The request has no such option.');
    }
    waiting.close(optionId);
  }
}
