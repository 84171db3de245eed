// Renaming, withdrawing, replacing and files.
import { createHash, randomBytes, randomUUID } from 'node:crypto';
import { expect, onTestFinished, test } from 'vitest';
import { LIMITS } from '../../src/shared/limits.ts';
import { startProxy } from '../support/tcp-proxy.ts';
import { altered, onEachStore, puppet, say, serve } from './library.ts';
import { slowLink } from './slow-link.ts';
import { connect, expectCode, prompt, textOf, until } from './support.ts';

const able = () => puppet({ takesFiles: true, replaces: true });
const digest = (bytes) => createHash('sha256').update(new Uint8Array(bytes)).digest('hex');
const transfer = (progress = () => {}, signal = new AbortController().signal) => ({
  signal,
  progress,
});

function newFile(size, fields) {
  const bytes = randomBytes(size);
  const part = {
    type: 'file',
    id: randomUUID(),
    name: 'a.png',
    mediaType: 'image/png',
    size,
    ...fields,
  };
  return { part, bytes, blob: new Blob([bytes]) };
}

onEachStore((newPlace) => {
  test("a user's title replaces the agent's, and stays", async () => {
    const { agent, as } = await serve(await newPlace());
    const { connection, open, list } = await as();
    const session = await open();
    await session.send('go');
    await connection.rename(session, ' 旅行 \0\n');
    expect(list.at(-1).summary.title).toBe('旅行 \0');
    for (const bad of [' ', 'x'.repeat(1001)])
      await expectCode(connection.rename(session, bad), 'rejected');
    const turn = await agent.next();
    turn.session.setTitle('Mine');
    turn.end();
    await session.idle();
    expect((await session.summary()).title).toBe('旅行 \0');
  });

  test('a withdrawn prompt never runs, and one that could not be withdrawn does', async () => {
    const { agent, as } = await serve(await newPlace());
    const { connection, open } = await as();
    const session = await open();
    const withdraw = (id) => connection.withdraw(session, { id });
    await session.send('running', 'a');
    await session.send('echo b', 'b');
    expect(await Promise.all(['a', 'b', 'b', 'unknown'].map(withdraw))).toEqual([
      false,
      true,
      true,
      false,
    ]);
    expect(await connection.lookup(session, { id: 'b' })).toBeUndefined();
    await expectCode(session.send('echo b', 'b'), 'rejected');

    // These race the queue as it moves.
    const ids = Array.from({ length: 30 }, (_, i) => `echo ${i}`);
    for (const id of ids) await session.send(id, id);
    (await agent.next()).end();
    const kept = [];
    for (const id of ids) if (!(await withdraw(id))) kept.push(id);
    await session.idle();
    expect((await session.texts()).filter((text) => text.startsWith('echo'))).toEqual(kept);
  });

  test('a replacement drops a prompt and what follows, once, also for a device that was away', async () => {
    const { agent, as } = await serve(await newPlace(), { agent: able() });
    const { connection, open } = await as();
    const session = await open();
    for (const text of ['echo 1', 'echo 2']) await session.turn(text);
    await session.send('slow');
    const slow = await agent.next();
    const dropped = slow.session.addRow(say('half'));
    await slow.session.rows();
    const { token, rows } = await connection.changes(session, { limit: 100 });
    const replaces = { rowId: rows[2].id, seen: rows.at(-1).key };
    const again = { ...prompt('again'), replaces };
    await connection.send(session, again);
    const turn = await agent.next();
    expect((await turn.session.rows()).map(textOf)).toEqual(['echo 1', 're: echo 1', 'again']);
    dropped.append(0, ' more');
    turn.session.addRow(say('better'));
    turn.end();
    await session.idle();
    expect(await connection.send(session, again)).toBe('stored');

    expect(await session.texts()).toEqual(['echo 1', 're: echo 1', 'again', 'better']);
    const removed = session.events.filter(({ type }) => type === 'remove').map(({ id }) => id);
    expect(removed).toEqual(expect.arrayContaining(rows.slice(2).map(({ id }) => id)));
    const changes = await connection.changes(session, { since: token, limit: 100 });
    expect([changes.changedFrom, changes.rows.map(textOf)]).toEqual([
      rows[2].key,
      ['again', 'better'],
    ]);
  });

  test('a replacement is refused if it would drop what the user has not seen', async () => {
    const { agent, as } = await serve(await newPlace(), { agent: able() });
    const { connection, open } = await as();
    const session = await open();
    await session.turn('echo');
    await session.send('slow');
    const [first, reply, last] = (await session.page()).rows;
    const replace = (row, seen) =>
      connection.send(session, { ...prompt('again'), replaces: { rowId: row.id, seen: seen.key } });
    await expect(replace(first, reply)).rejects.toThrow('has gone on');
    await expectCode(replace(reply, last), 'rejected');
    await session.send('queued');
    await expect(replace(first, last)).rejects.toThrow('Another prompt is queued');
    expect([(await agent.next()).signal.aborted, await session.texts()]).toEqual([
      false,
      ['echo', 're: echo', 'slow'],
    ]);
  });

  test("files arrive unchanged, are their user's alone, and go with their session", async () => {
    let db;
    const place = altered(await newPlace(), (opened) => void (db = opened));
    const { agent, as } = await serve(place, { agent: able(), limits: { fileBytes: 3_500_000 } });
    const [{ connection, open }, bob] = [await as('ann'), await as('bob')];
    const [session, bobs] = [await open('s'), await bob.open('s')];
    const files = [
      newFile(3_000_000, { name: '../<b>写真\0.png' }),
      newFile(0),
      newFile(10, { mediaType: 'text/html' }),
      newFile(10, { mediaType: 'image/svg+xml' }),
    ];
    const upload = async ({ part, blob }, to = session) => ({
      ...part,
      ref: await connection.upload(to, part, blob, transfer()),
    });
    const parts = await Promise.all(files.map((file) => upload(file)));
    await connection.send(session, { id: 'p', parts });

    const turn = await agent.next();
    const [row] = (await session.page()).rows;
    expect([row.parts, turn.prompt.parts]).toEqual([parts, parts]);
    expect((await session.summary()).title).toBe(parts[0].name);
    const blobs = await Promise.all(
      parts.map((part) => connection.download(session, part, transfer())),
    );
    for (const [i, { bytes }] of files.entries()) {
      expect(digest(await blobs[i].arrayBuffer())).toBe(digest(bytes));
      expect(digest(await turn.session.file(parts[i]))).toBe(digest(bytes));
    }
    expect(blobs.map(({ type }) => type)).toEqual(parts.map(({ mediaType }) => mediaType));

    await expectCode(bob.connection.download(bobs, parts[0], transfer()), 'rejected');
    await expectCode(bob.connection.send(bobs, { id: 'p', parts }), 'rejected');
    const more = newFile(1_000_000);
    await bob.connection.upload(bobs, more.part, more.blob, transfer());
    await bob.connection.send(bobs, { id: 'q', parts: [{ ...more.part, ref: more.part.id }] });
    const sendMore = async (to) =>
      connection.send(to, { id: 'q', parts: [await upload(more, to)] });
    await expect(sendMore(session)).rejects.toMatchObject({
      code: 'rejected',
      message: expect.stringContaining('frees its files'),
    });
    await connection.delete(session);
    const [{ n }] = await db.read(({ sql }) => sql`SELECT count(DISTINCT file) AS n FROM blocks`);
    expect(n).toBe(1);
    await sendMore(await open());
  });

  test('an upload that was cut goes on from where it was, and cannot be sent until it is whole', async () => {
    const { origin, agent, as } = await serve(await newPlace(), { agent: able() });
    const proxy = await startProxy(origin);
    onTestFinished(() => proxy.close());
    const { part, blob, bytes } = newFile(8_000_000);
    const first = await connect(`${proxy.url}/host`, 'ann');
    const session = await first.open();
    const cutting = transfer((sent) => sent > 4_000_000 && proxy.cut());
    await expectCode(first.connection.upload(session, part, blob, cutting), 'offline');
    const sending = { id: 'p', parts: [{ ...part, ref: part.id }] };
    await expectCode((await as()).connection.send(session, sending), 'rejected');

    const before = proxy.bytes.toHost;
    const { connection } = await connect(`${proxy.url}/host`, 'ann');
    await connection.upload(session, part, blob, transfer());
    await connection.send(session, sending);
    expect(digest(await (await agent.next()).session.file(sending.parts[0]))).toBe(digest(bytes));
    expect(proxy.bytes.toHost - before).toBeLessThan(0.55 * bytes.length);
  });
});

test('what the agent or a limit rules out is not offered, or is refused at once', async () => {
  const plain = await (await serve()).as();
  const session = await plain.open();
  await session.turn('echo');
  const { rows } = await session.page();
  const replacing = { ...prompt('again'), replaces: { rowId: rows[0].id, seen: rows[1].key } };
  const { part, blob } = newFile(3_000_000);
  expect([plain.connection.takesFiles, plain.connection.replaces]).toEqual([undefined, undefined]);
  await expect(plain.connection.send(session, replacing)).rejects.toThrow('cannot forget');
  await expect(plain.connection.upload(session, part, blob, transfer())).rejects.toThrow(
    'takes no files',
  );

  const { connection, open } = await (await serve(undefined, { agent: able() })).as();
  const other = await open();
  expect([connection.takesFiles, connection.replaces]).toEqual([true, true]);
  const huge = new Blob([new Uint8Array(LIMITS.fileBytes + 1)]);
  await expect(connection.upload(other, part, huge, transfer())).rejects.toThrow(
    'A file holds at most',
  );
  const ref = await connection.upload(other, part, blob, transfer());
  const parts = Array.from({ length: LIMITS.promptFiles + 1 }, () => ({ ...part, ref }));
  await expect(connection.send(other, { id: 'p', parts })).rejects.toThrow('at most 20 files');
});

test('a prompt brings the files that its connection has not had, and fails with their refusal', async () => {
  const { agent, as } = await serve(undefined, { agent: able(), limits: { fileBytes: 1500 } });
  const { connection, open } = await as();
  const session = await open();
  const send = ({ part, blob }) => {
    const parts = [{ ...part, ref: part.id }];
    return connection.send(session, { id: part.id, parts }, {}, new Map([[part.id, blob]]));
  };
  const file = newFile(1000);
  await send(file);
  const turn = await agent.next();
  expect(digest(await turn.session.file(turn.prompt.parts[0]))).toBe(digest(file.bytes));
  await expect(send(newFile(1000))).rejects.toMatchObject({
    code: 'rejected',
    message: expect.stringContaining('limits.fileBytes'),
  });
});

test('at 50 KB/s, the largest file keeps under a second of the link to itself', async () => {
  const { origin } = await serve(undefined, { agent: able() });
  const link = await slowLink(origin, { bytesPerSecond: 50_000 });
  onTestFinished(() => link.close());
  const { connection, open } = await connect(`${link.url}/host`, 'ann');
  const [session, other] = [await open(), await open()];
  const { part, blob } = newFile(LIMITS.fileBytes);
  const stop = new AbortController();
  let sent = 0;
  const upload = connection.upload(
    session,
    part,
    blob,
    transfer((bytes) => (sent = bytes), stop.signal),
  );
  await until(() => sent > 60_000);
  await other.turn('echo');
  expect(await other.texts()).toEqual(['echo', 're: echo']);
  expect(link.mostWaiting).toBeLessThan(50_000);
  stop.abort();
  await expectCode(upload, 'aborted');
});
