// An ACP agent's process: one that cannot start, crashes, or does not keep to the protocol.
import { execFile } from 'node:child_process';
import { existsSync, realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { checkAgent } from '../../server/agents/acp/index.ts';
import { bundled } from '../support/bundled.ts';
import { isRunning } from './puppet.ts';
import { startAgent } from './runner-session.ts';
import { connect, scratch, startHost, textOf, until } from './support.ts';

const ODD = [process.execPath, fileURLToPath(new URL('odd-agent.js', import.meta.url))];

const open = (argv = ODD, cwd = scratch()) => startAgent({ argv, cwd })();

/** The Host shows an error's message only if it is a `ThroughlineError`. */
const expectTold = (promise, message) =>
  expect(promise).rejects.toMatchObject({ name: 'ThroughlineError', message });

test.each([
  [
    ['./no-such-agent'],
    'The agent "./no-such-agent" could not be started: there is no such command.',
  ],
  [[...ODD, 'v9'], 'The agent speaks version 9 of the Agent Client Protocol, not 1.'],
  [[process.execPath, '-e', 'process.exit(2)'], 'The agent exited with code 2.'],
])(
  'an agent that cannot start says why, at the check and after each prompt: %#',
  async (argv, message) => {
    await expectTold(checkAgent({ argv, cwd: scratch() }), message);
    const session = open(argv);
    await expectTold(session.turn('one'), message);
    await expectTold(session.turn('two'), message);
  },
);

test('an agent that answers passes the check', async () => {
  await expect(checkAgent({ argv: ODD, cwd: scratch() })).resolves.toBeUndefined();
});

test('a crash is told with its last words, and the next prompt starts the agent again', async () => {
  const cwd = scratch();
  const session = open(ODD, cwd);
  await expectTold(
    session.turn('crash'),
    'The agent exited with code 3. Its last words:\nout of cheese',
  );
  await session.turn('where');
  expect(session.texts()).toEqual([
    'Half a',
    'The agent could not load this session, so it goes on without knowing the earlier messages.',
    realpathSync(cwd),
  ]);
});

test('an error, an empty answer, stray output and endless babble are each told', async () => {
  const session = open();
  await expectTold(
    session.turn('fail'),
    expect.stringMatching(/^The agent failed: Authentication required\nSign in/),
  );
  await expectTold(session.turn('null'), 'The agent failed: it gave an empty answer.');
  await session.turn('mutter');
  await expectTold(
    session.turn('flood'),
    'The agent was ended: it keeps writing text that is not the protocol.',
  );
  expect(session.texts()).toEqual([
    'The agent wrote something that is not the Agent Client Protocol: debug: 1',
    'Fine',
    'The agent wrote something that is not the Agent Client Protocol: blah',
  ]);
});

test('a prompt that the agent had not seen when the server died runs once afterwards', async () => {
  const gate = join(scratch(), 'open');
  const host = await startHost({ agent: { argv: [...ODD, 'gated', gate], cwd: scratch() } });
  const session = await (await connect(host.hostUrl)).open();
  await session.send('hello');
  await until(() => existsSync(`${gate}.tried`));
  await host.kill();
  writeFileSync(gate, '');
  await host.restart();
  const after = await (await connect(host.hostUrl)).open(session.id);
  await until(async () => (await after.texts()).length > 1);
  await after.idle();
  expect(await after.texts()).toEqual(['hello', 'Fine']);
});

test('a stubborn agent and its child do not outlive a killed server', async () => {
  const host = await startHost({ agent: { argv: ODD, cwd: scratch() } });
  const session = await (await connect(host.hostUrl)).open();
  await session.send('children');
  const row = await until(() => session.upserts().find(({ role }) => role === 'agent'));
  const pids = textOf(row).split(' ').map(Number);
  expect(pids.map(isRunning)).toEqual([true, true]);
  await host.kill();
  await until(() => !pids.some(isRunning));
});

test('with too few files left to open, an agent fails to start and the server lives on', async () => {
  const script = await bundled(fileURLToPath(new URL('short-of-files.ts', import.meta.url)));
  const limited = ['-c', 'ulimit -n 200 && exec "$@"', 'sh', process.execPath, script];
  const { stdout } = await promisify(execFile)('/bin/sh', limited);
  const reasons = stdout.trim().split('\n');
  expect(reasons[0]).toBe('The agent "true" could not be started: too many files are open.');
  expect(reasons.at(-1)).toBe('The agent exited with code 0.');
});
