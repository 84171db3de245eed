// The pure half of the Manager: what a list event does to a summary, and how a summary is shown.

import type { ErrorInfo } from '../../shared/errors.ts';
import type { JsonObject } from '../../shared/model.ts';
import type { SessionListRow } from '../../shared/snapshots.ts';
import { titleOf } from '../../shared/title.ts';
import type { ListEvent, SessionSummary } from '../connection/contract.ts';

/** Projections live in their own store. */
export type Summary = Omit<SessionSummary, 'projections'>;

export type RowChange = Exclude<ListEvent, { type: 'break' | 'projection' }>;

export function withoutProjections({
  projections: _projections,
  ...summary
}: SessionSummary): Summary {
  return summary;
}

export function idOf(change: RowChange): string {
  return change.type === 'added' ? change.summary.id : change.id;
}

export function changed(summary: Summary | undefined, change: RowChange): Summary | undefined {
  switch (change.type) {
    case 'added':
      return withoutProjections(change.summary);
    case 'status': {
      const given = Object.entries(change).filter(
        ([field, value]) => field !== 'type' && value !== undefined,
      );
      return summary && { ...summary, ...Object.fromEntries(given) };
    }
    case 'removed':
      return summary?.parentId === undefined
        ? undefined
        : { ...summary, running: false, needsAnswer: false };
    case 'deleted':
      return undefined;
  }
}

export function saysRunning(change: RowChange): boolean {
  if (change.type === 'added') return change.summary.running;
  return change.type === 'status' && change.running === true;
}

export function isRemoval(change: RowChange): boolean {
  return change.type === 'removed' || change.type === 'deleted';
}

/** Whether a session that this browser has not listed before has a reply or a request already. */
export function hasReplied({ blank, running, needsAnswer }: Summary): boolean {
  return needsAnswer === true || (!blank && !running);
}

/**
 * Whether the agent has finished or asked between two summaries. If events were `missed` in
 * between, a whole turn may have come and gone, and only the time shows it.
 */
export function callsForReading(before: Summary, after: Summary, missed: boolean): boolean {
  // A Host that keeps marks says so itself.
  if (before.readUpTo !== undefined) return after.repliedAt !== before.repliedAt;
  if (after.needsAnswer && !before.needsAnswer) return true;
  if (after.running && !after.needsAnswer) return false;
  const moved = missed && after.updatedAt > before.updatedAt && !after.blank;
  return moved || (before.running && !after.running);
}

/** What the outbox has for a session. It is shown over the Host's summary, never written into it. */
export interface Overlay {
  readonly unsent: number;
  readonly title?: string;
  readonly deleted: boolean;
  readonly refused?: SessionListRow['refused'];
  /** Shown, with `error`, if the Host lists no such session. */
  readonly standIn?: Summary;
  readonly error?: ErrorInfo;
}

interface RowInputs {
  readonly projections: JsonObject | undefined;
  readonly overlay: Overlay | undefined;
  readonly engaged: boolean;
  readonly unread: boolean;
  readonly connected: boolean;
}

/**
 * A summary as a list row. It is blank only if the Host says so, it is not engaged, and its hint
 * does not say otherwise. The three are combined only here, and each is kept apart from the others.
 */
export function present(
  summary: Summary,
  { projections, overlay, engaged, unread, connected }: RowInputs,
): SessionListRow {
  const hint = projections?.listMetadata as { blank?: unknown } | null | undefined;
  return {
    id: summary.id,
    title: overlay?.title ?? titleOf(summary, projections),
    refused: overlay?.refused,
    blank: summary.blank && !engaged && hint?.blank !== false,
    running: summary.running && connected,
    unread,
    unsent: overlay?.unsent ?? 0,
    error: summary === overlay?.standIn ? overlay.error : undefined,
    needsAnswer: summary.needsAnswer ?? false,
    updatedAt: summary.updatedAt,
    parentId: summary.parentId,
    projections,
    data: summary.data,
  };
}
