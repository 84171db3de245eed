import { chatRoute } from 'throughline/hosts/chat-route';
import { embedded } from 'throughline/hosts/embedded';
import { startWorker } from 'throughline/worker';

const adapters = {
  embedded: () => embedded({ url: `${location.origin}/host` }),
  chatRoute: () =>
    chatRoute({
      api: '/api/chat',
      user: async ({ get }) => (await get('/api/me')).id,
      chats: ({ get }) => get('/api/chats'),
      messages: ({ id, get }) => get(`/api/chats/${id}`),
    }),
};

startWorker({ host: ({ params }) => adapters[params.adapter]() });
