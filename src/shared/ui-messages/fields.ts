import type { JsonObject } from '../model.ts';

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/**
 * The fields that `keys` names, in that order. All that are defined, if there are no `keys` or they
 * were written for something else.
 */
export function arranged<Fields extends object>(fields: Fields, keys?: unknown): Fields {
  const defined = new Map(Object.entries(fields).filter(([, value]) => value !== undefined));
  const fits = Array.isArray(keys) && keys.every((key) => defined.has(key));
  return Object.fromEntries(fits ? keys.map((key) => [key, defined.get(key)]) : defined);
}

export function without(fields: JsonObject, keys: readonly string[]): JsonObject {
  return Object.fromEntries(Object.entries(fields).filter(([key]) => !keys.includes(key)));
}

export function unlessEmpty(fields: JsonObject): JsonObject | undefined {
  return Object.keys(fields).length > 0 ? fields : undefined;
}
