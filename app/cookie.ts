// The server exchanges its token for cookies, which server/http/cookies.ts describes.
import { root } from './root.ts';

/** The token of a sign-in link, which this takes out of the address bar and the tab's history. */
export function takeLinkToken(): string | undefined {
  const token = new URLSearchParams(location.hash.slice(1)).get('token');
  if (token === null) return undefined;
  history.replaceState(history.state, '', location.pathname + location.search);
  return token;
}

/** Resolves whether the server took it for its token. */
export async function startCookie(token: string): Promise<boolean> {
  const response = await fetch('host/sign-in', { method: 'POST', body: token }).catch((cause) => {
    throw new Error('The server cannot be reached.', { cause });
  });
  return response.status === 204;
}

export function endCookie(): void {
  document.cookie = `throughline-browser-${location.port}=; Path=${root.pathname}host; Max-Age=0`;
}
