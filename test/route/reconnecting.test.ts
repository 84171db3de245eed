import { expect, test } from 'vitest';
import { deferred, ignore } from '../../src/shared/async.ts';
import { optionsFor } from './options.ts';
import { browser, eventually, history, serve, textsOf } from './support.ts';

/**
 * A prompt that waits in an open chat, and a network that has just come back. `held` has the reads
 * that the server has answered since, and whose answers wait for `release`.
 */
async function reconnecting(meanwhile) {
  const server = await serve();
  server.save('ada', 'c', history('one'));
  let network = (request) => request();
  const device = browser(server, {
    fetch: (url, init) => network(() => optionsFor(server, device.jar).fetch(url, init), url, init),
  });
  const tab = device.tab();
  const chat = await tab.open('c');
  await eventually(() => expect(tab.listed()).toHaveLength(1));
  network = () => Promise.reject(new TypeError('Failed to fetch'));
  await device.poll().catch(ignore);
  await eventually(() => expect(tab.status().connection).toBe('offline'));
  await chat.send('two');
  meanwhile(server, device);

  const [held, answers] = [[], deferred()];
  network = async (request, url) => {
    const response = await request();
    held.push(new URL(url).pathname);
    return answers.promise.then(() => response);
  };
  device.wake();
  await eventually(() => expect(new Set(held)).toEqual(new Set(['/api/chats/c', '/api/me'])));
  function release(later = (request) => request()) {
    network = later;
    answers.resolve();
  }
  return { server, device, tab, chat, release };
}

const writeElsewhere = (server) => server.save('ada', 'c', history('one', 'phone'));
const posted = (server) => server.posts().map(({ messages }) => textsOf(messages));
const WITH_BOTH = ['one', 'Re: one', 'phone', 'Re: phone', 'two'];

test('a prompt that waited leaves after one round trip, with what was written meanwhile', async () => {
  const { server, chat, release } = await reconnecting(writeElsewhere);
  // No later read is answered, so a prompt that waited for one would never leave.
  release((request, _, { method }) => (method === 'GET' ? new Promise(ignore) : request()));
  await chat.shows(...WITH_BOTH, 'Re: two');
  expect(posted(server)).toEqual([WITH_BOTH]);
});

test('the history is read again if a tab came into view while the connection opened', async () => {
  const { server, device, chat, release } = await reconnecting(ignore);
  writeElsewhere(server);
  const other = device.tab();
  await eventually(() => expect(other.listed()).toHaveLength(1));
  release();
  await chat.shows(...WITH_BOTH, 'Re: two');
  expect(posted(server)).toEqual([WITH_BOTH]);
});

test('a history that was read as another user is not posted', async () => {
  const { server, device, tab, chat, release } = await reconnecting((server, { jar }) => {
    server.save('bob', 'c', history('his'));
    jar.user = 'bob';
  });
  release();
  await chat.shows('his', 'Re: his');
  expect([tab.status().identity, server.posts()]).toEqual(['bob', []]);
  await device.signIn('ada');
  await chat.shows('one', 'Re: one', 'two', 'Re: two');
  expect(posted(server)).toEqual([['one', 'Re: one', 'two']]);
});
