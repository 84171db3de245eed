import { chatRoute } from 'throughline/hosts/chat-route';

export const host = () =>
  chatRoute({
    api: '/api/chat',
    user: async ({ get }) => (await get('/api/me')).id,
    chats: ({ get }) => get('/api/chats'),
    messages: ({ id, get }) => get(`/api/chats/${encodeURIComponent(id)}`),
    resume: true,
    stop: ({ id, get }) => get(`/api/chat/${encodeURIComponent(id)}/stop`, { method: 'POST' }),
    async upload({ file, get }) {
      const { path } = await get('/api/files', { method: 'POST', body: file });
      return location.origin + path;
    },
  });
