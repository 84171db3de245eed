import { execFile, spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import Libsql from 'libsql';
import { expect, onTestFinished, test } from 'vitest';
import { createHost, sqlite } from '../../server/index.ts';
import { altered, onEachStore, onPostgres, puppet, say, serve } from '../server/library.ts';
import { expectCode, prompt, scratch, until } from '../server/support.ts';
import { Random } from '../sim/random.ts';
import { bundled } from '../support/bundled.ts';
import { chat, said, storedIn } from './support.ts';

const ERASED = 'erased@example.com';
const ASK = { type: 'question', questions: [{ id: 'q', text: 'hidden?', options: [] }] };
const tracesIn = async (place) => (await storedIn(place)).match(/erased@|hidden/g) ?? [];

onEachStore((newPlace) => {
  test('erasing a user ends their turns and connections, and leaves no trace of them', async () => {
    const place = await newPlace();
    const forgotten = [];
    const agent = puppet({ takesFiles: true, forget: (key) => forgotten.push(key) });
    const { host, as, errors } = await serve(place, { agent });
    // On PostgreSQL, it is erased by another node than the one that they use.
    const eraser = place.folder ? host : (await serve(place, { agent })).host;
    const [theirs, bobs] = [await as(ERASED), await as('bob')];
    const [session, other] = [await theirs.open('hidden-id'), await bobs.open('s')];
    await theirs.connection.create({ id: 'hidden-2', title: 'hidden', options: { a: 'hidden' } });
    await theirs.connection.delete({ id: 'hidden-2' });
    await host.import({ user: ERASED, sessionId: 'imported', messages: chat(50, 'hidden') });
    const file = { type: 'file', id: 'hidden', name: 'hidden', mediaType: 'a/b', size: 60_000 };
    const transfer = { signal: new AbortController().signal, progress() {} };
    const data = new Blob(['hidden'.repeat(10_000)]);
    const ref = await theirs.connection.upload(session, file, data, transfer);
    await theirs.connection.send(session, { ...prompt(''), parts: [{ ...file, ref }] });
    const turn = await agent.next();
    await session.send('a queued hidden', 'hidden-prompt');
    await other.send('go');
    const bobsTurn = await agent.next();

    // Rows that grow side by side make SQLite move them between pages, which leaves copies.
    const random = new Random(1);
    const writers = [turn, ...Array(5).fill(bobsTurn)].map(({ session }) => session);
    const words = (writer, most) =>
      (writer.user === ERASED ? 'hidden ' : 'public ').repeat(random.int(1, most));
    for (let round = 0; round < 20; round++) {
      const rows = Array.from({ length: 30 }, () => random.pick(writers)).map((writer) => {
        return { writer, row: writer.addRow(say(words(writer, 30))) };
      });
      await Promise.all([turn.session.remember(0), bobsTurn.session.remember(0)]);
      for (const { writer, row } of rows) row.append(0, words(writer, 150));
      for (const { row } of rows.slice(1)) row.end();
    }
    turn.session.project('hidden', 'hidden');
    void turn.session.ask(ASK, turn.signal);
    await Promise.all([turn.session.remember('hidden'), bobsTurn.session.remember(0)]);
    const kept = await host.messages({ user: 'bob', sessionId: 's' });
    expect(await tracesIn(place)).not.toEqual([]);

    await eraser.deleteUser(ERASED);
    expect(await tracesIn(place)).toEqual([]);
    await until(() => turn.signal.aborted && theirs.closes.length > 0);
    const deleted = theirs.list.flatMap(({ type, id }) => (type === 'deleted' ? id : []));
    expect(new Set(deleted)).toEqual(new Set(['hidden-id', 'hidden-2', 'imported']));
    expect(forgotten).toContain(turn.session.key);
    turn.session.addRow(say('a late hidden'));

    expect([bobsTurn.signal.aborted, bobs.closes, errors]).toEqual([false, [], []]);
    expect(await host.messages({ user: 'bob', sessionId: 's' })).toEqual(kept);
    await host.close({ drainMs: 0 });
    expect(await tracesIn(place)).toEqual([]);
    if (!place.folder) return;
    const check = new Libsql(join(place.folder, 'host.db')).prepare('PRAGMA integrity_check');
    expect(check.all()).toEqual([{ integrity_check: 'ok' }]);
  });

  test('many deletions of one user take turns, and leave the store to others', async () => {
    let [writing, most] = [0, 0];
    const watched = altered(await newPlace(), (db) => ({
      write(work) {
        most = Math.max(most, ++writing);
        return db.write(work).finally(() => writing--);
      },
    }));
    const host = await createHost({ store: watched.store(), agent: () => '', authenticate() {} });
    onTestFinished(() => host.close());
    const sessions = Array.from({ length: 8 }, (_, n) => ({ user: 'ann', sessionId: `s${n}` }));
    const messages = Array.from({ length: 2 }, () => said('user', 'x'.repeat(2 ** 21)));
    for (const session of sessions) await host.import({ ...session, messages });
    await Promise.all(sessions.map((session) => host.delete(session)));
    expect(most).toBe(1);
  });

  test("an erased user's session keys are never another's", async () => {
    const { host, agent } = await serve(await newPlace());
    const keys = new Set();
    for (const user of ['ann', 'bob', 'cy']) {
      await host.create({ user, sessionId: 's' });
      await host.send({ user, sessionId: 's', text: 'go' });
      keys.add((await agent.next()).session.key);
      await host.deleteUser(user);
    }
    expect(keys.size).toBe(3);
  });

  test('a deletion that is cut short shows nothing, and is finished at the next start', async () => {
    const place = await newPlace();
    let writesLeft = Infinity;
    const dying = altered(place, (db) => ({
      write: (work) => (writesLeft-- > 0 ? db.write(work) : Promise.reject(new Error('Died.'))),
    }));
    const { host } = await serve(dying);
    const session = { user: 'ann', sessionId: 's' };
    const messages = Array.from({ length: 5 }, () => said('user', 'hidden'.repeat(200_000)));
    await host.import({ ...session, messages });
    writesLeft = 2;
    await expect(host.delete(session)).rejects.toThrow('Died.');
    await expectCode(host.messages(session), 'gone');
    await host.close();

    const db = await place.store().open({ leaseMs: 15_000 });
    const countRows = async (db) => (await db.read(({ sql }) => sql`SELECT key FROM rows`)).length;
    expect(await countRows(db).finally(() => db.close())).toBe(3);
    let opened;
    await serve(altered(place, (db) => void (opened = db)));
    await until(async () => (await countRows(opened)) === 0);
  });
});

onPostgres((newPlace) => {
  test("erasing a user does not deadlock with the commit of their turns' pieces", async () => {
    const place = await newPlace();
    const { host, agent } = await serve(place);
    for (const sessionId of ['a', 'b']) {
      await host.create({ user: 'ann', sessionId });
      await host.send({ user: 'ann', sessionId, text: 'go' });
      await agent.next();
    }
    const db = await place.store().open({ leaseMs: 15_000 });
    onTestFinished(() => db.close());
    const isBlocked = async () =>
      (await place.server.query('SELECT FROM pg_locks WHERE NOT granted')).rowCount > 0;
    let erasing = Promise.resolve();
    // As a group's commit may, it takes the sessions in the other order.
    await db.write(async ({ sql }) => {
      await sql`SELECT FROM sessions WHERE id = 'b' FOR UPDATE`;
      erasing = host.deleteUser('ann');
      await until(isBlocked);
      await sql`SELECT FROM sessions WHERE id = 'a' FOR UPDATE NOWAIT`;
    });
    await erasing;
  });

  test('a Host that is not started runs no turns, and leaves its prompts to one that is', async () => {
    const place = await newPlace();
    const idle = puppet();
    const script = await createHost({ store: place.store(), agent: idle, authenticate() {} });
    onTestFinished(() => script.close());
    const session = { user: 'ann', sessionId: 's' };
    await script.import({ ...session, messages: chat(2) });
    expect(await script.send({ ...session, text: 'first' })).toMatchObject({ delivery: 'queued' });
    // No renewal comes in time to find the second prompt.
    const { agent } = await serve(place, { leaseMs: 600_000 });
    (await agent.next()).end();
    await script.create({ ...session, sessionId: 't' });
    await script.send({ ...session, sessionId: 't', text: 'second' });
    const turn = await agent.next();
    await script.delete({ ...session, sessionId: 't' });
    await until(() => turn.signal.aborted);
    expect([agent.texts(), idle.turns]).toEqual([['first', 'second'], []]);
  });
});

test('on macOS, a commit to SQLite waits for the drive itself', async () => {
  const db = await sqlite(scratch()).open({ leaseMs: 15_000 });
  onTestFinished(() => db.close());
  expect(await db.read(({ sql }) => sql`PRAGMA fullfsync`)).toEqual([{ fullfsync: 1 }]);
});

/** Runs a command with a disk of 64 MiB at `folder`, which no other process sees. */
const withSmallDisk = (folder, ...command) => [
  'unshare',
  ['-rm', 'sh', '-c', 'mount -t tmpfs -o size=64m none "$0" && exec "$@"', folder, ...command],
];

test.runIf(spawnSync(...withSmallDisk(import.meta.dirname, 'true')).status === 0)(
  'a session that has filled the disk can be deleted, and then everyone can send again',
  async () => {
    const [folder, script] = [scratch(), await bundled(join(import.meta.dirname, 'full-disk.ts'))];
    const { stdout } = await promisify(execFile)(
      ...withSmallDisk(folder, process.execPath, script, folder),
    );
    expect(JSON.parse(stdout)).toEqual({
      refusal: expect.stringMatching(/disk.* is full/),
      deletion: 'done',
      afterwards: 'done',
    });
  },
);
