import { useEffect } from 'react';
import type { Session } from 'throughline';

/** Marks the session read while `due`, as soon as the tab is in view. */
export function useMarkRead(session: Session, due: boolean): void {
  useEffect(() => {
    if (!due) return;
    function mark(): void {
      // If it fails, the session stays unread, which is the safe side.
      if (!document.hidden) session.markRead().catch(() => {});
    }
    mark();
    document.addEventListener('visibilitychange', mark);
    return () => document.removeEventListener('visibilitychange', mark);
  }, [session, due]);
}
