import { abortable, Bell } from '../../shared/async.ts';
import type { Claim } from '../../shared/protocol.ts';
import type { Replica } from '../replica/replica.ts';

/** The callers that would answer a session's requests, in line, so that a page's tool runs once. */
export class Claims {
  /** Rings when the line or the session has changed. */
  readonly changed = new Bell();
  readonly #replica: Replica;
  readonly #lifetime: AbortSignal;
  #line: readonly Claim[] = [];

  constructor(replica: Replica, lifetime: AbortSignal) {
    this.#replica = replica;
    this.#lifetime = lifetime;
  }

  /** Returns a function that leaves the line. */
  add(claim: Claim, place: 'first' | 'last'): () => void {
    this.#line = place === 'first' ? [claim, ...this.#line] : [...this.#line, claim];
    this.changed.ring();
    return () => {
      this.#line = this.#line.filter((other) => other !== claim);
      this.changed.ring();
    };
  }

  /** Resolves true once the claim is the first for its request, or false once that has closed. */
  async turn({ id, requestId }: Claim, signal: AbortSignal): Promise<boolean> {
    for (;;) {
      const waits = this.#waits(requestId);
      if (waits === false) return false;
      if (waits && this.#line.find((other) => other.requestId === requestId)?.id === id)
        return true;
      await abortable(this.changed.next(this.#lifetime), signal);
    }
  }

  async closed({ requestId }: Claim, signal: AbortSignal): Promise<void> {
    while (this.#waits(requestId) !== false) {
      await abortable(this.changed.next(this.#lifetime), signal);
    }
  }

  /** Undefined until the Host has said: a stored request may have been answered on another device. */
  #waits(requestId: string): boolean | undefined {
    const { requests, isGone } = this.#replica;
    if (isGone) return false;
    return requests.current ? requests.list.some(({ id }) => id === requestId) : undefined;
  }
}
