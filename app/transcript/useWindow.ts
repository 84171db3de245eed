import { useEffect, useEffectEvent, useState } from 'react';
import type { Session, SessionSnapshot } from 'throughline';

function covers({ rows, hasOlder, hasNewer }: SessionSnapshot, key: string): boolean {
  const [first, last] = [rows[0], rows.at(-1)];
  if (!first || !last) return !hasOlder && !hasNewer;
  return (key >= first.key || !hasOlder) && (key <= last.key || !hasNewer);
}

/**
 * Keeps the row with `key` in the session's window, or the newest rows if `key` is `latest`. A reconnect
 * after a long absence replaces the window; until it is back at the reader's row, the rows that were
 * shown stay. `onMiss` is called when the row cannot be had.
 */
export function useWindow(
  session: Session,
  snapshot: SessionSnapshot,
  { key, latest }: { key: string | undefined; latest: boolean },
  onMiss: () => void,
): { shown: SessionSnapshot; arrived: boolean } {
  const { phase, hasNewer } = snapshot;
  const readable = phase === 'live' || phase === 'cached';
  const away = key !== undefined && readable && !covers(snapshot, key);
  const [held, setHeld] = useState(away ? { ...snapshot, rows: [], pending: [] } : snapshot);
  if (!away && held !== snapshot) setHeld(snapshot);

  const miss = useEffectEvent(onMiss);
  const missing = away ? key : undefined;
  useEffect(() => {
    if (missing === undefined) return;
    const stale = new AbortController();
    function check(): void {
      if (!stale.signal.aborted && !covers(session.getSnapshot(), missing!)) miss();
    }
    session.jumpTo(missing, { signal: stale.signal }).then(check, check);
    return () => stale.abort();
  }, [session, missing]);

  const behind = latest && hasNewer;
  useEffect(() => {
    // If it fails, the edge under the rows still offers the way on.
    if (behind) session.jumpToLatest().catch(() => {});
  }, [session, behind]);

  return { shown: away ? held : snapshot, arrived: readable && !away };
}
