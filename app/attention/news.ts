import type { SessionListRow } from 'throughline';

export type News = 'asks' | 'finished';

/** What a session has to tell the user, given its list row before and now. */
export function newsOf(before: SessionListRow | undefined, row: SessionListRow): News | undefined {
  if (!before) return undefined;
  if (row.needsAnswer) return before.needsAnswer ? undefined : 'asks';
  // A subagent's work is a step in its parent's turn.
  if (row.running || row.parentId !== undefined) return undefined;
  // A short turn can begin and end between two snapshots.
  return before.running || (row.unread && !before.unread) ? 'finished' : undefined;
}

/** Whether news that was told earlier is still true. */
export function isStillTrue(news: News, row: SessionListRow | undefined): boolean {
  if (!row) return false;
  return news === 'asks' ? row.needsAnswer : !row.running;
}

/** What a page asks the service worker to show. The service worker knows whether a tab is in view. */
export interface Notice {
  readonly type: 'NOTIFY';
  readonly sessionId: string;
  readonly news: News;
  readonly title: string;
}
