import type { IncomingHttpHeaders } from 'node:http';
import { isIP, isIPv4 } from 'node:net';
import { hostname as machineName } from 'node:os';

export interface Access {
  /** The address that the server listens on. */
  readonly bind: string;
  /** Other origins whose pages may use the Host. Their names are also accepted as the server's. */
  readonly allowOrigins: readonly string[];
}

export function isLoopback(name: string): boolean {
  if (isIPv4(name)) return name.startsWith('127.');
  return ['localhost', '::1', '[::1]'].includes(name);
}

/**
 * Says why a request is refused, if it is. The Origin check keeps other sites' pages out. The Host
 * check keeps out a site that points its own name at this machine, and so passes as the same origin.
 */
export function refusal({ host = '', origin }: IncomingHttpHeaders, access: Access): string | void {
  const name = /^([\w.-]+|\[[\da-f:.]+\])(?::\d+)?$/i.exec(host)?.[1]?.toLowerCase();
  if (!name || !isOurName(name, access)) {
    return 'This server does not answer to that name. To allow it, use --allow-origin.';
  }
  if (origin === undefined || access.allowOrigins.includes(origin)) return;
  if (![`http://${host}`, `https://${host}`].includes(origin)) {
    return 'Pages of that origin may not use this server. To allow it, use --allow-origin.';
  }
}

/** Another site's image, script or link sends no Origin, yet could reach a Host's GET routes. */
export function isBlindCrossSite(headers: IncomingHttpHeaders): boolean {
  const site = headers['sec-fetch-site'];
  return headers.origin === undefined && (site === 'cross-site' || site === 'same-site');
}

function isOurName(name: string, { bind, allowOrigins }: Access): boolean {
  if (isLoopback(name) || name.endsWith('.localhost')) return true;
  if (allowOrigins.some((origin) => new URL(origin).hostname === name)) return true;
  if (isLoopback(bind)) return false;
  // An address is not a name, so nobody can point it elsewhere.
  if (isIP(name.replace(/^\[|\]$/g, ''))) return true;
  const machine = machineName().toLowerCase();
  return [bind.toLowerCase(), machine, `${machine}.local`].includes(name);
}
