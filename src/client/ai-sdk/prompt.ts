// Turns the arguments of the SDK's `sendMessage` into a prompt.

import { ThroughlineError } from '../../shared/errors.ts';
import type { JsonObject, PromptFile } from '../../shared/model.ts';
import type { Session } from '../api.ts';
import { type FileUrls, NOT_LOADED } from './file-urls.ts';

export type Draft = Exclude<Parameters<Session['send']>[0], string>;

interface OutgoingPart {
  readonly type: string;
  readonly text?: string;
  readonly url?: string;
  readonly filename?: string;
  readonly mediaType?: string;
}

export interface OutgoingMessage {
  readonly text?: string;
  readonly files?: ArrayLike<File | OutgoingPart>;
  readonly parts?: readonly OutgoingPart[];
  readonly role?: string;
  readonly metadata?: unknown;
  readonly messageId?: string;
}

export interface RequestOptions {
  readonly body?: object;
  readonly headers?: unknown;
  readonly metadata?: unknown;
}

export function unsupported(what: string, why: string): ThroughlineError {
  return new ThroughlineError('unsupported', `useChat cannot ${what}: ${why}.`);
}

export async function toDraft(
  message: OutgoingMessage | undefined,
  urls: FileUrls,
): Promise<Draft> {
  if (!message) {
    throw unsupported('send without a message', 'the Host goes on by itself after an approval');
  }
  const { text, files, role = 'user' } = message;
  if (role !== 'user')
    throw unsupported(`send as "${role}"`, 'only the Host writes those messages');
  if (message.metadata !== undefined) {
    throw unsupported("keep a message's `metadata`", 'a prompt has none. Pass `body` to the agent');
  }
  const parts = message.parts ?? [
    ...Array.from(files ?? []),
    ...(text ? [{ type: 'text', text }] : []),
  ];
  return Promise.all(parts.map((part) => toDraftPart(part, urls)));
}

async function toDraftPart(part: File | OutgoingPart, urls: FileUrls): Promise<Draft[number]> {
  if (part instanceof File) return { type: 'file', name: part.name, data: part };
  const { type, text = '', url = '', filename = 'file', mediaType } = part;
  if (type === 'text') return { type, text };
  if (type !== 'file') throw unsupported(`send a "${type}" part`, 'a prompt holds text and files');
  const shown = urls.partAt(url);
  if (shown) return shown as PromptFile;
  if (!/^(data|blob):./.test(url) || url === NOT_LOADED) {
    throw unsupported(`send "${filename}" without its bytes`, 'pass a File, or a data or blob URL');
  }
  const blob = await (await fetch(url)).blob();
  return { type, name: filename, data: blob.slice(0, blob.size, mediaType ?? blob.type) };
}

/** A request's `body` becomes the prompt's `options`. */
export function toOptions({ body, headers, metadata }: RequestOptions = {}):
  | JsonObject
  | undefined {
  if (headers !== undefined) {
    throw unsupported('send `headers`', 'all prompts share one connection. Give `connect` a token');
  }
  if (metadata !== undefined) throw unsupported("send a request's `metadata`", 'use `body`');
  return body as JsonObject | undefined;
}
