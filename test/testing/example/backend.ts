// The chat backend that the documented adapter speaks to: HTTP and a WebSocket over a memory Host.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { memoryHost } from 'throughline/testing';
import { WebSocketServer } from 'ws';
import '../../support/node-globals.ts';
import { listen } from '../../support/ports.ts';
import { agent } from '../memory-driver.ts';

function toMessage({ key, version, role, parts, time, streaming = false, promptId }) {
  return { seq: Number(key), rev: version, role, text: parts[0].text, time, streaming, promptId };
}

export async function startBackend() {
  const host = memoryHost({ agent });
  const life = new AbortController();
  const server = createServer((request, response) => {
    handle(request).then(
      (reply) => response.end(JSON.stringify(reply ?? null)),
      ({ code, message }) =>
        code === 'gone'
          ? response.writeHead(404).end('no-such-chat')
          : response.writeHead(500).end(message),
    );
  });
  const sockets = new WebSocketServer({ server });
  sockets.on('connection', (socket) => socket.on('message', () => socket.send('{"type":"pong"}')));
  const broadcast = (frame) => sockets.clients.forEach((to) => to.send(JSON.stringify(frame)));
  const list = ({ summary }) => broadcast({ type: 'chat', chat: summary });
  const link = await host.adapter.connect({ list, closed() {} }, life.signal);

  async function create() {
    const chat = await link.create({});
    const relay = ({ row }) =>
      row && broadcast({ type: 'message', chatId: chat.id, message: toMessage(row) });
    await link.follow(chat, relay, life.signal);
    return chat;
  }

  async function handle(request) {
    const { pathname, searchParams: query } = new URL(request.url, 'http://127.0.0.1');
    const [, , id, action, promptId] = pathname.split('/');
    if (!id) return request.method === 'POST' ? create() : link.list();
    if (action === 'stop') return link.stop({ id });
    if (action === 'prompts')
      return link.send({ id }, { id: promptId, parts: await json(request) });
    if (action !== 'messages') return { messages: host.rows(id).length };
    const cursor = query.get('before') || undefined;
    const page = await link.page({ id }, { cursor, limit: Number(query.get('limit')) });
    return { ...page, rows: page.rows.map(toMessage) };
  }

  const disconnect = () => sockets.clients.forEach((socket) => socket.terminate());
  return {
    url: `http://127.0.0.1:${await listen(server)}`,
    seed: (id, count) => {
      for (let row = 0; row < count; row++) host.append(id, `Row ${row}`);
    },
    disconnect,
    close: () => {
      life.abort();
      disconnect();
      server.close().closeAllConnections();
    },
  };
}
