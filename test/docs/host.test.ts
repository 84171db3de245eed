import { hash } from 'node:crypto';
import { expect, test } from 'vitest';
import { serve } from '../server/library.ts';
import { until } from '../server/support.ts';
import { evaluate, sample } from './samples.ts';

const runSample = (page, marker, scope, result = '') =>
  evaluate(`async () => { ${sample(page, marker)} return ${result}; }`, scope)();

test("the runner's sample asks, and deploys only if it is answered", async () => {
  const deployed = [];
  async function* deploy(where) {
    deployed.push(where);
    yield* ['Built. ', `Live on ${where}.`];
  }
  const agent = await runSample('runner.md', 'session.ask(', { deploy }, 'agent');
  const { as, errors } = await serve(undefined, { agent });
  const { connection, open } = await as();
  const session = await open();
  async function askToDeploy() {
    await session.send('Deploy');
    return until(async () => (await connection.requests(session))[0]);
  }

  await askToDeploy();
  await connection.stop(session);
  await session.idle();
  expect(deployed).toEqual([]);

  const { id, questions } = await askToDeploy();
  expect(questions).toMatchObject([{ text: 'Deploy where?' }]);
  await connection.answer(session, id, { type: 'question', answers: { where: ['staging'] } });
  await session.idle();
  expect((await session.texts()).at(-1)).toBe('Built. Live on staging.');
  expect(errors).toEqual([]);
});

test("the webhook's sample runs one turn for a delivery that comes twice", async () => {
  const ends = [];
  const { host, as } = await serve(undefined, {
    agent: () => 'Nothing.',
    onTurnEnd: (turn) => ends.push(turn),
  });
  const deliver = (id) =>
    runSample('server.md', 'delivery.id', { host, user: 'ann', delivery: { id } });
  await Promise.all([deliver('a'), deliver('a')]);
  await until(() => ends.length);
  await deliver('a');

  // Turns run in order, so a second run of the delivery would come before this one.
  const session = await (await as('ann')).open('a');
  await session.turn('Thanks');
  expect(await session.texts()).toEqual(['What changed today?', 'Nothing.', 'Thanks', 'Nothing.']);
  expect(await host.sessions({ user: 'ann' })).toMatchObject([{ title: 'Nightly report' }]);
});

test("the route's sample refuses a repeated POST, and no other", async () => {
  const keys = new Set();
  const redis = { set: async (key, _, { NX }) => (NX && keys.has(key) ? null : keys.add(key)) };
  const post = async (userId, body) =>
    (await runSample('chat-route.md', 'redis.set(', { hash, redis, userId, body }))?.status;
  const [submit, regenerate] = [{ trigger: 'submit-message' }, { trigger: 'regenerate-message' }];

  expect([await post('ann', submit), await post('ann', submit)]).toEqual([undefined, 409]);
  expect(await post('bob', submit)).toBeUndefined();
  expect([await post('ann', regenerate), await post('ann', regenerate)]).toEqual([
    undefined,
    undefined,
  ]);
});
