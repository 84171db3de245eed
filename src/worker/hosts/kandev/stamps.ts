// Kandev's stamps have any zone offset and up to nine digits, with trailing zeros trimmed. Neither
// string comparison nor `Date` orders them.

const RFC_3339 = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|[+-]\d\d:\d\d)$/;
const SECONDS = 'YYYY-MM-DDTHH:MM:SS'.length;

/** The instant in UTC with `digits` decimals, cut and not rounded, so that it sorts as text. */
function sortable(stamp: string, digits: 6 | 9): string | undefined {
  const [, seconds, fraction = '', zone] = RFC_3339.exec(stamp) ?? [];
  const ms = Date.parse(`${seconds}${zone}`);
  if (Number.isNaN(ms)) return undefined;
  const utc = new Date(ms).toISOString().slice(0, SECONDS);
  return `${utc}.${fraction.padEnd(digits, '0').slice(0, digits)}`;
}

/** Kandev orders rows by the microsecond of their creation, then by id. */
export function orderKey(createdAt: string, id: string): string | undefined {
  const micros = sortable(createdAt, 6);
  return micros && `${micros} ${id}`;
}

/**
 * Bulk updates, such as closing a stopped turn's tool calls, are stamped in whole seconds, which
 * can be earlier than the update before. Those rows get no version, so the later arrival wins.
 */
export function versionOf(updatedAt: string): string | undefined {
  return updatedAt.includes('.') ? sortable(updatedAt, 9) : undefined;
}

export function epochMs(stamp: string): number {
  return Date.parse(stamp) || 0;
}
