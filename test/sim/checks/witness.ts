import type { SessionListSnapshot, SessionSnapshot } from '../../../src/shared/snapshots.ts';
import type { ListEvent } from '../../../src/worker/connection/contract.ts';
import type { ModelHost } from '../host/host.ts';
import { isOwed, textOf, type PromptLedger, type Typed } from './prompts.ts';
import { flawIn, type Reported } from './rows.ts';

/** Hears all that one engine's adapter tells it, and holds every view that it makes against that. */
export class Witness {
  /** The latest follow of each session. */
  readonly follows = new Map<string, Reported>();

  readonly #name: string;
  readonly #host: ModelHost;
  readonly #prompts: PromptLedger;
  readonly #listed = new Set<string>();
  readonly #engaged = new Set<string>();
  /** Since the list's last break: the title that each session was last heard to have. */
  readonly #titles = new Map<string, number>();
  readonly #deleted = new Set<string>();
  readonly #shownPrompts = new Set<Typed>();

  constructor(name: string, host: ModelHost, prompts: PromptLedger) {
    this.#name = name;
    this.#host = host;
    this.#prompts = prompts;
  }

  /** Engagement is promised only for an id that the list retains. */
  engage(id: string): void {
    if (this.#listed.has(id)) this.#engaged.add(id);
  }

  listBroke(): void {
    this.#titles.clear();
    this.#deleted.clear();
  }

  heardOfList(event: ListEvent): void {
    if (event.type === 'break') this.listBroke();
    else if (event.type === 'deleted') this.#deleted.add(event.id);
    else if (event.type === 'added') this.#titles.set(event.summary.id, 0);
    else if (event.type === 'status') {
      this.#titles.set(event.id, Number(event.title));
      if (event.running) this.engage(event.id);
    }
  }

  checkList({ phase, rows }: SessionListSnapshot): void {
    for (const row of rows) {
      this.#listed.add(row.id);
      if (phase === 'live' && row.running) this.engage(row.id);
      this.#checkBlank(row);
      // A session that waits to be created has no title, and is listed until the Host refuses it.
      if (phase === 'live' && row.title && this.#deleted.has(row.id)) {
        this.#fail(
          'the list keeps what it has heard',
          `${row.id} was deleted, and is back`,
          row.id,
        );
      }
    }
    if (phase !== 'live') return;
    for (const [id, title] of this.#titles) {
      const shown = rows.find((row) => row.id === id)?.title;
      if (Number(shown) >= title || this.#host.sessions.get(id)!.deleted) continue;
      this.#fail('the list keeps what it has heard', `${id} shows ${shown}, after ${title}`, id);
    }
  }

  checkSession(view: SessionSnapshot): void {
    const { id, phase } = view;
    const session = this.#host.sessions.get(id);
    this.#checkBlank(view);
    this.#checkPrompts(view);
    if (!session || (phase !== 'live' && phase !== 'cached')) return;
    const flaw = flawIn(view, session.log, phase === 'live' ? this.follows.get(id) : undefined);
    if (flaw) this.#fail('a window is unbroken', `${id} is ${phase}, with a ${flaw}`, id);
  }

  #checkBlank({ id, blank }: { id: string; blank: boolean }): void {
    if (blank && this.#engaged.has(id) && !this.#host.sessions.get(id)?.deleted) {
      this.#fail('an engaged row is never blank', `${id} is blank`, id);
    }
  }

  #checkPrompts({ id, rows, pending }: SessionSnapshot): void {
    for (const prompt of pending) {
      this.#shownPrompts.add(this.#prompts.of(prompt));
      if (rows.some(({ renderKey }) => renderKey === prompt.renderKey)) {
        this.#fail('a prompt shows once', `${textOf(prompt)} is pending, and is a row`, id);
      }
    }
    for (const typed of this.#shownPrompts) {
      if (typed.sessionId !== id || !isOwed(typed)) continue;
      const hasText = (item: { parts: readonly unknown[] }): boolean => textOf(item) === typed.text;
      if (pending.some(hasText) || rows.some(hasText)) continue;
      this.#fail('no prompt is lost', `${typed.text} has not run, and is no longer shown`, id);
    }
  }

  #fail(invariant: string, detail: string, session: string): void {
    this.#host.sim.fail(invariant, `in ${this.#name}, ${detail}`, session);
  }
}
