// Turns the arguments of the SDK's `sendMessage` into a message, and a message into a prompt.

import type { FilePart, JsonObject, Part } from '../../shared/model.ts';
import { toPrompt, type UIMessage, type UIPart } from '../../shared/ui-messages/index.ts';
import type { NewFile, Session } from '../api.ts';
import { type FileUrls, NOT_LOADED } from './file-urls.ts';
import { unsupported } from './options.ts';

type Parts = Exclude<Parameters<Session['send']>[0], string>;

export interface OutgoingMessage {
  readonly id?: string;
  readonly role?: string;
  readonly text?: string;
  readonly files?: ArrayLike<File | UIPart>;
  readonly parts?: UIPart[];
  readonly metadata?: unknown;
  readonly messageId?: string;
}

export interface Draft {
  readonly message: UIMessage;
  /** The files that were picked, by the index of their part. */
  readonly picked?: readonly (File | undefined)[];
  /** Set if the message goes again as it is: the parts that it is kept in. */
  readonly kept?: readonly Part[];
}

/** The message is the one that the SDK would make, since a route may store it as it comes. */
export function toDraft(given: OutgoingMessage, newId: () => string): Draft {
  const { text, role = 'user', metadata } = given;
  if (role !== 'user') {
    throw unsupported(`send as "${role}"`, 'only the Host writes those messages');
  }
  const id = given.id ?? given.messageId ?? newId();
  if (given.parts) return { message: { ...given, parts: given.parts, id, role, metadata } };
  // Copied at once, because a component may clear its file input as soon as `sendMessage` returns.
  const files = Array.from(given.files ?? []);
  const parts = files.map((file): UIPart => {
    if (!(file instanceof File)) return file;
    return { type: 'file', mediaType: file.type, filename: file.name, url: NOT_LOADED };
  });
  if (text !== undefined && text !== null) parts.push({ type: 'text', text });
  const picked = files.map((file) => (file instanceof File ? file : undefined));
  return { message: { parts, id, role, metadata }, picked };
}

/** `replaced` has the parts of the message that this one replaces, whose files it may keep. */
export async function promptOf(
  { message, picked, kept }: Draft,
  urls: FileUrls,
  replaced: readonly Part[] = [],
): Promise<{ parts: Parts; data: JsonObject }> {
  const { parts, data } = toPrompt(message);
  const unclaimed = replaced.filter((part) => part.type === 'file');
  const withBytes = async (part: FilePart, index: number): Promise<Parts[number]> => {
    const { name, mediaType, url } = part;
    if (picked?.[index]) return { type: 'file', name, data: picked[index] };
    if (url === undefined) return part;
    if (url === NOT_LOADED) {
      const match = unclaimed.findIndex((file) => file.name === name);
      if (match >= 0) return unclaimed.splice(match, 1)[0]!;
      throw unsupported(`send "${name}" without its bytes`, 'they have not come yet');
    }
    // Bytes travel apart, free of a prompt's limit. Only such a data URL comes back as it was.
    const asBytes = url.startsWith('blob:') || url.startsWith(`data:${mediaType};base64,`);
    return urls.partAt(url) ?? (asBytes ? fetched(part) : part);
  };
  const reading = (kept ?? parts).map(async (part, index) =>
    part.type === 'file' ? withBytes(part, index) : (part as Parts[number]),
  );
  return { parts: await Promise.all(reading), data };
}

/** For a Host that takes text and files, and knows nothing of UI messages. */
export async function plainly(
  parts: Parts,
  message: UIMessage | undefined,
  metadata: unknown,
): Promise<Parts> {
  const why = 'this Host takes only text and the bytes of files';
  if (!message) throw unsupported('send without a message', why);
  if ((message.metadata ?? metadata) !== undefined) throw unsupported('send `metadata`', why);
  const plain = async (part: Parts[number]): Promise<Parts[number]> => {
    if (part.type === 'data') throw unsupported('send a data part', why);
    if (part.type !== 'file' || 'data' in part || (part.id ?? part.ref) !== undefined) return part;
    if (part.url?.startsWith('data:')) return fetched(part);
    throw unsupported(`send "${part.name ?? part.url}" without its bytes`, why);
  };
  return Promise.all(parts.filter((part) => part.type !== 'text' || part.text !== '').map(plain));
}

async function fetched({ name, mediaType, url }: FilePart): Promise<NewFile> {
  return { type: 'file', name, mediaType, data: await (await fetch(url!)).blob() };
}
