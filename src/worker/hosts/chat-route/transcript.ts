import { onAbort } from '../../../shared/async.ts';
import type { HostRow, PendingRequest } from '../../../shared/model.ts';
import { equal } from '../../../shared/patch.ts';
import type { SessionEvent } from '../../connection/contract.ts';
import { lineageOf, rowsOf } from './rows.ts';
import { isPromptSaved, promptIdOf, type Turn } from './turns.ts';

/** Past this many changed rows, one page is less work for the engine than their events. */
const MAX_EVENTS = 500;

interface Follower {
  readonly listener: (event: SessionEvent) => void;
  /** The rows that it has seen go. The engine takes no event for one of these. */
  readonly removed: Set<string>;
}

/** What one chat shows. It tells its follower what differs each time that changes. */
export class Transcript {
  turns: readonly Turn[] = [];
  requests: readonly PendingRequest[] = [];
  /** One for each turn. */
  readonly #drawn: { readonly lineage: string; readonly rows: readonly HostRow[] }[] = [];
  #follower: Follower | undefined;

  get isFollowed(): boolean {
    return this.#follower !== undefined;
  }

  get rows(): HostRow[] {
    return this.#drawn.flatMap(({ rows }) => rows);
  }

  follow(listener: Follower['listener'], signal: AbortSignal, stored: readonly HostRow[]): void {
    const removed = new Set(stored.map(({ id }) => id));
    for (const { id } of this.rows) removed.delete(id);
    const follower = { listener, removed };
    this.#follower = follower;
    onAbort(signal, () => {
      if (this.#follower === follower) this.#follower = undefined;
    });
  }

  tell(event: SessionEvent): void {
    const follower = this.#follower;
    if (event.type === 'break' || event.type === 'gone') this.#follower = undefined;
    follower?.listener(event);
  }

  show(turns: readonly Turn[], requests: readonly PendingRequest[]): void {
    const before = { turns: this.turns, requests: this.requests };
    const old = new Map<string, HostRow>();
    const changed: HostRow[] = [];
    // A read brings every turn anew, and comparing one costs far less than drawing it.
    const differs = turns.findIndex((turn, index) => !equal(turn, before.turns[index]));
    const from = differs < 0 ? turns.length : differs;
    for (const { rows } of this.#drawn.splice(from)) for (const row of rows) old.set(row.id, row);
    for (const turn of turns.slice(from)) {
      const lineage = lineageOf(turn, this.#drawn.at(-1)?.lineage);
      const rows = rowsOf(turn, this.#drawn.length, lineage).map((row) => {
        const known = old.get(row.id);
        old.delete(row.id);
        if (known && equal(known, row)) return known;
        changed.push(row);
        return row;
      });
      this.#drawn.push({ lineage, rows });
    }
    this.turns = turns;
    this.requests = requests;

    this.#tellRows([...old.keys()], changed);
    if (changed.some(({ promptId }) => promptId)) this.#tellStored(before.turns);
    for (const { id } of before.requests) {
      if (!requests.some((request) => request.id === id)) this.tell({ type: 'request-closed', id });
    }
    for (const request of requests) {
      if (!before.requests.some((known) => equal(known, request))) {
        this.tell({ type: 'request', request });
      }
    }
  }

  /** Removes from the top down and adds from the bottom up, so that no step leaves a hole. */
  #tellRows(gone: readonly string[], changed: readonly HostRow[]): void {
    const removed = this.#follower?.removed;
    if (gone.length + changed.length > MAX_EVENTS || changed.some(({ id }) => removed?.has(id))) {
      return this.tell({ type: 'break' });
    }
    for (const id of gone.toReversed()) {
      removed?.add(id);
      this.tell({ type: 'remove', id });
    }
    for (const row of changed) this.tell({ type: 'upsert', row });
  }

  #tellStored(before: readonly Turn[]): void {
    const known = new Set(before.filter(isPromptSaved).map(promptIdOf));
    for (const promptId of this.turns.filter(isPromptSaved).map(promptIdOf)) {
      if (promptId && !known.has(promptId)) {
        this.tell({ type: 'delivery', promptId, delivery: 'stored' });
      }
    }
  }
}
