// A chat's status and error, as pure functions of the snapshots of its session and its connection.

import type { ErrorInfo } from '../../shared/errors.ts';
import type { Part, PendingPrompt, Row } from '../../shared/model.ts';
import { equal } from '../../shared/patch.ts';
import type { SessionSnapshot, Status } from '../../shared/snapshots.ts';
import { isDeferrable } from './approvals.ts';

export type Activity = 'submitted' | 'streaming' | undefined;

/** A failure, and an id by which to tell whether the user has dismissed it. */
export interface Trouble extends ErrorInfo {
  readonly id: string;
  /** It is read from what is stored, so it may be older than this page. */
  readonly stored?: boolean;
}

const UNSENT: Readonly<Record<string, string>> = {
  rejected: 'The Host refused a message.',
  uncertain: 'A message may not have reached the Host.',
  lost: 'The Host has lost a message.',
};

/** These pass by themselves, and the chat works meanwhile. */
const PASSING: ReadonlySet<string> = new Set(['offline', 'timeout', 'busy', 'gone']);

/**
 * Undefined when nothing is under way. Components lock their input while something is, so a prompt
 * that waits for a connection does not count, and neither does an agent that waits for the user.
 */
export function activityOf(
  { rows, pending, requests, running }: SessionSnapshot,
  online: boolean,
  awaits: boolean,
): Activity {
  if (!online) return undefined;
  if (running && requests.length === 0) {
    const replying = rows.findLast((row) => row.role !== 'system')?.role === 'agent';
    return replying && pending[0]?.state !== 'sending' ? 'streaming' : 'submitted';
  }
  const waitsForUser =
    !requests.every(isDeferrable) || pending.some(isStuck) || pending[0]?.state === 'held';
  return awaits && !waitsForUser ? 'submitted' : undefined;
}

/**
 * The id of the newest prompt, until its turn runs. Its pending entry, its row and `running` arrive
 * one by one, and between them the chat must not look idle.
 */
export function stillAwaited(
  before: string | undefined,
  { rows, pending, running }: SessionSnapshot,
): string | undefined {
  if (pending.length > 0) return pending.at(-1)!.id;
  return !running && rows.at(-1)?.promptId === before ? before : undefined;
}

/** A Host may say that it runs before it shows the prompt's row. */
export function turnHasBegun({ rows, pending, running }: SessionSnapshot): boolean {
  return running && (!pending[0]?.parts.length || rows.at(-1)?.role === 'user');
}

/** What keeps the whole connection, or this session, from working. */
export function obstacleOf(session: SessionSnapshot, status: Status): Trouble | undefined {
  const error = [status.error, session.error, session.pending[0]?.error].find(
    (each) => each && !PASSING.has(each.code),
  );
  return error && { id: `${error.code} ${error.message}`, ...error };
}

export function stuckPromptOf({ pending }: SessionSnapshot): Trouble | undefined {
  const stuck = pending.find(isStuck);
  if (!stuck) return undefined;
  const fallback = { code: stuck.state, message: UNSENT[stuck.state] ?? '' };
  return { id: `${stuck.id} ${stuck.state}`, stored: true, ...(stuck.error ?? fallback) };
}

/** The error that ended the last turn. Data may follow it, but an agent that speaks has recovered. */
export function failedTurnOf({ rows, pending }: SessionSnapshot): Trouble | undefined {
  const row = rows.findLast(({ role, parts }) => role === 'user' || parts.some(endsTurn));
  const part = row?.parts.findLast(endsTurn);
  if (!row || pending.length > 0 || part?.type !== 'notice') return undefined;
  return { id: row.id, stored: true, code: 'host-error', message: part.text };
}

function endsTurn(part: Part): boolean {
  return part.type === 'notice' ? part.level === 'error' : /^(text|tool)$/.test(part.type);
}

export function isStuck({ state }: PendingPrompt): boolean {
  return Object.hasOwn(UNSENT, state);
}

/** It only asks for a reply, so dropping it loses nothing that the user wrote. */
export function isSpare({ parts, replaces }: PendingPrompt, rows: readonly Row[]): boolean {
  const replaced = replaces && rows.findLast(({ id }) => id === replaces.rowId);
  return parts.length === 0 || (!!replaced && equal(parts.map(gist), replaced.parts.map(gist)));
}

/** Each prompt has its own copy of a file, under another id. */
function gist(part: Part): unknown {
  return part.type === 'file' ? [part.name, part.size] : part;
}
