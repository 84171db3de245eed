import { onTestFinished, vi } from 'vitest';

export const SESSION = 'ses_1';

/** OpenCode behind `fetch`, for tests that decide when each event and reply arrives. */
export function fakeOpenCode(routes = {}) {
  const messages = new Map();
  let stream;
  let clock = Date.now();
  const stamp = () => (++clock % 2 ** 36).toString(16).padStart(9, '0') + '001';
  const write = (data) => stream.enqueue(new TextEncoder().encode(`data: ${data}\n\n`));
  const stored = ({ info, parts }) => ({ info, parts: [...parts.values()] });

  const fake = {
    paths: [],
    /** While these are arrays, events and the replies about messages wait in them, as functions. */
    events: undefined,
    replies: undefined,
    write,
    emit(type, properties) {
      const event = {
        id: `evt_${stamp()}`,
        type,
        properties: { sessionID: SESSION, ...properties },
      };
      const send = () => write(JSON.stringify(event));
      if (fake.events) fake.events.push(send);
      else if (stream) send();
    },
    message(id, role, completed) {
      const message = messages.get(id) ?? { parts: new Map() };
      message.info = {
        id,
        role,
        time: { created: message.info?.time.created ?? ++clock, completed },
      };
      messages.set(id, message);
      fake.emit('message.updated', { info: message.info });
    },
    part(messageID, id, fields) {
      const part = { id, messageID, ...fields };
      messages.get(messageID).parts.set(id, part);
      fake.emit('message.part.updated', { part });
    },
    removePart(messageID, partID) {
      messages.get(messageID).parts.delete(partID);
      fake.emit('message.part.removed', { messageID, partID });
    },
    delta: (messageID, partID, delta) =>
      fake.emit('message.part.delta', { messageID, partID, field: 'text', delta }),
    prompt(id, text) {
      fake.message(id, 'user');
      fake.part(id, `prt_${id}`, { type: 'text', text });
    },
  };

  function answer(path) {
    if (path in routes) return routes[path]();
    const messageId = /\/message\/(.+)/.exec(path)?.[1];
    if (messageId) return stored(messages.get(messageId));
    if (path.endsWith('/message')) return [...messages.values()].map(stored);
    if (path === '/event') {
      const body = new ReadableStream({ start: (controller) => void (stream = controller) });
      write(JSON.stringify({ id: `evt_${stamp()}`, type: 'server.connected' }));
      return new Response(body);
    }
    return {
      '/global/health': { healthy: true, version: '1.19.5' },
      '/path': { directory: '/project' },
      '/session/status': { [SESSION]: { type: 'busy' } },
      '/permission': [],
      '/question': [],
      [`/session/${SESSION}`]: { id: SESSION },
    }[path];
  }

  vi.stubGlobal('fetch', async (url) => {
    const { pathname } = new URL(url);
    fake.paths.push(pathname);
    const result = answer(pathname);
    const response = result instanceof Response ? result : Response.json(result);
    if (fake.replies && pathname.includes('/message')) {
      await new Promise((resolve) => fake.replies.push(resolve));
    }
    return response;
  });
  onTestFinished(() => void vi.unstubAllGlobals());
  return fake;
}
