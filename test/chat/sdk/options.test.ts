// The documented options of the SDK's `useChat`, and of its transport.
import { DefaultChatTransport, jsonSchema, TextStreamChatTransport } from 'ai';
import { expect } from 'vitest';
import { z } from 'zod';
import { FINISH, says } from './route.ts';
import { alike, assistant, saying, user } from './sides.ts';

const HISTORY = [user('one'), assistant('two', { type: 'text', text: 'Two', state: 'done' })];
const WEATHER = { type: 'data-weather', id: 'w', data: { degrees: 21 } };
const OPEN_TEXT = says('Hel').slice(0, 2);
const piece = (delta) => ({ type: 'text-delta', id: 't', delta });

alike('`id` is returned and posted', async (page) => {
  await page.open({ id: 'a/b é' });
  await page.turn();
  expect([page.chat.id, page.posted.id]).toEqual(['a/b é', 'a/b é']);
});

alike('without an `id` the chat makes one, and keeps it', async (page) => {
  await page.open({ id: undefined, generateId: () => 'made' });
  page.render({});
  expect(page.chat.id).toBe('made');
});

alike('another `id` is another chat', async (page) => {
  await page.replied(says('Hello'));
  page.render({ id: 'other' });
  expect(page.chat).toMatchObject({ id: 'other', messages: [] });
  await page.turn();
  expect(page.posted).toMatchObject({ id: 'other', messages: [saying('Hi')] });
});

alike('an `id` may come after the first render', async (page) => {
  await page.open({ id: undefined, generateId: undefined });
  page.render({ id: 'late', ...page.defaults() });
  await page.turn();
  expect(page.posted.id).toBe('late');
});

alike('`messages` show in the first render', async (page) => {
  await page.open({ history: HISTORY });
  for (const { messages } of page.renders) expect(messages).toEqual(HISTORY);
});

alike('`messages` are the history that a send adds to', async (page) => {
  await page.open({ history: HISTORY });
  await page.turn();
  expect(page.posted.messages).toMatchObject([...HISTORY, saying('Hi')]);
});

alike('a long history shows whole', async (page) => {
  await page.open({ history: Array.from({ length: 300 }, (_, index) => user(`q${index}`)) });
  await page.turn();
  expect([page.chat.messages.length, page.posted.messages.length]).toEqual([302, 301]);
});

alike('later `messages` change nothing', async (page) => {
  await page.open({ history: HISTORY });
  page.render({ messages: [user('else')] });
  expect(page.chat.messages).toEqual(HISTORY);
});

alike('`generateId` names a message', async (page) => {
  await page.replied(says('Hello'));
  expect(page.posted.messages[0].id).toBe('id-0');
});

alike('`generateId` names a reply that the stream does not', async (page) => {
  page.route.namesReplies = false;
  await page.open();
  const reply = page.route.live(...says('Hello'));
  void page.chat.sendMessage({ text: 'Hi' });
  await page.shows({ messages: [{ id: 'id-0' }, { id: 'id-1', ...saying('Hello') }] });
  await reply.end(FINISH);
  await page.ends();
});

alike('`chat` is a chat made elsewhere', async (page) => {
  const chat = page.wire().newChat({ id: 'shared', ...page.defaults() });
  await page.open({ chat });
  void chat.sendMessage({ text: 'Hi' });
  await page.ends();
  expect(chat.lastMessage).toEqual(page.chat.messages[1]);
});

alike('another `chat` shows in place of the first', async (page) => {
  const newChat = (id) => page.wire().newChat({ id, ...page.defaults() });
  await page.open({ chat: newChat('first') });
  await page.turn();
  page.render({ chat: newChat('second') });
  expect(page.chat).toMatchObject({ id: 'second', messages: [] });
});

alike('`onFinish` gets the reply, all messages and the reason', async (page) => {
  await page.replied([...says('Hello'), { type: 'finish', finishReason: 'length' }]);
  const flags = { isAbort: false, isDisconnect: false, isError: false };
  expect(page.told.onFinish).toMatchObject([
    { message: saying('Hello'), messages: [{}, {}], finishReason: 'length', ...flags },
  ]);
});

alike('`onFinish` comes though the stream has no `finish`', async (page) => {
  await page.replied(says('Hello'));
  expect(page.told.onFinish[0].finishReason).toBeUndefined();
});

alike('`onFinish` says `isAbort` after a stop', async (page) => {
  await page.streaming(says('Hello'));
  await page.shows({ messages: [{}, { parts: [{ state: 'done' }] }] });
  await page.chat.stop();
  await page.ends();
  expect(page.told).toMatchObject({ onFinish: [{ isAbort: true, isError: false }], onError: [] });
});

alike('`onFinish` says `isError` after an error', async (page) => {
  await page.replied([...says('Hello'), { type: 'error', errorText: 'No model' }]);
  expect(page.told.onFinish).toMatchObject([{ isError: true, isDisconnect: false }]);
});

alike('`onFinish` says `isDisconnect` after a cut', async (page) => {
  const reply = await page.streaming(says('Hello'));
  await page.shows({ messages: [{}, { parts: [{ state: 'done' }] }] });
  reply.cut();
  await page.ends();
  expect(page.told.onFinish).toMatchObject([{ isDisconnect: true, isError: true }]);
  await page.shows({ status: 'error' });
  // The words of the error are the browser's there, and ours here.
  expect(page.told.onError.splice(0)).toHaveLength(1);
  page.chat.clearError();
  await page.shows({ status: 'ready' });
});

alike('`onFinish` may send the next message', async (page) => {
  const { onFinish } = page.defaults();
  await page.open({
    onFinish(outcome) {
      onFinish(outcome);
      if (outcome.messages.length === 2) void page.chat.sendMessage({ text: 'More' });
    },
  });
  void page.chat.sendMessage({ text: 'Hi' });
  await page.ends(2);
  expect(page.chat.messages).toHaveLength(4);
});

alike('`onError` gets an error of the stream once', async (page) => {
  await page.replied([...says('Hello'), { type: 'error', errorText: 'No model' }]);
  expect(page.told.onError).toEqual(['No model']);
});

alike('`onData` gets each part, in order', async (page) => {
  const chunks = [WEATHER, { ...WEATHER, data: { degrees: 22 } }, { type: 'data-n', data: null }];
  await page.replied([...chunks, FINISH]);
  expect(page.told.onData).toEqual(chunks);
});

alike('`onData` gets a transient part, which no message keeps', async (page) => {
  await page.replied([{ ...WEATHER, transient: true }, ...says('Hello'), FINISH]);
  expect([page.told.onData.length, page.parts.length]).toEqual([1, 1]);
});

alike('the history calls nothing back', async (page) => {
  await page.open({ history: [user('one'), assistant('two', WEATHER)] });
  await page.turn();
  expect(page.told.onData).toEqual([]);
});

alike('callbacks are those of the newest render', async (page) => {
  const reply = await page.streaming(says('Hello'));
  page.render({ onData: page.note });
  await reply.end(WEATHER, FINISH);
  await page.ends();
  expect([page.told.onData, page.notes]).toEqual([[], [WEATHER]]);
});

alike('`dataPartSchemas` pass a part that fits', async (page) => {
  const weather = z.object({ degrees: z.number() });
  await page.replied([WEATHER, FINISH], { dataPartSchemas: { weather } });
  expect([page.chat.status, page.told.onData]).toEqual(['ready', [WEATHER]]);
});

alike('`messageMetadataSchema` passes metadata that fits', async (page) => {
  const validate = (value) => ({ success: 'tokens' in value, value });
  const messageMetadataSchema = jsonSchema({}, { validate });
  await page.replied([...says('Hello'), { ...FINISH, messageMetadata: { tokens: 3 } }], {
    messageMetadataSchema,
  });
  expect(page.chat).toMatchObject({ status: 'ready', messages: [{}, { metadata: { tokens: 3 } }] });
});

for (const option of ['throttle', 'experimental_throttle']) {
  alike(`\`${option}\` holds pieces back, but not the end`, async (page) => {
    const reply = await page.streaming(OPEN_TEXT, { [option]: 60_000 });
    const before = page.chat.messages;
    for (let count = 1; count <= 5; count++) {
      reply.write(piece('l'), { ...WEATHER, transient: true });
      await page.until(() => expect(page.told.onData).toHaveLength(count));
    }
    const shown = page.renders.map(({ messages }) => messages);
    expect(new Set(shown.slice(shown.indexOf(before) + 1)).size).toBeLessThan(3);
    await reply.end(says('')[2], FINISH);
    await page.ends();
    expect(page.parts[0].text).toBe('Hellllll');
  });
}

alike('a throttled piece shows when its time has come', async (page) => {
  const reply = await page.streaming(OPEN_TEXT, { throttle: 30 });
  for (const [delta, text] of [
    ['l', 'Hell'],
    ['o', 'Hello'],
  ]) {
    reply.write(piece(delta));
    await page.shows({ status: 'streaming', messages: [{}, saying(text)] });
  }
});

alike('`resume` picks up a reply that began before the page', async (page) => {
  const reply = page.route.running('chat', [user('one')], ...OPEN_TEXT);
  await page.open({ history: [user('one')], resume: true, requests: { resume: true } });
  await page.shows({ status: 'streaming', messages: [{}, saying('Hel')] });
  await reply.end(piece('lo'), says('')[2], FINISH);
  await page.ends();
  page.note(page.route.resumes[0]);
});

alike('`resume` finds no reply, and the chat stays ready', async (page) => {
  await page.open({ history: [user('one')], resume: true, requests: { resume: true } });
  await page.until(() => expect(page.route.resumes).not.toEqual([]));
  await page.turn();
  expect(page.told.onError).toEqual([]);
});

alike('`experimental_queue` keeps a message aside until the reply has ended', async (page) => {
  const reply = await page.streaming(says('Hello'), { experimental_queue: true });
  void page.chat.sendMessage({ text: 'Next' }, { body: { model: 'b' } });
  await page.shows({ messages: [{}, {}], experimental_queuedMessages: [saying('Next')] });
  await reply.end(FINISH);
  await page.ends(2);
  expect(page.posted).toMatchObject({ model: 'b', messages: [{}, {}, saying('Next')] });
  expect(page.chat.experimental_queuedMessages).toEqual([]);
});

// What follows is given to the SDK's transport there, and to `chatRoute` here.

alike('`api`', async (page) => {
  await page.replied(says('Hello'), { requests: { api: '/v2/talk?a=1' } });
  expect(page.route.posts[0].url).toBe('/v2/talk?a=1');
});

alike('`credentials`', async (page) => {
  await page.replied(says('Hello'), { requests: { credentials: 'include' } });
  expect(page.route.posts[0].credentials).toBe('include');
});

alike('`headers`, asked for at each request', async (page) => {
  const headers = async () => ({ 'X-Count': `${page.route.posts.length}` });
  await page.replied([FINISH], { requests: { headers } });
  await page.turn();
  expect(page.route.posts[1].headers['x-count']).toBe('1');
});

alike("`body`, beneath a request's own", async (page) => {
  await page.open({ requests: { body: () => ({ a: 1, b: 1 }) } });
  await page.turn({ text: 'Hi' }, { body: { b: 2 } });
  expect(page.posted).toMatchObject({ a: 1, b: 2 });
});

alike('`prepareSendMessagesRequest` is told all, and has the last word', async (page) => {
  function prepareSendMessagesRequest(request) {
    page.note(request);
    const { id, messages } = request;
    return { api: '/else', headers: { 'x-a': 'b' }, body: { id, messages, own: true } };
  }
  await page.open({ requests: { body: { a: 1 }, prepareSendMessagesRequest } });
  await page.turn({ text: 'Hi' }, { body: { b: 2 }, metadata: { c: 3 } });
  expect(page.notes).toMatchObject([{ body: { a: 1, b: 2 }, requestMetadata: { c: 3 } }]);
});

alike('`prepareReconnectToStreamRequest`', async (page) => {
  const prepareReconnectToStreamRequest = ({ id }) => ({ api: `/live/${id}` });
  const requests = { resume: true, prepareReconnectToStreamRequest };
  await page.open({ history: [user('one')], resume: true, requests });
  await page.until(() => expect(page.route.resumes[0].url).toBe('/live/chat'));
});

alike("a transport of the app's own", async (page) => {
  const transport = new DefaultChatTransport({ api: '/own', fetch: page.route.fetch });
  await page.replied([...says('Hello'), FINISH], { requests: { transport } });
  expect(page.route.posts[0].url).toBe('/own');
});

alike('a transport of plain text', async (page) => {
  page.route.answer(new Response('Hello, world'));
  const transport = new TextStreamChatTransport({ fetch: page.route.fetch });
  await page.open({ requests: { transport } });
  await page.turn();
  expect(page.parts).toMatchObject([{ type: 'step-start' }, { text: 'Hello, world' }]);
});
