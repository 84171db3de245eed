import { useEffect } from 'react';
import { useStatus } from 'throughline/react';
import { host } from '../host.ts';
import { sync } from '../sync.ts';

/**
 * An agent names its modes and commands only once it has opened the session, which the embedded Host
 * otherwise leaves until the first prompt. It costs a process, so it waits until they are `wanted`.
 */
export function usePrepare(sessionId: string, wanted: boolean): void {
  const online = useStatus(sync).connection === 'online';
  useEffect(() => {
    if (!wanted || !online || host.getSnapshot().kind !== 'embedded') return;
    // If the agent cannot start, the first prompt shows why.
    sync.call('prepare', { sessionId }).catch(() => {});
  }, [sessionId, wanted, online]);
}
