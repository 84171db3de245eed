// The pure half of the Manager: what a list event does to a summary, and how a summary is shown.

import type { JsonObject } from '../../shared/model.ts';
import type { SessionListRow } from '../../shared/snapshots.ts';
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

/** Blank is derived here from its three sources, none of which is ever written into another. */
export function present(
  summary: Summary,
  projections: JsonObject | undefined,
  engaged: boolean,
): SessionListRow {
  const hint = projections?.listMetadata as { blank?: unknown } | null | undefined;
  const title = projections?.title;
  return {
    id: summary.id,
    title: typeof title === 'string' ? title : summary.title,
    blank: summary.blank && !engaged && hint?.blank !== false,
    running: summary.running,
    needsAnswer: summary.needsAnswer ?? false,
    updatedAt: summary.updatedAt,
    parentId: summary.parentId,
    projections,
    data: summary.data,
  };
}

export function newestFirst(a: SessionListRow, b: SessionListRow): number {
  return b.updatedAt - a.updatedAt || (a.id < b.id ? -1 : 1);
}
