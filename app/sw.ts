import { startBackgroundSync } from 'throughline/service-worker';
import { createHandlerBoundToURL, precacheAndRoute, type PrecacheEntry } from 'workbox-precaching';
import { registerRoute } from 'workbox-routing';
import { hostAt } from './adapter.ts';
import type { Notice } from './attention/news.ts';
import { root } from './root.ts';

// TypeScript cannot load the DOM's types and a service worker's in one project.
interface Tab {
  readonly url: string;
  readonly visibilityState: DocumentVisibilityState;
  postMessage(message: unknown): void;
  focus(): Promise<unknown>;
}
interface Events {
  activate: object;
  message: { data?: Notice | { type: 'SKIP_WAITING' } };
  notificationclick: { notification: Notification };
}
declare const self: {
  readonly __WB_MANIFEST: PrecacheEntry[];
  readonly registration: ServiceWorkerRegistration;
  readonly clients: {
    claim(): Promise<void>;
    matchAll(options: { type: 'window'; includeUncontrolled: true }): Promise<Tab[]>;
    openWindow(url: string): Promise<unknown>;
  };
  skipWaiting(): Promise<void>;
  addEventListener<Type extends keyof Events>(
    type: Type,
    listener: (event: Events[Type] & { waitUntil(work: Promise<unknown>): void }) => void,
  ): void;
};

startBackgroundSync({ host: hostAt(new URL('host', root)) });

precacheAndRoute(self.__WB_MANIFEST);

// Only the app's own addresses are answered here. Any other may be a login proxy's.
registerRoute(
  ({ request, url }) => request.mode === 'navigate' && url.pathname === root.pathname,
  createHandlerBoundToURL('index.html'),
);
registerRoute(
  ({ request, url }) => request.mode === 'navigate' && url.href.startsWith(`${root.href}s/`),
  async ({ url }) => {
    const id = url.pathname.slice(root.pathname.length).split('/')[1] ?? '';
    return Response.redirect(`${root.href}?s=${id}`);
  },
);

self.addEventListener('activate', () => void self.clients.claim());
self.addEventListener('message', (event) => {
  if (event.data?.type === 'SKIP_WAITING') void self.skipWaiting();
  if (event.data?.type === 'NOTIFY') event.waitUntil(notify(event.data));
});
self.addEventListener('notificationclick', (event) => {
  event.notification.close();
  event.waitUntil(openSession((event.notification.data as Notice).sessionId));
});

/** The app's tabs, the most recently focused first. */
async function tabs(): Promise<Tab[]> {
  const all = await self.clients.matchAll({ type: 'window', includeUncontrolled: true });
  return all.filter(({ url }) => new URL(url).pathname === root.pathname);
}

/** Every tab reports the same news. A tag would merge the reports, but not in Safari. */
function notify(notice: Notice): Promise<void> {
  return navigator.locks.request(`throughline-app:notify@${root.pathname}`, () => showOnce(notice));
}

async function showOnce(notice: Notice): Promise<void> {
  if ((await tabs()).some(({ visibilityState }) => visibilityState === 'visible')) return;
  const isSame = ({ data }: Notification): boolean =>
    data.sessionId === notice.sessionId && data.news === notice.news;
  if ((await self.registration.getNotifications()).some(isSame)) return;
  await self.registration.showNotification(notice.title, {
    body: notice.news === 'asks' ? 'The agent waits for your answer.' : 'The agent has finished.',
    icon: 'icon-192.png',
    data: notice,
  });
}

async function openSession(sessionId: string): Promise<unknown> {
  const all = await tabs();
  const tab = all.find(({ url }) => new URL(url).searchParams.get('s') === sessionId) ?? all[0];
  if (!tab) return self.clients.openWindow(`./?${new URLSearchParams({ s: sessionId })}`);
  tab.postMessage({ type: 'OPEN', sessionId });
  return tab.focus();
}
