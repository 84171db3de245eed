import type { Workbox } from 'workbox-window';
import { ignore } from '../shared/async.ts';
import type { Open } from '../shared/model.ts';
import type { Store } from './api.ts';
import { Cell } from './cell.ts';

export interface ShellSnapshot {
  /** `ready` means that the page loads offline. */
  readonly state: Open<'unavailable' | 'installing' | 'ready' | 'update-ready'>;
}

export interface Shell extends Store<ShellSnapshot> {
  /** Activates the waiting build, then reloads this tab. Other tabs go on until they reload. */
  readonly update: () => void;
}

const UPDATE_CHECK_MS = 60 * 60 * 1000;

/**
 * Registers the service worker that keeps the page offline. A new build waits for `update`, so the
 * worker must call `skipWaiting` on the message `{ type: 'SKIP_WAITING' }` and at no other time.
 */
export function offlineShell(scriptUrl: string, options?: RegistrationOptions): Shell {
  const supported = typeof navigator !== 'undefined' && 'serviceWorker' in navigator;
  const cell = new Cell<ShellSnapshot>({ state: supported ? 'installing' : 'unavailable' });
  let workbox: Workbox | undefined;
  let registration: ServiceWorkerRegistration | undefined;

  const settle = (state: ShellSnapshot['state']): void => {
    if (cell.value.state !== 'update-ready') cell.set({ state });
  };

  async function register(): Promise<void> {
    const module = await import('workbox-window');
    workbox = new module.Workbox(scriptUrl, options);
    workbox.addEventListener('waiting', () => settle('update-ready'));
    registration = await workbox.register();

    // Workbox stops watching after the first update that it did not start itself.
    registration?.addEventListener('updatefound', () => {
      const replaced = registration?.active;
      const incoming = registration?.installing;
      incoming?.addEventListener('statechange', () => {
        if (replaced && incoming.state === 'installed') settle('update-ready');
      });
    });
    // Offline the check fails, and the next one will do.
    const check = (): void => void workbox?.update().catch(ignore);
    setInterval(check, UPDATE_CHECK_MS);
    document.addEventListener('visibilitychange', () => document.hidden || check());

    await navigator.serviceWorker.ready;
    settle('ready');
  }

  if (supported) {
    register().catch((error: unknown) => {
      console.warn('Throughline: the service worker was not registered.', error);
      settle(navigator.serviceWorker.controller ? 'ready' : 'unavailable');
    });
  }

  return {
    subscribe: cell.subscribe,
    getSnapshot: cell.getSnapshot,
    update() {
      const waiting = registration?.waiting;
      // Another tab has activated it already.
      if (!waiting) return location.reload();
      waiting.addEventListener('statechange', () => {
        if (waiting.state === 'activated' || waiting.state === 'redundant') location.reload();
      });
      workbox?.messageSkipWaiting();
    },
  };
}
