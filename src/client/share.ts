type Container = Readonly<Record<string, unknown>>;

/**
 * A value equal to `after` that reuses whatever `before` already had, so that what has not changed
 * keeps its identity. Items with an `id` are matched by it. An undefined field counts as absent.
 * Applying a `diff` would do much the same, but `diff` is left out of the tab's entry for its size.
 */
export function share<T>(before: unknown, after: T): T {
  if (before === after || !isContainer(before) || !isContainer(after)) return after;
  if (Array.isArray(before) !== Array.isArray(after)) return after;
  const nameOf = ([key, item]: [string, unknown]): unknown =>
    Array.isArray(after) ? ((item as Container | null)?.id ?? key) : key;
  const known = new Map(Object.entries(before).map((entry) => [nameOf(entry), entry[1]]));
  const entries = Object.entries(after).map(
    (entry) => [entry[0], share(known.get(nameOf(entry)), entry[1])] as const,
  );
  const shared = Array.isArray(after)
    ? entries.map(([, item]) => item)
    : Object.fromEntries(entries);
  const same = Object.keys({ ...before, ...after }).every(
    (key) => before[key] === (shared as Container)[key],
  );
  return (same ? before : shared) as T;
}

function isContainer(value: unknown): value is Container {
  return typeof value === 'object' && value !== null;
}
