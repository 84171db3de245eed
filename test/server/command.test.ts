import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test } from 'vitest';
import { readOptions } from '../../server/options.ts';
import { checkUpstream } from '../../server/upstream.ts';
import { freePort, listen } from '../support/ports.ts';
import { connect, expectCode, http, scratch, until } from './support.ts';

const path = (relative) => fileURLToPath(new URL(relative, import.meta.url));

function run(args, { cwd = scratch(), env } = {}) {
  const before = ['--import', import.meta.resolve('tsx'), path('../../server/main.ts')];
  const child = spawn(process.execPath, [...before, ...args], {
    cwd,
    env: { ...process.env, ...env },
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  for (const name of Object.keys(output)) child[name].on('data', (data) => (output[name] += data));
  return {
    child,
    url: () => until(() => /http:\S+/.exec(output.stdout)?.[0]),
    exit: once(child, 'close').then(([code]) => ({ code, ...output })),
  };
}

const refused = (message) => ({ code: 1, stdout: '', stderr: `throughline: ${message}\n` });

async function serve(handler) {
  const server = createServer(handler);
  onTestFinished(() => server.close().closeAllConnections());
  return listen(server);
}

test('it prints its URL, runs the given agent, keeps its folder to itself and stops cleanly', async () => {
  const cwd = scratch();
  const agent = `"${process.execPath}" "${path('odd-agent.js')}"`;
  const first = run(['--port', '0', '--agent', agent], { cwd, env: { THROUGHLINE_TOKEN: 't' } });
  const url = String(await first.url());
  expect(JSON.parse((await http(url, '/host.json')).body)).toEqual({
    kind: 'embedded',
    agent: 'node',
  });
  await expectCode(connect(`${url}/host`), 'needs-auth');
  const session = await (await connect(`${url}/host`, 't')).open();
  await session.turn('hello');
  expect(await session.texts()).toEqual(['hello', 'Fine']);

  const data = join(cwd, '.throughline');
  expect(existsSync(join(data, 'host.db'))).toBe(true);
  expect(await run(['--port', '0', '--data', data]).exit).toEqual(
    refused(`Cannot use the data folder ${data}: another throughline server is using it.`),
  );
  await session.send('hang');
  await until(() => session.upserts().at(-1).streaming);
  first.child.kill('SIGTERM');
  expect(await first.exit).toMatchObject({ code: 0, stderr: '' });
});

test('--help and --version answer and exit', async () => {
  const { version } = JSON.parse(readFileSync(path('../../package.json')));
  expect(await run(['--version']).exit).toEqual({ code: 0, stdout: `${version}\n`, stderr: '' });
  expect((await run(['--help']).exit).stdout).toContain('--allow-origin URL');
});

test('a bad flag, a busy port and an unusable folder each get one line', async () => {
  const port = await serve();
  const file = join(scratch(), 'file');
  writeFileSync(file, '');
  expect(await run(['--prot']).exit).toEqual(
    refused("Unknown option '--prot'. See throughline --help."),
  );
  expect(await run(['--port', String(port)]).exit).toEqual(
    refused(`Port ${port} is in use. Choose another with --port.`),
  );
  expect(await run(['--port', '0', '--data', file]).exit).toEqual(
    refused(`Cannot use the data folder ${file}: it is not a folder.`),
  );
});

test.each([
  [['--port', '80x'], '--port takes a number'],
  [['--port', '65536'], '--port takes a number'],
  [['--port'], 'argument missing'],
  [['stray'], "Unexpected argument 'stray'"],
  [['--host', '0.0.0.0'], 'needs --token'],
  [['--host', ''], '--host needs a value'],
  [['--token', ''], '--token needs a value'],
  [['--cwd', 'no/such/folder'], 'is not a folder'],
  [['--cwd', join(process.execPath, 'below-a-file')], 'is not a folder'],
  [['--allow-origin', '*'], '--allow-origin takes a URL'],
  [['--kandev', 'localhost:1'], '--kandev takes a URL'],
  [['--kandev', 'http://a.test', '--opencode', 'http://b.test'], 'Choose one Host'],
  [['--token', '\u200b'], 'The token is blank'],
  [['--token', 't', '--no-token'], 'Choose one'],
  [['--agent', 'a', '--no-token', '--host', '0.0.0.0'], '--no-token is for loopback only'],
  [['--data=~/x'], `did not expand the ~ in --data. Write ${homedir()}/x`],
  [['--cwd=~'], 'did not expand the ~ in --cwd'],
  [['--agent', '~/bin/agent acp'], 'did not expand the ~ in --agent'],
  [['--deepseek', 'http://a.test', '--data', 'd'], '--data is for the embedded Host'],
  [['--opencode', 'http://me:pw@a.test'], 'Leave the password out'],
])('%j is refused', (args, message) => {
  expect(() => readOptions(args, {})).toThrow(message);
});

test('the agent gets its arguments without a shell, and never the token', () => {
  const args = ['--host', '0.0.0.0', '--agent', './bin/agent --key "a b" $HOME;'];
  const { host } = readOptions(args, { THROUGHLINE_TOKEN: 't', OTHER: '1' });
  expect(host.token).toBe('t');
  expect(host.agent).toEqual({
    label: 'agent',
    argv: [resolve('bin/agent'), '--key', 'a b', '$HOME;'],
    cwd: resolve('.'),
    env: { OTHER: '1' },
  });
});

test.each(['kandev', 'deepseek', 'opencode'])(
  'a wrong URL for %s names the cause',
  async (kind) => {
    const check = (port) => checkUpstream({ kind, url: `http://127.0.0.1:${port}` }, '127.0.0.1');
    await expect(check(await freePort())).rejects.toThrow('Is it running?');
    const site = await serve((_, response) => response.end('<html>'));
    await expect(check(site)).rejects.toMatchObject({ cause: { code: 'incompatible-host' } });
  },
);

test('a Host that needs a login may be served beyond loopback', async () => {
  const port = await serve((_, response) => response.writeHead(401).end());
  const upstream = { kind: 'opencode', url: `http://127.0.0.1:${port}` };
  expect(await checkUpstream(upstream, '0.0.0.0')).toBe('OpenCode, which needs a login');
});
