import { createHandlerBoundToURL, precacheAndRoute, type PrecacheEntry } from 'workbox-precaching';
import { registerRoute } from 'workbox-routing';

// TypeScript cannot load the DOM's types and a service worker's in one project.
declare const self: {
  readonly __WB_MANIFEST: PrecacheEntry[];
  readonly clients: { claim(): Promise<void> };
  skipWaiting(): Promise<void>;
  addEventListener(type: 'message', listener: (event: { data?: { type?: string } }) => void): void;
  addEventListener(type: 'activate', listener: () => void): void;
};

precacheAndRoute(self.__WB_MANIFEST);

// Only the app's own addresses are answered here. Any other may be a login proxy's.
const root = new URL('.', location.href);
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
self.addEventListener('message', ({ data }) => {
  if (data?.type === 'SKIP_WAITING') void self.skipWaiting();
});
