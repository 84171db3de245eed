// Sets of keys, as ascending lists of intervals that neither overlap nor touch.

/** The keys from `from` up to, but not including, `until`. */
export interface Interval {
  readonly from: string;
  readonly until: string;
}

/** Sorts below every key, so an interval from here reaches the start of history. */
export const START = '';
/** Sorts above every key, so an interval up to here takes in the rows that are yet to come. */
export const END = '\uffff';
export const ALL: Interval = { from: START, until: END };

/** The least string above `key`. Keys are not dense, so nothing further can be assumed. */
export function justAbove(key: string): string {
  return `${key}\0`;
}

export const lower = (a: string, b: string): string => (a < b ? a : b);
export const higher = (a: string, b: string): string => (a < b ? b : a);

export function covers({ from, until }: Interval, key: string): boolean {
  return from <= key && key < until;
}

export function unite(set: readonly Interval[], { from, until }: Interval): Interval[] {
  const met = set.filter((other) => other.from <= until && from <= other.until);
  return [
    ...set.filter((other) => other.until < from),
    { from: lower(from, met[0]?.from ?? from), until: higher(until, met.at(-1)?.until ?? until) },
    ...set.filter((other) => other.from > until),
  ];
}

export function intersect(set: readonly Interval[], bounds: Interval): Interval[] {
  return set
    .map(({ from, until }) => ({
      from: higher(from, bounds.from),
      until: lower(until, bounds.until),
    }))
    .filter(({ from, until }) => from < until);
}

/** The parts of `bounds` that `set` lacks. */
export function gapsIn(set: readonly Interval[], bounds: Interval): Interval[] {
  const gaps = [...set, { from: END }].map(({ from }, index) => ({
    from: set[index - 1]?.until ?? START,
    until: from,
  }));
  return intersect(gaps, bounds);
}
