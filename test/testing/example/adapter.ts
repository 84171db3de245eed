import { ThroughlineError, type Adapter, type SessionEvent } from 'throughline/worker';
import * as v from 'valibot';

const Chat = v.object({
  id: v.string(),
  blank: v.boolean(),
  running: v.boolean(),
  updatedAt: v.number(),
});
const Message = v.pipe(
  v.object({
    seq: v.number(),
    rev: v.number(),
    role: v.string(),
    text: v.string(),
    time: v.number(),
    streaming: v.boolean(),
    promptId: v.optional(v.string()),
  }),
  v.transform(({ seq, rev, text, ...rest }) => ({
    ...rest,
    id: String(seq),
    key: String(seq).padStart(16, '0'), // Keys are compared as strings.
    version: rev,
    parts: [{ type: 'text' as const, text }],
  })),
);
const Messages = v.object({ rows: v.array(Message), older: v.optional(v.string()) });
const Frame = v.variant('type', [
  v.object({ type: v.literal('pong') }),
  v.object({ type: v.literal('chat'), chat: Chat }),
  v.object({ type: v.literal('message'), chatId: v.string(), message: Message }),
]);

export function chatBackend(url: string): Adapter {
  return {
    async connect(listener, signal) {
      signal.throwIfAborted();
      const followers = new Map<string, (event: SessionEvent) => void>();
      const pings: (() => void)[] = [];
      const socket = new WebSocket(`${url.replace(/^http/, 'ws')}/events`);
      signal.addEventListener('abort', () => socket.close());
      socket.onmessage = ({ data }) => {
        if (signal.aborted) return;
        const { success, output: frame } = v.safeParse(Frame, JSON.parse(data));
        // A frame that cannot be read is a missed event, and reconnecting repairs those.
        if (!success) socket.close();
        else if (frame.type === 'pong') pings.shift()?.();
        else if (frame.type === 'chat') listener.list({ type: 'added', summary: frame.chat });
        else followers.get(frame.chatId)?.({ type: 'upsert', row: frame.message });
      };
      const offline = new ThroughlineError('offline', `No connection to ${url}.`);
      await new Promise((resolve, reject) => {
        socket.onopen = resolve;
        socket.onerror = () => reject(offline);
      });
      socket.onclose = () => signal.aborted || listener.closed(offline);

      async function call(method: string, path: string, body?: unknown): Promise<unknown> {
        const init = { method, signal, body: JSON.stringify(body) };
        const response = await fetch(`${url}/chats${path}`, init);
        if (response.ok) return response.json();
        const text = await response.text();
        // A gateway without a route answers 404 too, and `gone` erases the stored history.
        if (text === 'no-such-chat') throw new ThroughlineError('gone', 'The chat was deleted.');
        throw new ThroughlineError(response.status === 400 ? 'rejected' : 'host-error', text);
      }

      return {
        probe: () => new Promise((resolve) => (pings.push(resolve), socket.send('ping'))),
        list: async () => v.parse(v.array(Chat), await call('GET', '')),
        create: async () => v.parse(Chat, await call('POST', '')),
        async follow({ id }, follower, unfollow) {
          followers.set(id, follower);
          unfollow.addEventListener('abort', () => followers.delete(id));
          await call('GET', `/${id}`);
        },
        async page({ id }, { cursor = '', limit }) {
          return v.parse(
            Messages,
            await call('GET', `/${id}/messages?before=${cursor}&limit=${limit}`),
          );
        },
        route: () => ({ name: 'put', deduplicates: true }),
        async send({ id }, prompt) {
          await call('PUT', `/${id}/prompts/${prompt.id}`, prompt.parts);
          return 'accepted';
        },
        stop: ({ id }) => call('POST', `/${id}/stop`).then(() => {}),
        requests: async () => [],
        answer: () => Promise.reject(new ThroughlineError('not-pending', 'Nothing was asked.')),
      };
    },
  };
}
