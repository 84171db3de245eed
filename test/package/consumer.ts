// A user's project, outside the checkout.
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cp, mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { expect } from '@playwright/test';
import sirv from 'sirv';
import { listen } from '../support/ports.ts';

export const CHECKOUT = fileURLToPath(new URL('../..', import.meta.url));
export const INSTALL = ['install', '--no-audit', '--no-fund', '--prefer-offline'];

// `npm run` puts the checkout's tools on PATH, and its own settings in the environment.
const env = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^npm_(package|lifecycle|config_local)/.test(name),
  ),
);
env.NEXT_TELEMETRY_DISABLED = '1';
env.PATH = env.PATH.split(':')
  .filter((folder) => !folder.includes('node_modules'))
  .join(':');

export async function run(cwd, command, ...args) {
  const running = promisify(execFile)(command, args, { cwd, env, maxBuffer: 2 ** 26 });
  const { stdout } = await running.catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout;
}

export class Workspace {
  #cleanups = [];

  static async create() {
    return Object.assign(new Workspace(), { root: await mkdtemp(join(tmpdir(), 'throughline-')) });
  }

  async tarball(folder = this.root) {
    const name = await run(CHECKOUT, 'npm', 'pack', '--silent', '--pack-destination', folder);
    return join(folder, name.trim());
  }

  /** A copy of an example, with the tarball and `packages` installed. */
  async example(name, ...packages) {
    const project = join(this.root, name);
    const filter = (path) =>
      !/(node_modules|dist|\.throughline|\.next|chat\.db)$/.test(path.slice(CHECKOUT.length));
    await cp(join(CHECKOUT, 'examples', name), project, { recursive: true, filter });
    await run(project, 'npm', ...INSTALL, `throughline@${await this.tarball()}`, ...packages);
    return project;
  }

  /** A repository of the files as they are now, committed or not. */
  async gitUrl() {
    const repository = join(this.root, 'repository');
    const listed = await run(CHECKOUT, 'git', 'ls-files', '-z', '-co', '--exclude-standard');
    const deleted = (await run(CHECKOUT, 'git', 'ls-files', '-z', '-d')).split('\0');
    for (const file of listed.split('\0').filter((each) => !deleted.includes(each))) {
      await cp(join(CHECKOUT, file), join(repository, file));
    }
    const author = ['-c', 'user.name=test', '-c', 'user.email=test@example.invalid'];
    await run(repository, 'git', 'init');
    await run(repository, 'git', 'add', '.');
    await run(repository, 'git', ...author, 'commit', '--no-gpg-sign', '-m', 'Snapshot');
    return `git+${pathToFileURL(repository).href}`;
  }

  async write(folder, files) {
    for (const [name, text] of Object.entries(files)) {
      const path = join(this.root, folder, name);
      await mkdir(dirname(path), { recursive: true });
      await writeFile(path, text);
    }
    return join(this.root, folder);
  }

  /** Serves a folder that may not exist yet, and resolves its origin. */
  async serve(folder) {
    const server = createServer(sirv(folder, { dev: true }));
    this.#cleanups.push(() => server.close().closeAllConnections());
    return `http://localhost:${await listen(server)}`;
  }

  /** Runs `npx <args>` until the workspace is removed, and resolves the URL that it prints. */
  async npx(cwd, ...args) {
    const { child } = this.#spawn(cwd, 'npx', ['--no', '--', ...args]);
    let output = '';
    child.stderr.on('data', (data) => (output += data));
    return new Promise((resolve, reject) => {
      child.stdout.on('data', (data) => {
        const url = /http:\/\/[\w.]+:\d+(?=\D)/.exec((output += data));
        if (url) resolve(url[0]);
      });
      child.on('close', () => reject(new Error(`npx ${args[0]} ended:\n${output}`)));
    });
  }

  /** Runs a shell command until it is stopped, and resolves once it serves `port`. */
  async serveWith(cwd, port, command, variables) {
    const { child, stop } = this.#spawn(cwd, 'sh', ['-c', command], variables);
    let output = '';
    for (const stream of [child.stdout, child.stderr])
      stream.on('data', (data) => (output += data));
    const url = `http://localhost:${port}/`;
    const status = () =>
      fetch(url).then(
        (response) => response.status,
        () => output,
      );
    await expect.poll(status).toBe(200);
    return { url, stop };
  }

  #spawn(cwd, command, args, variables) {
    const options = { cwd, env: { ...env, NO_COLOR: '1', ...variables }, detached: true };
    const child = spawn(command, args, options);
    const closed = once(child, 'close');
    const ended = () => child.exitCode !== null || child.signalCode !== null;
    const stop = () => !ended() && process.kill(-Number(child.pid)) && closed;
    this.#cleanups.push(stop);
    return { child, stop };
  }

  async remove() {
    for (const cleanup of this.#cleanups) await cleanup();
    await rm(this.root, { recursive: true, force: true });
  }
}

/**
 * A page's code blocks that start with a file's path in a comment, by that path. The last
 * of a name counts. With `marker`, only those of the first section that has that text.
 */
export async function snippets(page, marker?) {
  const whole = await readFile(join(CHECKOUT, page), 'utf8');
  const text = marker ? whole.split(/^## /m).find((part) => part.includes(marker)) : whole;
  const blocks = text.matchAll(/```\w+\n(\/\/ ([\w./-]+\.\w+)\n.*?)```/gs);
  return Object.fromEntries(Array.from(blocks, ([, code, name]) => [name, code]));
}
