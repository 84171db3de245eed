// Requests to the app's server, and what its statuses mean.

import { abortError } from '../../../shared/async.ts';
import { ThroughlineError, type ErrorCode } from '../../../shared/errors.ts';
import { quoted, readJson } from '../../../shared/wire/http.ts';
import type { Get, Resolvable, Settings } from './options.ts';

const MAX_REASON_CHARS = 2000;

export async function resolve<T>(value: Resolvable<T> | undefined): Promise<T | undefined> {
  return typeof value === 'function' ? (value as () => T)() : value;
}

/** Later ones win, however a name is spelled. */
export function mergeHeaders(...all: (HeadersInit | undefined)[]): Record<string, string> {
  const entries = all.flatMap((headers) => {
    const isRecord = headers && !(Symbol.iterator in headers);
    return Array.from(isRecord ? Object.entries(headers) : (headers ?? []));
  });
  const given = entries.filter(([, value]) => value !== undefined && value !== null);
  return Object.fromEntries(given.map(([name, value]) => [name.toLowerCase(), value]));
}

/** Throws `offline` if no response comes, and `needs-auth` if it is a 401 or a login page. */
export async function send(settings: Settings, url: string, init: RequestInit): Promise<Response> {
  const { fetch = globalThis.fetch } = settings;
  const response = await fetch(url, init).catch(async (cause: unknown) => {
    // A redirect to a login page on another origin fails as a dead network does.
    const again = init.method === 'GET' && fetch(url, { ...init, redirect: 'manual' });
    const unfollowed = await Promise.resolve(again).catch(() => undefined);
    if (init.signal?.aborted) throw abortError(init.signal);
    if (unfollowed && unfollowed.type === 'opaqueredirect') throw sentToLogin(url);
    if (unfollowed) return unfollowed;
    throw new ThroughlineError('offline', `${quoted(url)} cannot be reached.`, { cause });
  });
  if (response.status === 401) throw new ThroughlineError('needs-auth', await reasonOf(response));
  // A login page may answer a redirected POST with a 405 that has no type at all.
  if (response.redirected && (isPage(response) || response.status === 405)) throw sentToLogin(url);
  return response;
}

/** The server's own words, as the SDK's hook shows them. An error page has none worth showing. */
export async function reasonOf(response: Response): Promise<string> {
  const text = await response.text().catch(() => '');
  const words = isPage(response) ? '' : text.trim().slice(0, MAX_REASON_CHARS);
  return words || `The server answered ${response.status}.`;
}

export function getter(settings: Settings, signal: AbortSignal, cache: RequestCache): Get {
  return async (url, { json, ...init } = {}) => {
    // The route's headers may hold a token, which no other server must see.
    const own = originOf(url) === originOf(settings.api) ? settings : undefined;
    const isJson = json !== undefined;
    const type = isJson ? { 'content-type': 'application/json' } : undefined;
    const response = await send(settings, url, {
      method: isJson ? 'POST' : 'GET',
      body: isJson ? JSON.stringify(json) : undefined,
      cache,
      credentials: await resolve(own?.credentials),
      signal,
      ...init,
      headers: mergeHeaders(await resolve(own?.headers), type, init.headers),
    });
    if (response.ok) return readJson(response);
    const { status } = response;
    throw new ThroughlineError(codeOf(status), await reasonOf(response), { cause: { status } });
  };
}

function codeOf(status: number): ErrorCode {
  if (status === 404 || status === 410) return 'gone';
  if (status === 408 || status === 429) return 'busy';
  if (status >= 502 && status <= 504) return 'offline';
  return status >= 400 && status < 500 ? 'rejected' : 'host-error';
}

function originOf(url: string): string {
  return new URL(url, globalThis.location?.href ?? 'http://localhost').origin;
}

function isPage({ headers }: Response): boolean {
  return headers.get('content-type')?.startsWith('text/html') === true;
}

function sentToLogin(url: string): ThroughlineError {
  return new ThroughlineError('needs-auth', `${quoted(url)} redirects to a login page.`);
}
