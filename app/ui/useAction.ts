import { useRef, useState } from 'react';

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export interface Action {
  /** Does nothing while an earlier task runs, so a double click counts once. */
  readonly run: (task: () => Promise<unknown>) => void;
  readonly busy: boolean;
  /** Why the last task failed. */
  readonly error: string | undefined;
  readonly dismiss: () => void;
}

export function useAction(): Action {
  const running = useRef(false);
  const [busy, setBusy] = useState(false);
  const [error, setError] = useState<string>();

  function run(task: () => Promise<unknown>): void {
    if (running.current) return;
    running.current = true;
    setBusy(true);
    setError(undefined);
    task()
      .catch((cause: unknown) => setError(messageOf(cause)))
      .finally(() => {
        running.current = false;
        setBusy(false);
      });
  }

  return { run, busy, error, dismiss: () => setError(undefined) };
}
