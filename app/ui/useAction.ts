import { useEffect, useRef, useState } from 'react';
import { ThroughlineError } from 'throughline';
import { messageOf } from '../format.ts';
import { sync } from '../sync.ts';

export interface Action {
  /** Does nothing while an earlier task runs, so a double click counts once. */
  readonly run: (task: () => Promise<unknown>) => void;
  readonly busy: boolean;
  /** Why the last task failed. If that was the connection, it clears when the connection returns. */
  readonly error: string | undefined;
  readonly dismiss: () => void;
}

/** Failures that a new connection puts right. */
const PASSING = new Set(['offline', 'timeout', 'needs-auth', 'worker-lost', 'incompatible-host']);

const isOnline = (): boolean => sync.status.getSnapshot().connection === 'online';

export function useAction(): Action {
  const running = useRef(false);
  const [busy, setBusy] = useState(false);
  const [failure, setFailure] = useState<{ message: string; code: string }>();
  const dismiss = (): void => setFailure(undefined);

  useEffect(() => {
    if (!failure || !PASSING.has(failure.code)) return;
    let wasOnline = isOnline();
    return sync.status.subscribe(() => {
      if (isOnline() && !wasOnline) setFailure(undefined);
      wasOnline = isOnline();
    });
  }, [failure]);

  function fail(cause: unknown): void {
    const code = cause instanceof ThroughlineError ? cause.code : 'internal';
    const offline = 'There is no connection to the Host. Try again when it is back.';
    setFailure({ code, message: code === 'offline' ? offline : messageOf(cause) });
  }

  function run(task: () => Promise<unknown>): void {
    if (running.current) return;
    running.current = true;
    setBusy(true);
    dismiss();
    task()
      .catch(fail)
      .finally(() => {
        running.current = false;
        setBusy(false);
      });
  }

  return { run, busy, error: failure?.message, dismiss };
}
