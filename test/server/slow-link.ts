import { connect, createServer } from 'node:net';
import { listen } from '../support/ports.ts';

const TICK_MS = 20;

/** A loopback proxy that passes `bytesPerSecond` each way, and buffers the rest without bound. */
export async function slowLink(target, { bytesPerSecond, delayMs = 0 }) {
  const link = { bytesPerSecond };
  const sockets = new Set();

  function pass(from, to) {
    const waiting = [];
    sockets.add(from);
    from.on('data', (data) => waiting.push({ data, due: performance.now() + delayMs / 2 }));
    const timer = setInterval(() => {
      let budget = (link.bytesPerSecond * TICK_MS) / 1000;
      while (budget > 0 && waiting[0]?.due <= performance.now()) {
        const part = waiting[0].data.subarray(0, Math.min(budget, waiting[0].data.length));
        to.write(part);
        budget -= part.length;
        waiting[0].data = waiting[0].data.subarray(part.length);
        if (waiting[0].data.length === 0) waiting.shift();
      }
    }, TICK_MS);
    from.on('error', () => from.destroy());
    from.on('close', () => {
      clearInterval(timer);
      to.destroy();
    });
  }

  const server = createServer({ noDelay: true }, (client) => {
    const host = connect({ port: Number(new URL(target).port), host: '127.0.0.1', noDelay: true });
    pass(client, host);
    pass(host, client);
  });
  link.url = `http://127.0.0.1:${await listen(server)}`;
  link.close = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  return link;
}
