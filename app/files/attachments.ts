// The bytes of the files in drafts. A draft itself, in localStorage, only names them.
import { type IDBPDatabase, openDB } from 'idb';
import { size } from '../format.ts';
import { ownName } from '../root.ts';

export interface AttachedFile {
  readonly id: string;
  readonly name: string;
  readonly mediaType: string;
  readonly size: number;
}

// The limits of `send`, met here so that a file is refused before it is copied.
const MAX_BYTES = 25 * 1024 ** 2;
const MAX_FILES = 20;

const STORE = 'files';

let database: Promise<IDBPDatabase> | undefined;
const open = (): Promise<IDBPDatabase> =>
  (database ??= openDB(ownName('throughline-app:attachments'), 1, {
    upgrade: (created) => void created.createObjectStore(STORE),
    terminated: () => (database = undefined),
  }));

/** Files that are not on disk yet, or could not be put there. */
const inMemory = new Map<string, Promise<Blob>>();

/** Why `added` cannot join a prompt that has `attached` files, if it cannot. */
export function whyNot(added: readonly File[], attached: number): string | undefined {
  const large = added.find((file) => file.size > MAX_BYTES);
  if (large) return `“${large.name}” is larger than the ${size(MAX_BYTES)} that a file may have.`;
  return attached + added.length > MAX_FILES
    ? `A prompt takes ${MAX_FILES} files at most.`
    : undefined;
}

export function keepAttachment(
  file: File,
  onUnreadable: (file: AttachedFile) => void,
): AttachedFile {
  const id = crypto.getRandomValues(new Uint32Array(2)).join('_');
  const attached = { id, name: file.name, mediaType: file.type, size: file.size };
  // A File only points at the disk, where it may change, or turn out to be a folder.
  const copy = file.arrayBuffer().then((bytes) => new Blob([bytes], { type: file.type }));
  inMemory.set(id, copy);
  copy.catch(() => onUnreadable(attached));
  Promise.all([open(), copy])
    .then(([files, blob]) => files.put(STORE, blob, id))
    // It can still be sent from memory, and after a reload `readAttachment` says that it is lost.
    .then(
      () => inMemory.delete(id),
      () => {},
    );
  return attached;
}

export async function readAttachment({ id, name }: AttachedFile): Promise<Blob> {
  const blob: Blob | undefined = await (inMemory.get(id) ?? (await open()).get(STORE, id));
  if (!blob) throw new Error(`“${name}” is no longer stored. Remove it, and attach it again.`);
  return blob;
}

/** Deletes the files that no draft names. */
export async function pruneAttachments(isNamed: (id: string) => boolean): Promise<void> {
  const files = await open();
  for (const id of (await files.getAllKeys(STORE)) as string[]) {
    if (!isNamed(id)) await files.delete(STORE, id);
  }
}
