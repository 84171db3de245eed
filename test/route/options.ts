import { lastMessageOnly } from './last-message.ts';

/** What the owner of the test server would give `chatRoute`. Node has no cookies, so `jar` stands in. */
export function optionsFor({ url, options }, jar = { user: 'ada' }) {
  const chat = (id) => `${url}/api/chats/${encodeURIComponent(id)}`;
  return {
    api: `${url}/api/chat`,
    user: async ({ get }) => (await get(`${url}/api/me`)).id,
    chats: ({ get }) => get(`${url}/api/chats`),
    messages: ({ id, get }) => get(chat(id)),
    rename: ({ id, title, get }) => get(chat(id), { method: 'PATCH', json: { title } }),
    delete: ({ id, get }) => get(chat(id), { method: 'DELETE' }),
    search: ({ query, get }) => get(`${url}/api/search?q=${encodeURIComponent(query)}`),
    prepareSendMessagesRequest: options.kind === 'last' ? lastMessageOnly : undefined,
    resume: options.resume,
    fetch: (to, init) =>
      fetch(to, { ...init, headers: { ...init.headers, cookie: `user=${jar.user ?? ''}` } }),
  };
}
