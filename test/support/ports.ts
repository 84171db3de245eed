import { once } from 'node:events';
import { createServer } from 'node:net';

/** Listens on loopback, and resolves the port. */
export async function listen(server, port = 0) {
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return server.address().port;
}

export async function freePort() {
  const server = createServer();
  const port = await listen(server);
  await once(server.close(), 'close');
  return port;
}

/** Where a real Host's attempts to reach outside are pointed. It refuses them all. */
export async function startSink() {
  const server = createServer((socket) => socket.destroy());
  const port = await listen(server);
  return { port, url: `http://127.0.0.1:${port}`, close: () => void server.close() };
}
