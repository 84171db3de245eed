// Tool calls, approvals, and going on after them.
import {
  lastAssistantMessageIsCompleteWithApprovalResponses as whenApproved,
  lastAssistantMessageIsCompleteWithToolCalls as whenAnswered,
} from 'ai';
import { expect } from 'vitest';
import { FINISH, says } from './route.ts';
import { alike, assistant, user } from './sides.ts';

const STEP = { type: 'start-step' };
const call = (toolCallId = 'c', more = {}) => ({
  type: 'tool-input-available',
  toolCallId,
  toolName: 'locate',
  input: { city: 'Oslo' },
  ...more,
});
const asks = (id = 'c') => [
  call(id),
  { type: 'tool-approval-request', toolCallId: id, approvalId: `may-${id}` },
];
const result = (toolCallId = 'c') => ({ type: 'tool-output-available', toolCallId, output: 1 });
const DONE = [STEP, ...says('Done'), FINISH];
const output = (toolCallId = 'c', more = {}) => ({
  tool: 'locate',
  toolCallId,
  output: { lat: 59 },
  ...more,
});
const states = (parts) => parts.flatMap(({ toolCallId, state }) => (toolCallId ? state : []));
const inStates = (page, ...expected) =>
  page.until(() => expect(states(page.parts)).toEqual(expected));
const postedStates = (page) => states(page.posted.messages[1].parts);

alike("a call's input shows as it streams, and then its result", async (page) => {
  const reply = await page.streaming([
    { type: 'tool-input-start', toolCallId: 'c', toolName: 'locate' },
  ]);
  reply.write({ type: 'tool-input-delta', toolCallId: 'c', inputTextDelta: '{"city":"Os' });
  await page.shows({
    messages: [{}, { parts: [{ state: 'input-streaming', input: { city: 'Os' } }] }],
  });
  reply.write(call());
  await inStates(page, 'input-available');
  await reply.end(result(), FINISH);
  await page.ends();
});

alike("a server tool's failure shows on its call", async (page) => {
  await page.replied([
    call(),
    { type: 'tool-output-error', toolCallId: 'c', errorText: 'No' },
    FINISH,
  ]);
  expect([page.chat.status, states(page.parts)]).toEqual(['ready', ['output-error']]);
});

alike('`onToolCall` gets the call, once', async (page) => {
  await page.replied([call(), FINISH], { onToolCall: page.note });
  await page.until(() => expect(page.notes).toEqual([{ toolCall: call() }]));
  page.render({});
  await page.turn();
});

alike('`onToolCall` is told that a call is dynamic', async (page) => {
  await page.replied([call('c', { dynamic: true }), FINISH], { onToolCall: page.note });
  await page.until(() => expect(page.notes).toMatchObject([{ toolCall: { dynamic: true } }]));
});

alike('`onToolCall` does not get a call that the provider runs', async (page) => {
  const chunks = [call('theirs', { providerExecuted: true }), call(), FINISH];
  await page.replied(chunks, { onToolCall: page.note });
  await page.until(() => expect(page.notes).toEqual([{ toolCall: call() }]));
});

alike("an output from `onToolCall` goes on with the first request's body", async (page) => {
  const onToolCall = ({ toolCall }) => void page.chat.addToolOutput(output(toolCall.toolCallId));
  const onFinish = () => page.told.onFinish.push({ messages: [{ id: 'reply-1' }] });
  await page.open({ onToolCall, onFinish, sendAutomaticallyWhen: whenAnswered });
  page.route.reply(STEP, call('a'), call('b'), FINISH);
  page.route.reply(...DONE);
  void page.chat.sendMessage({ text: 'Hi' }, { body: { model: 'a' } });
  await page.ends(2);
  await page.until(() => expect(page.parts.at(-1).text).toBe('Done'));
  expect([page.posted.model, postedStates(page)]).toEqual([
    'a',
    ['output-available', 'output-available'],
  ]);
});

for (const name of ['addToolOutput', 'addToolResult']) {
  alike(`\`${name}\` shows, and alone sends nothing`, async (page) => {
    await page.replied([call(), FINISH]);
    await page.chat[name](output());
    await inStates(page, 'output-available');
    await page.turn();
    expect([page.route.posts.length, postedStates(page)]).toEqual([2, ['output-available']]);
  });
}

alike('an output shows while the reply still streams, and is sent at its end', async (page) => {
  const reply = await page.streaming([STEP, call()], { sendAutomaticallyWhen: whenAnswered });
  page.route.reply(...DONE);
  await inStates(page, 'input-available');
  void page.chat.addToolOutput(output());
  await inStates(page, 'output-available');
  expect(page.route.posts).toHaveLength(1);
  await reply.end(FINISH);
  await page.ends(2);
});

for (const [kind, chunk, given] of [
  ['an output', call(), output()],
  ["a dynamic tool's output", call('c', { dynamic: true }), output()],
  [
    'a failure',
    call(),
    { tool: 'locate', toolCallId: 'c', state: 'output-error', errorText: 'No GPS' },
  ],
  ['an output with its own `body`', call(), output('c', { options: { body: { model: 'b' } } })],
] as const) {
  alike(`\`sendAutomaticallyWhen\` sends ${kind}, and the reply goes on`, async (page) => {
    await page.replied([STEP, chunk, FINISH], { sendAutomaticallyWhen: whenAnswered });
    page.route.reply(...DONE);
    void page.chat.addToolOutput(given);
    await page.ends();
    expect([page.posted.messageId, page.chat.messages.length]).toEqual(['reply-1', 2]);
  });
}

alike('`sendAutomaticallyWhen` waits for the last of two outputs', async (page) => {
  await page.replied([STEP, call('a'), call('b'), FINISH], { sendAutomaticallyWhen: whenAnswered });
  page.route.reply(...DONE);
  await page.chat.addToolOutput(output('a'));
  void page.chat.addToolOutput(output('b'));
  await page.ends();
  expect(postedStates(page)).toEqual(['output-available', 'output-available']);
});

alike('`sendAutomaticallyWhen` may be asynchronous', async (page) => {
  const sendAutomaticallyWhen = async (state) => whenAnswered(state);
  await page.replied([STEP, call(), FINISH], { sendAutomaticallyWhen });
  page.route.reply(...DONE);
  void page.chat.addToolOutput(output());
  await page.ends();
});

alike('`sendAutomaticallyWhen` may say no, and `sendMessage()` then goes on', async (page) => {
  await page.replied([STEP, call(), FINISH], { sendAutomaticallyWhen: () => false });
  void page.chat.addToolOutput(output());
  await inStates(page, 'output-available');
  await page.turn(null, { body: { by: 'hand' } });
  expect([page.posted.by, postedStates(page)]).toEqual(['hand', ['output-available']]);
});

alike("`sendAutomaticallyWhen` goes on after a server tool's step", async (page) => {
  await page.open({ sendAutomaticallyWhen: whenAnswered });
  page.route.reply(STEP, call(), result(), FINISH);
  page.route.reply(...DONE);
  void page.chat.sendMessage({ text: 'Hi' }, { body: { model: 'a' } });
  await page.ends(2);
  expect(page.posted).toMatchObject({ model: 'a', messageId: 'reply-1' });
});

alike('`sendAutomaticallyWhen` does not go on after an error', async (page) => {
  const chunks = [STEP, call(), result(), { type: 'error', errorText: 'No model' }];
  await page.replied(chunks, { sendAutomaticallyWhen: whenAnswered });
  await page.turn();
  expect(page.posted.messages).toHaveLength(3);
});

alike('`sendAutomaticallyWhen` does not go on after a stop', async (page) => {
  await page.streaming([STEP, call(), result()], { sendAutomaticallyWhen: whenAnswered });
  await inStates(page, 'output-available');
  await page.chat.stop();
  await page.ends();
  await page.turn();
  expect(page.posted.messages).toHaveLength(3);
});

alike('a stop calls off a `sendAutomaticallyWhen` that is still deciding', async (page) => {
  let decide;
  const sendAutomaticallyWhen = (state) =>
    whenAnswered(state) && new Promise((resolve) => (decide = resolve));
  await page.replied([STEP, call(), result(), FINISH], { sendAutomaticallyWhen });
  await page.until(() => expect(decide).toBeDefined());
  await page.chat.stop();
  decide(true);
  await page.turn();
  expect(page.posted.messages).toHaveLength(3);
});

alike('an approval waits with the chat ready, and a response alone sends nothing', async (page) => {
  await page.replied([...asks(), FINISH]);
  expect([page.chat.status, states(page.parts)]).toEqual(['ready', ['approval-requested']]);
  await page.chat.addToolApprovalResponse({ id: 'may-c', approved: true });
  await inStates(page, 'approval-responded');
});

for (const [kind, response, chunk] of [
  ['an approval', { approved: true }, result()],
  [
    'a denial and its reason',
    { approved: false, reason: 'Dear' },
    { type: 'tool-output-denied', toolCallId: 'c' },
  ],
  [
    'an approval with its own `body`',
    { approved: true, options: { body: { model: 'b' } } },
    result(),
  ],
] as const) {
  alike(`\`sendAutomaticallyWhen\` sends ${kind}`, async (page) => {
    await page.replied([STEP, ...asks(), FINISH], { sendAutomaticallyWhen: whenApproved });
    page.route.reply(chunk, ...DONE);
    void page.chat.addToolApprovalResponse({ id: 'may-c', ...response });
    await page.ends();
    expect(postedStates(page)).toEqual(['approval-responded']);
  });
}

alike('two approvals that are given at once go in one request', async (page) => {
  await page.replied([STEP, ...asks('a'), ...asks('b'), FINISH], {
    sendAutomaticallyWhen: whenApproved,
  });
  page.route.reply(result('a'), result('b'), ...DONE);
  for (const id of ['may-a', 'may-b'])
    void page.chat.addToolApprovalResponse({ id, approved: true });
  await page.ends();
  expect(postedStates(page)).toEqual(['approval-responded', 'approval-responded']);
});

alike('an approval that is given twice is sent once', async (page) => {
  await page.replied([STEP, ...asks(), FINISH], { sendAutomaticallyWhen: whenApproved });
  page.route.reply(result(), ...DONE);
  for (const _ of 'ab') void page.chat.addToolApprovalResponse({ id: 'may-c', approved: true });
  await page.ends();
  expect([page.route.posts.length, page.chat.status]).toEqual([2, 'ready']);
});

const stored = (fields) => [
  user('one'),
  assistant('two', STEP, { type: 'tool-locate', toolCallId: 'c', input: {}, ...fields }),
];

alike('an approval in the history can be answered', async (page) => {
  const history = stored({ state: 'approval-requested', approval: { id: 'may-c' } });
  await page.open({ history, sendAutomaticallyWhen: whenApproved });
  page.route.reply(result(), ...DONE);
  void page.chat.addToolApprovalResponse({ id: 'may-c', approved: true });
  await page.ends();
});

alike('an approval can be answered in the first render', async (page) => {
  const history = stored({ state: 'approval-requested', approval: { id: 'may-c' } });
  page.route.reply(result(), ...DONE);
  page.route.chats.set('chat', history);
  const options = { ...page.defaults(), sendAutomaticallyWhen: whenApproved };
  void page.open({ chat: page.wire().newChat({ id: 'chat', messages: history, ...options }) });
  await page.chat.addToolApprovalResponse({ id: 'may-c', approved: true });
  await page.ends();
});

alike('`sendMessage()` sends an approval that the history has already', async (page) => {
  const history = stored({
    state: 'approval-responded',
    approval: { id: 'may-c', approved: true },
  });
  await page.open({ history });
  page.route.reply(result(), ...DONE);
  await page.turn(null);
  expect(states(page.parts)).toEqual(['output-available']);
});

alike('a new message leaves an open call as it is', async (page) => {
  await page.replied([...asks(), FINISH]);
  await page.turn();
  expect(postedStates(page)).toEqual(['approval-requested']);
});
