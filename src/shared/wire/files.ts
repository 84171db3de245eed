// Files for Hosts that carry them as base64 inside JSON.

import { ThroughlineError } from '../errors.ts';
import { LIMITS } from '../limits.ts';
import type { Prompt, PromptFile } from '../model.ts';
import { totalSize } from '../prompts.ts';

/** All of one prompt's files. Their request is one string, in the browser and at the Host. */
export const INLINE_BYTES = 2 * LIMITS.fileBytes;

/** The pictures that models take. */
export const PICTURE = /^image\/(png|jpeg|gif|webp)$/;

/** A multiple of three, so that the pieces of base64 join without padding. */
const PIECE_BYTES = 3 * 8192;

/** Each file of the prompt as base64, by id. It fails only with `rejected`, as nothing has left. */
export async function encodeFiles(
  { parts }: Prompt,
  files: ReadonlyMap<string, Blob> | undefined,
): Promise<Map<string, string>> {
  const wanted = parts.filter((part): part is PromptFile => part.type === 'file');
  if (totalSize(wanted) > INLINE_BYTES) {
    const limit = `${INLINE_BYTES / 2 ** 20} MiB`;
    throw new ThroughlineError('rejected', `This Host takes ${limit} of files with one prompt.`);
  }
  const encoded = new Map<string, string>();
  for (const { id, name } of wanted) {
    // The error below names the file, which the browser's does not.
    const buffer = await files
      ?.get(id)
      ?.arrayBuffer()
      .catch(() => undefined);
    if (!buffer) throw new ThroughlineError('rejected', `${name} cannot be read. Attach it again.`);
    encoded.set(id, toBase64(new Uint8Array(buffer)));
  }
  return encoded;
}

export function toBase64(bytes: Uint8Array): string {
  let base64 = '';
  // Spreading the bytes would go through an iterator, which takes several times as long.
  for (let at = 0; at < bytes.length; at += PIECE_BYTES) {
    base64 += btoa(
      Reflect.apply(String.fromCharCode, undefined, bytes.subarray(at, at + PIECE_BYTES)) as string,
    );
  }
  return base64;
}

export function decodeFile(base64: string, type: string | undefined): Blob {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Blob([bytes], { type });
}
