import type { Session, SessionSnapshot } from 'throughline';
import { pruneAttachments, readAttachment } from '../files/attachments.ts';
import { scope, USER_KEYS } from '../identity.ts';
import { localKeys, readLocal, writeLocal } from '../local.ts';
import { settled } from '../settled.ts';
import { onSignOut, sync } from '../sync.ts';
import type { Content } from './content.ts';
import { ComposerDraft } from './draft.ts';
import { hasArrived, type Sending, toSending } from './sending.ts';
import { Shelf } from './shelf.ts';

const drafts = new Map<string, ComposerDraft>();

/** A draft outlives its composer, so a send still ends well after the user has moved on. */
export function draftOf(session: Session): ComposerDraft {
  const { keys, oldDraftKeys } = scope.getSnapshot();
  const prefix = keys + JSON.stringify(session.id);
  let draft = drafts.get(prefix);
  if (!draft) {
    const shelf = new Shelf(prefix);
    // A send that signing out cuts short would put its text back.
    onSignOut(() => shelf.close());
    if (oldDraftKeys) adopt(oldDraftKeys + session.id, shelf);
    draft = new ComposerDraft(shelf, {
      describe: (content) => toSending(content, session.getSnapshot()),
      send: (content) => send(session, content),
      confirm: (sending) => confirm(session, sending),
    });
    drafts.set(prefix, draft);
  }
  return draft;
}

function adopt(oldKey: string, shelf: Shelf): void {
  const text = readLocal(oldKey);
  if (text && shelf.save({ text, files: [] })) writeLocal(oldKey, '');
}

async function send(session: Session, { text, files }: Content): Promise<void> {
  const parts = await Promise.all(
    files.map(async (file) => ({
      type: 'file' as const,
      name: file.name,
      data: await readAttachment(file),
    })),
  );
  await session.send(text.trim() ? [{ type: 'text', text }, ...parts] : parts);
  // After the draft has let go of them.
  if (files.length > 0) setTimeout(prune);
}

/** Deletes the files that no draft names any more. */
export function prune(): void {
  const isNamed = (id: string): boolean =>
    localKeys(USER_KEYS).some((key) => readLocal(key)?.includes(id));
  // What stays is found by the next call.
  pruneAttachments(isNamed).catch(() => {});
}
onSignOut(prune);

async function confirm(session: Session, sending: Sending): Promise<boolean> {
  const arrived = (snapshot: SessionSnapshot): boolean => hasArrived(sending, snapshot);
  return arrived(await settled(sync, session, arrived));
}

// A page in the back/forward cache hears no storage events.
for (const type of ['storage', 'pageshow']) {
  addEventListener(type, () => drafts.forEach((draft) => draft.reread()));
}
