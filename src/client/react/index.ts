import { useMemo, useSyncExternalStore } from 'react';
import type { SessionListSnapshot, SessionSnapshot, Status } from '../../shared/snapshots.ts';
import type { Store, Sync } from '../api.ts';

export function useStore<T>(store: Store<T>): T {
  return useSyncExternalStore(store.subscribe, store.getSnapshot, store.getSnapshot);
}

export function useStatus(sync: Sync): Status {
  return useStore(sync.status);
}

export function useSessions(sync: Sync): SessionListSnapshot {
  return useStore(sync.sessions);
}

/** Keeps the session open while the component is mounted. */
export function useSession(sync: Sync, id: string): SessionSnapshot {
  return useStore(useMemo(() => sync.session(id), [sync, id]));
}
