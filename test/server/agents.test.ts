import { execFileSync } from 'node:child_process';
import { realpathSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { connect, scratch, startHost, textOf, until } from './support.ts';

const ODD = [process.execPath, fileURLToPath(new URL('odd-agent.js', import.meta.url))];

async function setUp(argv = ODD, cwd = scratch()) {
  const host = await startHost({ agent: { argv, cwd } });
  const { connection, open } = await connect(host.hostUrl);
  return { host, connection, cwd, session: await open() };
}

/** A zombie has ended: it only waits for a parent to notice. */
function isRunning(pid) {
  try {
    process.kill(pid, 0);
    return !execFileSync('ps', ['-o', 'stat=', '-p', String(pid)]).includes('Z');
  } catch (error) {
    if (error.code === 'ENOENT') throw error;
    return false;
  }
}

test.each([
  [
    ['./no-such-agent'],
    'The agent "./no-such-agent" could not be started: there is no such command.',
  ],
  [[...ODD, 'v9'], 'The agent speaks version 9 of the Agent Client Protocol, not 1.'],
  [[process.execPath, '-e', 'process.exit(2)'], 'The agent exited with code 2.'],
])('an agent that cannot start says why after each prompt: %#', async (argv, message) => {
  const { session } = await setUp(argv);
  await session.turn('one');
  await session.turn('two');
  expect(await session.texts()).toEqual(['one', message, 'two', message]);
});

test('a crash is told with its last words, and the next prompt starts the agent again', async () => {
  const { session, cwd } = await setUp();
  await session.turn('crash');
  await session.turn('where');
  expect(await session.texts()).toEqual([
    'crash',
    'Half a',
    'The agent exited with code 3. Its last words:\nout of cheese',
    'where',
    'The agent could not load this session, so it goes on without knowing the earlier messages.',
    realpathSync(cwd),
  ]);
});

test('an error, stray output and endless babble are each told in the transcript', async () => {
  const { session } = await setUp();
  for (const text of ['fail', 'mutter', 'flood']) await session.turn(text);
  expect(await session.texts()).toEqual([
    'fail',
    'The agent failed: Authentication required',
    'mutter',
    'The agent wrote something that is not the Agent Client Protocol: debug: 1',
    'Fine',
    'flood',
    'The agent wrote something that is not the Agent Client Protocol: blah',
    'The agent was ended: it keeps writing text that is not the protocol.',
  ]);
});

test('an update or an answer that cannot be read is told, not dropped', async () => {
  const { session } = await setUp();
  for (const text of ['textless', 'nameless', 'null']) await session.turn(text);
  const told = (await session.page()).rows.filter(({ role }) => role === 'system');
  expect(told.map(textOf)).toEqual([
    expect.stringMatching(/not the Agent Client Protocol: .*"text":7/),
    expect.stringMatching(/not the Agent Client Protocol: .*"toolCallId":"t"/),
    'The agent failed: it gave an empty answer.',
  ]);
});

test('content that cannot be shown leaves a placeholder, and a plan is shown', async () => {
  const { session } = await setUp();
  await session.turn('odd');
  expect((await session.page()).rows.slice(1).map((row) => row.parts[0])).toMatchObject([
    { type: 'placeholder', reason: 'unknown' },
    { type: 'placeholder', reason: 'oversized' },
    { type: 'tool', name: 'plan', output: '[x] Eat' },
    { type: 'text', text: 'Fine' },
  ]);
});

test('stop ends an agent that ignores it', async () => {
  const { session, connection } = await setUp();
  await session.send('hang');
  await until(() => session.upserts().length === 2);
  await connection.stop(session);
  await session.idle();
  expect(await session.texts()).toEqual(['hang', 'Busy', 'Stopped.']);
});

test('a prompt that the agent had not seen when the server died runs once afterwards', async () => {
  const gate = join(scratch(), 'open');
  const { host, session } = await setUp([...ODD, 'gated', gate]);
  expect(await session.send('hello')).toBe('stored');
  await host.kill();
  writeFileSync(gate, '');
  await host.restart();
  const after = await (await connect(host.hostUrl)).open(session.id);
  await after.idle();
  expect(await after.texts()).toEqual(['hello', 'Fine']);
});

test('a stubborn agent and its child do not outlive a killed server', async () => {
  const { host, session } = await setUp();
  await session.send('children');
  const row = await until(() => session.upserts()[1]);
  const pids = textOf(row).split(' ').map(Number);
  expect(pids.map(isRunning)).toEqual([true, true]);
  await host.kill();
  await until(() => !pids.some(isRunning));
});
