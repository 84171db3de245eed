// `Chat` on the embedded Host, and on Hosts that know nothing of the SDK.
import { resolveObjectURL } from 'node:buffer';
import { expect, onTestFinished, test } from 'vitest';
import { Chat } from '../../src/client/ai-sdk/chat.ts';
import { deferred } from '../../src/shared/async.ts';
import { device, eventually, never, serve } from '../server/function/chat.ts';
import { inMemory, open, saying } from './open.ts';

const onOurHost = async (agent) => open(device((await serve(agent)).url));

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

test('regenerating and editing drop what follows, at once and in what the agent is given', async () => {
  let turns = 0;
  const chat = await onOurHost(({ messages, text }) => `${++turns}: ${text} of ${messages.length}`);
  const reads = (...texts) => chat.shows({ status: 'ready', messages: texts.map(saying) });
  await chat.sendMessage({ text: 'A' });
  await chat.sendMessage({ text: 'B' });
  await reads('A', '1: A of 1', 'B', '2: B of 3');
  await chat.regenerate();
  await reads('A', '1: A of 1', 'B', '3: B of 3');
  await chat.regenerate({ messageId: chat.getSnapshot().messages[1].id });
  await reads('A', '4: A of 1');

  const lengths = [];
  onTestFinished(chat.subscribe(() => lengths.push(chat.getSnapshot().messages.length)));
  await chat.sendMessage({ text: 'C', messageId: chat.getSnapshot().messages[0].id });
  await reads('C', '5: C of 1');
  expect(Math.max(...lengths)).toBe(2);
  await expect(chat.sendMessage({ text: 'D', messageId: 'nobody' })).rejects.toThrow('"nobody"');
});

test('a reply that is longer than the window shows whole or not at all, and can be regenerated', async () => {
  const long = Array.from({ length: 120 }, (_, data) => ({ type: 'data-n', data }));
  const replies = [ReadableStream.from(long), 'Short'];
  const { url } = await serve(() => replies.shift());
  const first = await open(device(url));
  await first.sendMessage({ text: 'Count' });
  await first.shows({ status: 'ready', messages: [{}, { parts: long }] });
  const chat = await open(device(url), first.session.id);
  const counts = new Set([chat.getSnapshot().messages.at(-1)?.parts.length ?? 120]);
  onTestFinished(
    chat.subscribe(() => counts.add(chat.getSnapshot().messages.at(-1)?.parts.length ?? 120)),
  );
  await chat.shows({ messages: [saying('Count'), { parts: long }] });
  expect([...counts]).toEqual([120]);
  await chat.regenerate();
  await chat.shows({ messages: [saying('Count'), saying('Short')] });
});

test('files get URLs on every device, which cannot run as the page, and an edit keeps them', async () => {
  const { url } = await serve(({ messages }) =>
    messages[0].parts.map((part) => part.url ?? part.text).join(' '),
  );
  const chat = await open(device(url));
  const files = [
    new File(['png'], 'a.png', { type: 'image/png' }),
    { type: 'file', filename: 'b.html', mediaType: 'text/html', url: 'data:text/html;base64,PGI+' },
  ];
  await Promise.all([
    chat.sendMessage({ text: 'Look', files }),
    chat.sendMessage({ text: 'Then' }),
  ]);
  const urls = 'data:image/png;base64,cG5n data:text/html;base64,PGI+';
  await chat.shows({ status: 'ready', messages: [{}, saying(`${urls} Look`), saying('Then'), {}] });

  const other = await open(device(url), chat.session.id);
  const loaded = (filename) => ({ filename, url: expect.stringMatching(/^blob:/) });
  await other.shows({ messages: [{ parts: [loaded('a.png'), loaded('b.html'), {}] }, {}, {}, {}] });
  const [{ id, parts }] = other.getSnapshot().messages;
  const [image, page] = parts.map((part) => part.url && resolveObjectURL(part.url));
  expect([await image.text(), image.type]).toEqual(['png', 'image/png']);
  expect([await page.text(), page.type]).toEqual(['<b>', 'application/octet-stream']);

  await other.sendMessage({ text: 'Again', files: parts.slice(0, 2), messageId: id });
  await chat.shows({ status: 'ready', messages: [{}, saying(`${urls} Again`)] });
  await other.shows({ messages: [{ parts: [loaded('a.png'), loaded('b.html'), {}] }, {}] });
  const [kept] = other.getSnapshot().messages[0].parts;
  other.close();
  expect(resolveObjectURL(kept.url)).toBeUndefined();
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

test('an id that the Host does not know is an empty chat, which its first message creates', async () => {
  const { url } = await serve(({ messages }) => JSON.stringify(messages));
  const sync = device(url);
  const chat = await open(sync, 'mine', undefined, 'gone');
  expect(chat.getSnapshot()).toMatchObject({ status: 'ready', messages: [] });
  const link = { type: 'file', mediaType: 'text/plain', url: 'https://example.com/a.txt' };
  const parts = [link, { type: 'data-pick', data: 1 }, { type: 'text', text: 'Hi' }];
  const message = { id: 'first', role: 'user', metadata: { mood: 'calm' }, parts };
  await Promise.all([chat.sendMessage(message), chat.sendMessage(message)]);
  await chat.shows({ status: 'ready', messages: [message, { parts: [{ state: 'done' }] }] });
  expect(JSON.parse(chat.lastMessage.parts[0].text)).toEqual([message]);
  await chat.sendMessage(message);
  await chat.sendMessage({ text: 'Next' });
  await chat.shows({ status: 'ready', messages: [message, {}, saying('Next'), {}] });
});

test('an edit keeps the id of its message', async () => {
  const chat = await onOurHost(({ text }) => text);
  await chat.sendMessage({ id: 'mine', ...saying('One') });
  await chat.shows({ status: 'ready', messages: [{}, saying('One')] });
  await chat.sendMessage({ text: 'Two', messageId: 'mine' });
  await chat.shows({ status: 'ready', messages: [{ id: 'mine' }, saying('Two')] });
});

test('the second of two clicks on Regenerate or Allow does nothing', async () => {
  let turns = 0;
  const chat = await onOurHost(({ messages }) =>
    messages.at(-1).role === 'user'
      ? ReadableStream.from([{ type: 'data-turn', data: ++turns }, ...ASKING])
      : 'Paid',
  );
  const allow = () => chat.addToolApprovalResponse({ id: 'may-i', approved: true });
  const allowsTwice = async (data) => {
    await chat.shows({ messages: [{}, { parts: [{ data }, { state: 'approval-requested' }] }] });
    await Promise.all([allow(), allow()]);
    await chat.shows({
      status: 'ready',
      messages: [{}, { parts: [{ data }, {}, { text: 'Paid' }] }],
    });
  };
  await chat.sendMessage({ text: 'Pay' });
  await allowsTwice(1);
  await Promise.all([chat.regenerate(), chat.regenerate()]);
  await allowsTwice(2);
  expect(chat.statuses).not.toContain('error');
});

test('a cut is dropped when the chat goes on elsewhere, so that no send erases that unseen', async () => {
  const { host, sync } = inMemory();
  const chat = await open(sync, host.create());
  await chat.sendMessage({ text: 'One' });
  await chat.shows({ status: 'ready', messages: [{}, saying('You said: One')] });
  chat.setMessages([]);
  expect(chat.getSnapshot().messages).toEqual([]);
  host.append(chat.id, { role: 'user', ...saying('From the phone') });
  await chat.shows({ messages: [{}, {}, saying('From the phone')] });
  await chat.sendMessage({ text: 'Two' });
  await chat.shows({ status: 'ready', messages: [{}, {}, {}, {}, saying('You said: Two')] });
});

test('a chat that is deleted while it shows says so', async () => {
  const { host, sync } = inMemory();
  const chat = await open(sync, host.create());
  await chat.sendMessage({ text: 'One' });
  await chat.shows({ status: 'ready', messages: [{}, {}] });
  host.delete(chat.id);
  await chat.shows({ status: 'error', error: { code: 'gone' } });
});

test('`resumeStream` has nothing to do on a Host that tells of every reply', async () => {
  const chat = await onOurHost(() => 'Hello');
  await chat.resumeStream();
  expect(chat.status).toBe('ready');
});

test('the option `body` is asked for at each send', async () => {
  const { url } = await serve(({ options }) => JSON.stringify(options));
  const chat = await open(device(url), undefined, { body: async () => ({ a: 1, b: 1 }) });
  await chat.sendMessage({ text: 'Hi' }, { body: { b: 2 } });
  await chat.shows({ messages: [{}, saying('{"a":1,"b":2}')] });
});

test('`setMessages` takes the messages of a render that a reply has since outrun', async () => {
  const more = deferred();
  const chat = await onOurHost(async function* () {
    yield 'Hel';
    await more.promise;
    yield 'lo';
  });
  await chat.sendMessage({ text: 'Hi' });
  await chat.shows({ messages: [{}, saying('Hel')] });
  const rendered = chat.getSnapshot().messages;
  more.resolve();
  await chat.shows({ status: 'ready', messages: [{}, saying('Hello')] });
  chat.setMessages([...rendered]);
  expect(chat.messages).toMatchObject([{}, saying('Hello')]);
});

test('a call that follows a repeated message does not wait for it to show', async () => {
  const chat = await onOurHost(({ text }) => `You said: ${text}`);
  await chat.sendMessage({ id: 'same', ...saying('One') });
  await chat.shows({ status: 'ready', messages: [{}, {}] });
  await chat.sendMessage({ text: 'Two', messageId: 'same' });
  await chat.shows({ status: 'ready', messages: [{}, saying('You said: Two')] });
  await chat.sendMessage({ id: 'same', ...saying('One') });
  await chat.regenerate();
  await chat.shows({ status: 'ready', messages: [saying('Two'), saying('You said: Two')] });
});

test('a chat without an id is a new one', async () => {
  const chat = new Chat(device((await serve(() => 'Hello')).url));
  onTestFinished(chat.subscribe(() => {}));
  await chat.sendMessage({ text: 'Hi' });
  await eventually(() => expect(chat.messages).toMatchObject([saying('Hi'), saying('Hello')]));
});
