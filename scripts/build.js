// Builds the library, the command and the app, unless dist/ was built from these very sources.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { chmodSync, existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

const STAMP = 'dist/.sources';
const sources = ['src', 'server', 'app']
  .flatMap((folder) => readdirSync(folder, { recursive: true, withFileTypes: true }))
  .filter((entry) => entry.isFile())
  .map((entry) => join(entry.parentPath, entry.name))
  .concat('package.json', 'package-lock.json', 'vite.config.ts', 'tsconfig.build.json')
  .toSorted();

const hash = createHash('sha256');
for (const path of sources) hash.update(path).update(readFileSync(path));
const digest = hash.digest('hex');

if (!existsSync(STAMP) || readFileSync(STAMP, 'utf8') !== digest) {
  // Build output goes to stderr: `npm pack --json` and `npm start` own stdout.
  const run = (...args) => execFileSync(process.execPath, args, { stdio: ['ignore', 2, 2] });
  rmSync('dist', { recursive: true, force: true });
  run('node_modules/typescript/bin/tsc', '-p', 'tsconfig.build.json');
  run('node_modules/vite/bin/vite.js', 'build', '--logLevel', 'warn');
  chmodSync('dist/server/main.js', 0o755);
  writeFileSync(STAMP, digest);
}
