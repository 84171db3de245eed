// Where the adapters of proxied Hosts put `credentials`: Bearer, Basic's password, or `?token=`.
import type { IncomingMessage } from 'node:http';
import { removeCookies } from './cookies.ts';
import type { Gate } from './gate.ts';

/**
 * Whether a request may go on to a proxied Host. Our token and cookie are taken out of it. Other
 * credentials stay, since they are that Host's own.
 */
export async function admitToProxy(request: IncomingMessage, gate?: Gate): Promise<boolean> {
  const [path = '', query] = (request.url ?? '').split(/\?(.*)/s);
  const inHeader = fromHeader(request.headers.authorization);
  const inQuery = new URLSearchParams(query).get('token') ?? undefined;
  if (gate && !(await gate.admits(request, inHeader ?? inQuery))) return false;

  removeCookies(request);
  if (gate?.isToken(inHeader)) delete request.headers.authorization;
  if (gate?.isToken(inQuery)) {
    const rest = query?.split('&').filter((pair) => !new URLSearchParams(pair).has('token'));
    request.url = rest?.length ? `${path}?${rest.join('&')}` : path;
  }
  return true;
}

function fromHeader(authorization = ''): string | undefined {
  const [, scheme, value] = /^(bearer|basic) +(.+)/i.exec(authorization) ?? [];
  if (!value || scheme?.toLowerCase() === 'bearer') return value;
  const login = Buffer.from(value, 'base64').toString();
  return login.slice(login.indexOf(':') + 1);
}
