import { connect, offlineShell } from 'throughline';
import { host } from './host.ts';

const { kind } = host.getSnapshot();

/** In this tab's memory only. A tab without it is covered by any other that has it. */
let token: string | undefined;

export const sync = connect({
  account: kind,
  params: { kind },
  credentials: () => token,
  // Bundlers find the worker only if `new URL(…)` is written inline.
  worker: ({ name }) =>
    new SharedWorker(new URL('./sync.worker.ts', import.meta.url), { type: 'module', name }),
  fallback: () => new Worker(new URL('./sync.worker.ts', import.meta.url), { type: 'module' }),
});

export const shell = offlineShell('sw.js');

export function signIn(secret: string): Promise<void> {
  token = secret;
  return sync.refresh();
}

/** Runs in every tab, whichever of them signed out. */
export function onSignOut(forget: () => void): void {
  sync.status.subscribe(() => {
    if (sync.status.getSnapshot().tab === 'signed-out') forget();
  });
}

onSignOut(() => (token = undefined));
