// The store behind `useChat`. The hook itself is tried in a browser, in the example.
import { expect, onTestFinished, test } from 'vitest';
import { Chat } from '../../src/client/ai-sdk/chat.ts';
import { deferred } from '../../src/shared/async.ts';
import { memoryHost } from '../../src/testing/index.ts';
import { device, eventually, never, serve } from '../server/function/chat.ts';

async function open(sync, id) {
  const chat = new Chat(sync, id ?? (await sync.create()));
  const statuses = [];
  const stop = chat.subscribe(() => {
    const { status } = chat.getSnapshot();
    if (status !== statuses.at(-1)) statuses.push(status);
  });
  onTestFinished(stop);
  const shows = (expected) => eventually(() => expect(chat.getSnapshot()).toMatchObject(expected));
  await shows({ session: { phase: 'live' } });
  return Object.assign(chat, { statuses, shows });
}

function inMemory(options) {
  const host = memoryHost(options);
  const sync = host.connect();
  onTestFinished(() => sync.close());
  return { host, sync };
}

const onOurHost = async (agent) => open(device((await serve(agent)).url));
const saying = (text) => ({ parts: [{ type: 'text', text }] });

test('a turn goes through the statuses of the SDK, and unchanged messages keep their identity', async () => {
  const [begin, end] = [deferred(), deferred()];
  const chat = await onOurHost(async function* ({ options }) {
    await begin.promise;
    yield options.greeting;
    await end.promise;
    yield ', Ada';
  });
  await chat.sendMessage({ text: 'Hi' }, { body: { greeting: 'Hello' } });
  await chat.shows({ status: 'submitted', messages: [{ role: 'user', ...saying('Hi') }] });
  const [prompt] = chat.getSnapshot().messages;
  await chat.shows({ session: { running: true } });
  begin.resolve();
  await chat.shows({ status: 'streaming', messages: [{}, saying('Hello')] });
  end.resolve();
  await chat.shows({ status: 'ready', messages: [{}, saying('Hello, Ada')] });
  expect(chat.getSnapshot().messages[0]).toBe(prompt);
  expect(chat.statuses).toEqual(['ready', 'submitted', 'streaming', 'ready']);
});

test('a stop right after sending ends that turn', async () => {
  const chat = await onOurHost(() => never);
  await Promise.all([chat.sendMessage({ text: 'Hi' }), chat.stop()]);
  await chat.shows({ status: 'ready', session: { rows: [{}, { parts: [{ text: 'Stopped.' }] }] } });
});

test("the agent's failure is the error, until it is cleared", async () => {
  const chat = await onOurHost(() => Promise.reject(new Error('secret')));
  await chat.sendMessage({ text: 'Hi' });
  await chat.shows({ status: 'error', messages: [saying('Hi')] });
  expect(chat.getSnapshot().error.message).toMatch(/^The agent failed/);
  chat.clearError();
  expect(chat.getSnapshot()).toMatchObject({ status: 'ready', error: undefined });
  await chat.sendMessage({ text: 'Again' });
  await chat.shows({ status: 'error', messages: [{}, {}] });
});

const ASKING = [
  { type: 'tool-input-available', toolCallId: 'call', toolName: 'pay', input: {} },
  { type: 'tool-approval-request', toolCallId: 'call', approvalId: 'may-i' },
];

test('an approval can be answered as soon as it shows, and its reason reaches the agent', async () => {
  const asks = deferred();
  const chat = await onOurHost(async function* ({ messages }) {
    const { approval } = messages.at(-1).parts[0];
    if (approval) return yield approval.reason;
    yield* ASKING;
    await asks.promise;
  });
  await chat.sendMessage({ text: 'Pay' });
  await chat.shows({ messages: [{}, { parts: [{ state: 'approval-requested' }] }] });
  const answering = chat.addToolApprovalResponse({ id: 'may-i', approved: false, reason: 'Dear' });
  asks.resolve();
  await answering;
  await chat.shows({ messages: [{}, { parts: [{ state: 'output-denied' }, { text: 'Dear' }] }] });
  await expect(chat.addToolApprovalResponse({ id: 'may-i', approved: true })).rejects.toMatchObject(
    {
      code: 'not-pending',
    },
  );
});

test('a new message overtakes an unanswered approval', async () => {
  const chat = await onOurHost(({ text }) =>
    text === 'Pay' ? ReadableStream.from(ASKING) : 'Fine',
  );
  await chat.sendMessage({ text: 'Pay' });
  await chat.shows({ status: 'ready', session: { requests: [{}] } });
  await chat.sendMessage({ text: 'Never mind' });
  await chat.shows({ messages: [{}, { parts: [{ state: 'output-denied' }] }, {}, saying('Fine')] });
});

test('offline, messages show and wait, and the input is not locked', async () => {
  const { host, sync } = inMemory();
  const chat = await open(sync, host.create());
  host.setOnline(false);
  await eventually(() => expect(sync.status.getSnapshot().connection).not.toBe('online'));
  await chat.sendMessage({ text: 'One' });
  await chat.shows({
    status: 'ready',
    messages: [saying('One')],
    session: { pending: [{ state: 'waiting' }] },
  });
  const [waiting] = chat.getSnapshot().messages;
  expect(waiting.id).toBe(chat.getSnapshot().session.pending[0].id);
  host.setOnline(true);
  await chat.shows({ status: 'ready', messages: [{}, saying('You said: One')] });
  expect(chat.getSnapshot().messages[0]).toBe(waiting);
});

test("another Host's tools and requests become the SDK's, and only the one call is allowed", async () => {
  const { host, sync } = inMemory();
  const id = host.create();
  const tool = (name, state, output) => ({ type: 'tool', id: name, name, state, output });
  host.append(id, { parts: [tool('ls', 'done', 'a.txt'), tool('cat', 'failed', 'No file')] });
  host.append(id, { parts: [tool('rm', 'pending')] });
  const chat = await open(sync, id);
  const always = { id: 'always', label: 'Always', allows: true, lasting: true };
  const once = { id: 'once', label: 'Once', allows: true };
  const ask = (request) => host.ask(id, { type: 'permission', ...request });
  const answer = ask({ id: 'a', toolId: 'rm', title: 'Remove', options: [always, once] });
  void ask({ id: 'b', title: 'Go online', options: [always] });
  const parts = [
    { type: 'dynamic-tool', toolName: 'ls', state: 'output-available', output: 'a.txt' },
    { state: 'output-error', errorText: 'No file' },
    { toolName: 'rm', state: 'approval-requested', approval: { id: 'a' } },
    { toolName: 'Go online', state: 'approval-requested', approval: { id: 'b' } },
  ];
  await chat.shows({ messages: [{ role: 'assistant', parts }] });
  await chat.addToolApprovalResponse({ id: 'a', approved: true });
  expect(await answer).toMatchObject({ optionId: 'once' });
  await expect(chat.addToolApprovalResponse({ id: 'b', approved: true })).rejects.toThrow(
    'only this call',
  );
});

test('older messages are paged in', async () => {
  const { host, sync } = inMemory();
  const id = host.create();
  for (let n = 0; n < 120; n++)
    host.append(id, { role: n % 2 ? 'agent' : 'user', ...saying(`${n}`) });
  const chat = await open(sync, id);
  const newest = chat.getSnapshot().messages;
  expect(newest).toHaveLength(100);
  await chat.loadOlder();
  await chat.shows({ session: { hasOlder: false } });
  expect(
    chat
      .getSnapshot()
      .messages.slice(20)
      .every((each, n) => each === newest[n]),
  ).toBe(true);
  expect(chat.getSnapshot().messages[0]).toMatchObject(saying('0'));
});

test.each([
  ['headers', (chat) => chat.sendMessage({ text: 'a' }, { headers: {} })],
  ['metadata', (chat) => chat.sendMessage({ text: 'a', metadata: 1 })],
  ['assistant', (chat) => chat.sendMessage({ role: 'assistant', ...saying('a') })],
  ['without a message', (chat) => chat.sendMessage()],
  ['files', (chat) => chat.sendMessage({ text: 'a', files: [{ type: 'file' }] })],
  ['edit', (chat) => chat.sendMessage({ text: 'a', messageId: 'm' })],
  ['regenerate', (chat) => chat.regenerate()],
])('what it cannot do is refused by name, and nothing is sent: %s', async (name, act) => {
  const { host, sync } = inMemory();
  const chat = await open(sync, host.create());
  const refusal = { code: 'unsupported', message: expect.stringContaining(name) };
  await expect(act(chat)).rejects.toMatchObject(refusal);
  expect(chat.getSnapshot()).toMatchObject({ status: 'error', error: refusal, messages: [] });
});
