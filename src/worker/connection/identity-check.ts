import { ThroughlineError } from '../../shared/errors.ts';

/**
 * Asks whether a new request would still reach a connection's identity, since a connection can
 * outlive the cookie that opened it. Any other answer, and any failure, ends the connection.
 */
export class IdentityCheck {
  /** Set while the answer is awaited. Nothing that a user does may leave meanwhile. */
  pending: Promise<void> | undefined;

  readonly #identity: string | undefined;
  readonly #ask: () => Promise<string | undefined>;
  readonly #end: (cause: unknown) => void;
  #due = false;

  constructor(
    identity: string | undefined,
    ask: () => Promise<string | undefined>,
    end: (cause: unknown) => void,
  ) {
    this.#identity = identity;
    this.#ask = ask;
    this.#end = end;
  }

  /** A question that is under way may have left with the old cookie, so another follows it. */
  start(): void {
    if (this.#identity === undefined) return;
    this.#due = true;
    this.pending ??= this.#run();
  }

  async #run(): Promise<void> {
    try {
      while (this.#due) {
        this.#due = false;
        if ((await this.#ask()) !== this.#identity) throw anotherIdentity();
      }
    } catch (error) {
      this.#end(error);
    }
    this.pending = undefined;
  }
}

export function anotherIdentity(): ThroughlineError {
  return new ThroughlineError('offline', 'Another Host or user has answered.');
}
