// What `useChat` does with prompts that wait or have failed.
import { expect, onTestFinished, test, vi } from 'vitest';
import { Chat } from '../../src/client/ai-sdk/chat.ts';
import { deferred } from '../../src/shared/async.ts';
import { opened } from '../support/browser.ts';
import { row, summary } from '../support/puppet-host.ts';

const states = (session) => session.now.pending.map(({ state, parts }) => [state, parts[0].text]);

async function chatting(prepare?) {
  const world = await opened(prepare, { host: { beyondChat: true } });
  const chat = new Chat(world.tab, 's');
  onTestFinished(chat.subscribe(() => chat.getSnapshot()));
  return { ...world, chat };
}
const texts = (chat) => chat.getSnapshot().messages.map(({ parts }) => parts[0].text);

test('a prompt that is refused again after `clearError` is an error again', async () => {
  const { browser, host, chat, session } = await chatting();
  host.hold('send').fail('rejected');
  await browser.outcome(chat.sendMessage({ text: 'one' }), 200);
  expect(chat.getSnapshot().status).toBe('error');
  chat.clearError();
  host.hold('send').fail('rejected');
  await browser.outcome(chat.regenerate(), 200);
  expect([host.sent, states(session)]).toEqual([['one', 'one'], [['rejected', 'one']]]);
  expect(chat.getSnapshot().status).toBe('error');
});

test('`regenerate` retries the prompt that failed, though another waits behind it', async () => {
  const { browser, host, chat } = await chatting();
  host.goOffline();
  await browser.outcome(chat.sendMessage({ text: 'one' }), 100);
  await browser.outcome(chat.sendMessage({ text: 'two' }), 100);
  host.hold('send').fail('rejected');
  await browser.reconnect();
  expect(chat.getSnapshot().status).toBe('error');
  await browser.outcome(chat.regenerate(), 500);
  expect(host.sent).toEqual(['one', 'one', 'two']);
});

test('an edit of a waiting prompt has the body that was given with it', async () => {
  const { browser, host, chat, session } = await chatting();
  host.goOffline();
  await browser.outcome(chat.sendMessage({ text: 'one' }, { body: { model: 'a' } }), 100);
  const messageId = session.now.pending[0].id;
  await browser.outcome(chat.sendMessage({ text: 'uno', messageId }, { body: { model: 'b' } }));
  await browser.reconnect();
  expect(host.callsTo('send').map(({ prompt }) => prompt.options)).toEqual([{ model: 'b' }]);
});

test.each(['stored', 'waiting'])(
  'an edit of a %s prompt replaces those that wait behind it',
  async (kind) => {
    const { browser, host, chat } = await chatting((puppet) => {
      if (kind === 'stored') puppet.store([row(1, { role: 'user', text: 'one' }), row(2)]);
    });
    host.goOffline();
    if (kind === 'waiting') await browser.outcome(chat.sendMessage({ text: 'one' }), 100);
    await browser.outcome(chat.sendMessage({ text: 'two' }), 100);
    const messageId = chat.getSnapshot().messages[0].id;
    await browser.outcome(chat.sendMessage({ text: 'uno', messageId }), 100);
    const shown = texts(chat);
    await browser.reconnect();
    expect([shown, host.sent]).toEqual([['uno'], ['uno']]);
  },
);

test('an edit that is refused leaves the prompts behind it as they were', async () => {
  const { browser, host, chat } = await chatting();
  host.goOffline();
  for (const text of ['one', 'two']) await browser.outcome(chat.sendMessage({ text }), 100);
  const edit = { text: 'x'.repeat(3_000_000), messageId: chat.getSnapshot().messages[0].id };
  expect(await browser.outcome(chat.sendMessage(edit), 100)).toBe('limit');
  await browser.reconnect();
  expect(host.sent).toEqual(['one', 'two']);
});

const answered = (puppet) => puppet.store([row(1, { role: 'user', text: 'one' }), row(2)]);

test('an edit that cannot overtake a prompt with the Host drops none behind that one', async () => {
  const { browser, host, chat, session } = await chatting(answered);
  host.delivery = 'queued';
  await browser.outcome(chat.sendMessage({ text: 'two' }), 100);
  host.goOffline();
  await browser.outcome(chat.sendMessage({ text: 'three' }), 100);
  const messageId = chat.getSnapshot().messages[0].id;
  await browser.outcome(chat.sendMessage({ text: 'uno', messageId }), 100);
  expect(states(session)).toContainEqual(['waiting', 'three']);
});

test('an edit spares a prompt that another tab is editing', async () => {
  const { browser, host, chat } = await chatting(answered);
  const other = await (await browser.tab()).open();
  host.goOffline();
  const { id } = await browser.outcome(other.send('two'), 100);
  await browser.outcome(other.hold(id), 100);
  const messageId = chat.getSnapshot().messages[1].id;
  await browser.outcome(chat.regenerate({ messageId }), 100);
  expect(await browser.outcome(other.retry(id, { edit: 'dos' }), 100)).toBeUndefined();
});

test('an edit that is saved resolves, though a prompt behind it has been dropped meanwhile', async () => {
  const { browser, host, chat, session } = await chatting(answered);
  host.goOffline();
  await browser.outcome(chat.sendMessage({ text: 'two' }), 100);
  const send = chat.session.send.bind(chat.session);
  const { id } = session.now.pending[0];
  chat.session.send = (...args) => session.discard(id).then(() => send(...args));
  const messageId = chat.getSnapshot().messages[0].id;
  const outcome = await browser.outcome(chat.sendMessage({ text: 'uno', messageId }), 100);
  expect([outcome, states(session)]).toEqual([undefined, [['waiting', 'uno']]]);
});

test('a retry by `regenerate` has the body that was given with it', async () => {
  const { browser, host, chat } = await chatting();
  host.hold('send').fail('rejected');
  await browser.outcome(chat.sendMessage({ text: 'one' }, { body: { model: 'a' } }), 200);
  await browser.outcome(chat.regenerate({ body: { model: 'b' } }), 200);
  expect(host.callsTo('send').at(-1).prompt.options).toEqual({ model: 'b' });
});

const later = [row(3, { role: 'user', text: 'from the phone' }), row(4)];

test.each([
  ['`regenerate`', (chat) => chat.regenerate()],
  ['`regenerate` with a body', (chat) => chat.regenerate({ body: { model: 'b' } })],
  [
    'an edit',
    (chat) => chat.sendMessage({ text: 'dos', messageId: chat.getSnapshot().messages.at(-1).id }),
  ],
])('%s of a refused replacement aims at no row that came after it was written', async (_, act) => {
  const { browser, host, chat, session } = await chatting(answered);
  host.goOffline();
  const messageId = chat.getSnapshot().messages[0].id;
  await browser.outcome(chat.sendMessage({ text: 'uno', messageId }), 100);
  host.store(later);
  host.hold('send').fail('rejected');
  await browser.reconnect();
  expect([states(session), session.now.rows.length]).toEqual([[['rejected', 'uno']], 4]);
  await browser.outcome(act(chat), 500);
  const [first, second] = host.callsTo('send').map(({ prompt }) => prompt.replaces);
  expect(second).toEqual(first);
});

test('a replacement that waits hides no row that has come since', async () => {
  const { browser, host, chat } = await chatting(answered);
  host.goOffline();
  await browser.outcome(chat.regenerate(), 100);
  expect(texts(chat)).toEqual(['one']);
  host.store(later);
  host.hold('send');
  await browser.reconnect();
  expect(texts(chat)).toContain('from the phone');
});

test.each([
  ['data', { role: 'agent', parts: [{ type: 'data', name: 'usage', data: 1 }] }],
  ['a warning', { role: 'system', parts: [{ type: 'notice', level: 'warning', text: 'Mind' }] }],
])("a model's failure is the error, though %s follows it", async (_, following) => {
  const failure = { role: 'system', parts: [{ type: 'notice', level: 'error', text: 'No model' }] };
  const { chat } = await chatting((puppet) =>
    puppet.store([
      row(1, { role: 'user' }),
      { ...row(2), ...failure },
      { ...row(3), ...following },
    ]),
  );
  expect(chat.getSnapshot()).toMatchObject({ status: 'error', error: { message: 'No model' } });
});

const link = { type: 'file', mediaType: 'image/png', url: '/a.png' };

test.each([
  ['headers', (chat) => chat.sendMessage({ text: 'a' }, { headers: { authorization: 'secret' } })],
  ['metadata', (chat) => chat.sendMessage({ text: 'a', metadata: 1 })],
  ['metadata', (chat) => chat.sendMessage({ text: 'a' }, { metadata: 1 })],
  ['a data part', (chat) => chat.sendMessage({ parts: [{ type: 'data-a', data: 1 }] })],
  ['assistant', (chat) => chat.sendMessage({ role: 'assistant', parts: [] })],
  ['without a message', (chat) => chat.sendMessage()],
  ['without its bytes', (chat) => chat.sendMessage({ files: [link] })],
])(
  'what a plain Host cannot carry is refused by name, and nothing is sent: %s',
  async (name, act) => {
    const { browser, chat, session } = await chatting(answered);
    expect(await browser.outcome(act(chat), 100)).toBe('unsupported');
    const error = { message: expect.stringContaining(name) };
    expect(chat.getSnapshot()).toMatchObject({ status: 'error', error, messages: [{}, {}] });
    expect(session.now.pending).toEqual([]);
  },
);

test('a plain Host is given the bytes of any data URL', async () => {
  const { browser, host, chat } = await chatting();
  await browser.outcome(chat.sendMessage({ files: [{ ...link, url: 'data:,a%20b' }] }), 200);
  await vi.waitFor(() => browser.wait().then(() => expect(host.sent).toHaveLength(1)));
  expect(host.callsTo('send')[0].prompt.parts).toMatchObject([{ mediaType: 'image/png', size: 3 }]);
});

test('a new message does not wait behind a `regenerate` that was refused', async () => {
  const { browser, host, chat } = await chatting(answered);
  host.hold('send').fail('rejected');
  await browser.outcome(chat.regenerate(), 200);
  expect([chat.status, texts(chat).length]).toEqual(['error', 2]);
  await browser.outcome(chat.sendMessage({ text: 'two' }), 200);
  expect(host.callsTo('send').at(-1).prompt).not.toHaveProperty('replaces');
  expect(host.sent).toEqual(['one', 'two']);
});

test('offline, a listed chat that is not stored is an error, and a new one is not', async () => {
  const { browser } = await opened((puppet, device) => {
    device.savesData = true;
    puppet.summaries.push(summary('listed', { blank: false }));
  });
  await browser.wait(2000);
  const tab = await browser.restartOffline();
  const chats = ['listed', 'new'].map((id) => new Chat(tab, id));
  for (const chat of chats) onTestFinished(chat.subscribe(() => {}));
  await browser.wait(1000);
  expect(chats.map(({ error }) => error?.code)).toEqual(['offline', undefined]);
});

test('the connection that needs a login is the error', async () => {
  const { browser, host, chat } = await chatting(answered);
  const errors = [];
  chat.setOptions({ onError: ({ code }) => errors.push(code) });
  host.goOffline('needs-auth');
  await browser.wait(11_000);
  expect([chat.status, errors]).toEqual(['error', ['needs-auth']]);
});

test('a history that the page fetches may be ahead of what is stored', async () => {
  const { browser, host, chat } = await chatting(answered);
  host.goOffline();
  await browser.wait(100);
  const [question, answer] = chat.messages;
  chat.setMessages([question, answer, { ...question, id: 'q' }, { ...answer, id: 'a' }]);
  expect(chat.messages).toEqual([question, answer]);
});

test('a message is not saved for another user who answers while its body is made', async () => {
  const { browser, host, chat } = await chatting((puppet) => (puppet.identity = 'ada'));
  const body = deferred();
  chat.setOptions({ body: () => body.promise });
  const sending = chat.sendMessage({ text: 'mine' });
  host.identity = 'grace';
  host.disconnect();
  await browser.reconnect();
  body.resolve({});
  expect([await browser.outcome(sending, 500), host.sent]).toEqual(['rejected', []]);
});

test('a prompt that is held does not lock the input', async () => {
  const { browser, host, chat, session } = await chatting();
  host.goOffline();
  const { id } = await browser.outcome(session.send('one'), 100);
  await browser.outcome(session.hold(id), 100);
  await browser.reconnect();
  expect([chat.status, states(session)]).toEqual(['ready', [['held', 'one']]]);
});

test('`regenerate` as the retry of a failed connection replaces nothing', async () => {
  const { browser, host, chat, session } = await chatting(answered);
  host.goOffline('needs-auth');
  await browser.wait(11_000);
  host.refusing = undefined;
  await browser.outcome(chat.regenerate(), 500);
  expect([chat.status, session.now.pending, host.sent]).toEqual(['ready', [], []]);
});

test('a refused message goes again with the body of the new one', async () => {
  const { browser, host, chat } = await chatting();
  host.hold('send').fail('rejected');
  await browser.outcome(chat.sendMessage({ text: 'one' }, { body: { model: 'a' } }), 200);
  await browser.outcome(chat.sendMessage({ text: 'two' }, { body: { model: 'b' } }), 200);
  expect(host.callsTo('send').map(({ prompt }) => prompt.options.model)).toEqual(['a', 'b', 'b']);
});

test("a tool's output waits for the connection, and an approval fails at once", async () => {
  const tool = (id) => ({ type: 'tool', id, name: id, state: 'pending' });
  const options = [{ id: 'yes', label: 'Yes', allows: true }];
  const { browser, host, chat } = await chatting((puppet) => {
    puppet.store([row(1, { role: 'user' }), row(2, { parts: [tool('locate'), tool('pay')] })]);
    puppet.requests = [
      { type: 'tool', id: 'where', toolId: 'locate', name: 'locate' },
      { type: 'permission', id: 'may-i', toolId: 'pay', title: 'Pay', options },
    ];
  });
  host.goOffline();
  await browser.wait(1000);
  const output = chat.addToolOutput({ toolCallId: 'locate', output: 'Oslo' });
  const approval = chat.addToolApprovalResponse({ id: 'may-i', approved: true });
  expect(await browser.outcome(approval, 1000)).toBe('offline');
  expect(chat.lastMessage.parts).toMatchObject([
    { output: 'Oslo' },
    { state: 'approval-requested' },
  ]);
  await browser.reconnect();
  host.emit({ type: 'request-closed', id: 'where' });
  expect(await browser.outcome(output, 100)).toBeUndefined();
  expect(host.callsTo('answer')).toMatchObject([{ requestId: 'where' }]);
});
