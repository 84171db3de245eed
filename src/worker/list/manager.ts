import type { Json } from '../../shared/model.ts';
import { equal } from '../../shared/patch.ts';
import type { SessionListRow, SessionState } from '../../shared/snapshots.ts';
import {
  isCovered,
  isKnownBehind,
  isUnread,
  stampOf,
  type Marks,
  type StoredSummary,
} from '../../shared/stored/records.ts';
import type { ListEvent, SessionRef, SessionSummary } from '../connection/contract.ts';
import { MarkBook } from './marks.ts';
import { ProjectionStore } from './projections.ts';
import { SortedRows } from './sorted-rows.ts';
import {
  changed,
  idOf,
  isRemoval,
  present,
  saysRunning,
  withoutProjections,
  type Overlay,
  type RowChange,
  type Summary,
} from './summaries.ts';

/** What a resident session was last listed as. It can stay open after its list row has gone. */
interface LastListed {
  summary: Summary | undefined;
  /** For a subagent, the way through its parent. */
  address: Json | undefined;
}

export interface ManagerListener {
  /** That session's row may have changed. */
  changed(id: string): void;
  /** Its agent has finished or asked. This comes before the row shows it. */
  replied(id: string): void;
}

/**
 * The session list, the resident sessions and the engagement memory.
 *
 * A Host accepts a prompt before it starts the turn, so a list fetched in between still says blank.
 * Engagement keeps the row from falling back to "New session". It is display memory, kept nowhere
 * else, and an id is forgotten only when its session is neither listed nor resident.
 */
export class Manager {
  /** The ids for which `stored` has changed. Whoever saves them clears it. */
  readonly unsaved = new Set<string>();

  readonly #summaries = new Map<string, Summary>();
  readonly #overlays = new Map<string, Overlay>();
  readonly #sessions = new Map<string, LastListed>();
  readonly #engaged = new Set<string>();
  readonly #projections = new Map<string, ProjectionStore>();
  readonly #marks = new MarkBook();
  /** Unread sessions that do not show so yet, since their rows are on their way. */
  readonly #withheld = new Set<string>();
  readonly #rows = new SortedRows();
  readonly #listener: ManagerListener;
  #connected = false;
  /** From a break in the list's events until the next baseline. */
  #missing = true;
  /** A whole turn can fit between two polls, so events are always missed. */
  #polled = false;
  /** The latest change that the list is known to have had. Infinite until a list is known. */
  #knownUpTo = Infinity;
  #disposed = false;

  constructor(listener: ManagerListener) {
    this.#listener = listener;
  }

  rows(): readonly SessionListRow[] {
    return this.#rows.all();
  }

  row(id: string): SessionListRow | undefined {
    return this.#rows.get(id);
  }

  /** What a resident session shows. Undefined for any other. */
  session(id: string): SessionState | undefined {
    const session = this.#sessions.get(id);
    if (!session) return undefined;
    const summary = session.summary ?? { id, blank: false, running: false, updatedAt: 0 };
    const { title, blank, running, unread, refused, parentId, projections } =
      this.#rows.get(id) ?? this.#present(summary);
    return { id, title, blank, running, unread, refused, parentId, projections };
  }

  title(id: string): string | undefined {
    return (this.#rows.get(id) ?? this.session(id))?.title;
  }

  /** As the Host sent it. */
  summary(id: string): Summary | undefined {
    return this.#summaries.get(id);
  }

  stamp(id: string): string | undefined {
    const summary = this.#summaries.get(id);
    return summary && stampOf(summary);
  }

  hasCaughtUp(id: string): boolean {
    return this.#marks.get(id)?.caughtUp === this.stamp(id);
  }

  /** Whether the stored rows are as new as the list says, or the list does not know the session. */
  isCovered(id: string): boolean {
    const summary = this.#summaries.get(id);
    return !summary || isCovered(summary, this.#marks.get(id));
  }

  isKnownBehind(id: string): boolean {
    const summary = this.#summaries.get(id);
    return summary !== undefined && isKnownBehind(summary, this.#marks.get(id));
  }

  isUnread(id: string): boolean {
    const summary = this.#summaries.get(id);
    return summary !== undefined && isUnread(summary, this.#marks.get(id));
  }

  markStored(id: string, stamps: Pick<Marks, 'caughtUp' | 'covered'>): void {
    this.#mark(id, stamps);
    if (this.isCovered(id)) this.withhold(id, false);
  }

  markRead(id: string): void {
    const summary = this.#summaries.get(id);
    if (summary) this.#mark(id, this.#marks.read(summary));
  }

  /** How far the user has read here, if the Host has yet to hear of that. */
  unsharedMark(id: string): number | undefined {
    return this.#marks.get(id)?.readUpTo;
  }

  withhold(id: string, withheld: boolean): void {
    if (withheld) this.#withheld.add(id);
    else if (this.#withheld.delete(id)) this.#touch(id, false);
  }

  ref(id: string): SessionRef {
    return { id, address: this.#sessions.get(id)?.address ?? this.#listed(id)?.address };
  }

  ids(): string[] {
    return Array.from(this.#summaries.keys());
  }

  /** The whole list, as the Host sent it. */
  asSent(): SessionSummary[] {
    return Array.from(this.#summaries.values(), (summary) => {
      const projections = this.#projections.get(summary.id)?.asSent;
      return projections ? { ...summary, projections } : summary;
    });
  }

  stored(id: string): StoredSummary<Summary> | undefined {
    const summary = this.#summaries.get(id);
    const projections = this.#projections.get(id)?.values;
    return summary && { summary, projections, marks: this.#marks.get(id) };
  }

  open(id: string): void {
    if (this.#disposed || this.#sessions.has(id)) return;
    const summary = this.#listed(id);
    this.#sessions.set(id, { summary, address: summary?.address });
  }

  drop(id: string): void {
    this.#sessions.delete(id);
    this.#forgetUnlessRetained(id);
  }

  /**
   * The Host has accepted a prompt. This is ignored if the session is neither listed nor resident.
   */
  accepted(id: string): void {
    if (this.#retained(id)) this.#engage(id);
  }

  /**
   * Takes in the list from the cache. It engages no session, and replaces nothing that the Host has
   * said. If the list has been `pulled` already, only the stored marks are used.
   */
  restore(stored: readonly StoredSummary<Summary>[], pulled = false): void {
    if (this.#disposed) return;
    const since = newestOf(stored.map(({ summary }) => summary));
    const unknown = new Map(pulled ? this.#summaries : []);
    if (!pulled) this.#knownUpTo = since;
    for (const { summary, projections, marks } of stored) {
      const { id } = summary;
      const known = this.#summaries.get(id);
      unknown.delete(id);
      if (known) {
        // What this worker has noted is newer.
        const newer = Object.entries(this.#marks.get(id) ?? {}).filter(
          ([, mark]) => mark !== undefined,
        );
        const before = this.#marks.get(id);
        this.#marks.note(id, marks ?? {});
        this.#marks.follow(summary, known, true, since);
        this.#marks.note(id, Object.fromEntries(newer));
        if (!equal(before ?? {}, this.#marks.get(id) ?? {})) this.#touch(id, true);
      } else if (!pulled) {
        this.#summaries.set(id, summary);
        if (marks) this.#marks.note(id, { ...marks, unread: marks.unread || undefined });
        if (projections) this.#projectionsOf(id).restore(projections);
        this.#touch(id, false);
      }
    }
    for (const [id, summary] of unknown) {
      const isMarked = this.#marks.get(id)?.unread !== undefined;
      if (!isMarked && this.#marks.follow(undefined, summary, true, since)) this.#touch(id, true);
    }
  }

  setOverlay(id: string, overlay: Overlay | undefined): void {
    if (this.#disposed || equal(this.#overlays.get(id), overlay)) return;
    if (overlay) this.#overlays.set(id, overlay);
    else this.#overlays.delete(id);
    this.#touch(id, false);
    this.#forgetUnlessRetained(id);
  }

  apply(event: Exclude<ListEvent, { type: 'break' }>): void {
    if (this.#disposed) return;
    if (event.type === 'projection') {
      if (this.#projectionsOf(event.id).offer(event.name, event)) this.#touch(event.id, true);
      return;
    }
    const id = idOf(event);
    if (saysRunning(event)) this.#engage(id);
    if (event.type === 'added') this.#offerProjections(event.summary);
    this.#setSummary(id, changed(this.#summaries.get(id), event));
    if (isRemoval(event)) this.#forgetUnlessRetained(id);
  }

  /** Takes a pulled list, with the changes that were applied while it was on its way. */
  applyBaseline(baseline: readonly SessionSummary[], journal: readonly RowChange[]): void {
    if (this.#disposed) return;
    const removed = new Set(journal.filter(isRemoval).map(idOf));
    const next = new Map<string, Summary | undefined>();
    this.#missing = true;
    for (const summary of baseline) {
      next.set(summary.id, withoutProjections(summary));
      if (removed.has(summary.id)) continue;
      if (summary.running) this.#engage(summary.id);
      this.#offerProjections(summary);
      if (this.#projections.get(summary.id)?.dropUnconfirmed()) this.#touch(summary.id, true);
    }
    // Only summaries are replayed. Engagement was updated when each change came, in the true order.
    for (const change of journal) next.set(idOf(change), changed(next.get(idOf(change)), change));

    for (const id of new Set([...this.#summaries.keys(), ...next.keys()])) {
      this.#setSummary(id, next.get(id));
    }
    this.#missing = false;
    this.#knownUpTo = newestOf(baseline);
    for (const id of [...this.#engaged, ...this.#projections.keys()])
      this.#forgetUnlessRetained(id);
  }

  setConnected(connected: boolean, polled = false): void {
    this.#polled = polled;
    this.#connected = connected;
    if (connected) for (const store of this.#projections.values()) store.resetSequences();
    for (const { id, running } of this.#summaries.values()) if (running) this.#touch(id, false);
  }

  eventsMissed(): void {
    this.#missing = true;
  }

  dispose(): void {
    this.#disposed = true;
    this.#overlays.clear();
    this.#summaries.clear();
    this.#sessions.clear();
    this.#engaged.clear();
    this.#projections.clear();
    this.#rows.clear();
  }

  #listed(id: string): Summary | undefined {
    return this.#summaries.get(id) ?? this.#overlays.get(id)?.standIn;
  }

  /** Whether the session is listed or resident. */
  #retained(id: string): boolean {
    return this.#listed(id) !== undefined || this.#sessions.has(id);
  }

  #forgetUnlessRetained(id: string): void {
    if (this.#retained(id)) return;
    this.#engaged.delete(id);
    this.#projections.delete(id);
  }

  #engage(id: string): void {
    if (this.#engaged.has(id)) return;
    this.#engaged.add(id);
    this.#touch(id, false);
  }

  #projectionsOf(id: string): ProjectionStore {
    const store = this.#projections.get(id) ?? new ProjectionStore();
    this.#projections.set(id, store);
    return store;
  }

  #offerProjections({ id, projections = {} }: SessionSummary): void {
    for (const [name, projection] of Object.entries(projections)) {
      if (this.#projectionsOf(id).offer(name, projection)) this.#touch(id, true);
    }
  }

  #setSummary(id: string, summary: Summary | undefined): void {
    const before = this.#summaries.get(id);
    if (equal(before, summary)) return;
    if (summary) this.#summaries.set(id, summary);
    else this.#summaries.delete(id);
    const missed = this.#missing || this.#polled;
    if (!summary) this.#marks.delete(id);
    else if (this.#marks.follow(before, summary, missed, this.#knownUpTo))
      this.#listener.replied(id);
    this.#touch(id, true);
  }

  #mark(id: string, change: Marks): void {
    if (this.#summaries.has(id) && this.#marks.note(id, change)) this.#touch(id, true);
  }

  #touch(id: string, stored: boolean): void {
    const session = this.#sessions.get(id);
    if (session) {
      const last = session.summary;
      session.summary = this.#listed(id) ?? (last && { ...last, running: false });
      session.address = session.summary?.address ?? session.address;
    }
    const listed = this.#listed(id);
    this.#rows.set(
      id,
      listed && !this.#overlays.get(id)?.deleted ? this.#present(listed) : undefined,
    );
    if (stored) this.unsaved.add(id);
    if (!this.#disposed) this.#listener.changed(id);
  }

  #present(summary: Summary): SessionListRow {
    const { id } = summary;
    return present(summary, {
      projections: this.#projections.get(id)?.values,
      overlay: this.#overlays.get(id),
      engaged: this.#engaged.has(id),
      unread: this.isUnread(id) && !this.#withheld.has(id),
      connected: this.#connected,
    });
  }
}

function newestOf(summaries: readonly Summary[]): number {
  return summaries.reduce((newest, { updatedAt }) => Math.max(newest, updatedAt), -Infinity);
}
