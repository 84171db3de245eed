import { describe, expect, test } from 'vitest';
import { Browser, opened } from '../support/browser.ts';
import { draw, row, rows, summary } from '../support/puppet-host.ts';

const permission = { type: 'permission', id: 'q', title: 'Run it?', options: [] };
const followed = (host) => host.callsTo('follow').map(({ id }) => id);
const storedIds = async (browser, tab) =>
  (await browser.outcome(tab.inspect())).stored.map(({ id }) => id);

/** A turn has begun, and the user has looked away in mid-reply. */
async function lookedAway(options?) {
  const context = await opened((host) => host.store([row(1, { role: 'user' })]), options);
  const { browser, host, session } = context;
  host.update('s', { running: true, updatedAt: 1 });
  host.upsert(row(2, { text: 'word 43', streaming: true }));
  await browser.wait();
  await session.close();
  await browser.wait(1000);
  return context;
}

function manySessions(count, options?) {
  const browser = new Browser(options);
  browser.host.summaries = Array.from({ length: count }, (_, n) =>
    summary(`s${n}`, { updatedAt: n }),
  );
  for (const { id } of browser.host.summaries.slice(-30)) browser.host.store(rows(1, 3), id);
  return browser;
}

describe('a session that no tab has open', () => {
  test('has its reply whole offline, is unread, and is no longer followed', async () => {
    const { browser, host } = await lookedAway();
    host.store([row(2, { text: 'word 150' })]);
    host.update('s', { running: false, updatedAt: 2 });
    await browser.wait(1000);
    expect(host.follows.size).toBe(0);
    const tab = await browser.restartOffline();
    const { rows: shown } = (await tab.open()).now;
    expect([shown[1].parts[0].text, shown[1].streaming]).toEqual(['word 150', undefined]);
    expect(tab.listRow().unread).toBe(true);
  });

  test('shows offline what it waits for, and does not claim to run', async () => {
    const { browser, host } = await lookedAway();
    host.requests = [permission];
    host.update('s', { needsAnswer: true });
    await browser.wait(1000);
    const tab = await browser.restartOffline();
    expect((await tab.open()).now).toMatchObject({
      requests: [permission],
      running: false,
      unread: true,
      rows: [{}, { streaming: true }],
    });
  });

  test.each([
    ['until they meet what is stored', rows(3, 250), 3],
    [
      'until they reach a prompt',
      [...rows(3, 499), row(500, { role: 'user' }), ...rows(501, 650)],
      2,
    ],
    ['five at most', rows(3, 2000), 5],
  ])('is read in pages %s', async (_, added, pages) => {
    const { browser, host } = await lookedAway();
    host.calls.length = 0;
    host.store([row(2), ...added]);
    host.update('s', { running: false, updatedAt: 2 });
    await browser.wait(2000);
    expect(host.callsTo('page')).toHaveLength(pages);
  });

  test.each([
    ['with `catchUp: false`', { worker: { catchUp: false } }, false],
    ['under Save-Data', {}, true],
  ])('is left alone %s', async (_, options, savesData) => {
    const browser = manySessions(3, options);
    browser.savesData = savesData;
    await browser.tab();
    await browser.wait(2000);
    expect(followed(browser.host)).toEqual([]);
  });
});

test('a new device fetches the 20 most recent of 10,000 sessions, and none after a restart or a reconnect', async () => {
  const browser = manySessions(10_000);
  const { host } = browser;
  const tab = await browser.tab();
  await browser.wait(1000);
  expect(new Set(followed(host))).toEqual(new Set(host.summaries.slice(-20).map(({ id }) => id)));
  expect([
    host.callsTo('page').length,
    tab.sessions.getSnapshot().rows.some(({ unread }) => unread),
  ]).toEqual([20, false]);
  await browser.restartOffline();
  host.calls.length = 0;
  await browser.reconnect(1000);
  host.disconnect();
  await browser.wait(2000);
  expect([host.callsTo('list').length, followed(host)]).toEqual([2, []]);
});

test('two run at a time, and behind what a tab waits for', async () => {
  const browser = manySessions(6);
  const { host } = browser;
  const [own, ...pages] = Array.from({ length: 3 }, () => host.hold('page'));
  await (await browser.tab()).open('s0');
  await browser.wait(2000);
  expect(followed(host)).toEqual(['s0']);
  own.release();
  await browser.wait(2000);
  expect(followed(host)).toHaveLength(3);
  for (const page of pages) page.release();
  await browser.wait(2000);
  expect(followed(host)).toHaveLength(6);
});

test('catching up does not count as reading, so it never evicts what the user has read', async () => {
  const browser = manySessions(12, { cacheBytes: 1000 });
  const tab = await browser.tab();
  await (await tab.open('s0')).close();
  browser.host.summaries.forEach(
    ({ id }, n) => n > 0 && browser.host.update(id, { updatedAt: 99 }),
  );
  await browser.wait(2000);
  const stored = await storedIds(browser, tab);
  expect([stored.includes('s0'), stored.length < 6]).toEqual([true, true]);
});

test('a stored session that the list lacks is erased only if the Host confirms it gone', async () => {
  const browser = manySessions(3);
  const { host } = browser;
  await browser.tab();
  await browser.wait(1000);
  browser.quit();
  host.summaries.length = 1;
  host.deleted.add('s2');
  const tab = await browser.tab();
  await browser.wait(1000);
  expect(await storedIds(browser, tab)).toEqual(['s0', 's1']);
});

describe('unread', () => {
  test('is shared by the tabs, and lasts through a restart and an eviction', async () => {
    const { browser, host, tab } = await lookedAway({ cacheBytes: 0 });
    const other = await browser.tab();
    expect(tab.listRow().unread).toBe(false);
    host.update('s', { running: false });
    await browser.wait(1000);
    expect([other.listRow().unread, await storedIds(browser, tab)]).toEqual([true, []]);
    const later = await browser.restartOffline();
    const second = await browser.tab();
    expect(later.listRow().unread).toBe(true);
    await browser.outcome(later.session('s').markRead());
    expect(second.listRow().unread).toBe(false);
    expect((await browser.restartOffline()).listRow().unread).toBe(false);
  });

  test('notices a turn that came and went while the browser was closed, but not a live rename', async () => {
    const { browser, host, tab } = await opened();
    host.update('s', { title: 'Renamed', blank: false, updatedAt: 1 });
    await browser.wait(1000);
    expect(tab.listRow().unread).toBe(false);
    browser.quit();
    host.update('s', { updatedAt: 2 });
    const later = await browser.tab();
    await browser.wait(1000);
    expect(later.listRow().unread).toBe(true);
  });
});

describe.each([false, true])('a kept session (pages from a key: %s)', (keyed) => {
  const having = (count, worker?) =>
    opened((host) => host.store(rows(1, count)), { host: { keyed }, worker });
  async function readOffline(browser) {
    const session = await (await browser.restartOffline()).open();
    await browser.outcome(session.loadOlder({ until: () => false, maxPages: 99 }), 1000);
    return [draw(session.now.rows), session.now.keptOffline];
  }

  test('fills the gap that an absence leaves, with no tab on it and no catch-up', async () => {
    const { browser, host, session } = await having(600, { catchUp: false });
    await browser.outcome(session.keepOffline(), 1000);
    browser.quit();
    host.store(rows(601, 1320));
    host.update('s', { updatedAt: 1 });
    await browser.tab();
    await browser.wait(2000);
    expect(host.follows.size).toBe(0);
    expect(await readOffline(browser)).toEqual(['1..1320', true]);
  });

  test('is not called whole while it has a gap', async () => {
    const { browser, host, tab, session } = await having(600);
    await browser.outcome(session.keepOffline(), 1000);
    await session.close();
    host.store(rows(601, 720));
    host.hold('page').release();
    const older = host.hold('page');
    const again = await tab.open();
    await browser.wait(1000);
    expect(again.now).toMatchObject({
      keepWanted: true,
      keptOffline: false,
      download: { rows: 700 },
    });
    older.release();
    await browser.wait(1000);
    expect(await readOffline(browser)).toEqual(['1..720', true]);
  });

  test.each(['the worker dies', 'the link is cut'])(
    'goes on when %s in mid-download',
    async (how) => {
      const { browser, host, session } = await having(3000);
      for (let pages = 0; pages < 20; pages++) host.hold('page').release();
      host.hold('page');
      const keeping = session.keepOffline().catch(({ code }) => code);
      await browser.wait(1000);
      expect(session.now).toMatchObject({
        keepWanted: true,
        keptOffline: false,
        download: { rows: 2100 },
      });
      if (how === 'the link is cut') {
        host.goOffline();
        expect(await browser.outcome(keeping)).toBe('offline');
        expect([session.now.keepWanted, session.now.download]).toEqual([true, undefined]);
      } else await browser.restartOffline();
      host.calls.length = 0;
      await browser.reconnect();
      expect(host.callsTo('page').length + host.callsTo('pageAt').length).toBe(keyed ? 10 : 30);
      expect(await readOffline(browser)).toEqual(['1..3000', true]);
    },
  );
});

test('a session can be marked read while the stored list is being read', async () => {
  const { browser, host, tab } = await opened((puppet) => puppet.summaries.push(summary('t')));
  host.update('t', { running: true });
  host.update('t', { running: false, updatedAt: 2 });
  await browser.wait(2000);
  expect(tab.listRow('t').unread).toBe(true);
  host.goOffline();
  let open;
  const slow = new Promise((resolve) => (open = resolve));
  browser.diskFault = (database) => database === 'cache' && slow;
  browser.quit();
  const later = await browser.tab();
  const marking = later.session('t').markRead();
  await browser.wait(100);
  open();
  await browser.outcome(marking, 1000);
  expect(later.listRow('t').unread).toBe(false);
});

test('a catch-up whose rows went to memory is repeated when the disk is back', async () => {
  const { browser, host } = await opened((puppet) => {
    puppet.summaries = [summary('s'), summary('other')];
    puppet.store(rows(1, 5), 'other');
  });
  await browser.wait(2000);
  host.store(rows(6, 10), 'other');
  const page = host.hold('page');
  host.update('other', { updatedAt: 5 });
  await browser.wait(3000);
  browser.diskFault = (database) => (database === 'cache' ? new Error('Broken.') : undefined);
  page.release();
  await browser.wait(1000);
  browser.diskFault = undefined;
  await browser.wait(30_000);
  expect(draw((await (await browser.restartOffline()).open('other')).now.rows)).toBe('1..10');
});
