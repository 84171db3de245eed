import type { Part, PendingPrompt, SessionListRow } from 'throughline';

/** As much of a prompt as a line can show. */
const OPENING = /^[^]{0,100}/u;

/** Until the Host has given it a title, a session goes by the first prompt that waits in it. */
export function titleOf(
  { blank, title }: Pick<SessionListRow, 'blank' | 'title'>,
  [first]: readonly PendingPrompt[] = [],
): string {
  const opening = blank && first && OPENING.exec(textOf(first.parts).trim())?.[0];
  return title?.trim() || opening || (blank ? 'New session' : 'Untitled session');
}

export const NOT_DONE: Record<string, string> = { rename: 'Not renamed', delete: 'Not deleted' };

export function textOf(parts: readonly Part[]): string {
  return parts.flatMap((part) => (part.type === 'text' ? part.text : [])).join('\n\n');
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString()} ${noun}${amount === 1 ? '' : 's'}`;
}

export function size(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  if (bytes < 1024 ** 2) return `${Math.round(bytes / 1024)} KiB`;
  return `${(bytes / 1024 ** 2).toLocaleString(undefined, { maximumFractionDigits: 1 })} MiB`;
}

const clock = new Intl.DateTimeFormat(undefined, { timeStyle: 'short' });
const day = new Intl.DateTimeFormat(undefined, { month: 'short', day: 'numeric' });
const dayOfYear = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium' });

/** The time if it is today, else the date. */
export function when(time: number): string {
  const [date, now] = [new Date(time), new Date()];
  if (Number.isNaN(date.getTime())) return '';
  if (date.toDateString() === now.toDateString()) return clock.format(date);
  return (date.getFullYear() === now.getFullYear() ? day : dayOfYear).format(date);
}
