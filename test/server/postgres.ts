// A real PostgreSQL for tests: a cluster of its own in a temporary folder, on loopback.
import { execFile, execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import pg from 'pg';
import which from 'which';
import { freePort } from '../support/ports.ts';

/** Debian keeps the server's programs off the PATH, in a folder for each version. */
function findPrograms() {
  const debian = '/usr/lib/postgresql';
  const versions = existsSync(debian) ? readdirSync(debian).sort((a, b) => b - a) : [];
  const candidates = versions.map((version) => join(debian, version, 'bin', 'initdb'));
  const found = which.sync('initdb', { nothrow: true }) ?? candidates.find(existsSync);
  return found && dirname(found);
}

const programs = findPrograms();

export const hasPostgres = Boolean(programs);

/** PostgreSQL refuses to run as root. */
function account() {
  if (process.getuid() !== 0) return {};
  const id = (flag) => Number(execFileSync('id', [flag, 'nobody']));
  return { uid: id('-u'), gid: id('-g') };
}

/** Unless `durable`, commits do not wait for the disk, which only a power cut would show. */
export async function startPostgres({ durable = false } = {}) {
  if (!programs) throw new Error('PostgreSQL is not installed: no initdb was found.');
  const folder = mkdtempSync(join(tmpdir(), 'throughline-postgres-'));
  const options = { ...account(), cwd: folder };
  if (options.uid) chownSync(folder, options.uid, options.gid);
  const data = join(folder, 'data');
  const flags = ['-D', data, '-U', 'postgres', '-A', 'trust', '-E', 'UTF8', '--no-locale', '-N'];
  await promisify(execFile)(join(programs, 'initdb'), flags, options);
  const port = await freePort();
  const urlOf = (name) => `postgres://postgres@127.0.0.1:${port}/${name}`;
  let databases = 0;
  let server;

  async function launch() {
    const flags = ['-D', data, '-h', '127.0.0.1', '-p', port, '-k', '', '-c', `fsync=${durable}`];
    server = spawn(join(programs, 'postgres'), flags, {
      ...options,
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    let log = '';
    await new Promise((resolve, reject) => {
      server.on('exit', () => reject(new Error(`PostgreSQL did not start:\n${log}`)));
      server.stderr.on('data', (text) => {
        log = (log + text).slice(-4000);
        if (log.includes('ready to accept connections')) resolve();
      });
    });
  }

  /** As a crash: no connection is told, and the next start replays the log. */
  async function kill() {
    if (server.exitCode !== null || server.signalCode) return;
    server.kill('SIGQUIT');
    await once(server, 'exit');
  }

  async function query(text, url = urlOf('postgres')) {
    const client = new pg.Client(url);
    await client.connect();
    return client.query(text).finally(() => client.end());
  }

  const killAtExit = () => server.kill('SIGQUIT');
  await launch();
  process.on('exit', killAtExit);
  return {
    url: urlOf('postgres'),
    folder,
    account: account(),
    query,
    kill,
    async createDatabase() {
      const name = `test_${++databases}`;
      await query(`CREATE DATABASE ${name}`);
      return urlOf(name);
    },
    restart: () => kill().then(launch),
    async stop() {
      process.off('exit', killAtExit);
      await kill();
      rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}
