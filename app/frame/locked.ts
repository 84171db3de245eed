// Whether the sign-in form has the screen: from a refusal, through reloads, until the Host answers or
// is known to be out of reach.
import { readLocal, writeLocal } from '../local.ts';
import { ownName } from '../root.ts';
import { createStore } from '../store.ts';
import { sync } from '../sync.ts';

const REFUSED_KEY = ownName('throughline-app:refused');

export const locked = createStore(readLocal(REFUSED_KEY) !== undefined);

sync.status.subscribe(() => {
  const { connection, tab } = sync.status.getSnapshot();
  if (connection === 'needs-auth' || connection === 'online' || tab === 'signed-out') {
    writeLocal(REFUSED_KEY, connection === 'needs-auth' ? 'yes' : '');
    locked.set(connection === 'needs-auth');
  } else if (connection === 'offline') {
    // Someone with the cursor in the form is about to type the token.
    const inUse = document.activeElement?.closest('.sign-in-screen form');
    if (!inUse || tab === 'outdated') locked.set(false);
  }
});
