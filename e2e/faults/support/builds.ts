import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readdir, readFile, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const ROOT = fileURLToPath(new URL('../../..', import.meta.url));
const PAGE = join(ROOT, 'e2e/faults/page');
const VITE = join(ROOT, 'node_modules/vite/bin/vite.js');

/**
 * Resolves the folder of a production build of the test `page` or of the `app`. Builds with
 * different labels have different workers. One is made once for each state of the sources.
 */
export async function built(what, label) {
  const hash = createHash('sha256').update(await readFile(join(ROOT, 'dist/.sources')));
  for (const name of await readdir(PAGE)) hash.update(await readFile(join(PAGE, name)));
  const folder = join(ROOT, 'test-builds', `${what}-${label}-${hash.digest('hex').slice(0, 12)}`);
  if (existsSync(folder)) return folder;

  const root = what === 'page' ? PAGE : join(ROOT, 'app');
  const partial = `${folder}.partial`;
  await promisify(execFile)(
    process.execPath,
    [VITE, 'build', root, '--config', join(ROOT, 'vite.config.ts'), '--outDir', partial],
    { env: { ...process.env, VITE_BUILD_LABEL: label } },
  );
  await rename(partial, folder);
  return folder;
}
