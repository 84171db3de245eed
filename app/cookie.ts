// The server exchanges its token for a cookie, which server/http/cookies.ts describes.
import { forgetBrowserKey, keepBrowserKey } from './browser-key.ts';
import { root } from './root.ts';
import { createStore } from './store.ts';

const HOST_URL = new URL('host', root);

export const cannotKeepSignIn = createStore(false);

/** The code of a sign-in link, which this takes out of the address bar. */
export function takeLinkCode(): string | undefined {
  const code = new URLSearchParams(location.hash.slice(1)).get('code');
  if (code === null) return undefined;
  history.replaceState(history.state, '', location.pathname + location.search);
  return code;
}

/** Resolves whether the server took it for its token, or for its link's code. */
export async function startCookie(secret: string): Promise<boolean> {
  const key = await keepBrowserKey(HOST_URL);
  cannotKeepSignIn.set(key === undefined);
  if (key === undefined) return false;
  const request = { method: 'POST', body: secret };
  const response = await fetch(`host/sign-in?key=${key}`, request).catch((cause) => {
    throw new Error('The server cannot be reached.', { cause });
  });
  return response.status === 204;
}

export function endCookie(): Promise<void> {
  return forgetBrowserKey(HOST_URL);
}
