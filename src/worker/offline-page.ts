// Keeps a server-rendered app's page offline, from a service worker that the bundler builds with no
// list of files in it. So the list is fetched, and a deploy is noticed at the next page load.

import { ignore } from '../shared/async.ts';
import { check, ThroughlineError } from '../shared/errors.ts';

export interface OfflinePageOptions {
  /** The URL of a page that renders in the browser, from its address and from what is stored. */
  readonly page: string;
  /** The URL of a JSON array: the URLs of the build's files, each with a content hash in its path. */
  readonly files: string;
  /** The paths at which `page` stands in when the server does not answer. */
  readonly paths: RegExp;
}

// TypeScript cannot load the DOM's types and a service worker's in one project.
interface Events {
  install: object;
  activate: object;
  fetch: { readonly request: Request; respondWith(response: Promise<Response>): void };
}
declare const self: {
  readonly registration: { readonly scope: string };
  readonly clients: { claim(): Promise<void> };
  skipWaiting(): Promise<void>;
  addEventListener<Type extends keyof Events>(
    type: Type,
    listener: (event: Events[Type] & { waitUntil(work: Promise<unknown>): void }) => void,
  ): void;
};

/** How long a page load waits for the server, since a bad link hangs more often than it fails. */
const SERVER_PATIENCE_MS = 3000;
/** A download that hangs would hold up every later one. */
const DOWNLOAD_LIMIT_MS = 120_000;
/** What a proxy or a platform answers when the app behind it is down. */
const SERVER_DOWN = [502, 503, 504];

/** Call it once, at the top of the service worker. */
export function keepPageOffline(options: OfflinePageOptions): void {
  const { page, files, paths } = options;
  check(typeof page === 'string' && typeof files === 'string', '`page` and `files` must be URLs.');
  check(paths instanceof RegExp, '`paths` must be a regular expression.');
  const cacheName = `throughline:page:${self.registration.scope}`;
  // If storage fails, the server still serves the app.
  const stored = (url: string): Promise<Response | undefined> =>
    caches.match(url, { cacheName, ignoreVary: true }).catch(() => undefined);
  const update = (): Promise<void> =>
    navigator.locks.request(cacheName, async () => store(await caches.open(cacheName), options));

  // What is stored does not depend on this script's version, so a new one need not wait.
  self.addEventListener('install', (event) =>
    event.waitUntil(update().then(() => self.skipWaiting())),
  );
  self.addEventListener('activate', (event) => event.waitUntil(self.clients.claim()));
  self.addEventListener('fetch', (event) => {
    const { request } = event;
    if (request.method !== 'GET') return;
    if (request.mode === 'navigate') {
      if (new URL(request.url).pathname.search(paths) < 0) return;
      const loading = fetch(request);
      event.respondWith(pageOrStandIn(loading, stored(page)));
      event.waitUntil(loading.then(({ ok }) => (ok ? update() : undefined), ignore));
    } else if (request.destination !== '') {
      event.respondWith(file(request, stored(withoutQuery(request.url))));
    }
  });
}

async function pageOrStandIn(
  loading: Promise<Response>,
  stored: Promise<Response | undefined>,
): Promise<Response> {
  const late = new Promise<undefined>((resolve) => setTimeout(resolve, SERVER_PATIENCE_MS));
  const response = await Promise.race([loading.catch(() => undefined), late]);
  if (response && !SERVER_DOWN.includes(response.status)) return response;
  const standIn = await stored;
  return standIn ? withoutUrl(standIn) : loading;
}

async function file(request: Request, stored: Promise<Response | undefined>): Promise<Response> {
  const copy = await stored;
  if (copy) return withoutUrl(copy);
  const response = await fetch(request);
  return request.destination.endsWith('worker') ? withoutUrl(response) : response;
}

/**
 * A response's URL replaces that of the worker which it starts, and Turbopack tells a worker its
 * chunks in the query or the fragment.
 */
function withoutUrl(response: Response): Response {
  return new Response(response.body, response);
}

/** A platform may add the deploy's id to each file's URL. */
function withoutQuery(url: string): string {
  const { origin, pathname } = new URL(url, location.href);
  return origin + pathname;
}

/** The page goes in after its files and before the old ones leave, so it can always load. */
async function store(cache: Cache, { page, files }: OfflinePageOptions): Promise<void> {
  const signal = AbortSignal.timeout(DOWNLOAD_LIMIT_MS);
  const [html, list] = await Promise.all([download(page, signal), download(files, signal)]);
  const urls: unknown = await list.json().catch(ignore);
  check(
    Array.isArray(urls) && urls.every((url) => typeof url === 'string'),
    `${files} must answer with a JSON array of URLs.`,
  );
  const wanted = new Set((urls as string[]).map(withoutQuery));
  const present = new Set((await cache.keys()).map(({ url }) => url));
  const missing = [...wanted].filter((url) => !present.has(url));
  await Promise.all(missing.map((url) => cache.add(new Request(url, { signal }))));
  await cache.put(page, html);
  wanted.add(new URL(page, location.href).href);
  await Promise.all([...present].filter((url) => !wanted.has(url)).map((url) => cache.delete(url)));
}

/** With no cookie, because whoever uses this browser next is shown the same page. */
async function download(url: string, signal: AbortSignal): Promise<Response> {
  const response = await fetch(url, { credentials: 'omit', cache: 'no-cache', signal });
  if (response.ok && !response.redirected) return response;
  const answer = response.redirected ? `a redirect to ${response.url}` : response.status;
  throw new ThroughlineError(
    'invalid',
    `${url} must be served without a login, and gave ${answer}.`,
  );
}
