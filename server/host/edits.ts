import type { Json } from '../../src/shared/model.ts';
import type { Edit } from '../../src/worker/hosts/embedded/protocol.ts';

/** Far below what would overflow the stack in a commit, which other sessions share. */
const MAX_DEPTH = 200;
/** Each edit copies what holds it, so a value that needs more than this is set whole. */
const MAX_EDITS = 200;

type Path = Edit['path'];
type Fields = Record<string, unknown>;

/**
 * The edits that turn `before`, which is JSON, into what `after` is as JSON. They share nothing
 * with `after`, so whoever gave it may go on changing it.
 */
export function editsBetween(before: unknown, after: unknown, path: Path = []): Edit[] {
  if (before === after) return [];
  if (typeof before === 'string' && typeof after === 'string') {
    // Several times as fast as `startsWith` on long text.
    const [start, growth] = [after.slice(0, before.length), after.slice(before.length)];
    // A slice would keep the whole of `after` in memory.
    if (start === before) return [{ path, add: structuredClone(growth) }];
  } else if (Array.isArray(before) && Array.isArray(after) && after.length >= before.length) {
    const edits = Array.from(after, (item, i) =>
      editsBetween(before[i], item ?? null, [...path, i]),
    ).flat();
    if (edits.length <= MAX_EDITS) return edits;
  } else if (isFields(before) && isFields(after)) {
    const edits = [...new Set([...Object.keys(before), ...Object.keys(after)])].flatMap((name) =>
      editsBetween(own(before, name), own(after, name), [...path, name]),
    );
    if (edits.length <= MAX_EDITS || path.length === 0) return edits;
  }
  const set = toJson(after, path.length);
  if (set === undefined && typeof path.at(-1) === 'number') return editsBetween(before, null, path);
  return set === before ? [] : [{ path, set }];
}

/** Adds to a list of edits, leaving out what the new ones replace, so it stays about a row's size. */
export function merged(earlier: readonly Edit[], later: readonly Edit[]): readonly Edit[] {
  if (earlier.length === 0) return later;
  let all = [...earlier];
  for (const edit of later) {
    const index = all.findLastIndex(({ path }) => isWithin(edit.path, path));
    const last = all[index];
    if (last?.path.length !== edit.path.length) {
      if (edit.add === undefined) all = all.filter(({ path }) => !isWithin(path, edit.path));
      all.push(edit);
    } else if (edit.add === undefined) {
      // It takes the earlier one's place, which may be the first to fill a slot of an array.
      all[index] = edit;
      all = all.filter(({ path }, i) => i <= index || !isWithin(path, edit.path));
    } else if (last.add === undefined) {
      all[index] = { path: edit.path, set: (last.set as string) + edit.add };
    } else {
      all[index] = { path: edit.path, add: last.add + edit.add };
    }
  }
  return all;
}

/** About the length of a value's JSON, found without reading its strings. */
export function weight(value: unknown): number {
  if (typeof value === 'string') return value.length;
  if (typeof value !== 'object' || value === null) return 4;
  let sum = 2;
  if (Array.isArray(value)) for (const item of value) sum += weight(item);
  else for (const name in value) sum += name.length + weight((value as Fields)[name]);
  return sum;
}

/**
 * A copy as JSON would make it, for use `depth` levels down. Throws if there can be none. Plain data
 * is copied by hand, so that its strings, which may be megabytes, are shared and not read.
 */
export function toJson(value: unknown, depth = 0): Json | undefined {
  if (depth <= MAX_DEPTH && !(value instanceof Object && 'toJSON' in value)) {
    if (typeof value === 'string') return value;
    if (Array.isArray(value)) return Array.from(value, (item) => toJson(item, depth + 1) ?? null);
    if (isFields(value)) {
      const entries = Object.entries(value).map(([name, item]) => [name, toJson(item, depth + 1)]);
      return Object.fromEntries(entries.filter(([, item]) => item !== undefined));
    }
  }
  const text = JSON.stringify(value) as string | undefined;
  const copy: Json | undefined = text === undefined ? undefined : JSON.parse(text);
  checkDepth(copy, depth);
  return copy;
}

export function checkDepth(value: unknown, depth: number): void {
  if (depth > MAX_DEPTH) throw new RangeError(`JSON may be nested ${MAX_DEPTH} levels deep.`);
  if (typeof value !== 'object' || value === null) return;
  for (const item of Object.values(value)) checkDepth(item, depth + 1);
}

function isWithin(path: Path, outer: Path): boolean {
  return outer.length <= path.length && outer.every((step, index) => step === path[index]);
}

function isFields(value: unknown): value is Fields {
  return typeof value === 'object' && !!value && Object.getPrototypeOf(value) === Object.prototype;
}

function own(fields: Fields, name: string): unknown {
  return Object.hasOwn(fields, name) ? fields[name] : undefined;
}
