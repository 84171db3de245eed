// Whose drafts and reading places this tab shows. One address can serve several Hosts, or several
// users, in turn.
import { host } from './host.ts';
import { clearLocal, readLocal, writeLocal } from './local.ts';
import { ownName } from './root.ts';
import { createStore } from './store.ts';
import { onSignOut, sync } from './sync.ts';

const { kind } = host.getSnapshot();

/** Every key under this is the user's, for any kind of Host, and goes when they sign out. */
export const USER_KEYS = `${ownName('throughline-app:user')} `;
/** Where version 0.1 put drafts. */
const OLD_DRAFT_KEYS = `${ownName('throughline-app:draft')}:`;

const FIRST_KEY = `${USER_KEYS}${kind} first`;
const LAST_KEY = `${USER_KEYS}${kind} last`;
const LAST_OF_ANY_KIND_KEY = `${USER_KEYS}last`;
const NOTICE_KEY = `${USER_KEYS}notice`;

export interface KeyScope {
  /** The start of every key of one identity. */
  readonly keys: string;
  readonly oldDraftKeys?: string;
}

let first = readLocal(FIRST_KEY);

/** What was written before any identity was known belongs to the first, so those two share a scope. */
function scopeOf(identity: string | undefined): KeyScope {
  return identity === undefined || identity === first
    ? { keys: `${USER_KEYS}${kind} "" `, oldDraftKeys: `${OLD_DRAFT_KEYS}${kind}:` }
    : { keys: `${USER_KEYS}${kind} ${JSON.stringify(identity)} ` };
}

/** Until the worker has answered, the last identity seen is the one that shows. */
export const scope = createStore(scopeOf(readLocal(LAST_KEY)));

/** True from when another Host or user has answered until the user dismisses it, in any tab. */
export const identityChanged = createStore(readLocal(NOTICE_KEY) !== undefined);

export function setIdentityChanged(changed: boolean): void {
  writeLocal(NOTICE_KEY, changed ? 'yes' : '');
  identityChanged.set(changed);
}

function meet(identity: string): void {
  first ??= readLocal(FIRST_KEY) ?? identity;
  writeLocal(FIRST_KEY, first);
  writeLocal(LAST_KEY, identity);
  const next = scopeOf(identity);
  if (next.keys !== scope.getSnapshot().keys) scope.set(next);

  const whom = `${kind} ${identity}`;
  if ((readLocal(LAST_OF_ANY_KIND_KEY) ?? whom) !== whom) setIdentityChanged(true);
  writeLocal(LAST_OF_ANY_KIND_KEY, whom);
}

let met: string | undefined;
sync.status.subscribe(() => {
  const { identity, tab } = sync.status.getSnapshot();
  if (tab === 'attached' && identity !== undefined && identity !== met) meet((met = identity));
});

addEventListener('storage', ({ key, newValue }) => {
  if (key === NOTICE_KEY) identityChanged.set(newValue !== null);
});

onSignOut(() => {
  clearLocal(USER_KEYS);
  clearLocal(OLD_DRAFT_KEYS);
});
