// A file lies in IndexedDB as a Blob, which the browser keeps out of memory. A private Safari window
// refuses Blobs, and there its bytes are stored instead.

import { ThroughlineError } from '../../shared/errors.ts';
import type { FilePart, Row } from '../../shared/model.ts';
import { isQuotaError } from './database.ts';

/** The bytes of files, by id. */
export type Files = ReadonlyMap<string, Blob>;

export type StoredFile =
  | Blob
  | { readonly bytes: ArrayBuffer; readonly type: string; readonly size: number };

export async function writeWithFiles<T>(
  files: Files = new Map(),
  write: (files: ReadonlyMap<string, StoredFile>) => Promise<T>,
): Promise<T> {
  try {
    return await write(files);
  } catch (error) {
    if (files.size === 0 || error instanceof ThroughlineError || isQuotaError(error)) throw error;
    const copies = new Map<string, StoredFile>();
    for (const [id, blob] of files) {
      copies.set(id, { bytes: await blob.arrayBuffer(), type: blob.type, size: blob.size });
    }
    return write(copies);
  }
}

/** The key of a file among its session's. */
export function keyOfFile({ id, ref }: FilePart): string {
  return id ?? JSON.stringify([ref]);
}

/** The files whose bytes the Host has. */
export function filesIn(rows: readonly Row[]): FilePart[] {
  return rows.flatMap(({ parts }) =>
    parts.filter((part): part is FilePart => part?.type === 'file' && part.ref !== undefined),
  );
}

export function toBlob(file: StoredFile | undefined): Blob | undefined {
  return !file || file instanceof Blob ? file : new Blob([file.bytes], { type: file.type });
}
