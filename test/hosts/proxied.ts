import { createServer } from 'node:http';
import { proxyTo } from '../../server/http/proxy.ts';
import { listen } from '../support/ports.ts';

/** The command's proxy alone. `serve` points it elsewhere, as a new command on its port would. */
export async function startCommandProxy(kind, upstream) {
  let backend = proxyTo(kind, upstream);
  const server = createServer((request, response) => backend.request(request, response));
  server.on('upgrade', (request, socket, head) => {
    socket.on('error', () => socket.destroy());
    backend.upgrade(request, socket, head);
  });
  return {
    url: `http://127.0.0.1:${await listen(server)}`,
    serve: (other) => void (backend = proxyTo(kind, other)),
    close: () => server.close().closeAllConnections(),
  };
}
