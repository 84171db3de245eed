import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, rename, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

const ROOT = process.env.THROUGHLINE_HOSTS_DIR ?? join(homedir(), '.cache', 'throughline-hosts');

/** Installs a pinned Host outside the package, once, and resolves its `node_modules`. */
export async function install(name, manifest, flags = []) {
  const json = JSON.stringify({ private: true, ...manifest });
  const digest = createHash('sha256').update(json).digest('hex').slice(0, 12);
  const folder = join(ROOT, `${name}-${digest}`);
  if (!existsSync(folder)) {
    // The rename makes an interrupted install invisible to the next run.
    const staging = `${folder}.${process.pid}`;
    await mkdir(staging, { recursive: true });
    await writeFile(join(staging, 'package.json'), json);
    const args = ['install', '--ignore-scripts', '--no-audit', '--no-fund', ...flags];
    await promisify(execFile)('npm', args, { cwd: staging });
    if (existsSync(folder)) await rm(staging, { recursive: true });
    else await rename(staging, folder);
  }
  return join(folder, 'node_modules');
}
