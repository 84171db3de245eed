import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../../support/ports.ts';
import type { RealHost } from '../real-host.ts';
import type { Dialect } from '../scripted-model.ts';
import { setUp } from './setup.ts';

export { setUp };

const BOOT_MS = 180_000;

export interface OpenCodeHost extends RealHost {
  /** The folder that it was started in. */
  cwd: string;
  /** What the scripted model calls. A test may change it. */
  dialect: Dialect;
  /** While it is on, the model answers every call with a 429. */
  limitRate(on: boolean): void;
  /** Calls its API without the adapter, and resolves the JSON reply. */
  api(method: string, path: string, body?: unknown): Promise<any>;
}

export async function start({ password }: { password?: string } = {}): Promise<OpenCodeHost> {
  const setup = await setUp();
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const env = { ...setup.env, ...(password && { OPENCODE_SERVER_PASSWORD: password }) };
  const authorization = `Basic ${Buffer.from(`opencode:${password}`).toString('base64')}`;
  let child;
  let seeded = 0;

  async function api(method, path, body, signal) {
    const response = await fetch(url + path, {
      method,
      signal,
      headers: { 'content-type': 'application/json', ...(password && { authorization }) },
      ...(body !== undefined && { body: JSON.stringify(body) }),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path} answered ${response.status}: ${text}`);
    return text ? JSON.parse(text) : undefined;
  }

  const alive = () => child?.pid && child.exitCode === null && child.signalCode === null;
  const killNow = () => alive() && child.kill('SIGKILL');

  async function kill() {
    if (killNow()) await once(child, 'exit');
  }

  async function restart() {
    await kill();
    const args = ['serve', '--hostname', '127.0.0.1', '--port', String(port)];
    child = spawn(setup.binary, args, { cwd: setup.cwd, env });
    let output = '';
    for (const pipe of [child.stdout, child.stderr]) pipe.on('data', (data) => (output += data));
    await once(child, 'spawn');
    const deadline = Date.now() + BOOT_MS;
    // A request that arrives while it boots may never be answered.
    const answers = () => api('GET', '/session/status', undefined, AbortSignal.timeout(5000));
    while (!(await answers().catch(() => false))) {
      if (!alive() || Date.now() > deadline) throw new Error(`OpenCode did not start:\n${output}`);
      await sleep(100);
    }
  }

  async function stop() {
    await kill();
    process.off('exit', killNow);
    await setup.close();
  }

  process.on('exit', killNow);
  await restart().catch(async (error) => {
    await stop();
    throw error;
  });

  return {
    url,
    cwd: setup.cwd,
    dialect: setup.dialect,
    limitRate: setup.limitRate,
    api,
    kill,
    restart,
    stop,
    runs: async (text) => setup.model.runs(text),
    async seed(sessionId, count) {
      for (let i = 0; i < count; i++) {
        const parts = [{ type: 'text', text: `Seeded ${++seeded}` }];
        await api('POST', `/session/${sessionId}/message`, { noReply: true, parts });
      }
    },
    async transcript(sessionId) {
      const messages = await api('GET', `/session/${sessionId}/message`);
      return messages
        .map(({ info, parts }) => ({
          role: info.role === 'user' ? 'user' : 'agent',
          text: parts.map((part) => (part.type === 'text' ? part.text : '')).join(''),
        }))
        .filter(({ text }) => text);
    },
  };
}
