import { createHash } from 'node:crypto';
import { mkdir, rename, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

/** Inside the checkout, so that the native libsql is found. */
const FOLDER = fileURLToPath(new URL('../../test-builds', import.meta.url));
const REQUIRE = `const require = process.getBuiltinModule('module').createRequire(import.meta.url);`;

const bundles = new Map();

/**
 * Resolves the path of a script that holds `file` and its imports. The tests start hundreds of
 * processes, and a bundle starts several times as fast as a TypeScript loader. `plugins` are esbuild's.
 */
export function bundled(file, plugins?) {
  if (plugins) return bundle(file, plugins);
  if (!bundles.has(file)) bundles.set(file, bundle(file));
  return bundles.get(file);
}

async function bundle(file, plugins = []) {
  const { outputFiles } = await build({
    entryPoints: [file],
    plugins,
    bundle: true,
    write: false,
    platform: 'node',
    format: 'esm',
    external: ['libsql', 'pg'],
    banner: { js: REQUIRE },
  });
  const [{ contents }] = outputFiles;
  const digest = createHash('sha256').update(contents).digest('hex').slice(0, 12);
  const script = join(FOLDER, `${basename(file, '.ts')}-${digest}.mjs`);
  // Another test process may be starting the same script.
  const partial = `${script}.${process.pid}`;
  await mkdir(FOLDER, { recursive: true });
  await writeFile(partial, contents);
  await rename(partial, script);
  return script;
}
