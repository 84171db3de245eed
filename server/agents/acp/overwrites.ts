import { readFile, stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { Preview } from '../../../src/shared/model.ts';

const MAX_BYTES = 1024 * 1024;

/**
 * Claude Code describes any whole-file write as a new file. If the file exists, what would be lost
 * is read from the disk, so that nobody approves it unseen.
 */
export async function withOverwritten(
  previews: readonly Preview[],
  cwd: string,
): Promise<Preview[]> {
  const completed = previews.map(async (preview): Promise<Preview[]> => {
    if (preview.type !== 'diff' || preview.oldText !== undefined) return [preview];
    const path = resolve(cwd, preview.path);
    const size = await existingSize(path);
    if (size === undefined) return [preview];
    // The warning below stands in for a file that cannot be read.
    const oldText =
      size > MAX_BYTES ? undefined : await readFile(path, 'utf8').catch(() => undefined);
    if (oldText !== undefined && !oldText.includes('\0')) return [{ ...preview, oldText }];
    const text = `This replaces an existing file of ${size} bytes, which cannot be shown.`;
    return [{ type: 'text', text }, preview];
  });
  return (await Promise.all(completed)).flat();
}

/**
 * Codex lists the files that an edit starts from, but gives no diff above 1 MB, and shows a move only
 * as a diff at the new path, whatever is there now.
 */
export async function unshownChanges(
  previews: readonly Preview[],
  listed: readonly string[],
  cwd: string,
): Promise<Preview[]> {
  const diffs = previews.filter((preview) => preview.type === 'diff');
  const isAmong = (path: string, paths: readonly string[]): boolean =>
    paths.some((other) => resolve(cwd, other) === resolve(cwd, path));
  const shown = diffs.map(({ path }) => path);
  const unshown = listed.filter((path) => !isAmong(path, shown));
  if (shown.length === 0 || unshown.length === 0) return [];
  const texts = unshown.map(
    (path) => `This also changes, moves or deletes ${path}, which is not shown.`,
  );
  for (const path of new Set(shown.filter((path) => !isAmong(path, listed)))) {
    const size = await existingSize(resolve(cwd, path));
    if (size !== undefined)
      texts.push(`This replaces the existing file ${path}, of ${size} bytes.`);
  }
  return texts.map((text) => ({ type: 'text', text }));
}

/** Undefined if no file can be found there, so that one written there is new. */
async function existingSize(path: string): Promise<number | undefined> {
  const found = await stat(path).catch(() => undefined);
  return found?.isFile() ? found.size : undefined;
}
