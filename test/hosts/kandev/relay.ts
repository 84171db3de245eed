import { createServer } from 'node:http';
import { createProxyServer } from 'httpxy';
import { WebSocket, WebSocketServer } from 'ws';
import { listen } from '../../support/ports.ts';

/** Stands in front of Kandev, and passes on only those of its frames for which `keep` holds. */
export async function startRelay(target, keep) {
  const proxy = createProxyServer({ target });
  const server = createServer((request, response) => {
    proxy.web(request, response).catch(() => response.destroy());
  });
  const sockets = new WebSocketServer({ noServer: true });
  server.on('upgrade', (request, socket, head) => {
    const host = new WebSocket(target + request.url);
    host.on('error', () => socket.destroy());
    host.on('open', () => {
      sockets.handleUpgrade(request, socket, head, (client) => {
        client.on('message', (data: Buffer) => host.send(String(data)));
        host.on('message', (data: Buffer) => keep(String(data)) && client.send(String(data)));
        client.on('close', () => host.terminate());
        host.on('close', () => client.terminate());
      });
    });
  });
  const port = await listen(server);
  return {
    url: `http://127.0.0.1:${port}`,
    close() {
      for (const client of sockets.clients) client.terminate();
      server.close().closeAllConnections();
    },
  };
}
