// What an agent function is given as `messages`: a history that the SDK converts and models accept.

import type { FilePart, Part } from '../../../src/shared/model.ts';
import {
  type MessageRow,
  toUIMessages,
  type UIMessage,
  type UIPart,
} from '../../../src/shared/ui-messages/index.ts';
import type { RunnerSession } from '../../host/agent.ts';

/** How much of the earlier prompts' files a turn reads into memory. The newest prompt's all come. */
const EARLIER_FILE_BYTES = 100 * 1024 * 1024;

export async function messagesFor(
  rows: readonly MessageRow[],
  session: RunnerSession,
): Promise<UIMessage[]> {
  // The function may change what it is given, so it gets a copy. That goes through JSON because the
  // SDK takes some fields that are present but undefined for values.
  const copy = JSON.parse(JSON.stringify(rows)) as MessageRow[];
  return toUIMessages(await withFiles(copy, session)).map((message) => {
    const parts = message.parts.filter(canBeConverted);
    return { ...message, parts: message.role === 'assistant' ? withoutBlankEnd(parts) : parts };
  });
}

/** Gives each of the prompts' files a data URL, as the SDK's own client does. */
async function withFiles(
  rows: readonly MessageRow[],
  session: RunnerSession,
): Promise<MessageRow[]> {
  const newest = rows.findLast(({ role }) => role === 'user');
  const filled: MessageRow[] = [];
  let room = EARLIER_FILE_BYTES;
  for (const row of rows.toReversed()) {
    const parts: Part[] = [];
    for (const part of row.parts) {
      if (part.type !== 'file' || part.ref === undefined) parts.push(part);
      else if (row !== newest && (room -= part.size ?? 0) < 0) parts.push(leftOut(part));
      else parts.push({ ...part, url: toDataUrl(part, await session.file(part)) });
    }
    filled.push({ ...row, parts });
  }
  return filled.reverse();
}

function leftOut({ name }: FilePart): Part {
  return {
    type: 'text',
    text: `[The file ${JSON.stringify(name)} is too far back to be included.]`,
  };
}

/** The type is the client's word, and a comma in it would change where the URL's data begins. */
function toDataUrl({ mediaType = '' }: FilePart, bytes: Uint8Array): string {
  const type = /^[\w.+-]+\/[\w.+-]+/.exec(mediaType)?.[0] ?? 'application/octet-stream';
  const base64 = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString('base64');
  return `data:${type};base64,${base64}`;
}

/** `convertToModelMessages` throws at a file that another kind of agent named by its path. */
function canBeConverted(part: UIPart): boolean {
  return part.type !== 'file' || part.url.startsWith('data:') || URL.canParse(part.url);
}

/**
 * A step that was cut before it said anything would reach the model as a message with no content.
 * Providers refuse those, so every later turn of the session would fail.
 */
function withoutBlankEnd(parts: UIPart[]): UIPart[] {
  const start = parts.findLastIndex(({ type }) => type === 'step-start') + 1;
  if (parts.slice(start).some(saysSomething)) return parts;
  return parts.filter(
    ({ type }, index) => index < start || (type !== 'text' && type !== 'reasoning'),
  );
}

function saysSomething(part: UIPart): boolean {
  if (part.type === 'text') return part.text.trim() !== '';
  return 'toolCallId' in part ? part.state !== 'input-streaming' : part.type === 'file';
}
