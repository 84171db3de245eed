import { createServer } from 'node:http';
import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { createHost } from '../../server/index.ts';
import { deferred } from '../../src/shared/async.ts';
import { LIMITS } from '../../src/shared/limits.ts';
import { altered, onEachStore, puppet, say, serve, sqlitePlace } from './library.ts';
import { expectCode, prompt, rawSocket, textOf, until } from './support.ts';

const SHUT_DOWN = 'The server stopped during this turn. The prompt was not run again.';
const QUESTION = { type: 'question', questions: [{ id: 'q', text: 'Where?', options: [] }] };
const never = new AbortController().signal;

onEachStore((newPlace) => {
  test("the server's own code creates and sends for a user, once for each id", async () => {
    const { host, agent, as } = await serve(await newPlace());
    const [ann, bob] = [await as('ann'), await as('bob')];
    const { id } = await host.create({ user: 'ann', title: 'Nightly', options: { cwd: '/' } });
    const job = {
      user: 'ann',
      sessionId: id,
      text: 'report',
      promptId: 'p',
      options: { model: 'm' },
    };
    expect(await host.send(job)).toEqual({ promptId: 'p', delivery: 'stored' });
    await host.send(job);
    await expectCode(host.send({ ...job, user: 'bob' }), 'gone');
    await expectCode(host.send({ ...job, user: undefined }), 'invalid');
    const turn = await agent.next();
    expect([turn.session.user, turn.session.options, turn.prompt.options]).toEqual([
      'ann',
      { cwd: '/' },
      { model: 'm' },
    ]);
    turn.end();
    const session = await ann.open(id);
    await session.idle();
    expect(await session.texts()).toEqual(['report', 'The agent ended its turn without a reply.']);
    expect([bob.list, await bob.connection.list()]).toEqual([[], []]);
  });

  test('two users can use one session id, and each has limits of their own', async () => {
    const limits = { sessions: 2, runningTurns: 1, pendingPrompts: 2, connections: 1 };
    const { agent, as } = await serve(await newPlace(), { limits });
    const [ann, bob] = [await as('ann'), await as('bob')];
    await expectCode(as('ann'), 'limit');
    const [first, second, bobs] = [await ann.open('s'), await ann.open(), await bob.open('s')];
    await expectCode(ann.open(), 'limit');
    expect([await first.send('1'), await second.send('2'), await bobs.send('b')]).toEqual([
      'stored',
      'queued',
      'stored',
    ]);
    await expectCode(second.send('3'), 'rejected');
    const [one, other] = [await agent.next(), await agent.next()];
    expect(one.session.key).not.toBe(other.session.key);
    one.end();
    expect((await agent.next()).text).toBe('2');
    expect(await bobs.texts()).toEqual(['b']);
  });

  test('a prompt that waits for a free turn gets one, also in a session that is asking', async () => {
    const { agent, as } = await serve(await newPlace(), { limits: { runningTurns: 1 } });
    const { open } = await as();
    const [asking, other] = [await open(), await open()];
    await asking.send('first');
    const first = await agent.next();
    void first.session.ask(QUESTION, never);
    first.end();
    await asking.idle();
    await other.send('slow');
    expect(await asking.send('waits')).toBe('queued');
    (await agent.next()).end();
    expect((await agent.next()).text).toBe('waits');
  });

  test('a deletion whose reply is lost still ends the running turn', async () => {
    let lose = false;
    const place = altered(await newPlace(), (db) => ({
      async write(work) {
        const result = await db.write(work);
        if (lose) throw new Error('the connection was reset');
        return result;
      },
    }));
    const { agent, as } = await serve(place);
    const { connection, open } = await as();
    const session = await open();
    await session.send('go');
    const turn = await agent.next();
    lose = true;
    await expectCode(connection.delete(session), 'host-error');
    lose = false;
    await until(() => turn.signal.aborted);
  });

  test('what a turn wrote before it was fenced does not get in beside the next turn', async () => {
    let db, held;
    const place = altered(await newPlace(), (opened) => {
      db = opened;
      return {
        async write(work) {
          await held?.();
          return db.write(work);
        },
      };
    });
    const { agent, as, errors } = await serve(place);
    const { connection, open } = await as();
    const [session, other] = [await open('s'), await open()];
    await session.send('go');
    await other.send('go');
    const [fenced, neighbour] = [await agent.next(), await agent.next()];

    // One commit hangs, so that the next group gathers behind it.
    const [hanging, released] = [deferred(), deferred()];
    held = () => {
      held = undefined;
      hanging.resolve();
      return released.promise;
    };
    neighbour.session.addRow(say('slow to save'));
    await hanging.promise;
    fenced.session.addRow(say('too late'));
    await setTimeout(30);
    await db.write(({ sql }) => sql`UPDATE sessions SET lease = 'taken' WHERE id = 's'`);
    await connection.stop(session);
    await until(() => fenced.signal.aborted);
    const sending = session.send('echo');
    await until(() => session.upserts().some((row) => textOf(row) === SHUT_DOWN));
    await setTimeout(30);
    released.resolve();
    await sending;
    await session.idle();
    expect(await session.texts()).toEqual(['go', SHUT_DOWN, 'echo', 're: echo']);
    expect(errors).toEqual([]);
  });

  test('a stop ends the turn that the user saw, and a late one does nothing', async () => {
    const { agent, as } = await serve(await newPlace());
    const { connection, open } = await as();
    const session = await open();
    await session.send('first');
    await session.send('second');
    const seen = session.upserts().at(-1).key;
    await connection.stop(session, seen);
    await agent.next();
    const second = await agent.next();
    await connection.stop(session, seen);
    second.session.addRow(say('done'));
    await until(() => session.upserts().some((row) => row.streaming));
    second.end();
    await session.idle();
    expect(await session.texts()).toEqual(['first', 'Stopped.', 'second', 'done']);
  });

  test('parts, data, previews and answers arrive as they were given', async () => {
    const { agent, as } = await serve(await newPlace());
    const { connection, open } = await as();
    const session = await open();
    await session.send('go');
    const turn = await agent.next();
    const previews = [{ type: 'diff', path: 'a', oldText: '\0', newText: '\ud800' }];
    const parts = [
      { type: 'tool', id: 't', name: 'edit', state: 'done', result: { ok: [1, null] }, previews },
      { type: 'file', name: 'a.png', mediaType: 'image/png', url: 'data:,' },
      { type: 'plan', entries: [{ text: 'step', state: 'running' }] },
      { type: 'source', url: 'https://example.test', title: 'A page' },
      { type: 'data', name: 'weather', id: 'w', data: null },
      { type: 'x-own', anything: true },
    ];
    turn.session.addRow({ role: 'agent', parts, data: { step: 1 } });
    const taken = turn.session.addRow(say('taken back'));
    const options = [{ id: 'yes', label: 'Always', allows: true, lasting: true }];
    const asked = { type: 'permission', title: 'Edit', toolId: 't', previews, options };
    const answers = Promise.all(
      [asked, QUESTION].map((request) => turn.session.ask(request, never)),
    );
    await until(() => session.events.filter(({ request }) => request).length === 2);
    const requests = await connection.requests(session);
    expect(requests).toMatchObject([asked, QUESTION]);
    const given = [
      { type: 'permission', optionId: 'yes', reason: 'fine' },
      { type: 'question', answers: { q: ['here'] } },
    ];
    await expectCode(connection.answer(session, requests[1].id, given[0]), 'invalid');
    for (const [i, { id }] of requests.entries()) await connection.answer(session, id, given[i]);
    expect(await answers).toEqual(given);
    taken.remove();
    turn.end();
    await session.idle();
    const [, row, ...others] = (await session.page()).rows;
    expect([row.parts, row.data, others]).toEqual([parts, { step: 1 }, []]);
    await expect
      .poll(() => session.upserts().findLast(({ id }) => id === row.id), { timeout: 10_000 })
      .toEqual(row);
    expect(session.events).toContainEqual({ type: 'remove', id: taken.id });
  });

  test('an agent can speak and ask between turns, and that moves updatedAt', async () => {
    const { agent, as } = await serve(await newPlace());
    const { connection, open } = await as();
    const session = await open();
    await session.send('go');
    const turn = await agent.next();
    const row = turn.session.addRow(say('started'));
    turn.end();
    await session.idle();
    const before = await session.summary();
    row.append(0, ', and finished');
    await until(() => textOf(session.upserts().at(-1)) === 'started, and finished');
    expect((await session.summary()).updatedAt).toBeGreaterThan(before.updatedAt);
    const answer = turn.session.ask(QUESTION, never);
    const { request } = await until(() => session.events.find((event) => event.request));
    expect(await session.summary()).toMatchObject({ running: false, needsAnswer: true });
    await session.turn('echo');
    await connection.answer(session, request.id, { type: 'question', answers: {} });
    expect(await answer).toEqual({ type: 'question', answers: {} });
  });

  test('a call reaches the agent, whose memory, title and projections outlast a restart', async () => {
    const place = await newPlace();
    const forgotten = [];
    const agent = puppet({
      forget: (key) => forgotten.push(key),
      async call(session, method, { value }) {
        const before = session.memory ?? null;
        session.project('settings', value);
        session.setTitle(method);
        await session.remember(value);
        return { before, key: session.key };
      },
    });
    const first = await serve(place, { agent });
    const { connection } = await first.as();
    await connection.create({ id: 'named', title: 'Mine' });
    await connection.create({ id: 'plain' });
    for (const sessionId of ['named', 'plain'])
      await connection.call('configure', { sessionId, value: 1 });
    await expectCode(
      (await first.as('bob')).connection.call('configure', { sessionId: 'plain' }),
      'gone',
    );
    await first.host.close();

    const again = (await (await serve(place, { agent })).as()).connection;
    const list = (await again.list()).toSorted((a, b) => a.id.localeCompare(b.id));
    expect(list).toMatchObject([
      { title: 'Mine' },
      { title: 'configure', blank: true, projections: { settings: { value: 1 } } },
    ]);
    const { before, key } = await again.call('configure', { sessionId: 'plain', value: 2 });
    expect(before).toBe(1);
    await again.call('delete', { session: 'plain' });
    expect(forgotten).toEqual([key]);
  });

  test('close lets a turn end, and leaves the queue for the next start', async () => {
    const place = await newPlace();
    const { host, agent, open, as } = await serve(place);
    const session = await open();
    await session.send('running');
    await session.send('echo');
    const turn = await agent.next();
    const closed = host.close();
    await expectCode(as(), 'offline');
    turn.session.addRow(say('last words'));
    turn.end();
    await closed;
    expect(textOf(session.upserts().at(-1))).toBe('last words');
    await expectCode(host.create({ user: 'ann' }), 'closed');

    const unused = await createHost({ store: place.store(), agent, authenticate: () => 'ann' });
    unused.attach(createServer());
    await unused.close();
    const next = await (await serve(place, { agent: () => 'by the next' })).open(session.id);
    await until(async () => (await next.texts()).length === 4);
    expect(await next.texts()).toEqual(['running', 'last words', 'echo', 'by the next']);
  });

  test('a turn that outlasts the drain ends with a notice, and one not yet handed over runs later', async () => {
    const place = await newPlace();
    const ready = ({ prompt: { parts }, signal }) =>
      parts[0].text === 'echo' &&
      new Promise((resolve) => signal.addEventListener('abort', resolve));
    const { host, agent, open } = await serve(place, { agent: puppet({ ready }) });
    const [running, starting] = [await open(), await open()];
    await running.send('slow');
    await starting.send('echo');
    (await agent.next()).session.addRow(say('half'));
    await host.close({ drainMs: 10 });

    const next = await serve(place);
    expect(await (await next.open(running.id)).texts()).toEqual(['slow', 'half', SHUT_DOWN]);
    const later = await next.open(starting.id);
    await until(async () => (await later.texts()).length > 1);
    expect([await later.texts(), next.agent.turns]).toEqual([['echo', 're: echo'], []]);
  });

  test.each([
    ['fails', false],
    ['works, but whose reply is lost,', true],
  ])('a commit that %s is repeated, and nothing is lost or doubled', async (_, commits) => {
    let lose = false;
    const place = altered(await newPlace(), (db) => ({
      async write(work) {
        if (!lose) return db.write(work);
        lose = false;
        if (commits) await db.write(work);
        throw new Error('the connection was reset');
      },
    }));
    const { agent, open, errors } = await serve(place);
    const session = await open();
    await session.send('go');
    const turn = await agent.next();
    const row = turn.session.addRow(say('a'));
    for (const text of ['a', 'ab']) {
      lose = true;
      await until(() => textOf(session.upserts().at(-1)) === text);
      row.append(0, 'b');
    }
    turn.end();
    await session.idle();
    expect(await session.texts()).toEqual(['go', 'abb', expect.stringContaining('could not save')]);
    expect(errors).toHaveLength(2);
  });
});

test('a reply counts as one when it comes through the session that a call was given', async () => {
  let newest;
  const agent = puppet({ call: async (session) => void (newest = session) });
  const { connection, open } = await (await serve(undefined, { agent })).as();
  const session = await open();
  await session.send('go');
  const turn = await agent.next();
  await connection.call('configure', { sessionId: session.id });
  newest.addRow(say('done'));
  turn.end();
  await session.idle();
  expect(await session.texts()).toEqual(['go', 'done']);
});

test('an agent that ignores its abort is given up on, and its row still ends', async () => {
  const place = await sqlitePlace();
  let row;
  function run({ session }) {
    row = session.addRow({
      role: 'agent',
      parts: [{ type: 'tool', name: 'hang', state: 'running' }],
    });
    return new Promise(() => {});
  }
  const { host, open } = await serve(place, { agent: { run } });
  const session = await open();
  await session.send('go');
  await host.close({ drainMs: 0 });
  row.append(0, 'too late');
  const last = session.upserts().findLast(({ id }) => id === row.id);
  expect([last.streaming, last.parts[0].state]).toEqual([undefined, 'stopped']);
  expect(textOf(session.upserts().at(-1))).toBe(SHUT_DOWN);
});

test('when the disk is full for long, the turn stops and says so, and the queue then goes on', async () => {
  let full = false;
  const place = altered(await sqlitePlace(), (db) => ({
    write: (work) =>
      db.write(async (tx) => {
        if (full) await tx.sql`PRAGMA max_page_count = 1`;
        return work(tx);
      }),
  }));
  const { agent, as, errors } = await serve(place, { leaseMs: 200 });
  const { connection, open } = await as();
  const session = await open();
  await session.send('go');
  await session.send('echo');
  const turn = await agent.next();
  full = true;
  const text = 'x'.repeat(100_000);
  turn.session.addRow(say(text));
  await until(() => turn.signal.aborted);
  expect(errors[0].message).toContain('full');
  await expectCode(connection.send(session, prompt(text)), 'host-error');
  full = false;
  await session.idle();
  expect(await session.texts()).toEqual([
    'go',
    text,
    expect.stringContaining('this turn was stopped'),
    'echo',
    're: echo',
  ]);
  expect((await session.page()).rows.filter((row) => row.streaming)).toEqual([]);
});

test('text past the limit of a row goes on in another, and anything else becomes a placeholder', async () => {
  const { agent, open } = await serve();
  const session = await open();
  await session.send('go');
  const turn = await agent.next();
  const piece = '😀'.repeat(LIMITS.rowChars / 6);
  const row = turn.session.addRow(say(''));
  for (const text of [piece, piece, piece, 'end']) row.append(0, text);
  const loop = {};
  loop.self = loop;
  const deep = JSON.parse('['.repeat(2000) + ']'.repeat(2000));
  for (const input of ['x'.repeat(LIMITS.rowChars), loop, deep]) {
    turn.session.addRow({
      role: 'agent',
      parts: [{ type: 'tool', name: 'big', state: 'done', input }],
    });
  }
  turn.end();
  await session.idle();
  const [, first, second, ...others] = await turn.session.rows();
  expect([textOf(first) === piece + piece, textOf(second) === `${piece}end`]).toEqual([true, true]);
  expect(others.map(({ parts }) => parts[0].reason)).toEqual([
    'oversized',
    'malformed',
    'malformed',
  ]);
});

test('a send that is under way when the Host closes still settles', async () => {
  let gate;
  const place = altered(await sqlitePlace(), (db) => ({
    write: (work) => db.write(work).finally(() => gate?.promise),
  }));
  const { host } = await serve(place);
  const { id } = await host.create({ user: 'ann' });
  gate = deferred();
  const sent = host.send({ user: 'ann', sessionId: id, text: 'echo' });
  await host.close();
  gate.resolve();
  expect(await sent).toMatchObject({ delivery: 'queued' });
});

test('a repeated prompt is taken though the session that sent it has been deleted', async () => {
  const { url, open } = await serve();
  const [sender, target] = [await open(), await open()];
  const { ask } = await rawSocket(url);
  await ask('hello', { protocol: 2, token: 'ann' });
  const params = { session: target.id, prompt: prompt('echo'), from: sender.id };
  await ask('send', params);
  await ask('delete', { session: sender.id });
  expect(await ask('send', params)).toMatchObject({ result: { delivery: 'stored' } });
});
