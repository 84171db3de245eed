import { equal } from '../../shared/patch.ts';
import { isUnread, type Marks } from '../../shared/stored/records.ts';
import { callsForReading, hasReplied, type Summary } from './summaries.ts';

/** What this browser notes beside the Host's summaries: what is unread, and how much is stored. */
export class MarkBook {
  readonly #byId = new Map<string, Marks>();

  get(id: string): Marks | undefined {
    return this.#byId.get(id);
  }

  /** Says whether that changed anything. */
  note(id: string, change: Marks): boolean {
    const marks = { ...this.#byId.get(id), ...change };
    if (equal(this.#byId.get(id) ?? {}, marks)) return false;
    this.#byId.set(id, marks);
    return true;
  }

  delete(id: string): void {
    this.#byId.delete(id);
  }

  /** What `markRead` notes. */
  read(summary: Summary): Marks {
    const { id, readUpTo, repliedAt, updatedAt } = summary;
    const isNews = readUpTo !== undefined && isUnread(summary, this.#byId.get(id));
    return { unread: false, ...(isNews && { readUpTo: repliedAt ?? updatedAt }) };
  }

  /**
   * Takes in a change of a summary, and says whether its agent has finished or asked. With `missed`,
   * a whole turn may lie in between. A session that is new to the list counts if it has changed
   * `since` this browser last knew the list, which leaves out all of a new device's.
   */
  follow(before: Summary | undefined, after: Summary, missed: boolean, since: number): boolean {
    const { id, readUpTo, updatedAt, repliedAt } = after;
    const isNew = missed && updatedAt > since && readUpTo === undefined && hasReplied(after);
    const replied = before ? callsForReading(before, after, missed) : isNew;
    // A turn can end without changing `updatedAt`, so the stamps do not show that there are new rows.
    if (replied)
      this.note(id, {
        unread: repliedAt === undefined || undefined,
        caughtUp: undefined,
        covered: '',
      });
    if (readUpTo === undefined) return replied;
    if (readUpTo >= (this.#byId.get(id)?.readUpTo ?? Infinity))
      this.note(id, { readUpTo: undefined });
    if (readUpTo >= updatedAt) this.note(id, { unread: undefined });
    return replied;
  }
}
