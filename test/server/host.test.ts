import { afterAll, beforeAll, expect, test } from 'vitest';
import { LIMITS } from '../../src/shared/limits.ts';
import { start } from '../hosts/embedded/index.ts';
import { connect, expectCode, prompt, startHost, textOf, until } from './support.ts';

let host;
beforeAll(async () => {
  host = await start();
}, 60_000);
afterAll(() => host.stop());

const openSession = async () => (await connect(host.hostUrl)).open();

test('text in any script arrives unchanged, and its first line is the title', async () => {
  const text = '  שלום 👩‍👩‍👧 \0 <b>"x"</b>\r\n日本語\u2028\ud800';
  const session = await openSession();
  await session.turn(text);
  expect(await session.texts()).toEqual([text, `You said: ${text}`]);
  await session.turn('second');
  expect((await session.summary()).title).toBe('שלום 👩‍👩‍👧 \0 <b>"x"</b>');
});

test('a long title is cut between characters', async () => {
  const session = await openSession();
  await session.turn('👩‍👩‍👧'.repeat(61));
  expect((await session.summary()).title).toBe(`${'👩‍👩‍👧'.repeat(60)}…`);
});

test('a session is blank until its first turn starts', async () => {
  const session = await openSession();
  await host.holdTurns();
  expect(await session.send('held')).toBe('queued');
  expect(await session.summary()).toMatchObject({ blank: true, running: false });
  await host.releaseTurns();
  expect(await session.summary()).toMatchObject({ blank: false, title: 'held' });
});

test('a prompt id runs once, and is refused with other text', async () => {
  const session = await openSession();
  await session.send('once', 'p');
  await expectCode(session.send('other', 'p'), 'rejected');
  await session.idle();
  expect(await session.send('once', 'p')).toBe('stored');
  await session.idle();
  expect([await host.runs('once'), await host.runs('other')]).toEqual([1, 0]);
});

test('stop keeps the partial reply, and the queue goes on in order', async () => {
  const { connection, open } = await connect(host.hostUrl);
  const session = await open();
  await session.send('/stream 9999 20');
  expect([await session.send('a'), await session.send('b')]).toEqual(['queued', 'queued']);
  await until(() => session.upserts().some((row) => row.streaming));
  await connection.stop(session);
  await session.idle();
  expect((await session.texts()).slice(1)).toEqual([
    expect.stringMatching(/^word1/),
    'Stopped.',
    'a',
    'You said: a',
    'b',
    'You said: b',
  ]);
});

test('a permission request marks the list until a stop withdraws it', async () => {
  const { connection, open } = await connect(host.hostUrl);
  const session = await open();
  await session.send('/permission');
  const { request } = await until(() => session.events.find((event) => event.request));
  expect((await session.summary()).needsAnswer).toBe(true);
  await expectCode(connection.answer(session, request.id, { optionId: 'maybe' }), 'invalid');
  await connection.stop(session);
  await session.idle();
  await expectCode(connection.answer(session, request.id, { optionId: 'allow' }), 'not-pending');
  expect((await session.summary()).needsAnswer).toBe(false);
  expect((await session.page()).rows[1].parts[0]).toMatchObject({ type: 'tool', state: 'stopped' });
});

test('reasoning, each tool call and the answer are rows of their own', async () => {
  const session = await openSession();
  await session.turn('/tools 2');
  const { rows } = await session.page();
  expect(rows.slice(1).map((row) => row.parts[0])).toMatchObject([
    { type: 'reasoning', text: 'I should read the notes before I answer.' },
    { type: 'tool', name: 'read', state: 'done', input: { path: 'notes/1.md' } },
    { type: 'tool', output: 'This is note 2.' },
    { type: 'text', text: 'Called 2 tools.' },
  ]);
  expect(rows.filter((row) => row.streaming)).toEqual([]);
});

test('a prompt from a sibling session names its sender', async () => {
  const { connection, open } = await connect(host.hostUrl);
  const session = await open();
  const from = await host.createSession({ title: 'Reviewer' });
  await connection.call('send', { session: session.id, from, prompt: prompt('look') });
  expect((await session.page()).rows[0].sender).toEqual({ sessionId: from, name: 'Reviewer' });
  const unknown = { session: session.id, from: 'nobody', prompt: prompt('look') };
  await expectCode(connection.call('send', unknown), 'gone');
});

test('a session deleted in mid-turn is gone for good', async () => {
  const { connection, open, list } = await connect(host.hostUrl);
  const session = await open();
  await session.send('/stream 9999 5');
  await until(() => session.upserts().some((row) => row.streaming));
  await connection.call('delete', { session: session.id });
  await (await open()).turn('still here');
  expect(session.events.at(-1)).toEqual({ type: 'gone' });
  expect(list.findLast((event) => (event.summary ?? event).id === session.id).type).toBe('deleted');
  await expectCode(connection.create({ id: session.id }), 'gone');
});

test('a page is bounded in rows and in bytes, and always makes progress', async () => {
  const session = await openSession();
  await host.seed(session.id, 1, { chars: 4 * 1024 * 1024 });
  await host.seed(session.id, 5, { chars: 300_000 });
  await host.seed(session.id, 100);
  const sizes = [];
  let cursor;
  do {
    const page = await session.page({ cursor, limit: 500 });
    sizes.push(page.rows.length);
    cursor = page.older;
  } while (cursor);
  expect(sizes).toEqual([100, 3, 2, 1]);
  await expectCode(session.page({ cursor: 'nonsense' }), 'bad-cursor');
});

test('a cursor outlives its row, and the key of a deleted row is not given again', async () => {
  const session = await openSession();
  await host.seed(session.id, 2);
  const { rows, older } = await session.page({ limit: 1 });
  await host.deleteRow(session.id, rows[0].id);
  await host.seed(session.id, 1);
  expect((await session.page({ cursor: older })).rows.map(textOf)).toEqual(['Row 1']);
  expect(session.upserts().at(-1).key > rows[0].key).toBe(true);
});

test('a prompt at the limit runs, and one past it or an empty one is rejected', async () => {
  const session = await openSession();
  const largest = 'é'.repeat(LIMITS.promptBytes / 2);
  await expectCode(session.send(`${largest}x`), 'rejected');
  await expectCode(session.send(' \n'), 'rejected');
  await session.turn(largest);
  expect(await host.runs(largest)).toBe(1);
});

test('sessions and waiting prompts past their limits are refused', async () => {
  const own = await startHost();
  const { connection, open } = await connect(own.hostUrl);
  const session = await open();
  await own.createSessions(LIMITS.sessions - 1);
  await expectCode(connection.create({ id: 'one more' }), 'limit');
  await own.holdTurns();
  await Promise.all(Array.from({ length: LIMITS.pendingPrompts }, () => session.send('wait')));
  await expect(session.send('one more')).rejects.toThrow(
    'At most 2000 prompts can wait (limits.pendingPrompts).',
  );
});
