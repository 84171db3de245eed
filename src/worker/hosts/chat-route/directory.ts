import { equal } from '../../../shared/patch.ts';
import type { SessionSummary } from '../../connection/contract.ts';
import { readChats } from './backend.ts';
import type { Link } from './link.ts';
import { Reading } from './reading.ts';

export type Activity = Pick<SessionSummary, 'blank' | 'running' | 'needsAnswer'>;

/** The list of chats: the server's, with those that it has yet to list, and what each is doing. */
export class Directory {
  readonly reading: Reading<SessionSummary[]>;

  readonly #link: Link;
  readonly #changed: (id: string) => void;
  #listed: Map<string, SessionSummary> | undefined;
  readonly #begun = new Map<string, SessionSummary>();
  readonly #activity = new Map<string, Activity>();

  /** `changed` hears of each chat that a later list shows differently, or lacks. */
  constructor(link: Link, changed: (id: string) => void) {
    this.#link = link;
    this.#changed = changed;
    const ask = (): Promise<SessionSummary[]> => link.read(readChats);
    this.reading = new Reading(link.runtime, ask, (chats) => this.#apply(chats));
  }

  isListed(id: string): boolean {
    return this.#listed?.has(id) === true;
  }

  summary(id: string): SessionSummary | undefined {
    const summary = this.#listed?.get(id) ?? this.#begun.get(id);
    return summary && { ...summary, ...this.#activity.get(id) };
  }

  summaries(): SessionSummary[] {
    const ids = [...this.#begun.keys(), ...(this.#listed?.keys() ?? [])];
    return ids.map((id) => this.summary(id)!);
  }

  /** Lists a chat that has begun here. Most servers hear of one only with its first turn. */
  begin(id: string, title?: string): void {
    if (this.summary(id)) return;
    const updatedAt = this.#link.runtime.now();
    this.#begun.set(id, { id, ...(title && { title }), blank: true, running: false, updatedAt });
    this.#announce(id);
  }

  setActivity(id: string, activity: Activity): void {
    const before = this.summary(id);
    this.#activity.set(id, activity);
    if (!equal(before, this.summary(id))) this.#announce(id);
  }

  forget(id: string): void {
    for (const map of [this.#listed, this.#begun, this.#activity]) map?.delete(id);
    // A list that is on its way may still have it.
    this.reading.outdate();
    this.#link.tell({ type: 'deleted', id });
  }

  #apply(chats: readonly SessionSummary[]): void {
    const before = this.#listed;
    const listed = new Map(chats.map((chat) => [chat.id, chat]));
    this.#listed = listed;
    for (const id of listed.keys()) this.#begun.delete(id);
    for (const id of before ? new Set([...before.keys(), ...listed.keys()]) : []) {
      if (equal(before!.get(id), listed.get(id))) continue;
      if (listed.has(id)) this.#announce(id);
      else this.#link.tell({ type: 'removed', id });
      this.#changed(id);
    }
  }

  #announce(id: string): void {
    this.#link.tell({ type: 'added', summary: this.summary(id)! });
  }
}
