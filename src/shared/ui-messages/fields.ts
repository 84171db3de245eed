import type { JsonObject } from '../model.ts';

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/**
 * The fields that `keys` names, in that order. All that are defined, if there are no `keys` or they
 * were written for something else.
 */
export function arranged<Fields extends object>(fields: Fields, keys?: unknown): Fields {
  const given = fields as Record<string, unknown>;
  const isDefined = (key: unknown): boolean =>
    typeof key === 'string' && Object.hasOwn(given, key) && given[key] !== undefined;
  const order = Array.isArray(keys) && keys.every(isDefined) ? keys : Object.keys(given);
  // Every part passes through here, and this loop is several times as fast as `fromEntries`.
  let result: Record<string, unknown> = {};
  for (const key of order as string[]) {
    if (given[key] === undefined) continue;
    // Assigning to `__proto__` would set the prototype.
    if (key === '__proto__') result = { ...result, [key]: given[key] };
    else result[key] = given[key];
  }
  return result as Fields;
}

export function without(fields: JsonObject, keys: readonly string[]): JsonObject {
  return Object.fromEntries(Object.entries(fields).filter(([key]) => !keys.includes(key)));
}

export function unlessEmpty(fields: JsonObject): JsonObject | undefined {
  return Object.keys(fields).length > 0 ? fields : undefined;
}
