import type { Session, SessionSnapshot, Sync } from 'throughline';

/**
 * Resolves the session's snapshot once it shows the newest rows that can be had, or satisfies `enough`.
 * It holds the session open meanwhile.
 */
export function settled(
  sync: Sync,
  session: Session,
  enough: (snapshot: SessionSnapshot) => boolean = () => false,
): Promise<SessionSnapshot> {
  return new Promise((resolve) => {
    const subscriptions = [session.subscribe(check), sync.status.subscribe(check)];
    function check(): void {
      const snapshot = session.getSnapshot();
      const { connection, tab } = sync.status.getSnapshot();
      const reachable = connection === 'online' || connection === 'connecting';
      const stale = snapshot.phase === 'cached' && reachable && !snapshot.error;
      const syncing = tab === 'attaching' || tab === 'attached';
      if (syncing && (snapshot.phase === 'loading' || stale) && !enough(snapshot)) return;
      for (const unsubscribe of subscriptions) unsubscribe();
      resolve(snapshot);
    }
    check();
  });
}
