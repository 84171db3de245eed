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
import { hasPostgres, startPostgres } from './postgres.ts';
import { connect, expectCode, http, rawSocket, scratch, until } from './support.ts';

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
    output,
    url: () => until(() => /http:\S+/.exec(output.stdout)?.[0]).then(String),
    exit: once(child, 'close').then(([code]) => ({ code, ...output })),
  };
}

const AGENT = `"${process.execPath}" "${path('odd-agent.js')}"`;

const refused = (message) => ({ code: 1, stdout: '', stderr: `throughline: ${message}\n` });

async function serve(handler) {
  const server = createServer(handler);
  onTestFinished(() => server.close().closeAllConnections());
  return listen(server);
}

test('it prints its URL, runs the given agent, keeps its folder to itself and stops cleanly', async () => {
  const cwd = scratch();
  const first = run(['--port', '0', '--agent', AGENT], { cwd, env: { THROUGHLINE_TOKEN: 't' } });
  const url = await first.url();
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

test('it ends cleanly when its terminal closes', async () => {
  const { url, child, exit } = run(['--port', '0', '--data', scratch()]);
  await url();
  child.kill('SIGHUP');
  expect(await exit).toMatchObject({ code: 0 });
});

test('with an agent it makes a token, and prints a link that does not hold it', async () => {
  const data = scratch();
  const { url, output } = run(['--port', '0', '--data', data, '--agent', AGENT]);
  const base = await url();
  const token = readFileSync(join(data, 'token'), 'utf8');
  expect(output.stdout.split('\n')).toEqual([
    `Throughline is at ${base}`,
    `Agent: node. Data: ${data}`,
    expect.stringMatching(`^Sign in at ${base}/#code=\\w+$`),
    '',
  ]);
  expect(output.stdout).not.toContain(token.trim());

  const open = ['/host.json', '/host/info'];
  for (const route of [...open, '/host', '/host/socket', '/host/list']) {
    expect((await http(base, route)).status === 200, route).toBe(open.includes(route));
  }
  await expectCode(connect(`${base}/host`), 'needs-auth');
  await expectCode(connect(`${base}/host`, 'wrong'), 'needs-auth');
  expect((await (await rawSocket(`${base}/host`)).ask('list')).error.code).toBe('needs-auth');
  expect(await (await connect(`${base}/host`, token)).connection.list()).toEqual([]);
});

test('all but the scripted agent is guarded by default, and --no-token wins over the variable', () => {
  const tokenOf = (args, env = {}) => readOptions(args, env).token;
  expect(tokenOf([])).toBeUndefined();
  expect(tokenOf(['--agent', 'a', '--host', '::'])).toEqual({ keptIn: resolve('.throughline') });
  for (const flag of ['--kandev', '--deepseek', '--opencode']) {
    expect(tokenOf([flag, 'http://a.test'])).toEqual({ keptIn: resolve('.throughline') });
    expect(tokenOf([flag, 'http://a.test', '--data', 'd'])).toEqual({ keptIn: resolve('d') });
  }
  expect(tokenOf(['--agent', 'a'], { THROUGHLINE_TOKEN: '' })).toHaveProperty('keptIn');
  expect(tokenOf(['--agent', 'a', '--no-token'], { THROUGHLINE_TOKEN: 't' })).toBeUndefined();
});

test('THROUGHLINE_TOKEN guards a proxy, and is not printed', async () => {
  const port = await serve((_, response) => response.writeHead(401).end('The Host’s own'));
  const env = { THROUGHLINE_TOKEN: 'sesame' };
  const { url, output } = run(['--port', '0', '--opencode', `http://127.0.0.1:${port}`], { env });
  const ask = async (headers) => (await http(await url(), '/host/session', { headers })).body;
  expect(await ask({})).toBe('This server needs its token.\n');
  expect(await ask({ authorization: 'Bearer sesame' })).toBe('The Host’s own');
  expect(output.stdout).not.toContain('sesame');
});

test.runIf(hasPostgres)(
  'two servers share a PostgreSQL database, and print no password',
  async () => {
    const server = await startPostgres();
    onTestFinished(() => server.stop());
    const database = server.url.replace('@', ':hush@');
    const args = ['--port', '0', '--agent', AGENT, '--no-token'];
    const first = run([...args, '--postgres', database]);
    const second = run(args, { env: { THROUGHLINE_POSTGRES: database } });
    const session = await (await connect(`${await first.url()}/host`)).open();
    await session.turn('hello');
    const same = await (await connect(`${await second.url()}/host`)).open(session.id);
    expect(await same.texts()).toEqual(['hello', 'Fine']);
    expect(first.output.stdout + second.output.stdout).not.toContain('hush');

    expect(await run(['--postgres', `${database}-mistyped`]).exit).toEqual(
      refused('Cannot use the PostgreSQL database: database "postgres-mistyped" does not exist.'),
    );
  },
);

test('a mistyped agent and a damaged database each get one line that says what to mend', async () => {
  const data = scratch();
  expect(await run(['--port', '0', '--agent', 'opencdoe acp']).exit).toEqual(
    refused('The agent "opencdoe" could not be started: there is no such command.'),
  );
  writeFileSync(join(data, 'host.db'), 'Not a database. '.repeat(100));
  const { code, stderr } = await run(['--port', '0', '--data', data]).exit;
  expect(code).toBe(1);
  expect(stderr).toMatch(/^throughline: .*host\.db is damaged.* move it away.*\n$/);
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
  [['--postgres', 'localhost/chats'], '--postgres takes a URL'],
  [['--data=~/x'], `did not expand the ~ in --data. Write ${homedir()}/x`],
  [['--cwd=~'], 'did not expand the ~ in --cwd'],
  [['--agent', '~/bin/agent acp'], 'did not expand the ~ in --agent'],
  [['--deepseek', 'http://a.test', '--cwd', 'd'], '--cwd is for the embedded Host'],
  [['--opencode', 'http://me:pw@a.test'], 'Leave the password out'],
])('%j is refused', (args, message) => {
  expect(() => readOptions(args, {})).toThrow(message);
});

test('the agent gets its arguments without a shell, and none of the server’s secrets', () => {
  const args = ['--host', '0.0.0.0', '--agent', './bin/agent --key "a b" $HOME;'];
  const secrets = {
    THROUGHLINE_TOKEN: 't\r\n',
    THROUGHLINE_POSTGRES: 'postgres://db ',
    PGPASSWORD: 'p',
  };
  const { host, token } = readOptions(args, { ...secrets, OTHER: '1' });
  expect([token, host.postgres]).toEqual([{ chosen: 't' }, 'postgres://db']);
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
    const check = (port) => checkUpstream({ kind, url: `http://127.0.0.1:${port}` });
    await expect(check(await freePort())).rejects.toThrow('Is it running?');
    const site = await serve((_, response) => response.end('<html>'));
    await expect(check(site)).rejects.toMatchObject({ cause: { code: 'incompatible-host' } });
  },
);

test('a Host that needs a login is told from a wrong one', async () => {
  const port = await serve((_, response) => response.writeHead(401).end());
  const upstream = { kind: 'opencode', url: `http://127.0.0.1:${port}` };
  expect(await checkUpstream(upstream)).toBe('OpenCode, which needs a login');
  // The release that the adapter speaks has no login.
  await expect(checkUpstream({ ...upstream, kind: 'deepseek' })).rejects.toThrow('later versions');
});

test('an agent that fails for want of a newer Node says so', async () => {
  const script = join(scratch(), 'agent.mjs');
  writeFileSync(script, "import { fromTheFuture } from 'node:zlib'; fromTheFuture();");
  const { stderr } = await run(['--port', '0', '--agent', `"${process.execPath}" "${script}"`])
    .exit;
  expect(stderr).toContain(`needs a newer Node than ${process.version}`);
});
