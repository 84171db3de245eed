import { useCallback, useEffect, useRef, useState } from 'react';
import { type Session, type SessionSnapshot, ThroughlineError } from 'throughline';
import { useStatus } from 'throughline/react';
import { messageOf } from '../format.ts';
import { sync } from '../sync.ts';
import { isMessage } from './items.ts';

export type Side = 'older' | 'newer';

export type Paging =
  | { readonly state: 'idle' | 'loading' | 'bound' | 'offline' }
  | { readonly state: 'failed'; readonly message: string };

const IDLE: Paging = { state: 'idle' };

const edgeOf = ({ rows }: SessionSnapshot, side: Side): string | undefined =>
  rows.at(side === 'older' ? 0 : -1)?.key;

async function page(session: Session, side: Side): Promise<Paging> {
  try {
    if (side === 'newer') return await session.loadNewer().then(() => IDLE);
    const { stopped } = await session.loadOlder({ until: isMessage });
    return { state: stopped === 'bound' ? 'bound' : 'idle' };
  } catch (error) {
    return error instanceof ThroughlineError && ['offline', 'needs-auth'].includes(error.code)
      ? { state: 'offline' }
      : { state: 'failed', message: messageOf(error) };
  }
}

/** Loads more at one edge of the window whenever it is `wanted`, until that fails or reaches a bound. */
export function usePaging(
  session: Session,
  snapshot: SessionSnapshot,
  side: Side,
  wanted: () => boolean,
) {
  const { connection } = useStatus(sync);
  const [last, setLast] = useState<{ paging: Paging; edge?: string }>({ paging: IDLE });
  const loading = useRef(false);
  // How a load ended says nothing about another edge, after a jump.
  const current = last.paging.state === 'loading' || last.edge === edgeOf(snapshot, side);
  const paging = current ? last.paging : IDLE;

  const load = useCallback(() => {
    if (loading.current) return;
    loading.current = true;
    setLast({ paging: { state: 'loading' } });
    void page(session, side).then((paging) => {
      loading.current = false;
      setLast({ paging, edge: edgeOf(session.getSnapshot(), side) });
    });
  }, [session, side]);

  // Each return of the connection earns one more try.
  const link = connection === 'online' ? snapshot.phase : undefined;
  const [lastLink, setLastLink] = useState(link);
  if (link !== lastLink) {
    setLastLink(link);
    if (link && ['offline', 'failed'].includes(paging.state)) setLast({ paging: IDLE });
  }

  const ready =
    (side === 'older' ? snapshot.hasOlder : snapshot.hasNewer) && paging.state === 'idle';
  useEffect(() => {
    if (ready && wanted()) load();
  }, [ready, last, wanted, load]);

  return { paging, load, loadIfReady: (): void => (ready ? load() : undefined) };
}
