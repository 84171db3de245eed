// Two nodes on one database.
import pg from 'pg';
import { expect, test } from 'vitest';
import { altered, onPostgres, say, serve } from './library.ts';
import { expectCode, textOf, until } from './support.ts';

const INTERRUPTED = 'The server stopped during this turn. The prompt was not run again.';
const ASK = {
  type: 'permission',
  title: 'Run',
  options: [{ id: 'yes', label: 'Yes', allows: true }],
};

/** A turn runs on the first node, and a client of the second follows it. */
async function across(firstPlace, secondPlace, options) {
  const first = await serve(firstPlace, options);
  await first.host.create({ user: 'ann', sessionId: 's' });
  await first.host.send({ user: 'ann', sessionId: 's', text: 'go' });
  const turn = await first.agent.next();
  // Only now, or it might take the turn itself.
  const second = await serve(secondPlace, options);
  const client = await second.as();
  const session = await client.open('s');
  const row = turn.session.addRow(say('a'));
  const shows = (text) => until(() => session.upserts().some((one) => textOf(one) === text));
  await shows('a');
  return { first, second, ...client, session, turn, row, shows };
}

onPostgres((newPlace) => {
  test('rows, answers, stops, prompts and deletions cross between nodes', async () => {
    const place = await newPlace();
    const { first, second, connection, list, session, turn, row, shows } = await across(
      place,
      place,
    );
    row.append(0, 'b');
    await shows('ab');
    const answer = turn.session.ask(ASK, turn.signal);
    const { request } = await until(() => session.events.find((event) => event.request));
    await until(() => list.at(-1).summary?.needsAnswer);
    await connection.answer(session, request.id, { type: 'permission', optionId: 'yes' });
    expect(await answer).toMatchObject({ optionId: 'yes' });
    expect(await session.send('next')).toBe('queued');
    await connection.stop(session);
    const next = await first.agent.next();
    expect(await session.texts()).toEqual(['go', 'ab', 'Stopped.', 'next']);
    await connection.call('delete', { session: 's' });
    await until(() => next.signal.aborted);
    await expectCode(session.page(), 'gone');
    expect([second.agent.turns, first.errors, second.errors]).toEqual([[], [], []]);
  });

  test('a node that has lost its lease writes nothing, and another goes on with the queue', async () => {
    const place = await newPlace();
    let unseen = false;
    // It believes that it renews its lease, so only the database can stop it.
    const deluded = altered(place, ({ cluster }) => ({
      cluster: {
        ...cluster,
        renew: async (node) => (unseen ? [] : cluster.renew(node)),
        listen: async () => {},
      },
    }));
    const { session, turn, row } = await across(deluded, place, { leaseMs: 5000 });
    void turn.session.ask(ASK, turn.signal);
    await session.send('echo');
    unseen = true;
    await until(async () => (await session.texts()).includes('re: echo'));
    expect(turn.signal.aborted).toBe(false);
    row.append(0, ' too late');
    await expectCode(turn.session.remember('too late'), 'gone');
    expect(turn.signal.aborted).toBe(true);
    turn.session.addRow(say('later still'));
    await session.turn('echo 2');
    expect(await session.texts()).toEqual([
      'go',
      'a',
      INTERRUPTED,
      'echo',
      're: echo',
      'echo 2',
      're: echo 2',
    ]);
    expect(await session.summary()).toMatchObject({ needsAnswer: false });
  });

  test('a lost notification costs a delay, and leaves no hole', async () => {
    const place = await newPlace();
    // Renewals, which reveal a loss, come often, and yet no lease runs out on a busy machine.
    const open = (options) => place.store().open({ ...options, leaseMs: 600_000 });
    const lasting = { store: () => ({ open }) };
    let muted = false;
    const lossy = altered(lasting, ({ cluster }) => ({
      cluster: { ...cluster, notify: async (text) => muted || cluster.notify(text) },
    }));
    const { session, list, turn, row, shows } = await across(lossy, lasting, { leaseMs: 1500 });
    muted = true;
    row.append(0, 'b');
    turn.end();
    await session.idle();
    const heard = list.length;
    await until(
      async () =>
        (
          await place.server.query(
            'SELECT 1 FROM throughline.sessions WHERE node IS NULL',
            place.url,
          )
        ).rowCount,
    );
    muted = false;
    await shows('ab');
    await until(() => list.slice(heard).some(({ type }) => type === 'break'));
  });

  test('a turn goes on through a crash of the database, and every follower ends whole', async () => {
    const place = await newPlace();
    const { session, turn, row, shows } = await across(place, place, { leaseMs: 60_000 });
    // The crash must hit a commit that is under way. A later one need not fail: a pooler keeps it
    // until the database is back. The crash also ends this connection, and so its lock.
    const blocker = new pg.Client(place.url).on('error', () => {});
    await blocker.connect();
    await blocker.query('BEGIN; LOCK throughline.pieces IN SHARE MODE');
    row.append(0, 'b');
    const blocked = `SELECT FROM pg_locks WHERE relation = 'throughline.pieces'::regclass AND NOT granted`;
    await until(async () => (await place.server.query(blocked, place.url)).rowCount);
    await place.server.restart();
    await shows('ab');
    turn.end();
    await session.idle();
    await session.turn('echo');
    expect(await session.texts()).toEqual([
      'go',
      'ab',
      expect.stringContaining('Nothing was lost'),
      'echo',
      're: echo',
    ]);
  });

  test('a node that closes hands its queue to another', async () => {
    const place = await newPlace();
    const { first, session, turn, shows } = await across(place, place, { leaseMs: 600_000 });
    await session.send('echo');
    const closed = first.host.close();
    turn.end();
    await closed;
    await shows('re: echo');
  });
});
