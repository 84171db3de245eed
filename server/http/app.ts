import { readFile } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { extname, join } from 'node:path';
import sirv from 'sirv';
import { pathOf, sendText } from './respond.ts';

/** Serves the built app, whose page is told which kind of Host is behind `/host`. */
export function appHandler(
  folder: string,
  kind: string,
): (request: IncomingMessage, response: ServerResponse) => void {
  // `dev` reads the folder on each request, so that a new build is served without a restart.
  const files = sirv(folder, { dev: true, etag: true, extensions: [] });

  function sendPage(response: ServerResponse): void {
    readFile(join(folder, 'index.html'), 'utf8').then(
      (html) => {
        response.setHeader('content-type', 'text/html; charset=utf-8');
        response.end(html.replace(/(name="throughline-host"\s+content=")[^"]*/, `$1${kind}`));
      },
      () => sendText(response, 404, 'The app is not built. Run: npm run build'),
    );
  }

  return (request, response) => {
    if (request.method !== 'GET' && request.method !== 'HEAD') {
      response.setHeader('allow', 'GET, HEAD');
      return sendText(response, 405, 'Method not allowed.');
    }
    const path = pathOf(request);
    const hashed = path.startsWith('/assets/');
    response.setHeader('cache-control', hashed ? 'max-age=31536000, immutable' : 'no-cache');
    // A worker obeys the policy that comes with its own script, so every file carries it.
    response.setHeader('content-security-policy', policy(request.headers.host));
    if (path === '/index.html') return sendPage(response);
    if (path.startsWith('/s/')) return redirectToRoot(response, path, `?s=${path.split('/')[2]}`);
    // Nothing here is large enough for ranges, and sirv throws on a backward one.
    delete request.headers.range;
    files(request, response, () => {
      // A missing script must not be answered with the page, which a cache would then keep.
      if (hashed || extname(path)) sendText(response, 404, 'Not found.');
      else if (path === '/') sendPage(response);
      else redirectToRoot(response, path, '');
    });
  };
}

/** The page's URLs are relative, and so is this one: a proxy in front may have added a prefix. */
function redirectToRoot(response: ServerResponse, path: string, query: string): void {
  const depth = path.split('/').length - 2;
  response.writeHead(302, { location: `./${'../'.repeat(depth)}${query}` }).end();
}

function policy(host = ''): string {
  // WebKit has not always counted a WebSocket as 'self'. A policy cannot name an IPv6 address.
  const sockets = host.startsWith('[') ? '' : ` ws://${host} wss://${host}`;
  return [
    "default-src 'self'",
    `connect-src 'self'${sockets}`,
    "img-src 'self' data: blob:",
    "object-src 'none'",
    "base-uri 'none'",
    "form-action 'self'",
    "frame-ancestors 'self'",
  ].join('; ');
}
