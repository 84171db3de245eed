// The server exchanges its token for cookies, which server/http/cookies.ts describes.
import { root } from './root.ts';

/** The code of a sign-in link, which this takes out of the address bar. */
export function takeLinkCode(): string | undefined {
  const code = new URLSearchParams(location.hash.slice(1)).get('code');
  if (code === null) return undefined;
  history.replaceState(history.state, '', location.pathname + location.search);
  return code;
}

/** Resolves whether the server took it for its token, or for its link's code. */
export async function startCookie(secret: string): Promise<boolean> {
  const response = await fetch('host/sign-in', { method: 'POST', body: secret }).catch((cause) => {
    throw new Error('The server cannot be reached.', { cause });
  });
  return response.status === 204;
}

export function endCookie(): void {
  document.cookie = `throughline-browser-${location.port}=; Path=${root.pathname}host; Max-Age=0`;
}
