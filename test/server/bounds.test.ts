// What one user can take of a Host. Nothing here reads a clock: bench/host/hostile.ts has the times.
import { once } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Pace } from '../../server/host/pace.ts';
import { sizeOf } from '../../server/host/size.ts';
import { deferred } from '../../src/shared/async.ts';
import { altered, onEachStore, onPostgres, puppet, say, serve, sqlitePlace } from './library.ts';
import { prompt, rawSocket, textOf, until } from './support.ts';

const KIB = 1024;
const long = (start, kib) => start.padEnd(kib * KIB, '.');

async function greeted(url, token = 'ann') {
  const raw = await rawSocket(url);
  await raw.ask('hello', { protocol: 2, token });
  return raw;
}

onEachStore((newPlace) => {
  test('a turn is given the newest whole turns that fit, and is told of the rest', async () => {
    const { agent, open } = await serve(await newPlace(), { limits: { historyBytes: 55 * KIB } });
    const session = await open();
    const history = async () => {
      await session.send('go');
      const turn = await agent.next();
      const { rows, truncated } = await turn.session.history().finally(turn.end);
      return [rows.map((row) => textOf(row).replaceAll('.', '')), truncated];
    };
    await session.turn(long('echo 1', 10));
    expect(await history()).toEqual([['echo 1', 're: echo 1', 'go'], false]);
    for (const n of [2, 3, 4]) await session.turn(long(`echo ${n}`, 10));
    expect(await history()).toEqual([['echo 3', 're: echo 3', 'echo 4', 're: echo 4', 'go'], true]);
    await session.send(long('too long', 60));
    await expect((await agent.next()).session.history()).rejects.toThrow('limits.historyBytes');
  });

  test("stored text counts against its user's limit, and deleting or replacing frees it", async () => {
    const agent = puppet({ replaces: true });
    const { as } = await serve(await newPlace(), { agent, limits: { textBytes: 100 * KIB } });
    const [ann, bob] = [await as(), await as('bob')];
    const [first, second] = [await ann.open(), await ann.open()];
    await first.turn(long('echo', 40));
    await expect(second.send(long('echo', 30))).rejects.toThrow('limits.textBytes');
    await (await bob.open()).turn(long('echo', 30));
    const { rows } = await first.page();
    const replaces = { rowId: rows[0].id, seen: rows[1].key };
    await ann.connection.send(first, { ...prompt('echo'), replaces });
    await first.idle();
    await second.turn(long('echo', 40));
    await expect(first.send(long('echo', 30))).rejects.toThrow('limits.textBytes');
    await ann.connection.delete(second);

    // What is queued counts too, and a prompt that finds its room used up does not reach the agent.
    await first.send('go');
    await first.send(long('queued', 60));
    await expect(first.send(long('queued', 60))).rejects.toThrow('limits.textBytes');
    const turn = await agent.next();
    turn.session.addRow(say(long('', 100)));
    turn.end();
    await until(async () => (await first.texts()).at(-1).includes('limits.textBytes'));
    expect(agent.turns).toHaveLength(1);
  });
});

onPostgres((newPlace) => {
  test("one user's burst leaves connections for the others", async () => {
    const place = await newPlace();
    const { host, as } = await serve(place);
    await host.create({ user: 'ann', sessionId: 's' });
    const [locked, release] = [deferred(), deferred()];
    const db = await place.store().open({ leaseMs: 60_000 });
    const holding = db.write(async (tx) => {
      await tx.lock('throughline user ann');
      locked.resolve();
      await release.promise;
    });
    await locked.promise;
    const burst = Array.from({ length: 30 }, () =>
      host.send({ user: 'ann', sessionId: 's', text: 'echo' }),
    );
    try {
      const session = await (await as('bob')).open();
      await session.turn('echo');
      expect(await session.texts()).toEqual(['echo', 're: echo']);
    } finally {
      release.resolve();
      await Promise.all([holding, ...burst]);
      await db.close();
    }
  });
});

test("a prompt stays queued while its user's turns hold too much history, and says so", async () => {
  const place = await sqlitePlace();
  const { host, agent, as } = await serve(place, { limits: { turnBytes: 100 * KIB } });
  async function send(user, id, kib) {
    const session = await (await as(user)).open(id);
    return [
      await session.send(long(id, kib)),
      (await session.summary()).projections?.queueReason.value,
    ];
  }
  expect(await send('ann', 'first', 60)).toEqual(['stored', undefined]);
  expect(await send('ann', 'second', 60)).toEqual([
    'queued',
    expect.stringContaining('large chats'),
  ]);
  expect(await send('ann', 'third', 60)).toContain('queued');
  expect(await send('ann', 'small', 1)).toContain('stored');
  expect(await send('bob', 'alone', 200)).toContain('stored');
  (await agent.next()).end();
  await until(() => agent.turns.some(({ session }) => session.id === 'second'));
  await host.close({ drainMs: 0 });
  expect((await (await serve(place)).agent.next()).session.id).toBe('third');
});

test('an agent that outruns the store waits for it', async () => {
  let gate;
  const place = altered(await sqlitePlace(), (db) => ({
    write: async (work) => {
      await gate?.promise;
      return db.write(work);
    },
  }));
  let written = 0;
  async function run({ session }) {
    for (gate = deferred(); written < 20; written++) {
      session.addRow(say(long('', 600))).end();
      await session.room();
    }
  }
  const session = await (await serve(place, { agent: { run } })).open();
  await session.send('go');
  await until(() => gate);
  for (let i = 0; i < 200; i++) await setImmediate();
  expect(written).toBeLessThan(3);
  gate.resolve();
  await session.idle();
  expect(written).toBe(20);
});

test("when a user's turns write too much together, the largest is stopped, and says why", async () => {
  const { agent, as } = await serve(undefined, { limits: { replyBytes: 100 * KIB } });
  async function write(user, kib) {
    const session = await (await as(user)).open();
    await session.send('go');
    const turn = await agent.next();
    turn.session.addRow(say(long('', kib)));
    await until(() => session.upserts().length > 1);
    return { ...turn, session };
  }
  const turns = [await write('ann', 70), await write('bob', 90), await write('ann', 40)];
  await turns[0].session.idle();
  expect(turns.map(({ signal }) => signal.aborted)).toEqual([true, false, false]);
  expect(await turns[0].session.texts()).toEqual([
    'go',
    long('', 70),
    expect.stringContaining('limits.replyBytes'),
  ]);
  turns[2].end();
  await turns[2].session.idle();
  expect((await write('ann', 90)).signal.aborted).toBe(false);
});

test("a user's connections share a bound, past which a request is refused or the fullest is closed", async () => {
  const { url } = await serve(undefined, { limits: { connectionBytes: 1024 * KIB } });
  const [large, small, other] = [await greeted(url), await greeted(url), await greeted(url, 'bob')];
  async function hold(raw, kib) {
    raw.socket.send(Buffer.alloc(kib * KIB));
    return (await raw.ask('slice', { size: 1024 * KIB, start: 0 })).result.received / KIB;
  }
  const ask = async (kib) => (await small.ask('list', { more: long('', kib) })).error;
  expect([await hold(large, 600), await hold(other, 600)]).toEqual([600, 600]);
  expect(await ask(300)).toMatchObject({
    code: 'busy',
    message: expect.stringContaining('limits.connectionBytes'),
  });
  const closed = once(large.socket, 'close');
  await ask(500);
  expect(String((await closed)[1])).toContain('limits.connectionBytes');
  await until(async () => !(await ask(300)));
  expect(await other.ask('probe')).toHaveProperty('result');
});

test('JSON that is small as text and large in memory counts as large', async () => {
  expect(sizeOf('["{[\\"{","\\\\",{}]')).toBe(17 + 2 * 64);
  const { url, as } = await serve(undefined, { agent: puppet({ takesMessages: true }) });
  const { connection, open } = await as();
  const data = { many: Array.from({ length: 40_000 }, () => ({})) };
  await expect(connection.send(await open(), { ...prompt('echo'), data })).rejects.toThrow(
    'A prompt holds at most',
  );
  const { socket, frames } = await greeted(url);
  socket.send(`{"id":"1","method":"list","params":[${'{},'.repeat(600_000)}0]}`);
  expect((await until(() => frames[1])).error.code).toBe('limit');
});

test('a client whose requests and replies have both piled up is served once it reads', async () => {
  const { url, open } = await serve();
  await (await open('s')).turn(long('echo', 900));
  const { socket, frames } = await greeted(url);
  const ask = (id, method, params) =>
    socket.send(JSON.stringify({ id: String(id), method, params }));
  for (let i = 0; i < 20; i++) ask(i, 'page', { session: 's' });
  for (let i = 20; i < 40; i++)
    ask(i, 'lookup', { session: 's', prompt: 'p', more: long('', 1024) });
  await until(() => frames.length === 41);
  expect(frames.filter(({ error }) => error)).toEqual([]);
});

test('a user who has moved much is made to wait, but only while there are others', async () => {
  let now = 0;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  const pace = new Pace();
  const waitsAfter = (user, mib) => (pace.stored(user, mib * KIB * KIB), pace.wait(user));
  expect(waitsAfter('ann', 1000)).toBeUndefined();
  expect(waitsAfter('bob', 25)).toBeUndefined();
  const waiting = waitsAfter('ann', 1);
  expect([waiting, waitsAfter('bob', 1)]).toEqual([expect.any(Promise), undefined]);
  await waiting;
  now += 5000;
  expect(waitsAfter('ann', 25)).toBeUndefined();
});
