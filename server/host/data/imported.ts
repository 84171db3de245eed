// Turns a message that an app has stored into what the Host stores. It writes nothing.

import { randomUUID } from 'node:crypto';
import { ThroughlineError, toInfo } from '../../../src/shared/errors.ts';
import { LIMITS } from '../../../src/shared/limits.ts';
import type { Part } from '../../../src/shared/model.ts';
import { toRows, type UIMessage } from '../../../src/shared/ui-messages/index.ts';
import { toBase64, urlOf } from '../../agents/function/files.ts';
import { checkDepth, weight } from '../edits.ts';
import { CONTENT_CHARS } from '../turns/draft.ts';

export interface ImportedFile {
  readonly ref: string;
  readonly data: Buffer;
}

/** The JSON of each of its rows, and the files that they refer to. `name` stands for it in errors. */
export function toImported(
  message: UIMessage,
  name: string,
  time: number,
): { bodies: string[]; files: ImportedFile[] } {
  const files: ImportedFile[] = [];
  const bodies = asJson(name, () =>
    toRows(message).map(({ role, parts, data }) => {
      const row = { role, parts: parts.map((part) => withoutBytes(part, files)), time, data };
      checkDepth(row, 0);
      const body = JSON.stringify(row);
      return body.length > CONTENT_CHARS && weight(row) > CONTENT_CHARS ? undefined : body;
    }),
  );
  if (!bodies.every((body) => body !== undefined)) {
    throw new ThroughlineError('limit', `${name} has a part of over ${CONTENT_CHARS} characters.`);
  }
  if (files.some(({ data }) => data.length > LIMITS.fileBytes)) {
    throw new ThroughlineError('limit', `${name} has a file of over ${LIMITS.fileBytes} bytes.`);
  }
  return { bodies, files };
}

/** Runs `spell`, which throws at a value that holds itself, is nested too deep or has a BigInt. */
export function asJson<T>(name: string, spell: () => T): T {
  try {
    return spell();
  } catch (cause) {
    const [reason] = toInfo(cause).message.split('\n');
    throw new ThroughlineError('invalid', `${name} cannot be stored as JSON: ${reason}`, { cause });
  }
}

/** The SDK's messages have no time, so apps keep one in either of these places. */
export function timeOf({ metadata, ...message }: UIMessage): number | undefined {
  const createdAt = (holder: unknown) => (holder as { createdAt?: unknown } | null)?.createdAt;
  return toTime(createdAt(message)) ?? toTime(createdAt(metadata));
}

/** Epoch milliseconds, from those, a `Date` or a date's text. */
export function toTime(value: unknown): number | undefined {
  const readable = value instanceof Date || typeof value === 'string' || typeof value === 'number';
  const time = readable ? new Date(value).getTime() : NaN;
  return time > 0 && time < 10 ** 15 ? time : undefined;
}

/** A data URL becomes a stored file, as an upload is, if it will read back as the same text. */
function withoutBytes(part: Part, files: ImportedFile[]): Part {
  if (part.type !== 'file' || !part.url?.startsWith('data:')) return part;
  const { url, ...rest } = part;
  const data = Buffer.from(url.slice(url.indexOf(',') + 1), 'base64');
  if (urlOf(part, toBase64(data)) !== url) return part;
  const ref = randomUUID();
  files.push({ ref, data });
  return { ...rest, id: ref, size: data.length, ref };
}
