import { expect, test } from 'vitest';
import { connect, startHost, textOf, until } from './support.ts';

test('killed in mid-turn, it keeps what was seen, closes the turn and runs the queue once', async () => {
  const host = await startHost();
  const before = await (await connect(host.hostUrl)).open();
  await before.send('/stream 9999 5', 'first');
  await before.send('second');
  await until(() => before.upserts().length > 20);
  await host.kill();
  await host.restart();

  const after = await (await connect(host.hostUrl)).open(before.id);
  expect(await after.send('/stream 9999 5', 'first')).toBe('stored');
  await after.idle();
  const seen = before.upserts().at(-1);
  const [, reply, ...rest] = (await after.page()).rows;
  expect(reply).toMatchObject({ id: seen.id, key: seen.key });
  expect(reply.streaming).toBeUndefined();
  expect(reply.version).toBeGreaterThan(seen.version);
  expect(textOf(reply).slice(0, textOf(seen).length)).toBe(textOf(seen));
  expect(rest.map(textOf)).toEqual([
    'The server stopped during this turn. The prompt was not run again.',
    'second',
    'You said: second',
  ]);
  expect([await host.runs('/stream 9999 5'), await host.runs('second')]).toEqual([1, 1]);
});

test('killed during a permission request, it restarts idle with the tool stopped', async () => {
  const host = await startHost();
  const before = await (await connect(host.hostUrl)).open();
  await before.send('/permission');
  await until(() => before.events.some((event) => event.request));
  await host.restart();
  const { connection, open } = await connect(host.hostUrl);
  const after = await open(before.id);
  expect(await after.summary()).toMatchObject({ running: false, needsAnswer: false });
  expect(await connection.requests(after)).toEqual([]);
  expect((await after.page()).rows[1].parts[0].state).toBe('stopped');
});
