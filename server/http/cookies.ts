// A signed-in browser holds two cookies, and needs both. One is a random name for the browser. The
// other is HttpOnly, and proves that the token was given under that name. A page cannot remove an
// HttpOnly cookie, so it signs out by removing the name, which works offline too.
//
// Browsers share cookies between the ports of a machine, so each cookie's name holds the port.
import { randomBytes } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { parse, serialize } from 'cookie';

/** The longest that browsers allow. */
const LIFE_SECONDS = 400 * 24 * 60 * 60;
/** Projects that take turns on one port each have a token, and all stay signed in. */
const PROOFS_KEPT = 8;
const OURS = /^\s*throughline-(browser|proof)-\d*=/;

export interface SignInCookies {
  readonly browser: string;
  readonly proofs: readonly string[];
}

/** What the request carries from a sign-in at `origin`. */
export function readCookies(request: IncomingMessage, origin: string): SignInCookies | undefined {
  const port = portOf(origin);
  const cookies = parse(request.headers.cookie ?? '');
  const browser = cookies[`throughline-browser-${port}`];
  const proofs = cookies[`throughline-proof-${port}`]?.split('.', PROOFS_KEPT);
  return browser && proofs ? { browser, proofs } : undefined;
}

/** The `Set-Cookie` values that sign this browser in at `origin`. */
export function signInCookies(
  request: IncomingMessage,
  origin: string,
  prove: (browser: string) => string,
): string[] {
  const port = portOf(origin);
  const held = readCookies(request, origin);
  const browser = held?.browser ?? randomBytes(16).toString('base64url');
  const proofs = [...new Set([prove(browser), ...(held?.proofs ?? [])])].slice(0, PROOFS_KEPT);
  // With no Path they cover the folder of the sign-in URL, which is `/host` under any prefix.
  const secure = origin.startsWith('https:');
  const attributes = { maxAge: LIFE_SECONDS, sameSite: 'strict', secure } as const;
  return [
    serialize(`throughline-browser-${port}`, browser, attributes),
    serialize(`throughline-proof-${port}`, proofs.join('.'), { ...attributes, httpOnly: true }),
  ];
}

/** Takes out those of every port: a browser also sends what other servers on this machine set. */
export function removeCookies({ headers }: IncomingMessage): void {
  const others = headers.cookie?.split(';').filter((cookie) => !OURS.test(cookie));
  if (others?.length) headers.cookie = others.join(';').trim();
  else delete headers.cookie;
}

function portOf(origin: string): string {
  return /:(\d+)$/.exec(origin)?.[1] ?? '';
}
