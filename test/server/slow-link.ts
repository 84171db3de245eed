import { connect, createServer } from 'node:net';
import { listen } from '../support/ports.ts';

const TICK_MS = 20;

/**
 * A loopback proxy that passes `bytesPerSecond` each way. As on a real link, all connections share
 * one queue in each direction, and `mostWaiting` is the most bytes that either has held.
 */
export async function slowLink(target, { bytesPerSecond, delayMs = 0 }) {
  const link = { bytesPerSecond, mostWaiting: 0 };
  const sockets = new Set();
  const [up, down] = [[], []];

  function pass(from, to, queue) {
    sockets.add(from);
    from.on('data', (data) => {
      queue.push({ to, data, due: performance.now() + delayMs / 2 });
      const waiting = queue.reduce((sum, item) => sum + item.data.length, 0);
      link.mostWaiting = Math.max(link.mostWaiting, waiting);
    });
    from.on('error', () => from.destroy());
    from.on('close', () => to.destroy());
  }

  function release(queue) {
    let budget = (link.bytesPerSecond * TICK_MS) / 1000;
    for (let item; budget > 0 && (item = queue[0])?.due <= performance.now();) {
      const part = item.data.subarray(0, Math.min(budget, item.data.length));
      item.to.write(part);
      budget -= part.length;
      item.data = item.data.subarray(part.length);
      if (item.data.length === 0) queue.shift();
    }
  }

  const timer = setInterval(() => [up, down].forEach(release), TICK_MS);
  const server = createServer({ noDelay: true }, (client) => {
    const host = connect({ port: Number(new URL(target).port), host: '127.0.0.1', noDelay: true });
    pass(client, host, up);
    pass(host, client, down);
  });
  link.url = `http://127.0.0.1:${await listen(server)}`;
  link.close = () => {
    clearInterval(timer);
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  return link;
}
