// What a transcript costs a new worker, which has its stored rows and no token.
import { expect, test } from 'vitest';
import { Tabs } from '../../src/testing/memory/tabs.ts';
import { embedded } from '../../src/worker/hosts/embedded/index.ts';
import { eventually, serve } from './function/chat.ts';
import { connect, expectCode } from './support.ts';

const LONG = '雪 and more '.repeat(2000);
const metadata = { providerMetadata: { mock: { b: 1, a: [null] } } };

/** A reply with many kinds of part, each too long to travel again unnoticed. */
function* agent({ text }) {
  yield { type: 'start', messageMetadata: { model: 'mock' } };
  for (const kind of ['reasoning', 'text']) {
    yield { type: `${kind}-start`, id: kind, ...metadata };
    yield { type: `${kind}-delta`, id: kind, delta: text };
    yield { type: `${kind}-end`, id: kind };
  }
  const call = { toolCallId: 'call', toolName: 'read' };
  yield { type: 'tool-input-available', ...call, input: { text } };
  yield { type: 'tool-output-available', ...call, output: { text } };
  yield { type: 'source-url', sourceId: 'source', url: 'https://example.com', title: text };
  yield { type: 'data-note', data: { z: text, a: 1 } };
  yield { type: 'finish' };
}

async function chat() {
  const host = await serve((context) => ReadableStream.from(agent(context)));
  const other = await connect(host.url);
  return { ...host, connection: other.connection, session: await other.open() };
}

test('a new worker is sent only the rows that it has not stored', async () => {
  const { url, bytesSent, session } = await chat();
  const tabs = new Tabs(embedded({ url }));
  async function visit(meanwhile?) {
    const before = bytesSent();
    const sync = tabs.connect();
    const open = sync.session(session.id);
    open.subscribe(() => {});
    await eventually(() => expect(open.getSnapshot().phase).toBe('live'));
    await meanwhile?.();
    const bytes = bytesSent() - before;
    const { rows } = await session.page();
    await eventually(() => expect(open.getSnapshot().rows).toMatchObject(rows));
    await open.keepOffline();
    sync.close();
    return bytes;
  }
  await session.turn(LONG);
  const first = await visit(() => session.turn(LONG));
  expect(first).toBeGreaterThan(200_000);
  expect(await visit(), 'unchanged, and half of it seen as it streamed').toBeLessThan(2000);
  await session.turn('short');
  expect(await visit(), 'with one more turn').toBeLessThan(5000);
});

test('a stored row that differs is sent again, though its id and version are the same', async () => {
  const { connection, session } = await chat();
  await session.turn('now');
  const request = { limit: 100 };
  const { rows } = await connection.changes(session, request);
  const stored = JSON.parse(JSON.stringify(rows).replace('"now"', '"was"'));
  expect(stored).not.toEqual(rows);
  expect((await connection.changes(session, request, stored)).rows).toEqual(rows);
});

test('a client can name no more known rows than a page has', async () => {
  const { connection, session } = await chat();
  const known = Array.from({ length: 101 }, String);
  await expectCode(connection.call('changes', { session: session.id, known }), 'invalid');
});
