// A signed-in browser holds two things, and needs both. One is a random key, which the app keeps
// and puts in its addresses: `/host/~key/socket`. The other is an HttpOnly cookie, which proves that
// the token was given for that key.
//
// Browsers send a machine's cookies to all its ports, so the cookie alone would let in whoever runs
// another server there. For the same reason its name holds the port. A page cannot remove an
// HttpOnly cookie, so it signs out by forgetting the key, which works offline too.
import type { IncomingMessage } from 'node:http';
import { parse, serialize } from 'cookie';

/** The longest that browsers allow. */
const LIFE_SECONDS = 400 * 24 * 60 * 60;
/** Projects that take turns on one port each have a token, and all stay signed in. */
const PROOFS_KEPT = 8;
const OURS = /^\s*throughline-proof-\d*=/;
const KEY = /^[\w-]{16,64}$/;

const keys = new WeakMap<IncomingMessage, string>();

export function isBrowserKey(text: string): boolean {
  return KEY.test(text);
}

/** Takes the key out of a URL under `/host`, so that no Host sees it. `browserKeyOf` then has it. */
export function takeBrowserKey(request: IncomingMessage): void {
  const [, key = '', rest] = /^\/~([^/?]*)\/?(.*)/s.exec(request.url ?? '') ?? [];
  if (!isBrowserKey(key)) return;
  keys.set(request, key);
  request.url = `/${rest}`;
}

export function browserKeyOf(request: IncomingMessage): string | undefined {
  return keys.get(request);
}

/** What the request's cookie carries from sign-ins at `origin`. */
export function readProofs(request: IncomingMessage, origin: string): string[] {
  return parse(request.headers.cookie ?? '')[nameFor(origin)]?.split('.', PROOFS_KEPT) ?? [];
}

/** The `Set-Cookie` value that adds `proof` to those that this browser has for `origin`. */
export function signInCookie(request: IncomingMessage, origin: string, proof: string): string {
  const proofs = [...new Set([proof, ...readProofs(request, origin)])].slice(0, PROOFS_KEPT);
  // With no Path it covers the folder of the sign-in URL, which is `/host` under any prefix.
  return serialize(nameFor(origin), proofs.join('.'), {
    maxAge: LIFE_SECONDS,
    sameSite: 'strict',
    secure: origin.startsWith('https:'),
    httpOnly: true,
  });
}

/** Takes out those of every port: a browser also sends what other servers on this machine set. */
export function removeCookies({ headers }: IncomingMessage): void {
  const others = headers.cookie?.split(';').filter((cookie) => !OURS.test(cookie));
  if (others?.length) headers.cookie = others.join(';').trim();
  else delete headers.cookie;
}

function nameFor(origin: string): string {
  return `throughline-proof-${/:(\d+)$/.exec(origin)?.[1] ?? ''}`;
}
