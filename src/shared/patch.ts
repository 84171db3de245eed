// Differences between immutable plain data. `apply(a, diff(a, b))` equals `b`, shares with `a` every
// part that did not change, and the patch's size follows the change.

export type Patch =
  | { readonly set: unknown }
  | { readonly append: string }
  /** A key without a patch is deleted. */
  | { readonly keys: readonly (readonly [key: string, patch?: Patch])[] }
  | { readonly items: readonly ItemStep[] };

/** The new array is these steps laid end to end. Indexes are those of the old array. */
type ItemStep =
  | { readonly keep: number; count: number }
  | { readonly edit: number; readonly patch: Patch }
  | { readonly add: unknown[] };

type Fields = Readonly<Record<string, unknown>>;

const FEW_LOOKUPS = 4;
const PLAIN_FIELD = { configurable: true, enumerable: true, writable: true };

/** Undefined when the two are equal. An undefined field counts as absent. */
export function diff(before: unknown, after: unknown): Patch | undefined {
  if (Object.is(before, after)) return undefined;
  if (typeof before === 'string' && typeof after === 'string') {
    // Comparing a slice is one memcmp, where `startsWith` goes by character.
    const grew = before !== '' && after.slice(0, before.length) === before;
    if (grew) return { append: after.slice(before.length) };
  }
  if (Array.isArray(before) && Array.isArray(after)) return diffItems(before, after);
  if (isFields(before) && isFields(after)) return diffFields(before, after);
  return { set: after };
}

export function apply<T>(before: T | undefined, patch: Patch): T {
  if ('set' in patch) return patch.set as T;
  if ('append' in patch) return ((before as string) + patch.append) as T;
  if ('items' in patch) {
    const items = before as readonly unknown[];
    const pieces = patch.items.map((step) => {
      if ('add' in step) return step.add;
      if ('edit' in step) return [apply(items[step.edit], step.patch)];
      return items.slice(step.keep, step.keep + step.count);
    });
    return ([] as unknown[]).concat(...pieces) as T;
  }
  const fields: Record<string, unknown> = { ...(before as Fields) };
  for (const [key, change] of patch.keys) {
    if (!change) delete fields[key];
    else if (Object.hasOwn(fields, key)) fields[key] = apply(fields[key], change);
    // The keys come from Hosts, and assigning to a new `__proto__` would set the prototype.
    else Object.defineProperty(fields, key, { ...PLAIN_FIELD, value: apply(undefined, change) });
  }
  return fields as T;
}

/** A value equal to `after`, in which whatever `before` had already keeps its identity. */
export function share<T>(before: unknown, after: T): T {
  const patch = diff(before, after);
  return patch ? apply(before as T, patch) : (before as T);
}

/** Whether `diff` would find nothing. Unlike it, this never reads a string that has grown. */
export function equal(a: unknown, b: unknown): boolean {
  if (Object.is(a, b)) return true;
  if (Array.isArray(a) && Array.isArray(b)) {
    return a.length === b.length && a.every((item, index) => equal(item, b[index]));
  }
  if (!isFields(a) || !isFields(b)) return false;
  return (
    Object.keys(a).every((key) => a[key] === b[key] || equal(a[key], own(b, key))) &&
    Object.keys(b).every((key) => b[key] === undefined || own(a, key) !== undefined)
  );
}

function diffFields(before: Fields, after: Fields): Patch | undefined {
  const keys: [string, Patch?][] = [];
  for (const key of Object.keys(after)) {
    const value = after[key];
    if (value === undefined || value === before[key]) continue;
    const patch = diff(own(before, key), value);
    if (patch) keys.push([key, patch]);
  }
  for (const key of Object.keys(before)) {
    if (before[key] !== undefined && own(after, key) === undefined) keys.push([key]);
  }
  return keys.length > 0 ? { keys } : undefined;
}

/** Items with an `id` are matched by it, so that a move costs nothing; others by position. */
function diffItems(before: readonly unknown[], after: readonly unknown[]): Patch | undefined {
  const shortest = Math.min(before.length, after.length);
  let head = 0;
  while (head < shortest && before[head] === after[head]) head++;
  let tail = 0;
  while (
    tail < shortest - head &&
    before[before.length - 1 - tail] === after[after.length - 1 - tail]
  ) {
    tail++;
  }

  const steps: ItemStep[] = [];
  const keep = (index: number, count: number): void => {
    const last = steps.at(-1);
    if (last && 'keep' in last && last.keep + last.count === index) last.count += count;
    else if (count > 0) steps.push({ keep: index, count });
  };

  let indexes: Map<unknown, number> | undefined;
  let lookups = 0;
  let expected = head;
  const match = (item: unknown, position: number): number | undefined => {
    const id = idOf(item);
    if (id === undefined) return position < before.length - tail ? position : undefined;
    if (idOf(before[expected]) === id) return expected;
    // One item that has moved, in a long list, is found sooner than the list is indexed.
    if (++lookups <= FEW_LOOKUPS) {
      for (let at = head; at < before.length - tail; at++) if (idOf(before[at]) === id) return at;
      return undefined;
    }
    indexes ??= new Map(
      before.slice(head, before.length - tail).map((old, offset) => [idOf(old), head + offset]),
    );
    return indexes.get(id);
  };

  keep(0, head);
  for (let position = head; position < after.length - tail; position++) {
    let same = 0;
    const room = Math.min(after.length - position, before.length - expected) - tail;
    while (same < room && before[expected + same] === after[position + same]) same++;
    if (same > 0) {
      keep(expected, same);
      expected += same;
      position += same - 1;
      continue;
    }
    const item = after[position];
    const index = match(item, position);
    if (index === undefined) {
      const last = steps.at(-1);
      if (last && 'add' in last) last.add.push(item);
      else steps.push({ add: [item] });
      continue;
    }
    expected = index + 1;
    const patch = diff(before[index], item);
    if (patch) steps.push({ edit: index, patch });
    else keep(index, 1);
  }
  keep(before.length - tail, tail);

  const [only] = steps;
  const unchanged =
    before.length === after.length &&
    (!only || ('keep' in only && only.keep === 0 && only.count === before.length));
  return unchanged ? undefined : { items: steps };
}

function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function own(fields: Fields, key: string): unknown {
  return Object.hasOwn(fields, key) ? fields[key] : undefined;
}

function idOf(item: unknown): unknown {
  return (item as { id?: unknown } | null | undefined)?.id;
}
