import { messageOf } from '../format.ts';
import { createStore } from '../store.ts';
import { type Content, isEmpty, NOTHING, same, without, withRefused } from './content.ts';
import type { Sending } from './sending.ts';
import type { Shelf } from './shelf.ts';

export interface Outlet {
  describe(content: Content): Sending;
  send(content: Content): Promise<unknown>;
  /** Resolves whether a send that another page began has reached the outbox. */
  confirm(sending: Sending): Promise<boolean>;
}

const NOT_SAVED = 'Draft not saved: this browser’s storage is full or blocked. Send or copy it.';
const NOT_SENT = 'The page closed as this was being sent, and the session does not show it.';

const contentOf = ({ text, files }: Content): Content => ({ text, files });

/** The composer's text and files. They leave only once the outbox has them. */
export class ComposerDraft {
  readonly state = createStore<Content & { problem?: string }>(NOTHING);
  readonly #shelf: Shelf;
  readonly #outlet: Outlet;
  /** The content as it stood at each Enter. The first is in flight. */
  #queue: Content[] = [];
  #sending: Sending | undefined;
  #saved = true;

  constructor(shelf: Shelf, outlet: Outlet) {
    this.#shelf = shelf;
    this.#outlet = outlet;
  }

  get #content(): Content {
    return contentOf(this.state.getSnapshot());
  }

  /** Fills an empty composer from the shelf. */
  open(): void {
    if (!same(this.#content, NOTHING) || this.#queue.length > 0) return;
    const stored = this.#shelf.open();
    if (!stored) return;
    this.state.set(contentOf(stored));
    if (!stored.sending) return;
    this.#queue.push(contentOf(stored.sending));
    void this.#drain(stored.sending);
  }

  /** Another tab has changed the shelf. */
  reread(): void {
    if (!this.#saved || this.#queue.length > 0) return;
    const stored = this.#shelf.reread() ?? NOTHING;
    if (!same(stored, this.#content)) this.state.set(contentOf(stored));
  }

  edit(text: string): void {
    this.#set({ ...this.#content, text });
  }

  setFiles(files: Content['files']): void {
    this.#set({ ...this.#content, files });
  }

  /** Shows a problem until the next change. */
  report(problem: string): void {
    this.state.set({ ...this.#content, problem });
  }

  async submit(): Promise<void> {
    if (isEmpty(this.#content) || same(this.#queue.at(-1) ?? NOTHING, this.#content)) return;
    if (this.#queue.push(this.#content) === 1) await this.#drain();
  }

  #set(content: Content): void {
    this.#saved = this.#shelf.save(content, this.#sending) || same(content, NOTHING);
    this.state.set({ ...content, problem: this.#saved ? undefined : NOT_SAVED });
  }

  /** `begun` is the first of the queue, if an earlier page has already tried to send it. */
  async #drain(begun?: Sending): Promise<void> {
    for (let next = this.#queue[0]; next; next = this.#queue[0]) {
      const sent = next;
      this.#sending = begun ?? this.#outlet.describe(sent);
      this.#set(this.#content);
      try {
        if (begun && !(await this.#outlet.confirm(begun))) return this.#takeBack(NOT_SENT);
        if (!begun && !isEmpty(sent)) await this.#outlet.send(sent);
      } catch (error) {
        return this.#takeBack(`Not sent. ${messageOf(error)}`);
      }
      begun = this.#sending = undefined;
      this.#queue = this.#queue.slice(1).map((later) => without(later, sent));
      this.#shelf.removeSent(sent);
      this.#set(without(this.#content, sent));
    }
  }

  #takeBack(problem: string): void {
    const content = this.#queue.reduceRight(withRefused, this.#content);
    this.#queue = [];
    this.#sending = undefined;
    this.#set(content);
    this.report(problem);
  }
}
