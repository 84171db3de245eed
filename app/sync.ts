import { connect, offlineShell, type Sync, ThroughlineError } from 'throughline';
import { endCookie, startCookie, takeLinkCode } from './cookie.ts';
import { host } from './host.ts';
import { readLocal, writeLocal } from './local.ts';
import { ownName } from './root.ts';
import { createStore } from './store.ts';

/** A proxied Host's own password. In memory only: a tab without it is covered by any that has it. */
let password: string | undefined;

/** Set while a sign-out is under way. If its tab closes meanwhile, the next page ends the sign-in. */
const SIGNING_OUT_KEY = ownName('throughline-app:signing-out');

/** What a sign-out has left behind. Its dialog has gone by then, so the next screen says it. */
export const signOutProblem = createStore<string | undefined>(undefined);

async function endSignIn(): Promise<void> {
  try {
    await endCookie();
    writeLocal(SIGNING_OUT_KEY, '');
  } catch {
    signOutProblem.set('This browser may still be signed in.');
  }
}

export const linkRefused = createStore(false);
export const USED_LINK =
  'That sign-in link has been used, or is from an earlier run. The server has printed a newer one.';

async function followLink(): Promise<boolean> {
  const code = takeLinkCode();
  if (readLocal(SIGNING_OUT_KEY)) await endSignIn();
  if (code === undefined) return false;
  // If the server is down, the form asks once it is back.
  const taken = await startCookie(code).catch(() => undefined);
  linkRefused.set(taken === false);
  return taken === true;
}

const linkFollowed = followLink();
// Opening the link in a tab that shows the app already does not load the page again.
addEventListener('hashchange', () => {
  // The connection's status shows how it went.
  followLink()
    .then((signedIn) => (signedIn ? sync.refresh() : undefined))
    .catch(() => {});
});

export function connectTo(kind: string): Sync {
  return connect({
    account: ownName(kind),
    params: { kind },
    // The password is this Host's, and no other kind's adapter may send it.
    credentials: () =>
      linkFollowed.then(() => (kind === host.getSnapshot().kind ? password : undefined)),
    // Bundlers find the worker only if `new URL(…)` is written inline.
    worker: ({ name }) =>
      new SharedWorker(new URL('./sync.worker.ts', import.meta.url), { type: 'module', name }),
    fallback: () => new Worker(new URL('./sync.worker.ts', import.meta.url), { type: 'module' }),
  });
}

export const sync = connectTo(host.getSnapshot().kind);

export const shell = offlineShell('sw.js');

/** Takes the server's token or sign-in link, or the password of the Host behind it. */
export async function signIn(secret: string): Promise<void> {
  linkRefused.set(false);
  const [, code] = /^https?:\S*#code=(\w+)$/.exec(secret.trim()) ?? [];
  if (await startCookie(code ?? secret)) {
    if (await connects()) return;
    throw new Error('The token is right. Now enter the Host’s own password or token.');
  }
  if (code) throw new Error(USED_LINK);
  // A space at either end is usually a slip in copying, but a password may really have one.
  for (password of new Set([secret.trim(), secret])) if (await connects()) return;
  password = undefined;
  throw new Error('That token or password is wrong.');
}

async function connects(): Promise<boolean> {
  try {
    await sync.refresh();
    return true;
  } catch (error) {
    if (error instanceof ThroughlineError && error.code === 'needs-auth') return false;
    throw error;
  }
}

export async function signOut(options: { discardUnsent?: boolean }): Promise<void> {
  writeLocal(SIGNING_OUT_KEY, 'yes');
  await sync.signOut(options).catch((error: unknown) => {
    // With this code the account is signed out all the same.
    if (error instanceof ThroughlineError && error.code === 'storage') {
      return signOutProblem.set(error.message);
    }
    writeLocal(SIGNING_OUT_KEY, '');
    throw error;
  });
  await endSignIn();
}

/** Runs in every tab, whichever of them signed out. */
export function onSignOut(forget: () => void): void {
  sync.status.subscribe(() => {
    if (sync.status.getSnapshot().tab === 'signed-out') forget();
  });
}

onSignOut(() => (password = undefined));
