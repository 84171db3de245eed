import { useEffect } from 'react';
import { useSessions } from 'throughline/react';
import { sync } from '../sync.ts';

/** Sets the tab's title, after the number of unread sessions. */
export function Title({ children }: { children: string }) {
  const unread = useSessions(sync).rows.filter((row) => row.unread).length;
  useEffect(() => {
    document.title = unread > 0 ? `(${unread.toLocaleString()}) ${children}` : children;
    return () => void (document.title = 'Throughline');
  }, [unread, children]);
  return null;
}
