// What `useChat` shows, as pure functions of a session's snapshot.

import type { ErrorInfo } from '../../shared/errors.ts';
import type { PendingPrompt, Row } from '../../shared/model.ts';
import type { SessionSnapshot } from '../../shared/snapshots.ts';
import {
  groupByMessage,
  toUIMessage,
  toUIParts,
  type UIMessage,
  type UIPart,
} from '../../shared/ui-messages/index.ts';
import { permissionsIn, withApprovals } from './approvals.ts';
import type { FileUrls } from './file-urls.ts';

/** A failure, and an id by which to tell whether the user has dismissed it. */
export interface Trouble extends ErrorInfo {
  readonly id: string;
}

/** A prompt whose turn has not begun. Just after `send` it is not yet `shown` in the snapshot. */
export interface AwaitedPrompt {
  readonly id: string;
  readonly shown: boolean;
}

const UNSENT: Readonly<Record<string, string>> = {
  rejected: 'The Host refused a message.',
  uncertain: 'A message may not have reached the Host.',
  lost: 'The Host has lost a message.',
};

/** Rows never change, so a long window costs only the rows that are new. */
const converted = new WeakMap<Row, UIPart[]>();

function partsOf(row: Row): UIPart[] {
  let parts = converted.get(row);
  if (!parts) converted.set(row, (parts = toUIParts(row)));
  return parts;
}

export function messagesOf(session: SessionSnapshot, files: FileUrls): UIMessage[] {
  const { rows, requests, pending } = session;
  // As in the SDK, what an edit replaces goes at once. It comes back if the Host refuses.
  const replaced = pending
    .filter((prompt) => !isStuck(prompt))
    .map(({ replaces }) => replaces?.rowId);
  const cut = rows.findIndex(({ id }) => replaced.includes(id));
  const kept = (cut < 0 ? rows : rows.slice(0, cut)).map((row) => files.fill(row));
  const stored = groupByMessage(kept).map((group) => toUIMessage(group, partsOf));
  const unsent = pending.map(({ id, parts }) =>
    toUIMessage([files.fill({ id, role: 'user', parts })]),
  );
  return [...(cut < 0 ? withApprovals(stored, permissionsIn(requests)) : stored), ...unsent];
}

/**
 * Undefined when nothing is under way. Components lock their input while something is, so a prompt
 * that waits for a connection does not count, and neither does an agent that waits for the user.
 */
export function activityOf(
  { rows, pending, requests, running }: SessionSnapshot,
  online: boolean,
  awaited: AwaitedPrompt | undefined,
): 'submitted' | 'streaming' | undefined {
  if (!online || requests.length > 0) return undefined;
  if (running && rows.at(-1)?.role === 'agent') return 'streaming';
  return running || (awaited && !pending.some(isStuck)) ? 'submitted' : undefined;
}

/**
 * Follows the newest prompt until its turn runs. Its pending entry, its row and `running` arrive
 * one by one, and between them the chat must not look idle.
 */
export function stillAwaited(
  before: AwaitedPrompt | undefined,
  { rows, pending, running }: SessionSnapshot,
): AwaitedPrompt | undefined {
  const newest = pending.at(-1);
  if (newest) return { id: newest.id, shown: true };
  if (!before || running) return undefined;
  const row = rows.findLast(({ promptId }) => promptId === before.id);
  if (!row) return before.shown ? undefined : before;
  return row === rows.at(-1) ? { id: before.id, shown: true } : undefined;
}

/** A Host may say that it runs before it shows the prompt's row. */
export function turnHasBegun({ rows, pending, running }: SessionSnapshot): boolean {
  return running && (pending.length === 0 || rows.at(-1)?.role === 'user');
}

export function troubleOf({ rows, pending, phase, error }: SessionSnapshot): Trouble | undefined {
  const stuck = pending.find(isStuck);
  if (stuck) {
    const fallback = { code: stuck.state, message: UNSENT[stuck.state] ?? '' };
    return { id: `${stuck.id} ${stuck.state}`, ...(stuck.error ?? fallback) };
  }
  if (phase === 'gone') {
    const message = 'The Host does not have this session. `sync.create()` makes one.';
    return { id: phase, ...(error ?? { code: 'gone', message }) };
  }
  if (phase === 'error' && error) return { id: `${phase} ${error.code}`, ...error };

  const last = rows.findLast((row) => row.parts.length > 0);
  const part = last?.parts.at(-1);
  if (!last || pending.length > 0 || part?.type !== 'notice' || part.level !== 'error') return;
  return { id: last.id, code: 'host-error', message: part.text };
}

export function isStuck({ state }: PendingPrompt): boolean {
  return Object.hasOwn(UNSENT, state);
}
