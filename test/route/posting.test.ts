import * as ai from 'ai-6';
import { describe, expect, test } from 'vitest';
import { deferred } from '../../src/shared/async.ts';
import { lastMessageOnly } from './last-message.ts';
import { browser, eventually, history, said, serve, textsOf } from './support.ts';

const isPost = ({ path }) => path === '/api/chat';
const stateOf = (chat) => chat.now().pending[0]?.state;

/** Answers each POST to the route with `answer`, which gets the response and the request's body. */
function onPost(server, answer) {
  server.options.intercept = async (_, response, entry) =>
    isPost(entry) && answer(response, entry.body) !== false;
}

describe('the history that is posted', () => {
  test('is the whole, exactly as it was read, though the tab shows a page of it', async () => {
    const server = await serve();
    const odd = {
      parts: [{ state: 'done', text: 'x', type: 'text', providerMetadata: { p: { b: 1, a: 2 } } }],
      role: 'assistant',
      createdAt: '2030-01-01T00:00:00.000Z',
      id: '',
    };
    const saved = [...history(...Array.from({ length: 120 }, (_, n) => `m${n}`)), odd];
    server.save('ada', 'c', saved);
    const device = browser(server);
    await device.tab().open('c');
    const chat = await device.tab().open('c');
    expect(chat.now().hasOlder).toBe(true);
    await chat.send('new');
    await chat.settled();
    const wanted = JSON.stringify([...saved, said('user', 'new', 'new')]);
    expect(JSON.stringify(server.posts()[0].messages)).toBe(wanted);
  });

  test('has what another device wrote before the tab got the focus', async () => {
    const server = await serve();
    server.save('ada', 'c', history('one'));
    const device = browser(server);
    const chat = await device.tab().open('c');
    server.save('ada', 'c', history('one', 'phone'));
    device.focus();
    await chat.send('new');
    await chat.shows('one', 'Re: one', 'phone', 'Re: phone', 'new', 'Re: new');
    expect(server.posts()[0].messages).toHaveLength(5);
  });

  test('is not cut by an edit where the user has not seen all of it', async () => {
    const server = await serve();
    server.save('ada', 'c', history('one'));
    const device = browser(server);
    const chat = await device.tab().open('c');
    const reading = deferred();
    server.options.intercept = () => reading.promise;
    server.save('ada', 'c', history('one', 'phone'));
    device.focus();
    await chat.send('edited', { replaces: chat.now().rows[0].id });
    reading.resolve();
    await eventually(() => expect(stateOf(chat)).toBe('rejected'));
    expect(server.posts()).toEqual([]);
  });
});

describe('a prompt is posted once', () => {
  test('and is found without the user, if its response is lost and the route saves at the end', async () => {
    const server = await serve();
    const chat = await browser(server).tab().open('c');
    onPost(server, (response) => response.destroy() && false);
    await chat.send('hold');
    await eventually(() => expect(server.posts()).toHaveLength(1));
    await eventually(() => expect(server.log.at(-1).method).toBe('GET'));
    await eventually(() => expect(stateOf(chat)).toBe('sending'));
    await server.release();
    await chat.shows('hold', 'Re: hold, released');
    await chat.settled();
    expect(chat.snapshots.map(({ pending }) => pending[0]?.state)).not.toContain('uncertain');
    expect(server.posts()).toHaveLength(1);
  });

  test('and is uncertain if it is not found. A retry posts nothing if it has turned up', async () => {
    const server = await serve();
    const device = browser(server, { savesWithinMs: 300 });
    const chat = await device.tab().open('c');
    onPost(server, (response) => response.writeHead(504).end());
    await chat.send('one', { id: 'prompt', data: { ui: { messageId: 'one' } } });
    await eventually(() => expect(stateOf(chat)).toBe('uncertain'));
    server.save('ada', 'c', history('one'));
    device.focus();
    await chat.session.retry('prompt');
    await chat.shows('one', 'Re: one');
    await eventually(() => expect(chat.now().pending).toEqual([]));
    expect(server.posts()).toHaveLength(1);
  });

  test('and a regeneration that never arrived is not taken for the turn that it replaces', async () => {
    const server = await serve();
    server.save('ada', 'c', history('one'));
    const chat = await browser(server, { savesWithinMs: 300 }).tab().open('c');
    onPost(server, (response) => response.destroy());
    const [{ id: replaces, data }] = chat.now().rows;
    await chat.session.send('one', { replaces, data });
    await eventually(() => expect(stateOf(chat)).toBe('uncertain'));
    await chat.shows('one', 'Re: one');
  });

  test('and a regeneration whose response is lost still drops the unsaved turns after it', async () => {
    const server = await serve({ outlivesClient: false });
    server.save('ada', 'c', history('one'));
    const chat = await browser(server).tab().open('c');
    await chat.send('hold');
    await chat.shows('one', 'Re: one', 'hold', 'Re: hold');
    await chat.session.stop();
    await chat.idle();
    onPost(server, (response, { messages }) => {
      server.save('ada', 'c', [...messages, said('assistant', 'anew', 'Anew')]);
      response.destroy();
    });
    const [{ id: replaces, data }] = chat.now().rows;
    await chat.session.send('one', { replaces, data });
    await chat.shows('one', 'Anew');
    await chat.settled();
  });

  test('and is not refused when the route turns a second copy away', async () => {
    const server = await serve();
    const chat = await browser(server).tab().open('c');
    onPost(server, (response) => response.writeHead(409).end('This message was sent twice.'));
    await chat.send('one');
    await eventually(() => expect(server.posts()).toHaveLength(1));
    server.save('ada', 'c', history('one'));
    await chat.shows('one', 'Re: one');
    expect(chat.snapshots.map(({ pending }) => pending[0]?.state)).not.toContain('rejected');
  });
});

describe('a refusal', () => {
  test.each([
    [429, 'text/plain', 'You have used today’s messages.', 'You have used today’s messages.'],
    [500, 'text/html', '<!doctype html><h1>Oops', 'The server answered 500.'],
  ])('with %i keeps the text and gives the reason', async (status, type, body, message) => {
    const server = await serve();
    const chat = await browser(server).tab().open('c');
    onPost(server, (response) => response.writeHead(status, { 'content-type': type }).end(body));
    await chat.send('one');
    await eventually(() => expect(stateOf(chat)).toBe('rejected'));
    expect(chat.now()).toMatchObject({ rows: [], pending: [{ error: { message } }] });
    onPost(server, () => false);
    await chat.session.retry('one');
    await chat.shows('one', 'Re: one');
  });

  test('of a prompt that the route has stored shows as the turn’s error', async () => {
    const server = await serve();
    const chat = await browser(server).tab().open('c');
    onPost(server, (response, { messages }) => {
      server.save('ada', 'c', messages);
      response.writeHead(500).end('No such model.');
    });
    await chat.send('one');
    await eventually(() => expect(chat.notices()).toEqual(['No such model.']));
    await eventually(() => expect(chat.now().pending).toEqual([]));
    await chat.shows('one');
  });
});

test('a prompt that was never saved is given back once the chat has gone on without it', async () => {
  const server = await serve({ outlivesClient: false });
  const chat = await browser(server, { savesWithinMs: 200, pollEveryMs: 100 }).tab().open('c');
  await chat.send('hold');
  await chat.shows('hold', 'Re: hold');
  await chat.session.stop();
  server.save('ada', 'c', history('phone'));
  await chat.shows('phone', 'Re: phone');
  await eventually(() => expect(stateOf(chat)).toBe('lost'));
  expect(textsOf(chat.now().pending)).toEqual(['hold']);
});

test('a stream that has died unnoticed gives way to the saved reply', async () => {
  const server = await serve();
  const chat = await browser(server, { savesWithinMs: 200, pollEveryMs: 100 }).tab().open('c');
  onPost(server, (response) => response.writeHead(200).write('data: {"type":"start"}\n\n'));
  await chat.send('one');
  await chat.shows('one');
  server.save('ada', 'c', history('one'));
  await chat.shows('one', 'Re: one');
  await chat.settled();
});

test('a stop in a stream that lags keeps the saved reply for the next prompt', async () => {
  const server = await serve();
  const tab = browser(server).tab();
  const chat = await tab.open('c');
  await chat.send('hold');
  await chat.shows('hold', 'Re: hold');
  const [prompt] = history('hold');
  server.save('ada', 'c', [prompt, said('assistant', 'whole', 'Re: hold, whole')]);
  // This resolves once the history has been read.
  await tab.sync.call('resume', { sessionId: 'c' });
  await chat.send('next');
  await chat.session.stop();
  await eventually(() => expect(server.posts()).toHaveLength(2));
  expect(textsOf(server.posts()[1].messages)).toEqual(['hold', 'Re: hold, whole', 'next']);
});

test('a response that is no stream of chunks is the turn’s error', async () => {
  const server = await serve();
  const chat = await browser(server).tab().open('c');
  onPost(server, (response) => response.writeHead(200).end('Hello, in plain text'));
  await chat.send('one');
  await eventually(() => expect(chat.notices()[0]).toContain('no UI message stream'));
});

describe.each([
  ['by default', {}],
  [
    'with headers, a body and a query',
    { headers: async () => new Headers({ 'X-Team': 'a' }), body: () => ({ model: 'a', tone: 1 }) },
  ],
  [
    'when they are prepared',
    {
      body: { tone: 1 },
      prepareSendMessagesRequest: (request) => ({
        body: { ...lastMessageOnly(request).body, about: request.requestMetadata },
        headers: { ...request.headers, 'x-chat': request.id },
      }),
      prepareReconnectToStreamRequest: ({ id, api }) => ({ api: `${api}/${id}/stream?from=0` }),
    },
  ],
])('the requests equal those of the SDK’s transport %s', (_, shaping) => {
  test.each(['its options', 'the transport itself'])('given %s', async (given) => {
    const server = await serve({ resume: true });
    const signedIn = (url, init) =>
      fetch(url, { ...init, headers: { ...init.headers, cookie: 'user=ada' } });
    const api = `${server.url}/api/chat`;
    const transport = new ai.DefaultChatTransport({ api, fetch: signedIn, ...shaping });
    const taken = () => server.log.splice(0).filter(({ path }) => /^\/api\/chat\b/.test(path));
    const messages = [said('user', 'q', 'Asked'), said('user', 'one', 'one')];
    const request = { trigger: 'submit-message', messageId: undefined, metadata: { from: 'menu' } };
    await transport.reconnectToStream({ chatId: 'c' });
    const body = { model: 'b' };
    const stream = await transport.sendMessages({ chatId: 'c', messages, body, ...request });
    await stream.pipeTo(new WritableStream());
    const theirs = taken();

    server.save('ada', 'c', messages.slice(0, 1));
    const device = browser(server, given === 'its options' ? shaping : { transport });
    const chat = await device.tab().open('c');
    await eventually(() =>
      expect(server.log.some(({ path }) => path.includes('/stream'))).toBe(true),
    );
    await chat.send('one', { options: body, data: { request } });
    await chat.shows('Asked', 'one', 'Re: one');
    expect(JSON.stringify(taken(), undefined, 1)).toBe(JSON.stringify(theirs, undefined, 1));
  });
});

test.each([
  ['as a data URL', {}, 'data:image/png;base64,AAH/'],
  [
    'by the link that `upload` gives',
    { upload: ({ id, file }) => `/f/${id}/${file.name}` },
    '/f/c/ü.png',
  ],
])('a file is posted %s, beside a linked one', async (_, extra, url) => {
  const server = await serve();
  const chat = await browser(server, extra).tab().open('c');
  onPost(server, (response) => response.writeHead(200).end('data: [DONE]\n\n'));
  const data = new Blob([new Uint8Array([0, 1, 255])], { type: 'image/png' });
  const linked = { type: 'file', mediaType: 'image/gif', url: '/linked.gif' };
  await chat.session.send([{ type: 'file', name: 'ü.png', data }, linked]);
  await eventually(() => expect(server.posts()).toHaveLength(1));
  const file = { type: 'file', mediaType: 'image/png', url, filename: 'ü.png' };
  expect(server.posts()[0].messages[0].parts).toEqual([file, linked]);
});

test('a transport’s error with no status is no proof that the prompt was refused', async () => {
  const server = await serve();
  const transport = { sendMessages: () => Promise.reject(new Error('Gateway Timeout')) };
  const chat = await browser(server, { transport, savesWithinMs: 100 }).tab().open('c');
  await chat.send('one');
  await eventually(() => expect(stateOf(chat)).toBe('uncertain'));
});
