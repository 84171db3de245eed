import type { Session } from 'throughline';
import { host } from '../host.ts';
import { clearLocal, readLocal, writeLocal } from '../local.ts';
import { onSignOut } from '../sync.ts';
import { Draft } from './draft.ts';

const PREFIX = `throughline-app:draft:${host.getSnapshot().kind}:`;
const drafts = new Map<string, Draft>();

/** A draft outlives its composer, so a send still ends well after the user has moved on. */
export function draftOf(session: Session): Draft {
  let draft = drafts.get(session.id);
  if (!draft) {
    const key = PREFIX + session.id;
    draft = new Draft({
      text: readLocal(key) ?? '',
      save: (text) => drafts.has(session.id) && writeLocal(key, text),
      send: (text) => session.send(text),
    });
    drafts.set(session.id, draft);
  }
  return draft;
}

// Another tab on the same session may have written last, and a reload should bring back this one's.
addEventListener('pagehide', () => drafts.forEach((draft) => draft.saveAgain()));

onSignOut(() => {
  drafts.clear();
  clearLocal(PREFIX);
});
