import { randomUUID } from 'node:crypto';
import { access, cp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startProxy } from '../../support/tcp-proxy.ts';
import { connect, eventually, textOf } from './client.ts';
import { CHILD_PROMPT, start } from './index.ts';

let host;
beforeAll(async () => void (host = await start()));
afterAll(() => host?.stop());

async function open() {
  const client = await connect(host.proxied);
  return { client, connection: client.connection, session: await client.open() };
}

/** A session whose turn waits for a permission, so that prompts stay in the queue. */
async function openBusy() {
  const opened = await open();
  await opened.session.send('/permission');
  const { id } = await opened.session.request();
  const allow = { type: 'permission', optionId: 'allowed-once' };
  return { ...opened, resume: () => opened.connection.answer(opened.session.ref, id, allow) };
}

const reopen = async ({ id }) => (await connect(host.proxied)).open({ id });
const listed = async (connection, id) => (await connection.list()).find((s) => s.id === id);
const unique = (text) => `${text} ${randomUUID()}`;
const flush = ({ id }) =>
  fetch(`${host.url}/api/session.export?sessionId=${id}`, { method: 'HEAD' });
const turnEnded = ({ id }) =>
  eventually(async () => {
    const turns = (await host.events(id)).filter(({ type }) => type.startsWith('turn/'));
    expect(turns.at(-1).type).toBe('turn/end');
  });

describe('the list', () => {
  test('has the title and the hints, and no projection that changes with every chunk', async () => {
    const { client, connection, session } = await open();
    await session.send('Hello');
    await session.said('You said: Hello');
    await eventually(async () =>
      expect(await listed(connection, session.id)).toMatchObject({
        title: 'Scripted title',
        blank: false,
        projections: { listMetadata: { value: { blank: false } } },
      }),
    );
    const names = client.listEvents.flatMap((event) => event.name ?? []);
    expect(names).toEqual(expect.arrayContaining(['title', 'listMetadata']));
    expect(names).not.toContain('sessionStats');
  });

  test('keeps a title that overtook the news of its session', async () => {
    const client = await connect(host.proxied);
    client.gate = (_, channel) => (channel === 'host' ? 'hold' : 'pass');
    const { id } = await client.connection.create({ title: 'Early' });
    await eventually(() => expect(client.listEvents.some((e) => e.value === 'Early')).toBe(true));
    client.listEvents.length = 0;
    client.release();
    await eventually(() =>
      expect(client.listEvents).toMatchObject([
        { type: 'added', summary: { id } },
        { type: 'projection', name: 'title', value: 'Early' },
      ]),
    );
  });

  test('marks a session that waits for an answer, followed or not', async () => {
    const { session, resume } = await openBusy();
    const other = await connect(host.proxied);
    await eventually(async () =>
      expect((await listed(other.connection, session.id)).needsAnswer).toBe(true),
    );
    await resume();
    await eventually(() =>
      expect(other.listEvents).toContainEqual({
        type: 'status',
        id: session.id,
        needsAnswer: false,
      }),
    );
  });

  test('drops an archived session, and lists a fork as a session of its own', async () => {
    const { client, connection, session } = await open();
    await session.send('Hello');
    await turnEnded(session);
    const fork = await connection.call('session.fork', { sessionId: session.id });
    await connection.call('workspace.archiveSession', { sessionId: session.id });
    await eventually(() =>
      expect(client.listEvents).toContainEqual({ type: 'removed', id: session.id }),
    );
    expect(await listed(connection, session.id)).toBeUndefined();
    expect(await listed(connection, fork.sessionId)).not.toHaveProperty('parentId');
  });
});

describe('creating', () => {
  test('works where the Host was started, unless the adapter or the call says otherwise', async () => {
    const plain = (await connect(host.proxied)).connection;
    const placed = (await connect(host.proxied, { cwd: join(host.home, 'a') })).connection;
    const cwdOf = async (created) => (await listed(plain, (await created).id)).data.cwd;
    expect(await cwdOf(plain.create({}))).toBe(join(host.home, 'project'));
    expect(await cwdOf(placed.create({}))).toBe(join(host.home, 'a'));
    const options = { cwd: join(host.home, 'b') };
    expect(await cwdOf(placed.create({ options }))).toBe(options.cwd);
  });

  test('again finds the session as it is, also when the default directory has changed', async () => {
    const { session } = await open();
    await session.send('Hello');
    await turnEnded(session);
    const { connection } = await connect(host.proxied, { cwd: join(host.home, 'elsewhere') });
    expect(await connection.create({ id: session.id })).toMatchObject({ blank: false });
  });
});

describe('subagents', () => {
  async function spawn() {
    const opened = await open();
    await opened.session.send('/subagent');
    await opened.session.said('Subagent done');
    const all = await opened.connection.list();
    return { ...opened, child: all.find(({ parentId }) => parentId === opened.session.id) };
  }

  test('a finished one stays listed, reads alike without its address, and takes no prompt', async () => {
    const { client, child } = await spawn();
    expect(client.listEvents.filter(({ type }) => /removed|deleted/.test(type))).toEqual([]);
    const session = await client.open(child);
    const { rows } = await session.page();
    expect(rows.map(textOf)).toEqual([CHILD_PROMPT, `You said: ${CHILD_PROMPT}`]);
    expect(rows[0].sender).toEqual({ name: 'Parent session' });
    expect((await (await reopen(child)).page()).rows).toEqual(rows);
    await expect(session.send('More')).rejects.toMatchObject({
      code: 'rejected',
      message: expect.stringContaining('one task'),
    });
  });

  test('a continuable one is prompted and stopped through its parent', async () => {
    const { subagent } = host.dialect;
    onTestFinished(() => void (host.dialect.subagent = subagent));
    const background = { ...subagent.arguments, run_in_background: true };
    host.dialect.subagent = { ...subagent, arguments: background };
    const { client, connection, session: parent } = await open();
    await parent.send('/subagent');
    const report = await eventually(() => parent.rows().find((row) => row.sender).sender);
    const session = await client.open({ id: report.sessionId });
    const sent = await session.send('/stream 2000 50');
    await eventually(() => expect(session.deliveries(sent)).toEqual(['stored']));
    await connection.stop(session.ref);
    await session.said('The turn was stopped.');
  });
});

describe('a socket that lags behind HTTP', () => {
  test('never takes text back, or reopens a finished row', async () => {
    const { client, session } = await open();
    // The first page was read with the follow. Only a later one can be ahead of the socket.
    await session.page();
    await session.send('/stream 20 30');
    await eventually(() => expect(session.texts().at(-1)).toContain('word2'));
    client.gate = () => 'hold';
    await turnEnded(session);
    const { rows } = await session.page();
    expect(rows.at(-1)).not.toHaveProperty('streaming');
    expect(session.rows()).toEqual(rows);
    const count = session.upserts().length;
    expect(client.held()).toBeGreaterThan(0);
    client.release();
    expect(session.upserts()).toHaveLength(count);
  });

  test('has a lost frame made up for, with no break', async () => {
    const { client, session } = await open();
    client.gate = ({ event }) => (event?.data?.chunk?.text === ' word3' ? 'drop' : 'pass');
    await session.send('/stream 6 30');
    await session.said('word1 word2 word3 word4 word5 word6');
    for (const row of session.upserts().slice(1)) {
      expect('word1 word2 word3 word4 word5 word6').toContain(textOf(row));
    }
    expect(session.events).not.toContainEqual({ type: 'break' });
  });

  test.each(['mux', 'host'])('holds the probe until the %s socket speaks again', async (silent) => {
    const client = await connect(host.proxied);
    const session = await client.open();
    client.gate = (_, channel) => (channel === silent ? 'hold' : 'pass');
    await session.send('/permission');
    await eventually(async () =>
      expect((await host.events(session.id)).at(-1).type).toMatch(/approval\/asked|session\/title/),
    );
    let answered = false;
    const probe = client.connection.probe().then(() => (answered = true));
    // A probe that did not wait would have finished its one call by the end of these.
    for (let i = 0; i < 3; i++) await host.rpc('session.list');
    expect(answered).toBe(false);
    client.release();
    await probe;
  });
});

describe('prompts', () => {
  test('one that is removed from the queue is lost, and its neighbours run', async () => {
    const { session, resume } = await openBusy();
    const sent = [];
    for (const text of ['One', 'Two', 'Three']) sent.push(await session.send(text));
    expect(await session.lookup(sent[1])).toBe('queued');
    const { id: itemId } = (await host.events(session.id))
      .flatMap(({ data }) => data.inserted ?? [])
      .find(({ source }) => source.rpcId === sent[1].prompt.id);
    await host.rpc('session.updateQueue', {
      sessionId: session.id,
      itemId,
      action: { kind: 'remove' },
    });
    await resume();
    await session.said('You said: Three');
    await eventually(() =>
      expect(sent.map(session.deliveries)).toEqual([['stored'], ['lost'], ['stored']]),
    );
  });

  test('a copy that the browser resent is withdrawn from the queue', async () => {
    const { session, resume } = await openBusy();
    const text = unique('Once');
    const sent = await session.send(text);
    const payload = { sessionId: session.id, mode: 'queue', content: sent.prompt.parts };
    await host.rpc('session.prompt', payload, sent.prompt.id);
    await eventually(async () =>
      expect((await host.events(session.id)).some((e) => e.data.outcome === 'canceled')).toBe(true),
    );
    expect(await session.lookup(sent)).toBe('queued');
    await resume();
    await session.send('Last');
    await session.said('You said: Last');
    expect(await host.runs(text)).toBe(1);
    expect(session.deliveries(sent)).toEqual(['stored']);
  });

  test('one of a mebibyte arrives whole', async () => {
    const { session } = await open();
    const text = `/stream 1 0 ${'é'.repeat(512 * 1024)}`;
    const sent = await session.send(text);
    await eventually(() => expect(session.deliveries(sent)).toEqual(['stored']));
    expect(session.texts()[0] === text).toBe(true);
  });

  test('one can join the running turn', async () => {
    const { session, resume } = await openBusy();
    await session.send('Also this', { mode: 'steer' });
    await resume();
    await session.said('You said: Also this');
    expect((await host.events(session.id)).filter((e) => e.type === 'turn/start')).toHaveLength(1);
  });

  test('a permission request shows the command, also to a later connection', async () => {
    const { session } = await openBusy();
    const request = await session.request();
    expect(request).toMatchObject({
      toolId: expect.stringMatching(/^call_/),
      detail: expect.stringMatching(/^echo permitted\n\n.*The test asks for it/),
      previews: [
        { type: 'command', command: 'echo permitted' },
        { type: 'text', text: expect.stringContaining('The test asks for it') },
      ],
      options: [{ lasting: false }, { lasting: false }],
    });
    const later = await connect(host.proxied);
    await later.open(session.ref);
    await eventually(async () =>
      expect(await later.connection.requests(session.ref)).toEqual([request]),
    );
  });

  test('a request to edit shows the path and the lines that go', async () => {
    const { permission } = host.dialect;
    onTestFinished(() => void (host.dialect.permission = permission));
    const { sandbox_permissions, justification } = permission.arguments;
    const edit = { file_path: join(host.home, 'a.js'), old_string: 'check();', new_string: '' };
    const args = { ...edit, sandbox_permissions, justification };
    host.dialect.permission = { ...permission, name: 'edit', arguments: args };
    const { session } = await openBusy();
    expect((await session.request()).previews[0]).toEqual({
      type: 'diff',
      path: edit.file_path,
      oldText: 'check();',
      newText: '',
    });
  });

  test('a tool that is refused is denied, and one that a stop cuts short is stopped', async () => {
    const stateOf = (session) => session.rows().find(({ parts }) => parts[0].state).parts[0].state;
    const { connection, session: refused } = await openBusy();
    const { id } = await refused.request();
    await connection.answer(refused.ref, id, { type: 'permission', optionId: 'rejected' });
    await refused.said('Denied');
    expect(stateOf(refused)).toBe('denied');

    const { session: asking } = await openBusy();
    const { permission } = host.dialect;
    onTestFinished(() => void (host.dialect.permission = permission));
    const args = { ...permission.arguments, command: 'touch begun; sleep 60' };
    host.dialect.permission = { ...permission, arguments: args };
    const { session: running, resume } = await openBusy();
    await resume();
    await eventually(() => access(join(host.home, 'project', 'begun')));
    for (const session of [asking, running]) {
      await connection.stop(session.ref);
      await session.said('The turn was stopped.');
      expect(stateOf(session)).toBe('stopped');
    }
  });

  test('behind a proxy that would forward a repeat they wait, and the error names the cure', async () => {
    const plain = await startProxy(host.url);
    onTestFinished(() => plain.close());
    const session = await (await connect(plain.url)).open();
    await expect(session.send('Not through here')).rejects.toMatchObject({
      code: 'busy',
      message: expect.stringMatching(/throughline --deepseek.*Idempotency-Key/),
    });
    expect(await host.transcript(session.id)).toEqual([]);
  });

  test('files are offered only if a model sees images, and any other kind is refused', async () => {
    const { connection, session } = await open();
    const file = { type: 'file', id: 'f', name: 'notes.txt', mediaType: 'text/plain', size: 1 };
    const prompt = { id: randomUUID(), parts: [file] };
    const files = new Map([['f', new Blob(['x'])]]);
    await expect(
      connection.send(session.ref, prompt, connection.route(session.ref), files),
    ).rejects.toMatchObject({ code: 'rejected', message: expect.stringContaining('notes.txt') });
    await host.seeImages(false);
    onTestFinished(() => host.seeImages(true));
    expect((await connect(host.proxied)).connection.takesFiles).toBe(false);
  });

  test('a method with a slash in its name can be called', async () => {
    const { connection, session } = await open();
    const args = { agentId: session.id, line: '/goal', images: [] };
    expect(await connection.call('commands/execute', { args })).toMatchObject({
      result: { kind: 'success' },
    });
  });

  test('a question takes an answer in the user’s own words', async () => {
    const { connection, session } = await open();
    await session.send('/question');
    const { id } = await session.request();
    await connection.answer(session.ref, id, { type: 'question', answers: { pick: ['neither'] } });
    await session.said('You chose neither');
  });
});

describe('restarts', () => {
  test('a shutdown loses a queued prompt, and a lookup says so', async () => {
    const { session } = await openBusy();
    const sent = await session.send('Never');
    await host.kill('SIGTERM');
    await host.restart();
    const later = await reopen(session);
    expect(await later.lookup(sent)).toBeUndefined();
    expect(later.deliveries(sent)).toEqual(['lost']);
  });

  test('after a crash the tool has failed, and a queued prompt runs with the next', async () => {
    const { session } = await openBusy();
    const text = unique('Parked');
    const sent = await session.send(text);
    await flush(session);
    await host.restart();
    const client = await connect(host.proxied);
    const later = await client.open({ id: session.id });
    expect((await later.page()).rows.slice(1).map(({ parts }) => parts[0])).toMatchObject([
      { type: 'tool', name: 'bash', state: 'failed' },
      { type: 'notice', level: 'error' },
    ]);
    expect(await later.lookup(sent)).toBe('queued');
    await client.connection.probe();
    await client.connection.stop(later.ref);
    await later.send('Wake');
    await later.said('You said: Wake');
    expect(later.deliveries(sent)).toEqual(['stored']);
    expect(await host.runs(text)).toBe(1);
    // Loading a session is not news, and the events that it adds unseen cost no break.
    expect(client.listEvents.filter(({ type }) => type === 'added')).toEqual([]);
    expect(later.events).not.toContainEqual({ type: 'break' });
  });

  test('opening a session brings the title that a crash kept out of the list', async () => {
    const { connection } = await open();
    const { id } = await connection.create({ title: 'Named just in time' });
    await host.restart();
    const client = await connect(host.proxied);
    expect(await listed(client.connection, id)).not.toHaveProperty('title');
    await client.open({ id });
    expect(client.listEvents).toContainEqual(
      expect.objectContaining({ id, name: 'title', value: 'Named just in time' }),
    );
  });

  test('a subagent is still read through its address', async () => {
    const { connection, session } = await open();
    await session.send('/subagent');
    await session.said('Subagent done');
    const child = (await connection.list()).find(({ parentId }) => parentId === session.id);
    const { rows } = await (await reopen(child)).page();
    await host.restart();
    const later = await (await connect(host.proxied)).open(child);
    expect((await later.page()).rows).toEqual(rows);
  });

  test('sequence numbers that come back name other rows', async () => {
    const { session } = await open();
    await session.send('Kept');
    await turnEnded(session);
    await host.restart();
    // Putting the data back loses the log's end on demand, as a crash does by chance.
    const [data, saved] = ['dsh/sessions', 'saved'].map((name) => join(host.home, name));
    await cp(data, saved, { recursive: true });
    const before = await reopen(session);
    const sent = await before.send('Undone');
    await before.said('You said: Undone');
    await host.kill();
    await rm(data, { recursive: true });
    await cp(saved, data, { recursive: true });
    await host.restart();

    const after = await reopen(session);
    expect(await after.lookup(sent)).toBeUndefined();
    await after.send('Instead');
    await after.said('You said: Instead');
    const [undone, instead] = [before, after].map((s) => s.rows()[0]);
    expect(parseInt(instead.key, 10)).toBe(parseInt(undone.key, 10));
    expect(instead.id).not.toBe(undone.id);
  });
});
