import { partitionPoint } from '../../shared/bisect.ts';
import { equal } from '../../shared/patch.ts';
import type { SessionListRow } from '../../shared/snapshots.ts';

/** Past this many changes, sorting everything is quicker than moving each row. */
const MAX_MOVES = 100;

/** The list's rows, most recently updated first. One change costs one move, not a sort. */
export class SortedRows {
  readonly #byId = new Map<string, SessionListRow>();
  /** For each id that has changed, the row that `#sorted` still has. */
  readonly #outdated = new Map<string, SessionListRow | undefined>();
  #sorted: readonly SessionListRow[] = [];

  get(id: string): SessionListRow | undefined {
    return this.#byId.get(id);
  }

  set(id: string, row: SessionListRow | undefined): void {
    const before = this.#byId.get(id);
    if (equal(before, row)) return;
    if (!this.#outdated.has(id)) this.#outdated.set(id, before);
    if (row) this.#byId.set(id, row);
    else this.#byId.delete(id);
  }

  all(): readonly SessionListRow[] {
    if (this.#outdated.size > MAX_MOVES) {
      this.#sorted = Array.from(this.#byId.values()).sort(newestFirst);
    } else if (this.#outdated.size > 0) {
      const sorted = this.#sorted.slice();
      for (const [id, before] of this.#outdated) {
        const row = this.#byId.get(id);
        if (before) sorted.splice(sorted.indexOf(before), 1);
        if (!row) continue;
        const place = partitionPoint(sorted, (other) => newestFirst(other, row) < 0);
        sorted.splice(place, 0, row);
      }
      this.#sorted = sorted;
    }
    this.#outdated.clear();
    return this.#sorted;
  }

  clear(): void {
    this.#byId.clear();
    this.#outdated.clear();
    this.#sorted = [];
  }
}

function newestFirst(a: SessionListRow, b: SessionListRow): number {
  return b.updatedAt - a.updatedAt || (a.id < b.id ? -1 : 1);
}
