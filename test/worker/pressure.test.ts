import { expect, onTestFinished, test, vi } from 'vitest';
import { opened } from '../support/browser.ts';
import { draw, rows, summary } from '../support/puppet-host.ts';
const options = { host: { beyondChat: true, clientSessionIds: true } };
const file = (text, data = new Blob(['b'])) => [
  { type: 'text', text },
  { type: 'file', name: 'a', data },
];
const two = (host) => {
  host.summaries = [summary('s'), summary('t', { blank: false, updatedAt: 1 })];
  host.store(rows(1, 5), 't');
  host.store(rows(1, 5));
};
const stored = async (browser) =>
  [...(await browser.records('cache')).keys()].filter((k) => k.startsWith('usage:'));

test('a file that is refused for want of room leaves the history alone', async () => {
  const { browser, host, session } = await opened(two, options);
  await browser.wait(2000);
  host.goOffline();
  await browser.wait(200);
  expect(await stored(browser)).toEqual(['usage:s', 'usage:t']);
  browser.diskFault = (database, mode) =>
    database === 'outbox' && mode === 'readwrite' && new DOMException('Full', 'QuotaExceededError');
  expect(
    await browser.outcome(session.send(file('one', new Blob([new Uint8Array(100_000)])))),
  ).toBe('storage');
  browser.diskFault = undefined;
  await browser.reconnect();
  expect(await stored(browser)).toEqual(['usage:s', 'usage:t']);
});

test('files past the budget go before any history', async () => {
  const { browser, tab, session } = await opened(two, { ...options, cacheBytes: 100_000 });
  await browser.wait(2000);
  expect(await stored(browser)).toEqual(['usage:s', 'usage:t']);
  await browser.outcome(session.send(file('one', new Blob([new Uint8Array(200_000)]))), 3000);
  expect([
    await stored(browser),
    (await browser.outcome(tab.inspect())).storage.bytes < 100_000,
  ]).toEqual([['usage:s', 'usage:t'], true]);
});

test('a kept session is not called whole once a prompt has taken its room', async () => {
  const { browser, host, session } = await opened(two);
  await browser.outcome(session.keepOffline(), 2000);
  expect(session.now.keptOffline).toBe(true);
  host.goOffline();
  await browser.wait(500);
  let left = 2;
  browser.diskFault = (database, mode) =>
    database === 'outbox' &&
    mode === 'readwrite' &&
    left-- > 0 &&
    new DOMException('Full', 'QuotaExceededError');
  await browser.outcome(session.send('one'), 5000);
  expect([session.now.keepWanted, session.now.keptOffline]).toEqual([true, false]);
});

test('a kept session that gave way to a prompt is fetched again', async () => {
  const { browser, host, session } = await opened(two);
  await browser.outcome(session.keepOffline(), 2000);
  await session.close();
  host.goOffline();
  await browser.wait(500);
  let left = 2;
  const tab = await browser.tab();
  browser.diskFault = (database, mode) =>
    database === 'outbox' &&
    mode === 'readwrite' &&
    left-- > 0 &&
    new DOMException('Full', 'QuotaExceededError');
  await browser.outcome(tab.session('t').send('one'), 5000);
  await browser.reconnect(70_000);
  expect((await (await browser.restartOffline()).open()).now.keptOffline).toBe(true);
});

function noRoomFor(isTooLarge) {
  const put = Reflect.get(IDBObjectStore.prototype, 'put');
  const full = vi.spyOn(IDBObjectStore.prototype, 'put').mockImplementation(function (value, key) {
    if (isTooLarge(value, key)) throw new DOMException('No room.', 'QuotaExceededError');
    return put.call(this, value, key);
  });
  onTestFinished(() => full.mockRestore());
}

test('a disk with room for a probe but not for a page is not filled again and again', async () => {
  const { browser, host, session } = await opened(two);
  await session.close();
  await browser.wait(2000);
  noRoomFor((_value, key) => typeof key === 'string' && key.startsWith('chunk:'));
  host.store(rows(6, 9), 't');
  host.update('t', { updatedAt: 5 });
  await browser.wait(60_000);
  host.calls.length = 0;
  await browser.wait(120_000);
  expect(host.callsTo('page').length).toBeLessThan(4);
});

test('a file that the disk has no room for costs no history', async () => {
  const { browser, tab, session } = await opened((puppet) => {
    puppet.summaries = [summary('s'), summary('other')];
    puppet.store(rows(1, 50));
    puppet.store(rows(1, 50), 'other');
  }, options);
  await (await tab.open('other')).close();
  noRoomFor((value) => value instanceof Blob);
  const photo = { type: 'file', name: 'photo.png', mediaType: 'image/png', ref: 'photo' };
  expect(await browser.outcome(session.file(photo), 100)).toBeInstanceOf(Blob);
  const { storage } = tab.status.getSnapshot();
  await browser.wait(70_000);
  const other = await (await browser.restartOffline()).open('other');
  expect([storage, draw(other.now.rows)]).toEqual(['disk', '1..50']);
});
