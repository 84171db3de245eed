// The chat servers that people already have, on the real AI SDK. Nothing here knows of Throughline.
//
//   POST /api/chat               GET /api/me               GET /login?user=ada (sets the cookie)
//   GET  /api/chat/:id/stream    GET /api/chats            GET, PUT, PATCH, DELETE /api/chats/:id
//   POST /api/chat/:id/stop      GET /api/search?q=        POST /api/files, GET /api/files/:n

import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { listen } from '../support/ports.ts';
import { mockModel, toolsOf } from './model.ts';

const SDKS = {
  6: async () => [await import('ai-6'), (await import('ai-6/test')).MockLanguageModelV3],
  7: async () => [await import('ai'), (await import('ai/test')).MockLanguageModelV4],
};

const DEFAULTS = {
  /**
   * `whole`: the page posts the whole history, and the route saves it with the reply over the chat
   * when the turn ends. `last`: the page posts by `lastMessageOnly`, and the route stores the prompt
   * at once and the reply at the end.
   */
  kind: 'whole',
  version: 6,
  resume: false,
  /** `streamed`: the stream names the reply. Else it does not, and the stored id is `empty` or `other`. */
  replyIds: 'streamed',
  /** Whether a turn goes on when its client has left. With `resume` it always does. */
  outlivesClient: true,
  /** What reading an unknown chat gives: `404` or `empty`. */
  unknown: '404',
  pieceMs: 20,
  /** Awaited before a reply is saved. The response does not wait for it. */
  beforeSave: async () => {},
  /** Gets `(request, response, entry)` first, and resolves true if it has answered. */
  intercept: async () => false,
  /** Gets the requests that nothing here answers, as for a page. */
  fallback: (_request, response) => void response.writeHead(404).end(),
};

export { lastMessageOnly } from './last-message.ts';

/** The options can be changed later, as `server.options.beforeSave = …`. */
export async function startRouteServer(given = {}) {
  const options = { ...DEFAULTS, ...given };
  const [ai, MockModel] = await SDKS[options.version]();
  const gate = new EventEmitter().setMaxListeners(0);
  const held = (signal) => once(gate, 'release', { signal });
  const model = mockModel(MockModel, { pieceMs: options.pieceMs, held });
  /** Every request to `/api`, as `{ method, path, user, headers, body }`. */
  const log = [];
  const users = new Map();
  const files = [];
  const running = new Set();
  let count = 0;
  let clock = Date.UTC(2030, 0);

  /** A user's chats by id, as `{ id, title, updatedAt, messages }`. */
  const chatsOf = (user) => users.get(user) ?? users.set(user, new Map()).get(user);

  function save(user, id, messages, fields = {}) {
    const title = messages[0]?.parts.find(({ text }) => text)?.text.slice(0, 40);
    const chat = { id, ...chatsOf(user).get(id), messages: structuredClone(messages), ...fields };
    chatsOf(user).set(id, { ...chat, title: chat.title ?? title, updatedAt: (clock += 1000) });
  }

  function historyFor(user, { id, message, messages }) {
    if (messages) return messages;
    const stored = chatsOf(user).get(id)?.messages ?? [];
    const edited = stored.findIndex((each) => each.id === message.id);
    return [...(edited < 0 ? stored : stored.slice(0, edited)), message];
  }

  async function chat({ user, body }, response) {
    const { id } = body;
    const messages = historyFor(user, body);
    if (options.kind === 'last') save(user, id, messages);
    const turn = { user, id, stop: new AbortController(), events: [], readers: new Set() };
    if (!options.outlivesClient && !options.resume) response.on('close', () => turn.stop.abort());
    const result = ai.streamText({
      model,
      messages: await ai.convertToModelMessages(messages, { ignoreIncompleteToolCalls: true }),
      tools: toolsOf(ai),
      stopWhen: ai.stepCountIs(3),
      abortSignal: turn.stop.signal,
      onError() {},
      // The same approval ids in every run, so that requests can be compared.
      _internal: { generateId: () => `approval-${messages.length}` },
    });
    const chunks = result.toUIMessageStream({
      originalMessages: messages,
      generateMessageId: options.replyIds === 'streamed' ? () => `reply-${++count}` : undefined,
      messageMetadata: ({ part }) => (part.type === 'finish' ? { model: body.model } : undefined),
      onError: (error) => error.message,
      onFinish({ messages: all, responseMessage, isAborted }) {
        if (turn.deleted || (isAborted && !turn.stopped)) return;
        if (options.replyIds === 'other') responseMessage.id ||= `stored-${++count}`;
        void options.beforeSave().then(() => save(user, id, all));
      },
    });
    const write = (data) => {
      turn.events.push(`data: ${data}\n\n`);
      for (const reader of turn.readers) reader.write(turn.events.at(-1));
    };
    running.add(turn);
    attach(turn, response);
    for await (const chunk of chunks) {
      write(JSON.stringify(chunk));
      if (chunk.type !== 'start') continue;
      // A request's `data` lists chunks to send along, such as transient parts.
      for (const extra of body.data ?? statusOf(messages.at(-1))) write(JSON.stringify(extra));
    }
    write('[DONE]');
    running.delete(turn);
    for (const reader of turn.readers) reader.end();
  }

  function attach(turn, response) {
    response.writeHead(200, ai.UI_MESSAGE_STREAM_HEADERS).flushHeaders();
    response.write(turn.events.join(''));
    turn.readers.add(response);
  }

  async function api(entry, bytes, url, response) {
    const { method, user, body } = entry;
    const [, , name, id, action] = url.pathname.split('/').map(decodeURIComponent);
    const chats = chatsOf(user);
    const json = (value, status = 200) =>
      void response
        .writeHead(status, { 'content-type': 'application/json' })
        .end(JSON.stringify(value));
    const turn = [...running].findLast((each) => each.user === user && each.id === id);
    const listed = () =>
      [...chats.values()].toSorted((a, b) => b.updatedAt - a.updatedAt).map(summaryOf);

    switch (`${method} ${name}${id === undefined ? '' : '/id'}${action ? `/${action}` : ''}`) {
      case 'POST chat':
        return chat(entry, response);
      case 'GET chat/id/stream':
        if (!options.resume) return json({ error: 'Not found' }, 404);
        return turn ? attach(turn, response) : void response.writeHead(204).end();
      case 'POST chat/id/stop':
        if (turn) Object.assign(turn, { stopped: true }).stop.abort();
        return json({});
      case 'GET me':
        return json({ id: user });
      case 'GET chats':
        return json(listed());
      case 'GET chats/id':
        if (!chats.has(id) && options.unknown === '404') return json({ error: 'Not found' }, 404);
        return json(chats.get(id)?.messages ?? []);
      case 'PUT chats/id':
        if (!chats.has(id)) save(user, id, [], body);
        return json({});
      case 'PATCH chats/id':
        if (!chats.has(id)) return json({ error: 'Not found' }, 404);
        return json(save(user, id, chats.get(id).messages, body) ?? {});
      case 'DELETE chats/id':
        if (turn) Object.assign(turn, { deleted: true }).stop.abort();
        return json({}, chats.delete(id) ? 200 : 404);
      case 'GET search': {
        const has = (chat) => JSON.stringify(chat.messages).includes(url.searchParams.get('q'));
        return json(listed().filter((each) => has(chats.get(each.id))));
      }
      case 'POST files':
        files.push({ bytes, type: entry.headers['content-type'] });
        return json({ url: `${url.origin}/api/files/${files.length - 1}` });
      case 'GET files/id':
        return void response
          .writeHead(200, { 'content-type': files[id].type })
          .end(files[id].bytes);
      default:
        return json({ error: 'Not found' }, 404);
    }
  }

  async function handle(request, response) {
    const url = new URL(request.url, `http://${request.headers.host}`);
    if (url.pathname === '/login') {
      const cookie = `user=${url.searchParams.get('user') ?? ''}; Path=/; Max-Age=86400`;
      const headers = { 'content-type': 'text/html', 'set-cookie': cookie };
      return void response.writeHead(200, headers).end('<!doctype html><title>Sign in</title>');
    }
    if (!url.pathname.startsWith('/api/')) return options.fallback(request, response);
    const { method, headers } = request;
    const bytes = await buffer(request);
    const body = headers['content-type'] === 'application/json' ? JSON.parse(bytes) : undefined;
    const user = /(?:^|; )user=([^;]+)/.exec(headers.cookie ?? '')?.[1];
    const entry = { method, path: request.url, user, headers, body };
    log.push(entry);
    if (await options.intercept(request, response, entry)) return;
    if (!user) return void response.writeHead(401).end('Sign in first.');
    await api({ ...entry, body: structuredClone(body) }, bytes, url, response);
  }

  const server = createServer((request, response) => {
    handle(request, response).catch((error) => {
      if (response.headersSent) response.destroy();
      else response.writeHead(500).end(error.message);
    });
  });
  const url = `http://127.0.0.1:${await listen(server)}`;
  return {
    url,
    options,
    log,
    chatsOf,
    /** Writes a chat, as another device would. */
    save,
    /** The bodies that were posted to the chat route. */
    posts: () => log.filter(({ path }) => path === '/api/chat').map(({ body }) => body),
    /** Lets the replies to "hold" and "steps" go on, once there is one. */
    async release() {
      while (!gate.emit('release')) await sleep(5);
    },
    /** Cuts every open connection. */
    cut: () => server.closeAllConnections(),
    async close() {
      for (const turn of running) turn.stop.abort();
      server.closeAllConnections();
      await once(server.close(), 'close');
    },
  };
}

function statusOf(message) {
  const data = message?.parts[0]?.text;
  return data?.startsWith('status') ? [{ type: 'data-status', data, transient: true }] : [];
}

function summaryOf({ messages: _messages, updatedAt, ...fields }) {
  return { ...fields, updatedAt: new Date(updatedAt).toISOString() };
}
