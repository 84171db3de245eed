import { useCallback, useEffect, useRef, useState } from 'react';
import { type Session, type SessionSnapshot, ThroughlineError } from 'throughline';
import { useStatus } from 'throughline/react';
import { messageOf } from '../format.ts';
import { sync } from '../sync.ts';
import { isMessage } from './items.ts';

export type Paging =
  | { readonly state: 'idle' | 'loading' | 'bound' | 'offline' }
  | { readonly state: 'failed'; readonly message: string };

/** Pages up to the next prompt or answer: when the reader is near the top, or can see none. */
export function useOlder(session: Session, snapshot: SessionSnapshot, nearTop: () => boolean) {
  const { hasOlder, rows, phase } = snapshot;
  const { connection } = useStatus(sync);
  const [paging, setPaging] = useState<Paging>({ state: 'idle' });
  const loading = useRef(false);

  const load = useCallback(() => {
    if (loading.current) return;
    loading.current = true;
    setPaging({ state: 'loading' });
    void session
      .loadOlder({ until: isMessage })
      .then(({ stopped }): Paging => ({ state: stopped === 'bound' ? 'bound' : 'idle' }), explain)
      .then((outcome) => {
        loading.current = false;
        setPaging(outcome);
      });
  }, [session]);

  // Each return of the connection earns one more try.
  const live = phase === 'live' && connection === 'online';
  const [wasLive, setWasLive] = useState(live);
  if (live !== wasLive) {
    setWasLive(live);
    if (live && paging.state === 'offline') setPaging({ state: 'idle' });
  }

  // Stored rows are about to be replaced by the newest page, which may well hold a message.
  const settled = phase === 'live' || connection === 'offline' || connection === 'needs-auth';
  const onlyActivity = settled && !rows.some(isMessage);
  const ready = hasOlder && paging.state === 'idle';
  useEffect(() => {
    if (ready && (onlyActivity || nearTop())) load();
  }, [ready, paging, onlyActivity, nearTop, load]);

  return { paging, load, loadIfReady: (): void => (ready ? load() : undefined) };
}

function explain(error: unknown): Paging {
  return error instanceof ThroughlineError && ['offline', 'needs-auth'].includes(error.code)
    ? { state: 'offline' }
    : { state: 'failed', message: messageOf(error) };
}
