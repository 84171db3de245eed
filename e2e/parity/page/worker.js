import { chatRoute } from 'throughline/hosts/chat-route';
import { startWorker } from 'throughline/worker';
import { requestsFor } from './requests.js';

startWorker({
  host: ({ params }) =>
    chatRoute({
      ...requestsFor(params.kind),
      user: async ({ get }) => (await get('/api/me')).id,
      chats: ({ get }) => get('/api/chats'),
      messages: ({ id, get }) => get(`/api/chats/${encodeURIComponent(id)}`),
    }),
});
