import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import * as v from 'valibot';
import { ThroughlineError } from '../../../src/shared/errors.ts';
import { HELLO_PREFIX } from '../../../src/worker/hosts/embedded/protocol.ts';
import { SINGLE_USER } from '../../stores/schema.ts';
import { Id } from '../params.ts';
import type { HostSettings } from '../settings.ts';

/**
 * A browser sends cookies with any page's socket, so only its Origin tells another site's page
 * from ours. A program that is no browser sends none, and is judged by its token.
 */
export function isAllowedOrigin({ headers }: IncomingMessage, settings: HostSettings): boolean {
  const { origin, host } = headers;
  if (origin === undefined || settings.allowOrigins.includes(origin)) return true;
  if (origin !== `http://${host}` && origin !== `https://${host}`) return false;
  if (settings.authenticate !== SINGLE_USER) return true;
  // With nobody checked, a site could point its own name at this machine and pass as the same origin.
  const name = URL.canParse(origin) ? new URL(origin).hostname : '';
  return /(^|\.)localhost$/.test(name) || isIP(name.replace(/^\[|\]$/g, '')) > 0;
}

/** The `hello` that a handshake carries, if any, as the frame that it stands for. */
export function helloIn({ headers }: IncomingMessage): Buffer | undefined {
  const offers = headers['sec-websocket-protocol']?.split(/\s*,\s*/);
  const offer = offers?.find((one) => one.startsWith(HELLO_PREFIX))?.slice(HELLO_PREFIX.length);
  const params = Buffer.from(offer ?? '', 'base64url').toString();
  return params ? Buffer.from(`{"params":${params},"id":"hello","method":"hello"}`) : undefined;
}

/** Throws `needs-auth` if `authenticate` names nobody. */
export async function userOf(
  { authenticate }: HostSettings,
  request: IncomingMessage,
  given: string | undefined,
): Promise<string> {
  if (authenticate === SINGLE_USER) return SINGLE_USER;
  const token = given?.trim() || undefined;
  const user: unknown = await authenticate({ token, request });
  if (v.is(Id, user)) return user;
  if (user) {
    throw new TypeError('`authenticate` must give a string of 1 to 200 printable characters.');
  }
  throw new ThroughlineError(
    'needs-auth',
    token ? 'The token is wrong.' : 'This Host needs a token.',
  );
}
