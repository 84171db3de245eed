// An ACP agent behind the real Host.
import { expect, test } from 'vitest';
import { END, permission, say, setUpPuppet } from './puppet.ts';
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
