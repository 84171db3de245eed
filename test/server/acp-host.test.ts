// An ACP agent behind the real Host.
import { randomBytes, randomUUID } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { END, permission, say, setUpPuppet, text } from './puppet.ts';
import { connect, startHost, until } from './support.ts';

test('a request after the turn is answered, and its commands outlast a restart', async () => {
  const puppet = setUpPuppet();
  const host = await startHost({ agent: puppet.command });
  const { connection, open } = await connect(host.hostUrl);
  const session = await open();
  const commands = {
    sessionUpdate: 'available_commands_update',
    availableCommands: [{ name: 'go', description: '' }],
  };
  await session.turn(JSON.stringify([commands, say('Started'), END, permission(), say('Ended')]));
  const { id } = await until(async () => (await connection.requests(session))[0]);
  await connection.answer(session, id, { type: 'permission', optionId: 'yes' });
  await until(async () => (await session.texts()).includes('Ended'));
  expect(puppet.received()[0].result.outcome.optionId).toBe('yes');

  await host.restart();
  const later = await (await connect(host.hostUrl)).open(session.id);
  expect((await later.texts()).slice(1)).toEqual(['Started', 'Tool', 'Ended']);
  expect((await later.summary()).projections.commands.value).toMatchObject([{ name: 'go' }]);
});

test('an uploaded file reaches the agent unchanged, and no prompt can be replaced', async () => {
  const puppet = setUpPuppet();
  const host = await startHost({ agent: puppet.command });
  const { connection, open } = await connect(host.hostUrl);
  const session = await open();
  expect([connection.takesFiles, Boolean(connection.replaces)]).toEqual([true, false]);
  const bytes = randomBytes(1000);
  const file = {
    type: 'file',
    id: randomUUID(),
    name: 'a.bin',
    mediaType: 'application/octet-stream',
    size: 1000,
  };
  const transfer = { signal: new AbortController().signal, progress() {} };
  const ref = await connection.upload(session, file, new Blob([bytes]), transfer);
  await connection.send(session, {
    id: randomUUID(),
    parts: [text(JSON.stringify([END])), { ...file, ref }],
  });
  const { params } = await until(() => puppet.received('session/prompt')[0]);
  expect(readFileSync(new URL(params.prompt[1].uri))).toEqual(bytes);
  await host.deleteSession(session.id);
  await until(() => !existsSync(new URL(params.prompt[1].uri)));
});
