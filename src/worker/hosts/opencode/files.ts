// OpenCode takes a file as a `data:` URL in the prompt, and keeps it there.

import * as v from 'valibot';
import { ThroughlineError } from '../../../shared/errors.ts';
import type { FilePart, PromptFile } from '../../../shared/model.ts';
import { decodeFile } from '../../../shared/wire/files.ts';
import { parse } from '../../../shared/wire/http.ts';
import type { Api } from './api.ts';
import { fileIdOf } from './ids.ts';

const BASE64_URL = /^data:[^,]*;base64,/;

const File = v.object({
  id: v.string(),
  messageID: v.string(),
  mime: v.string(),
  url: v.string(),
  filename: v.optional(v.string()),
});
const Ref = v.object({ messageId: v.string(), partId: v.string() });
const Stored = v.object({ parts: v.array(v.unknown()) });

/** OpenCode reads plain text to the model. Any other type goes to the provider, which may refuse. */
export function toHostFile({ name: filename, mediaType }: PromptFile, base64: string): object {
  const mime = /^text\/|^application\/(json|xml|yaml)$/.test(mediaType) ? 'text/plain' : mediaType;
  return { type: 'file', filename, mime, url: `data:${mime};base64,${base64}` };
}

/** The bytes stay out of the row. */
export function toFilePart(raw: unknown): FilePart {
  const { id: partId, messageID: messageId, mime, url, filename } = v.parse(File, raw);
  const part = { type: 'file', mediaType: mime, ...(filename && { name: filename }) } as const;
  const head = BASE64_URL.exec(url)?.[0];
  if (!head) return { ...part, url };
  const digits = url.length - head.length - (/=*$/.exec(url.slice(-2))?.[0].length ?? 0);
  const id = fileIdOf(partId);
  return {
    ...part,
    ...(id && { id }),
    size: Math.floor(digits * 0.75),
    ref: { messageId, partId },
  };
}

export async function readFile(
  api: Api,
  sessionId: string,
  { ref }: FilePart,
  signal: AbortSignal,
) {
  const { messageId, partId } = parse(Ref, ref, 'file', 'invalid');
  const message = await api.message(sessionId, messageId, signal);
  const parts = v.is(Stored, message) ? message.parts : [];
  const file = parts.filter((part) => v.is(File, part)).find(({ id }) => id === partId);
  if (!file) throw new ThroughlineError('rejected', 'OpenCode no longer has this file.');
  return decodeFile(file.url.replace(BASE64_URL, ''), file.mime);
}
