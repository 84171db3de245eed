import type { Json } from '../../shared/model.ts';
import { equal } from '../../shared/patch.ts';
import type { SessionListRow, SessionState } from '../../shared/snapshots.ts';
import type { ListEvent, SessionRef, SessionSummary } from '../connection/contract.ts';
import type { StoredSummary } from '../storage/cache.ts';
import { ProjectionStore } from './projections.ts';
import {
  changed,
  idOf,
  isRemoval,
  newestFirst,
  present,
  saysRunning,
  withoutProjections,
  type RowChange,
  type Summary,
} from './summaries.ts';

/** A resident session. It outlives its list row, so it keeps the last of that. */
interface Session {
  summary: Summary | undefined;
  /** For a subagent, the way through its parent. */
  address: Json | undefined;
}

/**
 * The session list, the resident Sessions and the engagement memory.
 *
 * A Host accepts a prompt before it starts the turn, so a list fetched in between still says blank.
 * Engagement keeps the row from falling back to "New session". It is display memory, kept nowhere
 * else, and an id is forgotten only when neither a row nor a Session retains it.
 */
export class Manager {
  readonly #summaries = new Map<string, Summary>();
  /** Sessions that were created offline. The Host's own summary hides one. */
  #local = new Map<string, Summary>();
  readonly #sessions = new Map<string, Session>();
  readonly #engaged = new Set<string>();
  readonly #projections = new Map<string, ProjectionStore>();
  readonly #presented = new Map<string, SessionListRow>();
  #rows: readonly SessionListRow[] | undefined;
  #disposed = false;
  readonly #onChange: (storedId?: string) => void;

  /** `onChange` is given an id when what `stored` returns for it has changed. */
  constructor(onChange: (storedId?: string) => void) {
    this.#onChange = onChange;
  }

  rows(): readonly SessionListRow[] {
    this.#rows ??= Array.from(this.#summaries.values())
      .concat(Array.from(this.#local.values()).filter(({ id }) => !this.#summaries.has(id)))
      .map((summary) => this.#present(summary))
      .sort(newestFirst);
    return this.#rows;
  }

  /** What the Session shows, if that id has one. */
  session(id: string): SessionState | undefined {
    const session = this.#sessions.get(id);
    if (!session) return undefined;
    const summary = session.summary ?? { id, blank: false, running: false, updatedAt: 0 };
    const { title, blank, running, parentId, projections } = this.#present(summary);
    return { id, title, blank, running, parentId, projections };
  }

  ref(id: string): SessionRef {
    return { id, address: this.#sessions.get(id)?.address ?? this.#listed(id)?.address };
  }

  has(id: string): boolean {
    return this.#summaries.has(id);
  }

  ids(): string[] {
    return Array.from(this.#summaries.keys());
  }

  stored(id: string): StoredSummary<Summary> | undefined {
    const summary = this.#summaries.get(id);
    return summary && { summary, projections: this.#projections.get(id)?.values };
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

  /** The Host has accepted a prompt. A late acceptance brings nothing back. */
  accepted(id: string): void {
    if (this.#retained(id)) this.#engage(id);
  }

  /** The cached list is no baseline: it records no engagement, and overrides nothing. */
  restore(stored: readonly StoredSummary<Summary>[]): void {
    if (this.#disposed) return;
    for (const { summary, projections } of stored) {
      if (this.#summaries.has(summary.id)) continue;
      this.#summaries.set(summary.id, summary);
      if (projections) this.#projectionsOf(summary.id).restore(projections);
      this.#touch(summary.id, false);
    }
  }

  setLocal(summaries: readonly Summary[]): void {
    if (this.#disposed) return;
    const before = this.#local;
    this.#local = new Map(summaries.map((summary) => [summary.id, summary]));
    for (const id of [...before.keys(), ...this.#local.keys()]) {
      this.#touch(id, false);
      this.#forgetUnlessRetained(id);
    }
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
    for (const summary of baseline) {
      next.set(summary.id, withoutProjections(summary));
      if (removed.has(summary.id)) continue;
      if (summary.running) this.#engage(summary.id);
      this.#offerProjections(summary);
      if (this.#projections.get(summary.id)?.dropUnconfirmed()) this.#touch(summary.id, true);
    }
    // Only rows are replayed. Engagement heard these changes when they came, in their true order.
    for (const change of journal) next.set(idOf(change), changed(next.get(idOf(change)), change));

    for (const id of new Set([...this.#summaries.keys(), ...next.keys()])) {
      this.#setSummary(id, next.get(id));
    }
    for (const id of [...this.#engaged, ...this.#projections.keys()])
      this.#forgetUnlessRetained(id);
  }

  reconnected(): void {
    for (const store of this.#projections.values()) store.resetSequences();
  }

  dispose(): void {
    this.#disposed = true;
    this.#local.clear();
    this.#summaries.clear();
    this.#sessions.clear();
    this.#engaged.clear();
    this.#projections.clear();
    this.#presented.clear();
    this.#rows = undefined;
  }

  #listed(id: string): Summary | undefined {
    return this.#summaries.get(id) ?? this.#local.get(id);
  }

  /** A child address is stored in its Session and dropped with it, so it needs no test of its own. */
  #retained(id: string): boolean {
    return this.#listed(id) !== undefined || this.#sessions.has(id);
  }

  #forgetUnlessRetained(id: string): void {
    if (this.#retained(id)) return;
    this.#engaged.delete(id);
    this.#projections.delete(id);
    this.#presented.delete(id);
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
    if (equal(this.#summaries.get(id), summary)) return;
    if (summary) this.#summaries.set(id, summary);
    else this.#summaries.delete(id);
    this.#touch(id, true);
  }

  #touch(id: string, stored: boolean): void {
    const session = this.#sessions.get(id);
    if (session) {
      const last = session.summary;
      session.summary = this.#listed(id) ?? (last && { ...last, running: false });
      session.address = session.summary?.address ?? session.address;
    }
    this.#presented.delete(id);
    this.#rows = undefined;
    this.#onChange(stored ? id : undefined);
  }

  #present(summary: Summary): SessionListRow {
    const { id } = summary;
    const row =
      this.#presented.get(id) ??
      present(summary, this.#projections.get(id)?.values, this.#engaged.has(id));
    this.#presented.set(id, row);
    return row;
  }
}
