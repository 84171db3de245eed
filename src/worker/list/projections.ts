import type { JsonObject } from '../../shared/model.ts';
import { equal } from '../../shared/patch.ts';
import type { Projection } from '../connection/contract.ts';

/** Below every sequence, for a value that the current connection has not confirmed. */
const UNCONFIRMED = -Infinity;

/** One session's projections. The methods that return a boolean say whether a value changed. */
export class ProjectionStore {
  readonly #byName = new Map<string, Projection>();

  get values(): JsonObject | undefined {
    if (this.#byName.size === 0) return undefined;
    return Object.fromEntries(Array.from(this.#byName, ([name, { value }]) => [name, value]));
  }

  /** A sequence that the current connection has not confirmed is given as 0. */
  get asSent(): Record<string, Projection> | undefined {
    if (this.#byName.size === 0) return undefined;
    const sent = Array.from(
      this.#byName,
      ([name, { value, seq }]) => [name, { value, seq: seq === UNCONFIRMED ? 0 : seq }] as const,
    );
    return Object.fromEntries(sent);
  }

  offer(name: string, { value, seq }: Projection): boolean {
    const known = this.#byName.get(name);
    if (known && known.seq >= seq) return false;
    this.#byName.set(name, { value, seq });
    return !known || !equal(known.value, value);
  }

  restore(values: JsonObject): void {
    for (const [name, value] of Object.entries(values)) {
      this.offer(name, { value: value ?? null, seq: UNCONFIRMED });
    }
  }

  /** A restarted Host may count from anywhere. */
  resetSequences(): void {
    for (const [name, { value }] of this.#byName) {
      this.#byName.set(name, { value, seq: UNCONFIRMED });
    }
  }

  /** Drops what a whole list pull has not confirmed, such as a title that a crash took. */
  dropUnconfirmed(): boolean {
    const { size } = this.#byName;
    for (const [name, { seq }] of this.#byName) if (seq === UNCONFIRMED) this.#byName.delete(name);
    return this.#byName.size < size;
  }
}
