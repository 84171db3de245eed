// A page can close between Enter and the outbox's answer. The next page looks in the session to learn
// whether the prompt got there.
import type { SessionSnapshot } from 'throughline';
import { textOf } from '../format.ts';
import type { Content } from './content.ts';

export interface Sending extends Content {
  /** The last row's key and the pending prompts at the time: the same words may have gone before. */
  readonly after: string;
  readonly pending: readonly string[];
}

type Transcript = Pick<SessionSnapshot, 'rows' | 'pending'>;

export function toSending(content: Content, { rows, pending }: Transcript): Sending {
  return { ...content, after: rows.at(-1)?.key ?? '', pending: pending.map(({ id }) => id) };
}

export function hasArrived(sending: Sending, { rows, pending }: Transcript): boolean {
  const prompts = rows
    .filter(({ role, key }) => role === 'user' && key > sending.after)
    .map(({ promptId = '', parts }) => ({ id: promptId, parts }));
  return [...prompts, ...pending].some(
    ({ id, parts }) =>
      !sending.pending.includes(id) &&
      textOf(parts).trim() === sending.text.trim() &&
      parts.filter(({ type }) => type === 'file').length === sending.files.length,
  );
}
