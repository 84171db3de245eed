// Runs the real Kandev server: on loopback, in an empty environment, with a home of its own.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { mkdir, readdir, readFile, rename, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../../support/ports.ts';
import { install } from '../install.ts';

const PACKAGE = `@kdlbs/runtime-${process.platform}-${process.arch}`;
const BOOT_MS = 120_000;
const AGENT_PORTS = 200;

/** Resolves the package's folder. */
export async function installKandev() {
  const bundle = join(await install('kandev', { dependencies: { [PACKAGE]: '0.95.1' } }), PACKAGE);
  // In mock mode Kandev runs the `mock-agent` beside its binary. Runs share that folder, so the
  // file only hands over to the agent in each run's own home.
  const shim = join(bundle, 'bin', 'mock-agent');
  await writeFile(`${shim}.${process.pid}`, '#!/bin/sh\nexec "$HOME/agent"\n', { mode: 0o755 });
  await rename(`${shim}.${process.pid}`, shim);
  return bundle;
}

export async function launch({ bundle, home, port, sink, auth }) {
  await mkdir(join(home, 'tmp'), { recursive: true });
  const control = await freePort();
  // Below the ephemeral range. Kandev skips ports that are taken.
  const agents = 12_000 + (port % 90) * AGENT_PORTS;
  const env = {
    PATH: [join(bundle, 'bin'), dirname(process.execPath), '/usr/bin', '/bin'].join(':'),
    HOME: home,
    TMPDIR: join(home, 'tmp'),
    KANDEV_BUNDLE_DIR: bundle,
    KANDEV_HOME_DIR: join(home, 'kandev'),
    KANDEV_SERVER_HOST: '127.0.0.1',
    KANDEV_SERVER_PORT: port,
    KANDEV_AGENT_STANDALONE_HOST: '127.0.0.1',
    KANDEV_AGENT_STANDALONE_PORT: control,
    AGENTCTL_PORT: control,
    AGENTCTL_LISTEN_HOST: '127.0.0.1',
    AGENTCTL_INSTANCE_PORT_BASE: agents,
    AGENTCTL_INSTANCE_PORT_MAX: agents + AGENT_PORTS - 1,
    AGENTCTL_AUTO_APPROVE_PERMISSIONS: false,
    KANDEV_E2E_MOCK: true,
    KANDEV_FEATURES_AUTH: auth,
    KANDEV_FEATURES_OFFICE: false,
    KANDEV_DOCKER_ENABLED: false,
    KANDEV_DOCKER_HOST: `tcp://127.0.0.1:${sink.port}`,
    KANDEV_PLUGIN_MARKETPLACE_URL: sink.url,
    HTTP_PROXY: sink.url,
    HTTPS_PROXY: sink.url,
    NO_PROXY: '127.0.0.1,localhost',
    npm_config_registry: sink.url,
    GIT_AUTHOR_NAME: 'Test',
    GIT_AUTHOR_EMAIL: 'test@example.invalid',
    GIT_COMMITTER_NAME: 'Test',
    GIT_COMMITTER_EMAIL: 'test@example.invalid',
  };
  const logPath = join(home, 'server.log');
  const log = openSync(logPath, 'a');
  const server = spawn(join(bundle, 'bin', 'kandev'), ['__backend'], {
    cwd: home,
    env,
    stdio: ['ignore', log, log],
  });
  closeSync(log);
  const exited = once(server, 'exit');

  async function kill() {
    server.kill('SIGKILL');
    await exited;
    for (let pids; (pids = await startedIn(home)).length > 0; await sleep(20)) {
      for (const pid of pids) killIfAlive(pid);
    }
  }

  const deadline = Date.now() + BOOT_MS;
  while (!(await isReady(port))) {
    if (server.exitCode !== null || Date.now() > deadline) {
      await kill();
      throw new Error(`Kandev did not start:\n${(await readFile(logPath, 'utf8')).slice(-2000)}`);
    }
    await sleep(100);
  }
  return { kill };
}

function isReady(port) {
  return fetch(`http://127.0.0.1:${port}/api/v1/_test/health`).then(
    (response) => response.ok || response.status === 401,
    () => false,
  );
}

/**
 * Kandev gives its helpers and agents process groups of their own, and they outlive it. What marks
 * them as this run's is the home that they inherit.
 */
export async function startedIn(home) {
  const pids = [];
  for (const name of await readdir('/proc')) {
    if (!/^\d+$/.test(name)) continue;
    const env = await readFile(`/proc/${name}/environ`, 'utf8').catch(() => '');
    if (env.split('\0').includes(`HOME=${home}`)) pids.push(Number(name));
  }
  return pids;
}

function killIfAlive(pid) {
  try {
    process.kill(pid, 'SIGKILL');
  } catch (error) {
    if (error.code !== 'ESRCH') throw error;
  }
}
