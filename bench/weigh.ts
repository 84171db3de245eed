/**
 * The bytes in a value that is cloned to a tab or to the disk: strings and field names as UTF-8,
 * and eight for anything else. It is sent to a worker as source, so it must stand alone.
 */
export function weigh(value) {
  if (typeof value === 'string') return new TextEncoder().encode(value).length;
  if (typeof value !== 'object' || value === null) return 8;
  const parts = Array.isArray(value) ? value : Object.entries(value).flat();
  return parts.reduce((sum, part) => sum + weigh(part), 0);
}
