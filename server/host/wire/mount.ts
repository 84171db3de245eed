import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { TLSSocket } from 'node:tls';
import { pathOf, refuseUpgrade } from '../../http/respond.ts';

export interface Routes {
  info(response: ServerResponse, request: IncomingMessage): void;
  socket(request: IncomingMessage, socket: Duplex, head: Buffer): void;
}

/**
 * Takes two paths of a server, and returns the way to give them back. Every listener hears every
 * request, and most answer whatever they do not know with an error, so these two are taken before
 * any listener hears of them, whenever it was added.
 */
export function mount(server: Server, path: string, routes: Routes): () => void {
  if (!path.startsWith('/')) throw new TypeError(`The path must start with "/", as in /host.`);
  const base = path.replace(/\/+$/, '');
  const emit = server.emit.bind(server) as (event: string, ...args: unknown[]) => boolean;
  let mounted = true;

  server.emit = ((event: string, ...args: unknown[]): boolean => {
    const [request, response, head] = args as [IncomingMessage, ServerResponse & Duplex, Buffer];
    if (mounted && event === 'request' && pathOf(request) === `${base}/info`) {
      routes.info(response, request);
    } else if (mounted && event === 'upgrade' && pathOf(request) === `${base}/socket`) {
      routes.socket(request, response, head);
    } else return emit(event, ...args);
    return true;
  }) as Server['emit'];

  // Node reports upgrades only while there is a listener, and leaves them open if none answers.
  if (!server.listeners('upgrade').includes(declineIfAlone)) listenToUpgrades(server);
  return () => void (mounted = false);
}

/**
 * Some clients offer another protocol, such as HTTP/2, with every request. Node ignores the offer
 * while nobody listens to upgrades, and our listener must not change that. Newer versions of Node
 * ask first. On older ones, `declineIfAlone` gives the server the request again.
 */
function listenToUpgrades(
  server: Server & { shouldUpgradeCallback?: (request: IncomingMessage) => boolean },
): void {
  server.on('upgrade', declineIfAlone);
  const asks = server.shouldUpgradeCallback?.bind(server);
  if (!asks) return;
  server.shouldUpgradeCallback = (request) =>
    asks(request) && (wantsSocket(request) || server.listenerCount('upgrade') > 1);
}

function wantsSocket({ headers }: IncomingMessage): boolean {
  return headers.upgrade?.toLowerCase() === 'websocket';
}

function declineIfAlone(
  this: Server,
  request: IncomingMessage,
  socket: Duplex,
  head: Buffer,
): void {
  if (this.listenerCount('upgrade') > 1) return;
  if (wantsSocket(request) || socket instanceof TLSSocket) return refuse(socket, 404);
  const headers = Object.entries(request.headersDistinct)
    .filter(([name]) => name !== 'upgrade')
    .flatMap(([name, values = []]) => values.map((value) => `${name}: ${value}\r\n`));
  const start = `${request.method} ${request.url} HTTP/${request.httpVersion}\r\n`;
  socket.unshift(Buffer.concat([Buffer.from(`${start}${headers.join('')}\r\n`, 'latin1'), head]));
  this.emit('connection', socket);
}

export function refuse(socket: Duplex, status: number): void {
  // Node leaves an upgraded socket with no listener for errors, so a reset would end the process.
  socket.on('error', () => socket.destroy());
  refuseUpgrade(socket, status);
}
