/**
 * The length of all the strings in a value, without reading them. NaN if it holds a function, which
 * no tab could be sent, or a bigint, which cannot be stored.
 */
export function countChars(value: unknown): number {
  if (typeof value === 'function' || typeof value === 'bigint') return NaN;
  if (typeof value === 'string') return value.length;
  if (typeof value !== 'object' || value === null) return 1;
  let chars = 0;
  for (const item of Object.values(value)) chars += countChars(item);
  return chars;
}
