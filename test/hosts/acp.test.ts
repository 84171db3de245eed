// The embedded Host in front of a real agent: `opencode acp`, on the scripted model.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { connect, textOf, until } from '../server/support.ts';
import { start } from './embedded/index.ts';
import { setUp } from './opencode/setup.ts';

let opencode, host;
beforeAll(async () => {
  opencode = await setUp();
  const { binary, cwd, env } = opencode;
  // Over ACP, OpenCode drops a prompt that starts with a slash unless it has a command of that name.
  const command = {
    stream: { template: '/stream $ARGUMENTS' },
    permission: { template: '/permission' },
  };
  env.OPENCODE_CONFIG_CONTENT = JSON.stringify({
    ...JSON.parse(env.OPENCODE_CONFIG_CONTENT),
    command,
    // As installed, it would ask before nothing.
    permission: undefined,
  });
  host = await start({ agent: { argv: [binary, 'acp'], cwd, env } });
});
afterAll(async () => {
  await host?.stop();
  await opencode?.close();
});

test('a reply streams into one row', async () => {
  const session = await (await connect(host.hostUrl)).open();
  await session.turn('/stream 5 100');
  expect(await session.texts()).toEqual(['/stream 5 100', 'word1 word2 word3 word4 word5']);
  expect(session.upserts().some((row) => row.streaming && !textOf(row).includes('5'))).toBe(true);
});

test.each([
  [true, 'done', 'Allowed'],
  [false, 'denied', 'Denied'],
])('a permission is answered from another connection: %s', async (allows, state, text) => {
  const session = await (await connect(host.hostUrl)).open();
  await session.send('/permission');
  const { request } = await until(() => session.events.find((event) => event.request));
  expect(request.detail).toContain('echo permitted');
  const { connection } = await connect(host.hostUrl);
  const optionId = request.options.find((option) => option.allows === allows).id;
  await connection.answer(session, request.id, { type: 'permission', optionId });
  await session.idle();
  expect((await session.page()).rows.slice(1).map((row) => row.parts[0])).toMatchObject([
    { type: 'tool', state },
    { type: 'text', text },
  ]);
});

test('a prompt that the agent drops in silence is marked', async () => {
  const session = await (await connect(host.hostUrl)).open();
  await session.turn('/unknown');
  expect(await session.texts()).toEqual(['/unknown', 'The agent ended its turn without a reply.']);
});

test('stop ends the turn, and the session goes on', async () => {
  const { connection, open } = await connect(host.hostUrl);
  const session = await open();
  await session.send('/stream 9999 50');
  await until(() => session.upserts().some((row) => row.streaming));
  await connection.stop(session);
  await session.turn('next');
  expect((await session.texts()).slice(2)).toEqual(['Stopped.', 'next', 'You said: next']);
});

test('after SIGKILL the agent knows the earlier messages, and none is recorded twice', async () => {
  const before = await (await connect(host.hostUrl)).open();
  await before.turn('remember me');
  await host.restart();
  const after = await (await connect(host.hostUrl)).open(before.id);
  await after.turn('again');
  expect(await after.texts()).toEqual([
    'remember me',
    'You said: remember me',
    'again',
    'You said: again',
  ]);
  const { messages } = opencode.model.requests.findLast(({ tools }) => tools?.length);
  expect(JSON.stringify(messages)).toContain('You said: remember me');
  expect(opencode.model.runs('remember me')).toBe(1);
});
