import { Bell } from '../../shared/async.ts';

/** Whether anybody has a use for the Host just now. A Host that is polled is left alone otherwise. */
export class Demand {
  /** Whether any tab is. */
  inView = false;
  /** Rings when the Host may have come to be wanted. */
  readonly changed = new Bell();
  readonly #isSending: () => boolean;
  #callers = 0;

  constructor(isSending: () => boolean) {
    this.#isSending = isSending;
  }

  async wanted(signal: AbortSignal): Promise<void> {
    while (!this.inView && this.#callers === 0 && !this.#isSending()) {
      await this.changed.next(signal);
    }
  }

  /** The Host is wanted until `call` has settled. */
  during<T>(call: Promise<T>): Promise<T> {
    this.#callers++;
    this.changed.ring();
    return call.finally(() => this.#callers--);
  }
}
