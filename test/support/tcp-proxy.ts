// Browsers' own offline switches do not touch a SharedWorker's traffic, so faults are made here.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { listen } from './ports.ts';

const DIRECTIONS = ['toHost', 'toClient'];

/** A loopback TCP proxy in front of `target`, a loopback URL. A direction is `toHost` or `toClient`. */
export async function startProxy(target) {
  const links = new Set();
  const flow = { toHost: 'pass', toClient: 'pass' };
  const bytes = { toHost: 0, toClient: 0 };
  const taps = new Set();
  let refusing = false;
  let accepted = 0;

  function forward(link, direction, chunk) {
    if (flow[direction] === 'hold') return void link.held[direction].push(chunk);
    // A stream that has lost bytes cannot go on, so the loss lasts for that connection.
    if (flow[direction] === 'drop') link.lossy[direction] = true;
    if (link.lossy[direction]) return;
    if (!chunk) return void link[direction].end();
    bytes[direction] += chunk.length;
    link[direction].write(chunk);
  }

  function destroy(link) {
    links.delete(link);
    for (const direction of DIRECTIONS) link[direction].destroy();
  }

  const server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
    if (refusing) return void client.destroy();
    const port = Number(new URL(target).port);
    const host = connect({ port, host: '127.0.0.1', noDelay: true, allowHalfOpen: true });
    const held = { toHost: [], toClient: [] };
    const link = { toHost: host, toClient: client, held, lossy: {}, stream: undefined };
    links.add(link);
    accepted++;
    for (const [source, direction] of [
      [client, 'toHost'],
      [host, 'toClient'],
    ]) {
      source.on('data', (chunk) => {
        if (direction === 'toHost') link.request = requestLine(chunk) ?? link.request;
        else if (opensStream(chunk)) link.stream = link.request;
        for (const tap of taps) tap(direction, chunk);
        forward(link, direction, chunk);
      });
      source.on('end', () => forward(link, direction, null));
      source.on('error', () => destroy(link));
    }
    client.on('close', () => {
      links.delete(link);
      host.destroySoon();
    });
  });
  const port = await listen(server);

  function set(direction, mode) {
    flow[direction] = mode;
    for (const link of links) {
      for (const chunk of link.held[direction].splice(0)) forward(link, direction, chunk);
    }
  }

  const proxy = {
    port,
    url: `http://127.0.0.1:${port}`,
    /** Bytes passed on so far, by direction. */
    bytes,
    /** Connections that are open now, idle HTTP ones included. */
    open: () => links.size,
    /** Connections taken since the start. */
    accepted: () => accepted,
    /** The request line of each open WebSocket and event stream. */
    streams: () => [...links].flatMap((link) => link.stream ?? []),
    /** Ends every open connection. New ones are taken. */
    cut() {
      for (const link of links) destroy(link);
    },
    /** Ends every open connection, and every new one at once. */
    down() {
      refusing = true;
      proxy.cut();
    },
    /** Connections stay open, and nothing passes. Those that lost bytes stay silent after `up`. */
    blackHole() {
      for (const direction of DIRECTIONS) set(direction, 'drop');
    },
    drop: (direction) => set(direction, 'drop'),
    /** Keeps what is sent in one direction until `up`. */
    hold: (direction) => set(direction, 'hold'),
    up() {
      refusing = false;
      for (const direction of DIRECTIONS) set(direction, 'pass');
    },
    /** Calls `tap(direction, chunk)` before each chunk is passed on. Returns a way to stop. */
    tap(tap) {
      taps.add(tap);
      return () => void taps.delete(tap);
    },
    /** Calls back just before `text`, of 12 bytes or more, goes to the Host. Returns a way to stop. */
    onSend(text, callback, { once: onlyOnce = false } = {}) {
      const wanted = unmasked(Buffer.from(text));
      const stop = proxy.tap((direction, chunk) => {
        if (direction !== 'toHost') return;
        const sent = unmasked(chunk);
        for (let at = sent.indexOf(wanted); at >= 0; at = sent.indexOf(wanted, at + 1)) {
          callback();
          if (onlyOnce) return stop();
        }
      });
      return stop;
    },
    async close() {
      proxy.down();
      await once(server.close(), 'close');
    },
  };
  return proxy;
}

function requestLine(chunk) {
  return /^([A-Z]+ \S+) HTTP\/1\.1\r\n/.exec(chunk.toString('latin1', 0, 4096))?.[1];
}

function opensStream(chunk) {
  const head = chunk.toString('latin1', 0, 4096);
  return /^HTTP\/1\.1 (101 |200 [^]*?content-type: text\/event-stream)/i.test(head);
}

/** A WebSocket client XORs what it sends with four bytes, which cancel out four bytes apart. */
function unmasked(bytes) {
  return Buffer.from(bytes.subarray(4).map((byte, index) => byte ^ bytes[index]));
}
