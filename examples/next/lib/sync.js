import { connectOnce } from 'throughline';

// One account serves every user: the cookie says whose chats show.
export const sync = connectOnce({
  account: 'chat',
  worker: ({ name }) =>
    new SharedWorker(new URL('./sync.worker.js', import.meta.url), { type: 'module', name }),
  fallback: () => new Worker(new URL('./sync.worker.js', import.meta.url), { type: 'module' }),
});

if (process.env.NODE_ENV === 'production' && globalThis.navigator?.serviceWorker) {
  void navigator.serviceWorker.register(new URL('./service-worker.js', import.meta.url), {
    scope: '/',
  });
}
