import type { FilePart } from '../../shared/model.ts';
import type { Transaction } from './database.ts';
import { filesIn, keyOfFile } from './files.ts';
import { storedSpans, type RangeEdit } from './stored-ranges.ts';
import { fileKey } from './usage.ts';

/**
 * The files that a kept session's stored rows have and the cache lacks, once `edits` are written.
 * All rows are read only if that was not `known` before. `settled` are the keys of files that have
 * just been stored, or that the Host does not have.
 */
export async function missingFiles(
  tx: Transaction,
  sessionId: string,
  known: readonly FilePart[] | undefined,
  edits: readonly RangeEdit[],
  settled: readonly string[],
): Promise<FilePart[]> {
  const found = filesIn(
    edits.flatMap((edit) =>
      edit.type === 'span' ? edit.span.rows : edit.type === 'row' ? [edit.row] : [],
    ),
  );
  if (!known) for await (const { rows } of storedSpans(tx, sessionId)) found.push(...filesIn(rows));
  const missing = new Map(known?.map((file) => [keyOfFile(file), file]));
  for (const file of found) {
    const key = keyOfFile(file);
    if (!missing.has(key) && !(await tx.get(fileKey(sessionId, key)))) missing.set(key, file);
  }
  for (const key of settled) missing.delete(key);
  return [...missing.values()];
}
