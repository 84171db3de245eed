import { ServerResponse, type IncomingMessage } from 'node:http';
import { createProxyServer } from 'httpxy';
import { ignore } from '../../src/shared/async.ts';
import { UPSTREAM_HEADER } from '../../src/shared/wire/pinned-host.ts';
import { forwardOnce } from './forward-once.ts';
import { refuseUpgrade, sendText } from './respond.ts';
import type { Backend } from './server.ts';

/** Carries HTTP, event streams and WebSockets to another Host. */
export function proxyTo(kind: string, url: string): Backend {
  const target = new URL(url);
  const proxy = createProxyServer({ target, changeOrigin: true, upgradeTimeout: 30_000 });
  const once = forwardOnce(url, clean);
  const upgraded = new WeakSet<object>();

  /**
   * Makes a request look as if it came from the Host's own page, so that it passes the Host's
   * origin check. This server has checked the real origin already.
   */
  function asOwnPage(request: IncomingMessage): IncomingMessage {
    if (request.headers.origin) request.headers.origin = target.origin;
    delete request.headers['sec-fetch-site'];
    delete request.headers.referer;
    return request;
  }

  proxy.on('proxyRes', (answer, _request, response) => {
    clean(answer);
    // An event stream may be silent for long, and its client waits for the headers.
    response.once('pipe', () => response.flushHeaders());
  });
  proxy.on('proxyReqWs', (outgoing, _request, socket) => {
    outgoing.on('response', clean);
    outgoing.on('upgrade', (_answer, upstream) => {
      upgraded.add(socket);
      if (socket.destroyed) upstream.destroy();
      socket.on('close', () => upstream.destroySoon());
      upstream.on('close', () => socket.destroySoon());
    });
  });
  proxy.on('error', (_error, _request, client) => {
    if (client instanceof ServerResponse && !client.headersSent) {
      sendText(client, 502, `The Host at ${target.origin} cannot be reached.`);
    } else if (client && !(client instanceof ServerResponse) && !upgraded.has(client)) {
      refuseUpgrade(client, 502);
    } else {
      client?.destroy();
    }
  });

  return {
    about: { kind },
    request(request, response) {
      response.setHeader(UPSTREAM_HEADER, url);
      // A page that was connected through an earlier command on this port still makes calls.
      if ((request.headers[UPSTREAM_HEADER] ?? url) !== url) {
        return sendText(response, 412, 'This server is now in front of another Host.');
      }
      delete request.headers[UPSTREAM_HEADER];
      asOwnPage(request);
      // Here and for upgrades, a rejection means that the client's own connection has broken. The
      // `error` listener above answers it when the Host fails.
      if (request.method === 'POST' && request.headers['idempotency-key']) once(request, response);
      else proxy.web(request, response).catch(ignore);
    },
    upgrade: (request, socket, head) =>
      void proxy.ws(asOwnPage(request), socket, {}, head).catch(ignore),
  };
}

function clean({ headers }: Pick<IncomingMessage, 'headers'>): void {
  // The app asks for credentials itself. With this header the browser would raise its own dialog.
  delete headers['www-authenticate'];
  delete headers[UPSTREAM_HEADER];
  for (const name of Object.keys(headers)) {
    if (name.startsWith('access-control-')) delete headers[name];
  }
  // A Host can serve files that an agent wrote. They must not run with the app's origin.
  headers['content-security-policy'] = "sandbox; default-src 'none'";
}
