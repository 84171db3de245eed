// What the SDK's `useChat` returns, but for what concerns tools.
import { expect } from 'vitest';
import { FINISH, says } from './route.ts';
import { alike, assistant, saying, user } from './sides.ts';

const answer = (id) => assistant(id, { type: 'text', text: id, state: 'done' });
const HISTORY = [user('q1'), answer('a1'), user('q2'), answer('a2')];
const ids = (messages) => messages.map(({ id }) => id);
const LINK = { type: 'file', mediaType: 'image/png', url: 'https://example.com/a.png' };
const FAILURE = [...says('Hello'), { type: 'error', errorText: 'No model' }];

alike('every member is there, and functions keep their identity', async (page) => {
  await page.replied(says('Hello'));
  const names = `sendMessage regenerate stop resumeStream clearError setMessages addToolOutput
    addToolResult addToolApprovalResponse experimental_removeQueuedMessage
    experimental_sendQueuedMessageNow`.split(/\s+/);
  for (const name of names) expect(page.chat[name]).toBeTypeOf('function');
  for (const name of names) expect(page.chat[name]).toBe(page.renders.at(-2)[name]);
});

alike('`status` goes from ready through submitted and streaming', async (page) => {
  await page.open();
  const reply = page.route.live();
  page.route.namesReplies = false;
  void page.chat.sendMessage({ text: 'Hi' });
  await page.until(() => expect(page.route.posts).toHaveLength(1));
  await page.shows({ status: 'submitted', messages: [saying('Hi')] });
  reply.write(...says('Hello'));
  await page.shows({ status: 'streaming' });
  await reply.end(FINISH);
  await page.ends();
  const statuses = page.renders.map(({ status }) => status);
  page.note(statuses.filter((status, index) => status !== statuses[index - 1]));
});

alike('a message shows before the route has been asked', async (page) => {
  await page.open();
  const chat = page.wire().newChat({ id: 'other', generateId: () => 'made' });
  void chat.sendMessage(saying('Hi'));
  expect([chat.messages, page.route.posts]).toMatchObject([[saying('Hi')], []]);
  await page.until(() => expect(page.route.posts).toHaveLength(1));
});

alike('a reply grows piece by piece, under one id', async (page) => {
  const reply = await page.streaming(says('Hel').slice(0, 2));
  await page.shows({
    messages: [{}, { id: 'reply-1', parts: [{ text: 'Hel', state: 'streaming' }] }],
  });
  reply.write({ type: 'text-delta', id: 't', delta: 'lo' }, says('')[2]);
  await page.shows({
    messages: [{}, { id: 'reply-1', parts: [{ text: 'Hello', state: 'done' }] }],
  });
});

alike('earlier messages keep their identity while a reply streams', async (page) => {
  const reply = await page.streaming(says('One'), { history: HISTORY });
  const before = page.chat.messages.slice(0, 5);
  await reply.end(...says('Two', 'u'), FINISH);
  await page.ends();
  before.forEach((message, index) => expect(page.chat.messages[index]).toBe(message));
});

const REPLIES = {
  steps: [
    { type: 'start-step' },
    ...says('a'),
    { type: 'finish-step' },
    { type: 'start-step' },
    ...says('b'),
  ],
  reasoning: says('Hm').map((chunk) => ({
    ...chunk,
    type: chunk.type.replace('text', 'reasoning'),
  })),
  sources: [
    { type: 'source-url', sourceId: 's', url: 'https://example.com/' },
    { type: 'source-document', sourceId: 'd', mediaType: 'text/plain', title: 'Notes' },
  ],
  files: [{ type: 'file', mediaType: 'image/png', url: 'data:image/png;base64,cG5n' }],
  'data that is updated': [1, 2].map((data) => ({ type: 'data-count', id: 'c', data })),
  'metadata in pieces': [
    { type: 'message-metadata', messageMetadata: { usage: { in: 1 } } },
    ...says('a'),
    { type: 'message-metadata', messageMetadata: { usage: { out: 2 } } },
  ],
};
for (const [kind, chunks] of Object.entries(REPLIES)) {
  alike(`a reply with ${kind} shows, and is posted with the next message`, async (page) => {
    await page.replied([...chunks, FINISH]);
    await page.turn();
    expect(page.posted.messages[1].parts).not.toEqual([]);
  });
}

const MESSAGES = {
  text: { text: ' <b>é</b> 🌍\r\n' },
  parts: {
    parts: [
      { type: 'text', text: 'a' },
      { type: 'text', text: 'b' },
    ],
  },
  'its own id and role': user('mine'),
  metadata: { text: 'Hi', metadata: { mood: 'calm' } },
  'a data part': {
    parts: [
      { type: 'data-pick', data: [1] },
      { type: 'text', text: 'This' },
    ],
  },
  'a linked file': { text: 'Look', files: [LINK] },
  'a file and no text': { files: [{ ...LINK, filename: 'a.png' }] },
  'a file among its parts': { parts: [{ type: 'text', text: 'Look' }, LINK] },
  'an image as a data URL': {
    text: 'Look',
    files: [{ ...LINK, url: 'data:image/png;base64,cG5n' }],
  },
  'a text file as a data URL': {
    text: 'Read',
    files: [
      {
        type: 'file',
        mediaType: 'text/plain',
        filename: 'é.txt',
        url: 'data:text/plain;base64,w6k=',
      },
    ],
  },
};
for (const [kind, message] of Object.entries(MESSAGES)) {
  alike(`\`sendMessage\` takes a message with ${kind}`, async (page) => {
    await page.open();
    await page.turn(message);
    expect(page.posted).toMatchObject({ trigger: 'submit-message', messages: [{ role: 'user' }] });
  });
}

alike("a request's `body` is for that request alone", async (page) => {
  await page.open();
  await page.turn({ text: 'Hi' }, { body: { model: 'a' } });
  await page.turn();
  expect(page.route.posts.map(({ body }) => body.model)).toEqual(['a', undefined]);
});

alike('`sendMessage` with a `messageId` replaces that message and what follows', async (page) => {
  await page.open({ history: HISTORY });
  await page.turn({ text: 'Else', messageId: 'q1' });
  expect(page.posted).toMatchObject({
    messageId: 'q1',
    messages: [{ id: 'q1', ...saying('Else') }],
  });
});

alike('`sendMessage()` asks for the reply to a last user message', async (page) => {
  await page.open({ history: HISTORY.slice(0, 3) });
  await page.turn(null);
  expect(ids(page.chat.messages)).toEqual(['q1', 'a1', 'q2', 'reply-1']);
});

alike('`sendMessage()` has the last reply go on', async (page) => {
  await page.open({ history: HISTORY });
  await page.turn(null, { body: { more: true } });
  expect(page.parts).toMatchObject([{ text: 'a2' }, { text: 'Reply 1' }]);
});

for (const [kind, messageId, kept] of [
  ['the last reply', undefined, 3],
  ['an earlier reply', 'a1', 1],
  ['the reply to a user message', 'q1', 1],
]) {
  alike(`\`regenerate\` replaces ${kind}`, async (page) => {
    await page.open({ history: HISTORY });
    void page.chat.regenerate({ messageId, body: { model: 'b' } });
    await page.ends();
    const messages = HISTORY.slice(0, kept);
    expect(page.posted).toEqual({
      id: 'chat',
      trigger: 'regenerate-message',
      messageId,
      model: 'b',
      messages,
    });
  });
}

alike('`regenerate` sends a file again', async (page) => {
  await page.open();
  await page.turn(MESSAGES['a text file as a data URL']);
  void page.chat.regenerate();
  await page.ends();
  expect(page.posted.messages).toEqual(page.route.posts[0].body.messages);
});

alike('`regenerate` tries again after an error', async (page) => {
  await page.replied(FAILURE);
  void page.chat.regenerate();
  await page.ends();
  expect(page.chat).toMatchObject({ error: undefined, messages: [{}, saying('Reply 2')] });
});

alike('`stop` ends the request, and keeps what has come', async (page) => {
  const reply = await page.streaming(says('Hel').slice(0, 2));
  await page.shows({ messages: [{}, saying('Hel')] });
  await page.chat.stop();
  await page.ends();
  expect([reply.aborted, page.parts[0].text]).toEqual([true, 'Hel']);
});

alike('`stop` with no reply under way does nothing', async (page) => {
  await page.open({ history: HISTORY });
  await page.chat.stop();
  await page.turn();
});

alike('an error of the stream is `error`, and what came before it stays', async (page) => {
  await page.replied(FAILURE);
  await page.shows({
    status: 'error',
    error: { message: 'No model' },
    messages: [{}, saying('Hello')],
  });
  expect(page.chat.error).toBeInstanceOf(Error);
});

alike("a refusal is `error`, with the route's words", async (page) => {
  page.route.answer(new Response('Too long', { status: 400 }));
  await page.open();
  await page.turn();
  await page.shows({ status: 'error', error: { message: 'Too long' }, messages: [saying('Hi')] });
});

alike('`regenerate` sends a refused message again', async (page) => {
  page.route.answer(new Response('Later', { status: 500 }));
  await page.open();
  await page.turn();
  void page.chat.regenerate();
  await page.ends();
  expect(page.chat).toMatchObject({ status: 'ready', messages: [saying('Hi'), saying('Reply 2')] });
});

alike('`clearError` makes the chat ready', async (page) => {
  await page.replied(FAILURE);
  page.chat.clearError();
  await page.shows({ status: 'ready', error: undefined });
});

alike('the next message clears an error', async (page) => {
  await page.replied(FAILURE);
  await page.turn();
  expect(page.chat).toMatchObject({ status: 'ready', error: undefined });
});

alike('`resumeStream` picks up a reply that began elsewhere', async (page) => {
  await page.open({ history: [user('one')], requests: { resume: true } });
  const reply = page.route.running('chat', [user('one')], ...says('Hello'));
  void page.chat.resumeStream();
  await page.shows({ status: 'streaming', messages: [{}, saying('Hello')] });
  await reply.end(FINISH);
  await page.ends();
});

alike('`setMessages` takes the same messages again', async (page) => {
  await page.open({ history: HISTORY });
  page.chat.setMessages((messages) => messages);
  page.chat.setMessages(structuredClone(HISTORY));
  await page.turn();
  expect(page.posted.messages).toHaveLength(5);
});

alike('`setMessages` loads a history', async (page) => {
  page.route.chats.set('chat', HISTORY);
  const opening = page.open();
  page.chat.setMessages(HISTORY);
  await opening;
  await page.shows({ messages: HISTORY });
});

alike('`setMessages` cuts the end off before a send', async (page) => {
  await page.open({ history: HISTORY });
  page.chat.setMessages((messages) => messages.slice(0, 2));
  await page.shows({ messages: HISTORY.slice(0, 2) });
  await page.turn();
  expect(ids(page.posted.messages)).toEqual(['q1', 'a1', 'id-0']);
});

alike('`setMessages` cuts a reply off before `regenerate`', async (page) => {
  await page.open({ history: HISTORY });
  page.chat.setMessages(HISTORY.slice(0, 1));
  void page.chat.regenerate();
  await page.ends();
  expect(ids(page.posted.messages)).toEqual(['q1']);
});

alike('`setMessages` changes a user message before `regenerate`', async (page) => {
  await page.open({ history: HISTORY });
  page.chat.setMessages([...HISTORY.slice(0, 2), user('q2', 'Else')]);
  void page.chat.regenerate();
  await page.ends();
  expect(page.posted.messages[2]).toEqual(user('q2', 'Else'));
});

alike('`setMessages` adds a user message before `sendMessage()`', async (page) => {
  await page.open({ history: HISTORY });
  page.chat.setMessages([...HISTORY, user('q3')]);
  await page.turn(null);
  expect(ids(page.chat.messages).slice(4)).toEqual(['q3', 'reply-1']);
});

alike('`setMessages` takes a refused message back', async (page) => {
  page.route.answer(new Response('Too long', { status: 400 }));
  await page.open();
  await page.turn();
  page.chat.setMessages((messages) => messages.slice(0, -1));
  await page.turn({ text: 'Short' });
  expect(page.posted.messages).toMatchObject([saying('Short')]);
});

alike('`experimental_removeQueuedMessage`', async (page) => {
  const reply = await page.streaming(says('Hello'), { experimental_queue: true });
  void page.chat.sendMessage(user('queued'));
  await page.shows({ experimental_queuedMessages: [{ id: 'queued' }] });
  page.chat.experimental_removeQueuedMessage('queued');
  await page.shows({ experimental_queuedMessages: [] });
  await reply.end(FINISH);
  await page.ends();
});

alike('`experimental_sendQueuedMessageNow` stops the reply for it', async (page) => {
  const reply = await page.streaming(says('Hello'), { experimental_queue: true });
  await page.shows({ messages: [{}, { parts: [{ state: 'done' }] }] });
  void page.chat.sendMessage(user('queued'));
  await page.shows({ experimental_queuedMessages: [{ id: 'queued' }] });
  void page.chat.experimental_sendQueuedMessageNow('queued');
  await page.ends(2);
  expect([reply.aborted, page.posted.messages.at(-1).id]).toEqual([true, 'queued']);
});
