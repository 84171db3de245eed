import { check } from '../shared/errors.ts';
import type { FilePart, PromptPart } from '../shared/model.ts';
import type { NewFile, PromptInput } from './api.ts';
import { jsonCopy } from './json-copy.ts';

interface Prepared {
  readonly parts: readonly PromptPart[];
  readonly files?: ReadonlyMap<string, Blob>;
}

/**
 * Makes parts of what a user wants to send, and takes its files' bytes out. A file part without
 * `data` comes from a row or a pending prompt, and is copied, so that each prompt owns its files.
 */
export function prepare(
  input: PromptInput,
  uuid: () => string,
  read: (part: FilePart) => Promise<Blob>,
): Prepared | Promise<Prepared> {
  if (typeof input === 'string') return { parts: [{ type: 'text', text: input }] };
  if (!Array.isArray(input) || !input.some(isFile)) {
    return { parts: jsonCopy(input as PromptPart[]) };
  }
  const given: readonly (NewFile | FilePart | PromptPart)[] = input;
  const attached = given.filter(isFile);
  const assemble = (blobs: readonly Blob[]): Prepared => {
    const files = new Map<string, Blob>();
    const parts = given.map((part) => {
      if (!isFile(part)) return jsonCopy(part);
      const data = blobs[files.size];
      check(data instanceof Blob, "A file part is such as { type: 'file', name, data: blob }.");
      const { size, type, name: ownName = 'file' } = data as Partial<File> & Blob;
      const { name = ownName, mediaType = type || 'application/octet-stream' } = part;
      check(
        typeof name === 'string' && typeof mediaType === 'string',
        "A file's name is a string.",
      );
      const id = uuid();
      files.set(id, data!);
      return { type: 'file', id, name, mediaType, size } as const;
    });
    return { parts, files };
  };
  if (attached.every((part) => 'data' in part)) return assemble(attached.map(({ data }) => data));
  const blobs = attached.map(async (part) => ('data' in part ? part.data : read(part)));
  return Promise.all(blobs).then(assemble);
}

/** A file part with a `url` and no way to its bytes is a link, and stays as it is. */
function isFile(part: unknown): part is NewFile | FilePart {
  const { type, url, id, ref, data } = (part ?? {}) as Partial<NewFile & FilePart>;
  return type === 'file' && (typeof url !== 'string' || (data ?? id ?? ref) !== undefined);
}
