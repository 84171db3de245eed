// A socket stays with the server that accepted it, but each HTTP call reaches whatever listens at
// the address by then, as whoever the cookie names by then. This keeps the calls of one connection
// to the Host and user that it first met.

import { hasCode, ThroughlineError, toInfo } from '../errors.ts';
import { type HttpRequest, request } from './http.ts';

/** A proxy names its upstream in this header, and refuses a request that names another. */
export const UPSTREAM_HEADER = 'throughline-upstream';

/** Asks the Host for values that distinguish its store and its user from any other. */
export type Reveal = () => Promise<readonly string[]>;

export class PinnedHost {
  readonly #reveal: Reveal;
  /** Undefined until the first reply, and null if no proxy named one. */
  #upstream: string | null | undefined;
  #identity: string | undefined;
  #replaced = false;

  constructor(reveal: Reveal) {
    this.#reveal = reveal;
  }

  /** As `request`, but it throws `offline` when a proxy has another upstream than at first. */
  async request(url: string, options: HttpRequest = {}): Promise<Response> {
    this.assertSame();
    const expected = this.#upstream;
    const headers = { ...options.headers, ...(expected && { [UPSTREAM_HEADER]: expected }) };
    const response = await request(url, { ...options, headers });
    const named = response.headers.get(UPSTREAM_HEADER);
    // An error without the header may be a gateway's, which says nothing of who is behind it.
    if (!response.ok && named === null) return response;
    if (this.#upstream === undefined) this.#upstream = named;
    this.#replaced ||= named !== this.#upstream;
    this.assertSame();
    return response;
  }

  /** Fixes the connection's identity, from what the Host has revealed and the proxy's upstream. */
  identify(revealed: readonly string[]): string {
    return (this.#identity = this.#identityOf(revealed));
  }

  /** The identity that a new request reaches. */
  async current(): Promise<string> {
    return this.#identityOf(await this.#reveal());
  }

  /**
   * Asks who answers now, and throws `offline` unless it is the same. Call it before a call that
   * changes something, and before believing a list or a deletion.
   */
  async confirm(): Promise<void> {
    const identity = await this.current().catch((cause: unknown) => {
      if (hasCode(cause, 'needs-auth', 'aborted')) throw cause;
      throw new ThroughlineError('offline', toInfo(cause).message, { cause });
    });
    this.#replaced ||= identity !== this.#identity;
    this.assertSame();
  }

  /** As `confirm`, but with `busy`, which promises that the prompt has not left. */
  async confirmBeforeSend(): Promise<void> {
    await this.confirm().catch((cause: Error) => {
      throw hasCode(cause, 'offline') ? new ThroughlineError('busy', cause.message) : cause;
    });
  }

  /** Throws once another has answered. A probe that throws ends the connection. */
  assertSame(): void {
    if (!this.#replaced) return;
    throw new ThroughlineError('offline', 'Another Host or user now answers at this address.');
  }

  #identityOf(revealed: readonly string[]): string {
    return JSON.stringify([...revealed, this.#upstream ?? '']);
  }
}
