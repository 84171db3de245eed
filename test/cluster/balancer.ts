import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';
import { listen } from '../support/ports.ts';

/** A TCP proxy that gives each connection to the loopback port that `pick` returns. */
export async function startBalancer(pick) {
  const open = new Set();
  const server = createServer({ noDelay: true }, (client) => {
    const node = connect({ port: pick(), host: '127.0.0.1', noDelay: true });
    open.add(client);
    pipeline(client, node, client, () => {
      open.delete(client);
      client.destroy();
      node.destroy();
    });
  });
  return {
    url: `http://127.0.0.1:${await listen(server)}`,
    async close() {
      for (const client of open) client.destroy();
      await once(server.close(), 'close');
    },
  };
}
