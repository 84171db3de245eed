// Whose drafts and reading places this tab shows.
import { host } from './host.ts';
import { clearLocal } from './local.ts';
import { ownName } from './root.ts';
import { createStore } from './store.ts';
import { onSignOut } from './sync.ts';

const { kind } = host.getSnapshot();

/** Every key under this is the user's, for any kind of Host, and goes when they sign out. */
export const USER_KEYS = `${ownName('throughline-app:user')} `;
/** Where version 0.1 put drafts. */
const OLD_DRAFT_KEYS = `${ownName('throughline-app:draft')}:`;

export interface Scope {
  /** The start of every key of one identity. */
  readonly keys: string;
  readonly oldDraftKeys?: string;
}

export const scope = createStore<Scope>({
  keys: `${USER_KEYS}${kind} "" `,
  oldDraftKeys: `${OLD_DRAFT_KEYS}${kind}:`,
});

onSignOut(() => {
  clearLocal(USER_KEYS);
  clearLocal(OLD_DRAFT_KEYS);
});
