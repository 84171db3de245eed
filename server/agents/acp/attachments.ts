import { isUtf8 } from 'node:buffer';
import { createHash } from 'node:crypto';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type * as acp from '@agentclientprotocol/sdk';
import { fileTypeFromBuffer } from 'file-type';
import { ignore } from '../../../src/shared/async.ts';
import type { PromptFile, PromptPart } from '../../../src/shared/model.ts';
import { isAttached } from '../../../src/shared/prompts.ts';
import type { RunnerSession } from '../../host/agent.ts';

// What is sent in a prompt stays in the conversation, so a file that the model's API refuses would
// fail every later turn too. Anthropic's takes these kinds of image, at up to 5 MB in base64.
const IMAGE_TYPES = new Set(['image/png', 'image/jpeg', 'image/gif', 'image/webp']);
const MEDIA_BYTES = 3_500_000;
const TEXT_BYTES = 200_000;
const PROMPT_BYTES = 14_000_000;

/** Gives one session's files to its agent: in the prompt where it takes them so, or else as links. */
export class Attachments {
  #folder: Promise<string> | undefined;

  async toBlocks(
    parts: readonly PromptPart[],
    session: RunnerSession,
    agent: acp.InitializeResponse,
  ): Promise<acp.ContentBlock[]> {
    const blocks: acp.ContentBlock[] = [];
    let room = PROMPT_BYTES;
    for (const part of parts) {
      if (part.type === 'text') blocks.push(part);
      if (!isAttached(part)) continue;
      const bytes = await session.file(part);
      const uri = await this.#save(part, bytes);
      const mimeType = await typeOf(bytes, part.mediaType);
      const block = bytes.length <= room ? embed(mimeType, bytes, uri, agent) : undefined;
      if (block) room -= bytes.length;
      const { name } = part;
      // Agents show the model only the copy's path, which keeps no characters outside ASCII.
      if (/\P{ASCII}/u.test(name))
        blocks.push({ type: 'text', text: `The next file is named ${JSON.stringify(name)}.` });
      blocks.push(block ?? { type: 'resource_link', uri, name, mimeType, size: bytes.length });
    }
    return blocks;
  }

  async remove(): Promise<void> {
    const folder = this.#folder;
    this.#folder = undefined;
    // What cannot be removed is left to the system, which clears its temporary files.
    await folder?.then((path) => rm(path, { recursive: true, force: true })).catch(ignore);
  }

  /** Resolves the URL of a copy that only this server's user can read. */
  async #save({ name }: PromptFile, bytes: Uint8Array): Promise<string> {
    this.#folder ??= mkdtemp(join(tmpdir(), 'throughline-files-'));
    const root = await this.#folder.catch((error) => {
      this.#folder = undefined;
      throw error;
    });
    const folder = join(root, createHash('sha256').update(bytes).digest('hex').slice(0, 12));
    await mkdir(folder, { recursive: true, mode: 0o700 });
    const path = join(folder, plainName(name));
    await writeFile(path, bytes);
    return pathToFileURL(path).href;
  }
}

/** A browser goes by a file's name, and a provider by its bytes. Text has no signature to go by. */
async function typeOf(bytes: Uint8Array, claimed: string): Promise<string> {
  const isBinary = !isText(bytes);
  // Some signatures are a few letters, with which a text can begin too.
  const found = isBinary ? await fileTypeFromBuffer(bytes) : undefined;
  // The mark that opens UTF-16 text reads as the start of an MP3.
  if (found?.mime === 'audio/mpeg' && !claimed.startsWith('audio/'))
    return 'application/octet-stream';
  if (found || !isMedia(claimed)) return found?.mime ?? claimed;
  return isBinary ? 'application/octet-stream' : 'text/plain';
}

function isMedia(mimeType: string): boolean {
  return IMAGE_TYPES.has(mimeType) || mimeType.startsWith('audio/');
}

function isText(bytes: Uint8Array): boolean {
  return isUtf8(bytes) && !bytes.includes(0);
}

function embed(
  mimeType: string,
  bytes: Uint8Array,
  uri: string,
  agent: acp.InitializeResponse,
): acp.ContentBlock | undefined {
  const can = agent.agentCapabilities?.promptCapabilities ?? {};
  if (isMedia(mimeType)) {
    const type = mimeType.startsWith('audio/') ? 'audio' : 'image';
    if (!can[type] || bytes.length > MEDIA_BYTES) return undefined;
    const data = Buffer.from(bytes).toString('base64');
    // Gemini CLI drops an image block from a prompt that also has a link or a resource.
    const asResource = agent.agentInfo?.name === 'gemini-cli';
    return asResource
      ? { type: 'resource', resource: { uri, mimeType, blob: data } }
      : { type, mimeType, data };
  }
  if (!can.embeddedContext || bytes.length > TEXT_BYTES || !isText(bytes)) return undefined;
  return { type: 'resource', resource: { uri, mimeType, text: new TextDecoder().decode(bytes) } };
}

/** Agents put the path into shell commands, and do not all decode a URL. The extension is kept. */
function plainName(name: string): string {
  return name
    .replace(/[^\w.-]+/g, '_')
    .slice(-100)
    .replace(/^[.-]|^$/, '_');
}
