import { createStore } from '../store.ts';
import { messageOf } from '../ui/useAction.ts';

interface Options {
  readonly text: string;
  /** Returns whether the text is on disk. */
  readonly save: (text: string) => boolean;
  readonly send: (text: string) => Promise<unknown>;
}

/** What is left of `text` once `sent` has gone. Text that was rewritten meanwhile stays whole. */
const without = (text: string, sent: string): string =>
  text.startsWith(sent) ? text.slice(sent.length) : text;

/** The composer's text. It leaves only once the outbox has it. */
export class Draft {
  readonly state;
  readonly #options: Options;
  /** The text as it stood at each Enter. The first is in flight. */
  #queue: string[] = [];
  #edited = false;

  constructor(options: Options) {
    this.#options = options;
    this.state = createStore<{ text: string; problem?: string }>({ text: options.text });
  }

  get #text(): string {
    return this.state.getSnapshot().text;
  }

  edit(text: string): void {
    this.#edited = true;
    const saved = this.#options.save(text) || !text;
    this.state.set({
      text,
      problem: saved ? undefined : 'Draft not saved: a reload would lose it.',
    });
  }

  saveAgain(): void {
    if (this.#edited && this.#text) this.#options.save(this.#text);
  }

  async submit(): Promise<void> {
    if (!this.#text.trim() || this.#queue.at(-1) === this.#text) return;
    if (this.#queue.push(this.#text) > 1) return;

    try {
      for (let text = this.#queue[0]; text !== undefined; text = this.#queue[0]) {
        const sent = text;
        if (sent.trim()) await this.#options.send(sent);
        this.#queue = this.#queue.slice(1).map((later) => without(later, sent));
        this.edit(without(this.#text, sent));
      }
    } catch (error) {
      // The user may have replaced the refused text while it was in flight.
      let text = this.#text;
      for (const refused of this.#queue.toReversed()) {
        if (!text.startsWith(refused)) text = `${refused}\n${text}`;
      }
      this.edit(text);
      this.#queue = [];
      this.state.set({ text: this.#text, problem: `Not sent. ${messageOf(error)}` });
    }
  }
}
