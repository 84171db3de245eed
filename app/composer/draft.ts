import { messageOf } from '../format.ts';
import { createStore } from '../store.ts';
import type { Sending } from './sending.ts';
import type { Shelf } from './shelf.ts';

export interface Outlet {
  describe(text: string): Sending;
  send(text: string): Promise<unknown>;
  /** Resolves whether a send that another page began has reached the outbox. */
  confirm(sending: Sending): Promise<boolean>;
}

const NOT_SAVED = 'Draft not saved: this browser’s storage is full or blocked. Send or copy it.';
const NOT_SENT = 'The page closed as this was being sent, and the session does not show it.';

/** What is left of `text` once `sent` has gone. Text that was rewritten meanwhile stays whole. */
const without = (text: string, sent: string): string =>
  text.startsWith(sent) ? text.slice(sent.length) : text;

/** The composer's text. It leaves only once the outbox has it. */
export class Draft {
  readonly state = createStore<{ text: string; problem?: string }>({ text: '' });
  readonly #shelf: Shelf;
  readonly #outlet: Outlet;
  /** The text as it stood at each Enter. The first is in flight. */
  #queue: string[] = [];
  #sending: Sending | undefined;
  #saved = true;

  constructor(shelf: Shelf, outlet: Outlet) {
    this.#shelf = shelf;
    this.#outlet = outlet;
  }

  get #text(): string {
    return this.state.getSnapshot().text;
  }

  /** Fills an empty composer from the shelf. */
  open(): void {
    if (this.#text || this.#queue.length > 0) return;
    const stored = this.#shelf.open();
    if (!stored) return;
    this.state.set({ text: stored.text });
    if (!stored.sending) return;
    this.#queue.push(stored.sending.text);
    void this.#drain(stored.sending);
  }

  /** Another tab has changed the shelf. */
  reread(): void {
    if (!this.#saved || this.#queue.length > 0) return;
    const text = this.#shelf.reread()?.text ?? '';
    if (text !== this.#text) this.state.set({ text });
  }

  edit(text: string): void {
    this.#saved = this.#shelf.save(text, this.#sending) || !text;
    this.state.set({ text, problem: this.#saved ? undefined : NOT_SAVED });
  }

  async submit(): Promise<void> {
    if (!this.#text.trim() || this.#queue.at(-1) === this.#text) return;
    if (this.#queue.push(this.#text) === 1) await this.#drain();
  }

  /** `begun` is the first of the queue, if an earlier page has already tried to send it. */
  async #drain(begun?: Sending): Promise<void> {
    for (let text = this.#queue[0]; text !== undefined; text = this.#queue[0]) {
      const sent = text;
      this.#sending = begun ?? this.#outlet.describe(sent);
      this.edit(this.#text);
      try {
        if (begun && !(await this.#outlet.confirm(begun))) return this.#takeBack(NOT_SENT);
        if (!begun && sent.trim()) await this.#outlet.send(sent);
      } catch (error) {
        return this.#takeBack(`Not sent. ${messageOf(error)}`);
      }
      begun = this.#sending = undefined;
      this.#queue = this.#queue.slice(1).map((later) => without(later, sent));
      this.#shelf.removeSent(sent);
      this.edit(without(this.#text, sent));
    }
  }

  #takeBack(problem: string): void {
    // The user may have replaced the refused text while it was in flight.
    let text = this.#text;
    for (const refused of this.#queue.toReversed()) {
      if (!text.startsWith(refused)) text = text ? `${refused}\n${text}` : refused;
    }
    this.#queue = [];
    this.#sending = undefined;
    this.edit(text);
    this.state.set({ text, problem });
  }
}
