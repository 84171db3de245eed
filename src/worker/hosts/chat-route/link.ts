import { ThroughlineError } from '../../../shared/errors.ts';
import type { Runtime } from '../../../shared/runtime.ts';
import type { HostListener, ListEvent } from '../../connection/contract.ts';
import { callHook, readUser, type Given } from './backend.ts';
import type { HookName, Settings } from './options.ts';

/**
 * The way to one user's data. There is no socket, and each request goes out as whoever the cookie
 * names by then, so no answer is believed without asking who that is.
 */
export class Link {
  readonly settings: Settings;
  readonly runtime: Runtime;
  readonly user: string;
  /** Of the present connection, or of the last one. */
  signal!: AbortSignal;
  #listener!: HostListener;
  #asking: Promise<string> | undefined;
  /** Set while the cookie may have changed hands since it was last asked about. */
  #doubt: object | undefined;

  constructor(settings: Settings, runtime: Runtime, user: string) {
    this.settings = settings;
    this.runtime = runtime;
    this.user = user;
  }

  attach(listener: HostListener, signal: AbortSignal): void {
    this.#listener = listener;
    this.signal = signal;
  }

  /** A tab has been away, so what was found out before no longer counts. */
  doubt(): void {
    this.#doubt = {};
    this.#asking = undefined;
  }

  tell(event: ListEvent): void {
    if (!this.signal.aborted) this.#listener.list(event);
  }

  /** Who is signed in now. Requests that leave together share one asking. */
  identify(): Promise<string> {
    if (!this.#asking) this.runtime.after(0, () => (this.#asking = undefined));
    return (this.#asking ??= readUser(this.settings, this.signal));
  }

  /** Ends the connection, and throws, unless this user is still signed in. */
  async confirm(): Promise<void> {
    const [listener, doubt, { signal }] = [this.#listener, this.#doubt, this];
    try {
      if ((await this.identify()) !== this.user)
        throw new ThroughlineError('offline', 'Another user has signed in.');
      if (this.#doubt === doubt) this.#doubt = undefined;
    } catch (error) {
      if (!signal.aborted) listener.closed(error as Error);
      throw error;
    }
  }

  /** Asks who is signed in beside the read, which costs no further round trip. */
  async read<T>(read: (settings: Settings, signal: AbortSignal) => Promise<T>): Promise<T> {
    const answer = read(this.settings, this.signal);
    const [confirmed] = await Promise.allSettled([this.confirm(), answer]);
    if (confirmed.status === 'rejected') throw confirmed.reason;
    return answer;
  }

  /** Waits to ask who is signed in only if that is in doubt, as a prompt does. */
  async change<Name extends HookName>(
    name: Name,
    given: Given<Name>,
    signal = this.signal,
  ): Promise<unknown> {
    if (this.#doubt) await this.confirm();
    return callHook(this.settings, name, given, signal);
  }
}
