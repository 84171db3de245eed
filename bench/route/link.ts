import { connect, createServer } from 'node:net';
import { listen } from '../../test/support/ports.ts';

export const ROUND_TRIP_MS = 400;

/**
 * A TCP proxy that delays every byte. A new connection costs nothing, as a new request costs none
 * on HTTP/2, so opening a WebSocket is one round trip.
 */
export async function slowLink(port) {
  const clients = new Set();
  const later = (action) => setTimeout(() => action(), ROUND_TRIP_MS / 2);
  const server = createServer({ noDelay: true }, (client) => {
    if (link.isDown) return void client.destroy();
    const host = connect({ port, host: '127.0.0.1', noDelay: true });
    clients.add(client.on('close', () => clients.delete(client)));
    host.on('data', (chunk) => (link.bytesDown += chunk.length));
    for (const [from, to] of [
      [client, host],
      [host, client],
    ]) {
      from.on('data', (chunk) => later(() => to.write(chunk)));
      from.on('close', () => later(() => to.end()));
      from.on('error', () => to.destroy());
    }
  });
  const link = {
    url: `http://127.0.0.1:${await listen(server)}/`,
    bytesDown: 0,
    isDown: false,
    cut() {
      link.isDown = true;
      for (const client of clients) client.destroy();
    },
    close() {
      link.cut();
      server.close();
    },
  };
  return link;
}
