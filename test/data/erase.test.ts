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
const ASK = { type: 'question', questions: [{ id: 'q', text: 'secret?', options: [] }] };
const tracesIn = async (place) => (await storedIn(place)).match(/erased@|secret/g) ?? [];

onEachStore((newPlace) => {
  test('erasing a user ends their turns and connections, and leaves no trace of them', async () => {
    const place = await newPlace();
    const forgotten = [];
    const agent = puppet({ takesFiles: true, forget: (key) => forgotten.push(key) });
    const { host, as, errors } = await serve(place, { agent });
    // On PostgreSQL, it is erased by another node than the one that they use.
    const eraser = place.folder ? host : (await serve(place, { agent })).host;
    const [theirs, bobs] = [await as(ERASED), await as('bob')];
    const [session, other] = [await theirs.open('secret-id'), await bobs.open('s')];
    await theirs.connection.create({ id: 'secret-2', title: 'secret', options: { a: 'secret' } });
    await theirs.connection.delete({ id: 'secret-2' });
    await host.import({ user: ERASED, sessionId: 'imported', messages: chat(50, 'secret') });
    const file = { type: 'file', id: 'secret', name: 'secret', mediaType: 'a/b', size: 60_000 };
    const transfer = { signal: new AbortController().signal, progress() {} };
    const data = new Blob(['secret'.repeat(10_000)]);
    const ref = await theirs.connection.upload(session, file, data, transfer);
    await theirs.connection.send(session, { ...prompt(''), parts: [{ ...file, ref }] });
    const turn = await agent.next();
    await session.send('a queued secret', 'secret-prompt');
    await other.send('go');
    const bobsTurn = await agent.next();

    // Rows that grow side by side make SQLite move them between pages, which leaves copies.
    const random = new Random(1);
    const writers = [turn, ...Array(5).fill(bobsTurn)].map(({ session }) => session);
    const words = (writer, most) =>
      (writer.user === ERASED ? 'secret ' : 'public ').repeat(random.int(1, most));
    for (let round = 0; round < 20; round++) {
      const rows = Array.from({ length: 30 }, () => random.pick(writers)).map((writer) => {
        return { writer, row: writer.addRow(say(words(writer, 30))) };
      });
      await Promise.all([turn.session.remember(0), bobsTurn.session.remember(0)]);
      for (const { writer, row } of rows) row.append(0, words(writer, 150));
      for (const { row } of rows.slice(1)) row.end();
    }
    turn.session.project('secret', 'secret');
    void turn.session.ask(ASK, turn.signal);
    await Promise.all([turn.session.remember('secret'), bobsTurn.session.remember(0)]);
    const kept = await host.messages({ user: 'bob', sessionId: 's' });
    expect(await tracesIn(place)).not.toEqual([]);

    await eraser.deleteUser(ERASED);
    expect(await tracesIn(place)).toEqual([]);
    await until(() => turn.signal.aborted && theirs.closes.length > 0);
    const deleted = theirs.list.flatMap(({ type, id }) => (type === 'deleted' ? id : []));
    expect(new Set(deleted)).toEqual(new Set(['secret-id', 'secret-2', 'imported']));
    expect(forgotten).toContain(turn.session.key);
    turn.session.addRow(say('a late secret'));

    expect([bobsTurn.signal.aborted, bobs.closes, errors]).toEqual([false, [], []]);
    expect(await host.messages({ user: 'bob', sessionId: 's' })).toEqual(kept);
    await host.close({ drainMs: 0 });
    expect(await tracesIn(place)).toEqual([]);
    if (!place.folder) return;
    const check = new Libsql(join(place.folder, 'host.db')).prepare('PRAGMA integrity_check');
    expect(check.all()).toEqual([{ integrity_check: 'ok' }]);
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
    const messages = Array.from({ length: 5 }, () => said('user', 'secret'.repeat(200_000)));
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
