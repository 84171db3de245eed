import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { freePort } from '../../test/support/ports.ts';

const MAIN = fileURLToPath(new URL('../../dist/server/main.js', import.meta.url));

/** Runs the built `throughline` command, and resolves once it has printed its URL. */
export async function startCommand(args, { env, port: wanted } = {}) {
  const port = wanted ?? (await freePort());
  const child = spawn(process.execPath, [MAIN, '--port', String(port), ...args], {
    env: { ...process.env, ...env },
  });
  const exited = once(child, 'exit');
  let output = '';
  child.stderr.on('data', (data) => (output += data));
  await new Promise((resolve, reject) => {
    child.stdout.on('data', (data) => (output += data).includes(`:${port}`) && resolve());
    child.on('close', () => reject(new Error(`The command ended:\n${output}`)));
  });
  return {
    port,
    url: `http://127.0.0.1:${port}`,
    /** The newest link, if the command has made the token. Each works once. */
    get signInUrl() {
      return output.match(/http\S+#code=\w+/g)?.at(-1);
    },
    async stop() {
      child.kill();
      await exited;
    },
  };
}
