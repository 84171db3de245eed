import { join } from 'node:path';
import { setTimeout as nextTask } from 'node:timers/promises';
import { build } from 'esbuild';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { deferred, ignore } from '../../src/shared/async.ts';
import { chatRoute } from '../../src/worker/hosts/chat-route/index.ts';
import { optionsFor } from './options.ts';
import { browser, eventually, history, said, serve } from './support.ts';

const paths = (entries) => entries.map(({ path }) => path).toSorted();

/** The adapter with no engine around it, and every event that it has sent. */
async function connect(options) {
  const events = [];
  const hear = (event) => events.push(event);
  const { signal } = new AbortController();
  const host = await chatRoute(options).connect({ list: hear, closed: hear }, signal);
  return { host, events, follow: (id) => host.follow({ id }, hear, signal) };
}

const SOUND = { user: () => 'ada', chats: () => [{ id: 'c' }], messages: () => [] };

describe('an error names the function and the field', () => {
  test.each([
    [{ user: () => ({ id: 1 }) }, 'user() must be a string or a number, and is {"id":1}.'],
    [{ chats: () => ({ chats: [] }) }, 'chats() must be an array, and is {"chats":[]}.'],
    [{ chats: () => [{ id: 'a' }, { chatId: 'b' }] }, 'chats()[1].id must be a string or a number'],
    [{ chats: () => [{ id: 'a', title: 3 }] }, 'chats()[0].title must be a string, and is 3.'],
    [{ chats: () => [{ id: 'a', updatedAt: 'soon' }] }, 'chats()[0].updatedAt must be a date'],
    [{ messages: () => ({ messages: [] }) }, 'messages() must be an array'],
    [{ messages: () => [{ id: 'a', role: 'user', content: 'Hi' }] }, 'messages()[0].parts must be'],
    [{ messages: ({ chat }) => chat.id }, 'messages() failed: Cannot read properties of undefined'],
    [{ search: () => [{ chat: 'c' }] }, 'search()[0].id must be a string or a number'],
    [{ upload: () => ({ url: '/a' }) }, 'upload() must be a URL, and is {"url":"/a"}.'],
    [{ chats: undefined }, '`chats` must be a function.'],
    [{ rename: '/api/rename' }, '`rename` must be a function.'],
  ])('%#: %2$s', async (flaw, message) => {
    const use = async () => {
      const { host, follow } = await connect({ ...SOUND, ...flaw });
      const { signal } = new AbortController();
      await host.list();
      await follow('c');
      await host.search?.({ query: 'a', limit: 1 }, signal);
      await host.upload?.({ id: 'c' }, { name: 'a' }, new Blob(), { signal, progress: ignore });
    };
    await expect(use()).rejects.toThrow(`chatRoute's ${message}`);
  });
});

test('a read that hangs is made again, ever more rarely, and the first answer counts', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => vi.useRealTimers());
  const reads = [];
  const { host, events } = await connect({
    ...SOUND,
    chats: () => reads[reads.push(deferred()) - 1].promise,
  });
  const counts = [];
  let listing;
  for (let halfMinutes = 0; halfMinutes <= 8; halfMinutes++) {
    listing = host.list();
    counts.push(reads.length);
    vi.setSystemTime(Date.now() + 30_000);
  }
  expect(counts).toEqual([1, 1, 2, 2, 3, 3, 3, 3, 4]);
  reads[1].resolve([{ id: 'slow' }]);
  expect(await listing).toMatchObject([{ id: 'slow' }]);
  reads[0].resolve([{ id: 'older' }]);
  await nextTask();
  expect(JSON.stringify(events)).not.toContain('older');
});

test('a list row has the chat’s own fields, and whichever time it has', async () => {
  const chats = () => [
    { id: 7, title: null, updatedAt: new Date(5000), pinned: true, owner: { name: 'Ada' } },
    { id: 'b', title: 'B', createdAt: '1970-01-01 00:00:03' },
    { id: 'c' },
    { id: 'd' },
  ];
  const { host } = await connect({ ...SOUND, chats });
  expect(await host.list()).toMatchObject([
    { id: '7', updatedAt: 5000, data: { pinned: true, owner: { name: 'Ada' } } },
    { id: 'b', title: 'B', updatedAt: 3000 },
    { id: 'c', updatedAt: 2 },
    { id: 'd', updatedAt: 1 },
  ]);
});

describe('requests', () => {
  test('a poll makes three, however many chats are open, and tells nothing if nothing is new', async () => {
    const server = await serve({ resume: true });
    for (const id of 'abc') server.save('ada', id, history('one'));
    const { host, events, follow } = await connect(optionsFor(server));
    await host.list();
    for (const id of 'abc') await follow(id);
    // Requests that leave in one task share their question of who is signed in.
    await nextTask();
    events.length = 0;
    for (const id of 'abca') {
      server.log.length = 0;
      // These share the poll's own requests, and wait for their answers to be applied.
      await Promise.all([host.probe(), host.list(), host.call('resume', { sessionId: id })]);
      await nextTask();
      expect(paths(server.log)).toEqual(['/api/chats', `/api/chats/${id}`, '/api/me']);
    }
    expect(events).toEqual([]);
  });

  test('a poll also reads an open chat that the list shows to have changed', async () => {
    const server = await serve();
    for (const id of 'ab') server.save('ada', id, history('one'));
    const device = browser(server);
    const tab = device.tab();
    const [, chat] = [await tab.open('a'), await tab.open('b')];
    server.save('ada', 'b', history('one', 'phone'));
    await device.poll();
    await chat.shows('one', 'Re: one', 'phone', 'Re: phone');
  });

  test('opening a chat waits for one round trip, and sending or starting one for none', async () => {
    const server = await serve();
    const tab = browser(server).tab();
    const fresh = await tab.open('new');
    server.save('ada', 'c', history('one'));
    const opening = deferred();
    server.options.intercept = () => opening.promise;
    server.log.length = 0;
    const opened = tab.open('c');
    await eventually(() => expect(paths(server.log)).toEqual(['/api/chats/c', '/api/me']));
    // From here on no read is answered, so whatever waits for one never happens.
    server.options.intercept = async ({ method }) => method === 'GET';
    opening.resolve();
    const chat = await opened;

    await chat.send('two');
    await chat.shows('one', 'Re: one', 'two', 'Re: two');
    await tab.sync.create({ id: 'new' });
    await fresh.send('first');
    await fresh.shows('first', 'Re: first');
    await tab.sync.create({ id: 'minted', options: { new: true } });
    await tab.sync.session('minted').send('At once');
    await eventually(() => expect(server.posts().at(-1).id).toBe('minted'));
  });

  test('a turn is followed by one read of the chat and the list', async () => {
    const server = await serve();
    server.save('ada', 'c', history('one'));
    const tab = browser(server).tab();
    const chat = await tab.open('c');
    await eventually(() => expect(tab.listed()).toHaveLength(1));
    const [{ updatedAt }] = tab.listed();
    server.log.length = 0;
    await chat.send('two');
    await eventually(() => expect(tab.listed()[0].updatedAt).toBeGreaterThan(updatedAt));
    await chat.settled();
    await chat.send('hold');
    await eventually(() => expect(server.posts()).toHaveLength(2));
    expect(paths(server.log.slice(1, -1))).toEqual(['/api/chats', '/api/chats/c', '/api/me']);
  });

  test('who is signed in is asked past the browser’s cache, where it would wait its turn', async () => {
    const options = optionsFor(await serve());
    const modes = {};
    const fetch = (url, init) => (
      (modes[new URL(url).pathname] = init.cache),
      options.fetch(url, init)
    );
    await (await connect({ ...options, fetch })).host.list();
    expect(modes).toEqual({ '/api/me': 'no-store', '/api/chats': 'no-cache' });
  });

  test('another server gets none of the route’s headers', async () => {
    const [server, other] = [await serve(), await serve()];
    const headers = { authorization: 'Bearer secret' };
    const chats = ({ get }) => get(`${other.url}/api/chats`);
    const { host } = await connect({ ...optionsFor(server), headers, chats });
    await host.list();
    const tokens = ({ log }) => log.map((entry) => entry.headers.authorization);
    expect([tokens(server)[0], tokens(other)]).toEqual(['Bearer secret', [undefined]]);
  });
});

describe('history is not erased', () => {
  const page = { 'content-type': 'text/html' };
  test.each([
    ['a passing 404', (response) => response.writeHead(404, page).end('<h1>Not found')],
    ['an error page', (response) => response.writeHead(500, page).end('<h1>Oops')],
    ['a page in place of JSON', (response) => response.writeHead(200, page).end('<h1>Wi-Fi')],
  ])('by %s', async (_, answer) => {
    const server = await serve();
    server.save('ada', 'c', history('one'));
    const device = browser(server);
    const chat = await device.tab().open('c');
    server.options.intercept = async ({ url }, response) =>
      url === '/api/chats/c' && answer(response);
    await device.poll();
    await eventually(() => expect(chat.now().error?.message).toContain("chatRoute's messages()"));
    await chat.send('two');
    await chat.shows('one', 'Re: one');
    server.options.intercept = async () => false;
    await chat.shows('one', 'Re: one', 'two', 'Re: two');
    expect(server.posts()[0].messages).toHaveLength(3);
  });

  test('by a 404 while the list fails too', async () => {
    const server = await serve();
    server.save('ada', 'c', history('one'));
    const device = browser(server);
    const chat = await device.tab().open('c');
    server.options.intercept = async ({ url }, response) =>
      url.startsWith('/api/chats') && response.writeHead(404).end();
    await device.poll();
    await eventually(() => expect(chat.now().error?.message).toContain("chatRoute's chats()"));
    await chat.shows('one', 'Re: one');
  });

  test.each(['404', 'empty'])('until the list lacks a chat that reads as %s', async (unknown) => {
    const server = await serve({ unknown });
    server.save('ada', 'c', history('one'));
    const device = browser(server);
    await device.tab().open('c');
    server.chatsOf('ada').clear();
    const session = (await device.restart()).sync.session('c');
    session.subscribe(ignore);
    await eventually(() =>
      expect(session.getSnapshot()).toMatchObject({ phase: 'gone', rows: [] }),
    );
  });
});

describe('who is signed in', () => {
  test.each([
    ['a 401', (response) => response.writeHead(401).end()],
    [
      'a redirect to a login page',
      (response) => response.writeHead(307, { location: '/login' }).end(),
    ],
  ])('%s holds a prompt until the user is back', async (_, answer) => {
    const server = await serve();
    const device = browser(server);
    const tab = device.tab();
    const chat = await tab.open('c');
    server.options.intercept = async (_request, response) => answer(response);
    await chat.send('one');
    await eventually(() => expect(tab.status().connection).toBe('needs-auth'));
    await eventually(() => expect(chat.now().pending[0].state).toBe('waiting'));
    server.options.intercept = async () => false;
    device.wake();
    await chat.shows('one', 'Re: one');
  });

  test('when the cookie changes hands, nothing of one user reaches or is erased by the other', async () => {
    const server = await serve();
    server.save('ada', 'c', history('secret'));
    server.save('bob', 'b', history('his'));
    const device = browser(server);
    const tab = device.tab();
    const chat = await tab.open('c');
    device.jar.user = 'bob';
    const asking = deferred();
    server.options.intercept = () => asking.promise;
    device.focus();
    await chat.send('hers');
    asking.resolve();
    await eventually(() => expect(tab.listed().map(({ id }) => id)).toEqual(['b']));
    expect([tab.status().identity, server.posts()]).toEqual(['bob', []]);

    await device.signIn('ada');
    await chat.shows('secret', 'Re: secret', 'hers', 'Re: hers');
    expect(server.log.filter(({ method }) => method === 'POST')).toMatchObject([{ user: 'ada' }]);
  });
});

test('a reply that another device began is resumed', async () => {
  const server = await serve({ kind: 'last', resume: true });
  const first = await browser(server).tab().open('c');
  await first.send('hold');
  await first.shows('hold', 'Re: hold');
  const chat = await browser(server).tab().open('c');
  await chat.shows('hold', 'Re: hold');
  await server.release();
  await chat.shows('hold', 'Re: hold, released');
});

test('a new chat is renamed once the server has it', async () => {
  const server = await serve();
  const chat = await browser(server).tab().open('c');
  await chat.send('hold');
  await chat.shows('hold', 'Re: hold');
  await chat.session.rename('Trip');
  await server.release();
  await eventually(() => expect(server.chatsOf('ada').get('c')?.title).toBe('Trip'));
});

test('a search matches rows as the stored one does, and reads a bounded number of chats', async () => {
  const messages = [said('user', 'u', 'Ein Café'), said('assistant', 'a', 'No match')];
  const read = [];
  const found = [{ id: 'given', messages }, ...Array.from({ length: 30 }, (_, id) => ({ id }))];
  const { host } = await connect({
    ...SOUND,
    search: () => found,
    messages: ({ id }) => read.push(id) && messages,
  });
  const { signal } = new AbortController();
  const { hits, complete } = await host.search({ query: 'CAFE ein', limit: 50 }, signal);
  expect([hits.length, read.length, complete]).toEqual([11, 10, false]);
  expect(hits[0]).toMatchObject({ sessionId: 'given', role: 'user', snippet: 'Ein Café' });
});

test('the adapter loads neither the AI SDK nor a validator', async () => {
  const entry = join(import.meta.dirname, '../../src/worker/hosts/chat-route/index.ts');
  const options = { bundle: true, write: false, metafile: true, format: 'esm' } as const;
  const { metafile } = await build({ entryPoints: [entry], ...options });
  const packages = Object.keys(Object.values(metafile.outputs)[0].inputs).flatMap(
    (path) => /node_modules\/([^/]+)/.exec(path)?.[1] ?? [],
  );
  expect(new Set(packages)).toEqual(new Set(['eventsource-parser']));
});
