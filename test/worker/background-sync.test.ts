import { expect, test } from 'vitest';
import { Browser, opened } from '../support/browser.ts';
import { row } from '../support/puppet-host.ts';

/** A prompt was written offline for A, and every tab has closed. The network is back. */
async function leftWaiting(before?) {
  const browser = new Browser();
  const { host } = browser;
  host.identity = 'A';
  const tab = await browser.tab({ params: { kind: 'embedded' } });
  await browser.wait(1000);
  host.goOffline();
  const { id } = await browser.outcome(tab.session('s').send('one'));
  await before?.(browser, tab);
  browser.quit();
  host.refusing = undefined;
  host.calls.length = 0;
  return { browser, host, id };
}

test('a waiting prompt is sent once, and its reply is there offline', async () => {
  const { browser, host, id } = await leftWaiting();
  const event = browser.syncEvent();
  await browser.wait(500);
  host.echo(id, 1);
  host.update('s', { running: true });
  await browser.wait(20_000);
  host.store([row(2)]);
  host.update('s', { running: false, updatedAt: 1 });
  expect(await browser.outcome(event, 5000)).toBeUndefined();
  expect([host.sent, host.connections, browser.syncParams]).toEqual([
    ['one'],
    0,
    { kind: 'embedded' },
  ]);
  expect((await (await browser.restartOffline()).open()).now).toMatchObject({
    rows: { length: 2 },
    pending: [],
    unread: true,
  });
});

test('it gives way to a tab that opens in mid-send, which does not send again', async () => {
  const { browser, host, id } = await leftWaiting();
  host.hold('send');
  const event = browser.syncEvent();
  await browser.wait(500);
  host.found.set(id, 'queued');
  const session = await (await browser.tab()).open();
  expect(await browser.outcome(event)).toBeUndefined();
  expect([host.sent, host.connections, session.now.pending[0].state]).toEqual([
    ['one'],
    1,
    'queued',
  ]);
});

test.each([
  ['a tab owns the account', (browser) => browser.tab(), 'busy'],
  ['the Host cannot be reached', () => {}, 'offline'],
])('it asks to be tried again when %s', async (_, arrange, code) => {
  const { browser, host } = await leftWaiting();
  host.goOffline();
  await arrange(browser);
  expect(await browser.outcome(browser.syncEvent(), 12_000)).toBe(code);
});

test('it sends nothing to another identity, and leaves the first one showing', async () => {
  const { browser, host } = await leftWaiting();
  host.identity = 'B';
  expect(await browser.outcome(browser.syncEvent(), 5000)).toBeUndefined();
  expect(host.sent).toEqual([]);
  expect((await browser.restartOffline()).status.getSnapshot()).toMatchObject({
    identity: 'A',
    unsent: 1,
  });
});

test('after a sign-out it neither connects nor brings a database back', async () => {
  const { browser, host } = await leftWaiting((each, tab) =>
    each.outcome(tab.signOut({ discardUnsent: true }), 100),
  );
  await browser.outcome(browser.syncEvent(), 5000);
  expect([host.calls, await browser.databases()]).toEqual([[], []]);
});

test("a build behind, it sends, and leaves the later build's cache as it is", async () => {
  const { browser, host } = await leftWaiting();
  await browser.tamper('cache', [['later', 'kept']], 2);
  void browser.syncEvent().catch(() => {});
  await browser.wait(5000);
  expect([host.sent, (await browser.records('cache')).get('later')]).toEqual([['one'], 'kept']);
});

test('it leaves a held prompt alone, though its editor has closed', async () => {
  const { browser, host, session } = await opened();
  host.goOffline();
  const { id } = await browser.outcome(session.send('one'));
  await browser.outcome(session.hold(id));
  browser.quit();
  host.refusing = undefined;
  browser.syncEvent().catch(() => {});
  await browser.wait(5000);
  expect(host.sent).toEqual([]);
});
