import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { isIPv6, type AddressInfo, type Socket } from 'node:net';
import { appHandler } from './app.ts';
import { takeBrowserKey } from './cookies.ts';
import { admitToProxy } from './credentials.ts';
import type { Gate } from './gate.ts';
import { isBlindCrossSite, refusal, type Access } from './guard.ts';
import { pathOf, refuseUpgrade, sendJson, sendText } from './respond.ts';
import { signIn } from './sign-in.ts';

/** What is served under `/host`. It sees URLs without that prefix. */
export interface Backend {
  readonly about: { readonly kind: string; readonly agent?: string };
  /** Called once the port is bound, so that a server that cannot start begins no work. */
  start?(): void;
  request(request: IncomingMessage, response: ServerResponse): void;
  upgrade(request: IncomingMessage, socket: Socket, head: Buffer): void;
  close?(): void | Promise<void>;
}

export interface ServerOptions extends Access {
  readonly port: number;
  readonly appFolder: string;
  readonly backend: Backend;
  /** Absent when the server has no token. */
  readonly gate?: Gate;
}

export interface Server {
  readonly url: string;
  /** Also closes the backend. */
  close(): Promise<void>;
}

export async function startServer(options: ServerOptions): Promise<Server> {
  const { backend, bind, gate } = options;
  const app = appHandler(options.appFolder, backend.about.kind);
  const sockets = new Set<Socket>();

  const server = createServer({ keepAlive: true, keepAliveInitialDelay: 60_000 });
  server.on('connection', (socket) => {
    sockets.add(socket);
    socket.on('close', () => sockets.delete(socket));
  });

  /** The embedded Host asks the gate itself, since its clients give the token inside the socket. */
  const admits = async (request: IncomingMessage): Promise<boolean> =>
    backend.about.kind === 'embedded' || admitToProxy(request, gate);

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    response.setHeader('x-content-type-options', 'nosniff');
    // The app's files are served whatever the origin, so that it can say why the Host refuses it.
    const ofApp = !/^\/host(\/|(\.json)?(\?|$))/.test(request.url ?? '');
    const reason = refusal(ofApp ? { host: request.headers.host } : request.headers, options);
    if (reason) return sendText(response, 403, reason);
    if (ofApp) return app(request, response);
    if (shareAcrossOrigins(request, response)) return;
    if (!stripPrefix(request)) return sendJson(response, backend.about);
    if (isBlindCrossSite(request.headers)) return sendText(response, 403, 'Not from other sites.');
    if (pathOf(request) === '/sign-in') return signIn(request, response, gate);
    if (await admits(request)) backend.request(request, response);
    else sendText(response, 401, 'This server needs its token.');
  }

  async function upgrade(request: IncomingMessage, socket: Socket, head: Buffer): Promise<void> {
    if (refusal(request.headers, options)) refuseUpgrade(socket, 403);
    else if (!stripPrefix(request)) refuseUpgrade(socket, 404);
    else if (await admits(request)) backend.upgrade(request, socket, head);
    else refuseUpgrade(socket, 401);
  }

  // These fail when a client hangs up in mid-request, and then there is nobody to tell.
  server.on('request', (request, response) => {
    answer(request, response).catch(() => response.destroy());
  });
  server.on('upgrade', (request, socket: Socket, head) => {
    socket.on('error', () => socket.destroy());
    upgrade(request, socket, head).catch(() => socket.destroy());
  });

  try {
    await once(server.listen(options.port, bind), 'listening');
  } catch (cause) {
    await backend.close?.();
    throw new Error(listenProblem(cause as NodeJS.ErrnoException, options), { cause });
  }
  backend.start?.();

  const name = bind === '0.0.0.0' || bind === '::' ? 'localhost' : bind;
  return {
    url: `http://${isIPv6(name) ? `[${name}]` : name}:${(server.address() as AddressInfo).port}`,
    async close() {
      const closed = once(server.close(), 'close');
      for (const socket of sockets) socket.destroy();
      await backend.close?.();
      await closed;
    },
  };
}

function stripPrefix(request: IncomingMessage): boolean {
  const rest = /^\/host(?:\/|(?=\?)|$)(.*)/.exec(request.url ?? '')?.[1];
  if (rest === undefined) return false;
  request.url = `/${rest}`;
  takeBrowserKey(request);
  return true;
}

/** CORS, for an origin that has passed the guard. Returns whether it answered a preflight. */
function shareAcrossOrigins(request: IncomingMessage, response: ServerResponse): boolean {
  const { origin, 'access-control-request-method': method } = request.headers;
  if (!origin) return false;
  response.setHeader('access-control-allow-origin', origin);
  response.setHeader('access-control-expose-headers', '*');
  if (request.method !== 'OPTIONS' || !method) return false;
  response.writeHead(204, {
    'access-control-allow-methods': method,
    'access-control-allow-headers': request.headers['access-control-request-headers'] ?? '',
    'access-control-max-age': '600',
  });
  response.end();
  return true;
}

function listenProblem(error: NodeJS.ErrnoException, { port, bind }: ServerOptions): string {
  switch (error.code) {
    case 'EADDRINUSE':
      return `Port ${port} is in use. Choose another with --port.`;
    case 'EACCES':
      return `You may not listen on port ${port}. Choose another with --port.`;
    case 'EADDRNOTAVAIL':
    case 'ENOTFOUND':
      return `--host ${bind} is not an address of this machine.`;
    default:
      return `Cannot listen on ${bind}, port ${port}: ${error.message}`;
  }
}
