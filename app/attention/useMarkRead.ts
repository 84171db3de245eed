import { useEffect } from 'react';
import type { Session, SessionSnapshot } from 'throughline';

/** Marks the session read while the reader is `atEnd`, as soon as the tab is in view. */
export function useMarkRead(session: Session, snapshot: SessionSnapshot, atEnd: boolean): void {
  const { unread, hasNewer, rows, running, phase, requests } = snapshot;
  const last = rows.at(-1);
  // A mark reaches only as far as what was shown, so each new end needs one, though `unread` stays.
  const end =
    last && [last.key, last.streaming || last.version, running, phase, requests.length].join();
  const due = unread && atEnd && !hasNewer && end;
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
