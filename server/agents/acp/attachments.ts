import { createHash } from 'node:crypto';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type * as acp from '@agentclientprotocol/sdk';
import { ignore } from '../../../src/shared/async.ts';
import type { PromptFile, PromptPart } from '../../../src/shared/model.ts';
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
      if (part.type !== 'file') continue;
      const bytes = await session.file(part);
      const uri = await this.#save(part, bytes);
      const block = bytes.length <= room ? embed(part, bytes, uri, agent) : undefined;
      if (block) room -= bytes.length;
      const { name, mediaType: mimeType } = part;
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

function embed(
  { mediaType: mimeType }: PromptFile,
  bytes: Uint8Array,
  uri: string,
  agent: acp.InitializeResponse,
): acp.ContentBlock | undefined {
  const can = agent.agentCapabilities?.promptCapabilities ?? {};
  const type = IMAGE_TYPES.has(mimeType) ? 'image' : mimeType.startsWith('audio/') && 'audio';
  if (type) {
    if (!can[type] || bytes.length > MEDIA_BYTES) return undefined;
    const data = Buffer.from(bytes).toString('base64');
    // Gemini CLI drops an image block from a prompt that also has a link or a resource.
    const asResource = agent.agentInfo?.name === 'gemini-cli';
    return asResource
      ? { type: 'resource', resource: { uri, mimeType, blob: data } }
      : { type, mimeType, data };
  }
  const text = can.embeddedContext && bytes.length <= TEXT_BYTES ? decode(bytes) : undefined;
  return text === undefined ? undefined : { type: 'resource', resource: { uri, mimeType, text } };
}

/** Undefined if the bytes are not text. */
function decode(bytes: Uint8Array): string | undefined {
  const mark = Buffer.from(bytes.subarray(0, 2)).toString('hex');
  const encoding = mark === 'fffe' ? 'utf-16le' : mark === 'feff' ? 'utf-16be' : 'utf-8';
  try {
    const text = new TextDecoder(encoding, { fatal: true }).decode(bytes);
    return text.includes('\0') ? undefined : text;
  } catch {
    return undefined;
  }
}

/** Agents put the path into shell commands, and do not all decode a URL. The extension is kept. */
function plainName(name: string): string {
  return name
    .replace(/[^\w.-]+/g, '_')
    .slice(-100)
    .replace(/^[.-]|^$/, '_');
}
