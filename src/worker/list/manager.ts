import type { Json } from '../../shared/model.ts';
import { equal } from '../../shared/patch.ts';
import type { SessionListRow, SessionState } from '../../shared/snapshots.ts';
import type { Marks, StoredSummary } from '../../shared/stored/records.ts';
import type { ListEvent, SessionRef, SessionSummary } from '../connection/contract.ts';
import { ProjectionStore } from './projections.ts';
import { SortedRows } from './sorted-rows.ts';
import {
  callsForReading,
  changed,
  idOf,
  isRemoval,
  present,
  saysRunning,
  stampOf,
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
  readonly #marks = new Map<string, Marks>();
  readonly #rows = new SortedRows();
  readonly #onChange: (id: string) => void;
  #connected = false;
  /** From a break in the list's events until the next baseline. */
  #missing = true;
  /** A whole turn can fit between two polls, so events are always missed. */
  #polled = false;
  #disposed = false;

  /** `onChange` is told of each session whose row may have changed. */
  constructor(onChange: (id: string) => void) {
    this.#onChange = onChange;
  }

  rows(): readonly SessionListRow[] {
    return this.#rows.all();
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

  markCaughtUp(id: string, stamp: string | undefined): void {
    this.#mark(id, { caughtUp: stamp });
  }

  markRead(id: string): void {
    this.#mark(id, { unread: false });
  }

  ref(id: string): SessionRef {
    return { id, address: this.#sessions.get(id)?.address ?? this.#listed(id)?.address };
  }

  ids(): string[] {
    return Array.from(this.#summaries.keys());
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
    for (const { summary, projections, marks } of stored) {
      const { id } = summary;
      const known = this.#summaries.get(id);
      if (known) {
        const unread = marks?.unread || callsForReading(summary, known, true) || undefined;
        const newer = this.#marks.get(id);
        this.#mark(id, {
          unread: newer?.unread ?? unread,
          caughtUp: newer?.caughtUp ?? marks?.caughtUp,
        });
      } else if (!pulled) {
        this.#summaries.set(id, summary);
        if (marks) this.#marks.set(id, { ...marks, unread: marks.unread || undefined });
        if (projections) this.#projectionsOf(id).restore(projections);
        this.#touch(id, false);
      }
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
    this.#marks.clear();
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
    if (!summary) this.#marks.delete(id);
    // This also clears `caughtUp`: a turn can end without changing `updatedAt`, and then the stamp
    // would not show that there are new rows.
    else if (before && callsForReading(before, summary, this.#missing || this.#polled)) {
      this.#marks.set(id, { unread: true });
    }
    this.#touch(id, true);
  }

  #mark(id: string, change: Marks): void {
    const marks = { ...this.#marks.get(id), ...change };
    if (equal(this.#marks.get(id) ?? {}, marks) || !this.#summaries.has(id)) return;
    this.#marks.set(id, marks);
    this.#touch(id, true);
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
    if (!this.#disposed) this.#onChange(id);
  }

  #present(summary: Summary): SessionListRow {
    const { id } = summary;
    return present(summary, {
      projections: this.#projections.get(id)?.values,
      overlay: this.#overlays.get(id),
      engaged: this.#engaged.has(id),
      unread: this.#marks.get(id)?.unread ?? false,
      connected: this.#connected,
    });
  }
}
