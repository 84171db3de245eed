// Turns that are stored while they wait for their user, and what the owner hears of a turn's end.
import { expect, onTestFinished, test } from 'vitest';
import { createHost } from '../../server/index.ts';
import { deferred } from '../../src/shared/async.ts';
import { altered, onEachStore, onPostgres, puppet, say, serve, sqlitePlace } from './library.ts';
import { expectCode, textOf, until } from './support.ts';

const call = (id) => ({
  role: 'agent',
  parts: [{ type: 'tool', id, name: 'f', state: 'pending' }],
});

/** "ask a b" waits for those calls. When it goes on, it says their answers, once `gate` has opened. */
function asker(gate?) {
  const resumed = [];
  const others = puppet();
  return {
    ...others,
    resumed,
    withAnswer: ({ parts }, { answer }) => ({ parts: [{ ...parts[0], result: answer.result }] }),
    async run(turn) {
      const { session, prompt, answers } = turn;
      const [word, ...ids] = prompt.parts[0].text.split(' ');
      if (word !== 'ask') return others.run(turn);
      if (!answers) {
        await gate?.promise;
        const ask = (toolId) => ({ type: 'tool', toolId, name: 'f' });
        return {
          waitsFor: ids.map((id) => ({ rowId: session.addRow(call(id)).id, request: ask(id) })),
        };
      }
      resumed.push(prompt.options);
      for (const row of await session.rows()) {
        if (!answers.some(({ rowId }) => rowId === row.id)) continue;
        session.editRow(row).setPart(0, { ...row.parts[0], state: 'done' });
      }
      session.addRow(say(answers.map(({ answer }) => answer.result).join()));
    },
  };
}

async function waitingOn(client, text, id = 's') {
  const session = await client.open(id);
  await session.send(text);
  await until(async () => {
    const { needsAnswer, running } = await session.summary();
    return needsAnswer && !running;
  });
  return { session, requests: await client.connection.requests(session) };
}

const give = ({ connection }, { id }, result, more = {}) =>
  connection.answer({ id: 's' }, id, { type: 'tool', result, ...more });

const calls = async (session) =>
  (await session.page()).rows
    .flatMap(({ parts }) => parts.filter(({ type }) => type === 'tool'))
    .map(({ state, result }) => [state, result]);

const lastText = async (session) => (await session.texts()).at(-1);

onEachStore((newPlace) => {
  test('a waiting turn holds no place, outlives its Host, and goes on with its last answer', async () => {
    const place = await newPlace();
    const ends = [];
    const options = { limits: { runningTurns: 1 }, onTurnEnd: (end) => ends.push(end) };
    const first = await serve(place, { agent: asker(), ...options });
    const before = await first.as();
    const { requests, session: asked } = await waitingOn(before, 'ask a b');
    expect(requests).toMatchObject([{ toolId: 'a' }, { toolId: 'b' }]);
    await (await before.open()).turn('echo');
    await give(before, requests[0], 1, { options: { model: 'other' } });
    expect(asked.upserts().at(-1).parts[0].result).toBe(1);
    // It would take the whole of this time if it waited for the turn.
    await first.host.close({ drainMs: 600_000 });
    expect(ends.map(({ sessionId }) => sessionId)).not.toContain('s');

    const second = await serve(place, { agent: asker(), ...options });
    const after = await second.as();
    const session = await after.open('s');
    expect(await after.connection.requests(session)).toEqual([requests[1]]);
    await give(after, requests[1], 2);
    await until(() => ends.length === 2);
    expect(await calls(session)).toEqual([
      ['done', 1],
      ['done', 2],
    ]);
    expect([await lastText(session), second.agent.resumed]).toEqual(['1,2', [{ model: 'other' }]]);
    expect(ends[1]).toMatchObject({ sessionId: 's', outcome: 'finished' });
    expect([first.errors, second.errors]).toEqual([[], []]);
  });

  test.for(['a stop', 'a new prompt'])('%s ends a wait, also with no place free', async (how) => {
    const { agent, as } = await serve(await newPlace(), {
      agent: asker(),
      limits: { runningTurns: 1 },
    });
    const client = await as();
    const { session, requests } = await waitingOn(client, 'ask a b');
    await give(client, requests[0], 1);
    await (await client.open()).send('take the place');
    const other = await agent.next();
    await (how === 'a stop' ? client.connection.stop(session) : session.send('echo'));
    await expectCode(give(client, requests[1], 2), 'not-pending');
    await until(async () => (await lastText(session)) === 'Stopped.');
    expect(await calls(session)).toEqual([
      ['stopped', 1],
      ['stopped', undefined],
    ]);
    await until(() =>
      session.events.some(({ type, id }) => type === 'request-closed' && id === requests[1].id),
    );
    other.end();
    if (how !== 'a stop') await until(async () => (await lastText(session)) === 're: echo');
    expect(agent.resumed).toEqual([]);
  });

  test('a prompt that was queued before the wait stays behind it', async () => {
    const gate = deferred();
    const client = await (await serve(await newPlace(), { agent: asker(gate) })).as();
    const session = await client.open('s');
    await session.send('ask a');
    await session.send('echo');
    gate.resolve();
    const { request } = await until(() => session.events.find((event) => event.request));
    await session.idle();
    expect(await session.texts()).toEqual(['ask a', '']);
    expect((await session.summary()).projections.queueReason.value).toContain('your answer');
    await give(client, request, 1);
    await until(async () => (await lastText(session)) === 're: echo');
    expect(await session.texts()).toEqual(['ask a', '', '1', 'echo', 're: echo']);
  });

  test('a prompt that waits for a place says so, until it has one or is withdrawn', async () => {
    const { agent, as } = await serve(await newPlace(), { limits: { runningTurns: 1 } });
    const { open, connection, list } = await as();
    const [running, queued, withdrawn] = [await open(), await open(), await open()];
    const reason = ({ id }) =>
      list.findLast(({ summary }) => summary.id === id).summary.projections?.queueReason.value;
    await running.send('go');
    await queued.send('next');
    await withdrawn.send('never', 'p');
    await until(() => reason(queued) && reason(withdrawn));
    expect([reason(running), reason(queued)]).toEqual([
      undefined,
      expect.stringContaining('at most 1'),
    ]);
    await connection.withdraw(withdrawn, { id: 'p' });
    await until(() => reason(withdrawn) === null);
    (await agent.next()).end();
    await until(() => reason(queued) === null);
  });
});

onPostgres((newPlace) => {
  test('a Host that is never started is no node, so nobody misses it', async () => {
    const place = await newPlace();
    const host = await createHost({
      store: place.store(),
      agent: puppet(),
      authenticate: () => 'ann',
    });
    const db = await place.store().open({ leaseMs: 1000 });
    onTestFinished(() => Promise.all([host.close(), db.close()]));
    await host.create({ user: 'ann', sessionId: 's' });
    await host.send({ user: 'ann', sessionId: 's', text: 'echo' });
    expect(await db.read(({ sql }) => sql`SELECT id FROM nodes`)).toEqual([]);
  });

  test('answers given twice at once on two nodes let the turn go on once', async () => {
    const place = await newPlace();
    const nodes = [await serve(place, { agent: asker() }), await serve(place, { agent: asker() })];
    const clients = await Promise.all(nodes.map(({ as }) => as()));
    const { session, requests } = await waitingOn(clients[0], 'ask a b');
    const given = await Promise.allSettled(
      clients.flatMap((client, i) =>
        (i ? requests.toReversed() : requests).map((one) => give(client, one, 7)),
      ),
    );
    expect(given.flatMap(({ reason }) => reason?.code ?? [])).toEqual([
      'not-pending',
      'not-pending',
    ]);
    await until(async () => (await lastText(session)) === '7,7');
    await session.idle();
    expect(nodes.flatMap(({ agent }) => agent.resumed)).toHaveLength(1);
  });
});

test('a stop that comes just before the wait is stored still ends the turn', async () => {
  const gate = deferred();
  const { connection, open } = await (await serve(undefined, { agent: asker(gate) })).as();
  const session = await open();
  await session.send('ask a');
  await connection.stop(session);
  gate.resolve();
  await until(async () => (await lastText(session)) === 'Stopped.');
  expect([await calls(session), await connection.requests(session)]).toEqual([
    [['stopped', undefined]],
    [],
  ]);
});

test('a turn whose node dies after it went on is not run again, and its calls are stopped', async () => {
  const place = await sqlitePlace();
  let dead = false;
  const mortal = altered(place, (db) => ({
    write: (work) => (dead ? Promise.reject(new Error('dead')) : db.write(work)),
  }));
  const agent = asker();
  const run = async (turn) => (turn.answers ? void (dead = true) : agent.run(turn));
  const first = await serve(mortal, { agent: { ...agent, run } });
  const client = await first.as();
  await give(client, (await waitingOn(client, 'ask a')).requests[0], 1);
  await until(() => dead);
  await first.host.close({ drainMs: 0 });

  const ends = [];
  const second = await serve(place, { agent: asker(), onTurnEnd: (end) => ends.push(end) });
  const session = await second.open('s');
  await until(() => ends[0]);
  expect(ends).toMatchObject([
    { outcome: 'interrupted', messages: [{ role: 'user' }, { role: 'assistant' }] },
  ]);
  expect([await calls(session), second.agent.resumed]).toEqual([[['stopped', 1]], []]);
});

test('`onTurnEnd` hears how each turn ended, and what it throws harms nothing', async () => {
  const ends = [];
  const [failure, ownFailure] = [new Error('model'), new Error('billing')];
  async function onTurnEnd(end) {
    ends.push(end);
    throw ownFailure;
  }
  const { agent, as, errors, host } = await serve(undefined, { onTurnEnd });
  const { connection, open } = await as();
  const session = await open('s');
  for (const text of ['echo', 'fails', 'stopped', 'cut']) await session.send(text, text);
  (await agent.next()).fail(failure);
  await agent.next();
  await connection.stop(session);
  await agent.next();
  await host.close({ drainMs: 0 });
  expect(
    ends.map(({ promptId, outcome, error, messages }) => [
      promptId,
      outcome,
      error,
      messages.map(textOf),
    ]),
  ).toEqual([
    ['echo', 'finished', undefined, ['echo', 're: echo']],
    ['fails', 'failed', failure, ['fails']],
    ['stopped', 'stopped', undefined, ['stopped']],
    ['cut', 'interrupted', undefined, ['cut']],
  ]);
  expect(ends[0]).toMatchObject({ user: 'ann', sessionId: 's' });
  expect(errors.filter((error) => error === ownFailure)).toHaveLength(4);
});

test('`onTurnEnd` hears of a turn whose session is deleted under it', async () => {
  const ends = [];
  const { agent, as } = await serve(undefined, { onTurnEnd: (end) => ends.push(end) });
  const { connection, open } = await as();
  const session = await open();
  await session.send('go', 'p');
  await agent.next();
  await connection.delete(session);
  expect(await until(() => ends[0])).toMatchObject({
    promptId: 'p',
    outcome: 'stopped',
    messages: [],
  });
});
