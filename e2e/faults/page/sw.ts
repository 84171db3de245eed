import { precacheAndRoute } from 'workbox-precaching';

precacheAndRoute(self.__WB_MANIFEST, { ignoreURLParametersMatching: [/./] });
self.addEventListener('activate', () => void self.clients.claim());
