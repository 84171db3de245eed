import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';

/** Listens on loopback, and resolves the port. */
export async function listen(server, port = 0) {
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return server.address().port;
}

/**
 * A port for a server that starts later, or restarts. It is below those that the system hands out,
 * so no other test's socket takes it meanwhile.
 */
export async function freePort() {
  const server = createServer();
  try {
    const port = await listen(server, randomInt(20_000, 32_000));
    await once(server.close(), 'close');
    return port;
  } catch (error) {
    if (error.code !== 'EADDRINUSE') throw error;
    return freePort();
  }
}

/** Where a real Host's attempts to reach outside are pointed. It refuses them all. */
export async function startSink() {
  const server = createServer((socket) => socket.destroy());
  const port = await listen(server);
  return { port, url: `http://127.0.0.1:${port}`, close: () => void server.close() };
}
