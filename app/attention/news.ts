import type { SessionListRow } from 'throughline';

export type News = 'asks' | 'finished';

/** What a session has to tell the user. Once it is read, on any device, that is nothing. */
export function newsOf(row: SessionListRow): News | undefined {
  if (!row.unread) return undefined;
  if (row.needsAnswer) return 'asks';
  // A subagent's work is a step in its parent's turn.
  return row.running || row.parentId !== undefined ? undefined : 'finished';
}

/** What a page asks the service worker to show. The service worker knows whether a tab is in view. */
export interface Notice {
  readonly type: 'NOTIFY';
  readonly sessionId: string;
  readonly news: News;
  readonly title: string;
}
