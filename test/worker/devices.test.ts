// What is read, kept and found when one person has several devices.
import { describe, expect, test } from 'vitest';
import { Browser, opened } from '../support/browser.ts';
import { row, rows, summary } from '../support/puppet-host.ts';

const MARKS = {
  host: { also: (reply) => ({ markRead: (_, upTo) => reply({ method: 'markRead', upTo }) }) },
};
const picture = (number) =>
  row(number, { parts: [{ type: 'file', name: 'a.png', ref: `ref ${number}` }] });
const unread = (tab) => tab.sessions.getSnapshot().rows.filter((each) => each.unread);

/** The agent finishes in a session that no tab has open. */
function reply(host, number, id = 's') {
  host.store([row(number)], id);
  host.update(id, { running: true });
  host.update(id, { running: false, blank: false, updatedAt: number });
}

describe('on a Host that keeps marks', () => {
  const replied = (host) => {
    host.summaries = [summary('s', { updatedAt: 5, repliedAt: 5, readUpTo: 0 })];
    host.store(rows(1, 2));
  };

  test('what is read on another device is read here', async () => {
    const { browser, host, tab } = await opened(replied, MARKS);
    expect(tab.listRow().unread).toBe(true);
    host.update('s', { readUpTo: 5 });
    await browser.wait();
    expect([tab.listRow().unread, host.callsTo('markRead')]).toEqual([false, []]);
  });

  test('a mark that was set offline outlives a restart, and reaches the Host once', async () => {
    const { browser, host, session } = await opened(replied, MARKS);
    await browser.wait(1000);
    host.goOffline();
    await browser.outcome(session.markRead());
    const tab = await browser.restartOffline();
    await browser.reconnect();
    expect([tab.listRow().unread, host.callsTo('markRead')]).toMatchObject([false, [{ upTo: 5 }]]);
  });

  test('a reply that was missed between two running turns is not marked', async () => {
    const { browser, host, session } = await opened((puppet) => {
      puppet.summaries = [summary('s', { running: true, readUpTo: 0 })];
      puppet.store([row(1)]);
    }, MARKS);
    host.goOffline();
    host.store(rows(2, 3));
    host.update('s', { repliedAt: 5, updatedAt: 6 });
    host.hold('page');
    await browser.reconnect();
    await browser.outcome(session.markRead());
    expect([session.now.rows.length, session.now.unread, host.callsTo('markRead')]).toEqual([
      1,
      true,
      [],
    ]);
  });

  test('a mark from before it did is kept, and a rename while away sets none', async () => {
    const browser = new Browser(MARKS);
    const { host } = browser;
    host.summaries.push(summary('t', { blank: false, readUpTo: 0 }));
    await browser.tab();
    reply(host, 1);
    await browser.wait(1000);
    browser.quit();
    host.update('s', { readUpTo: 0 });
    host.update('t', { title: 'Renamed', updatedAt: 9 });
    const tab = await browser.tab();
    await browser.wait(1000);
    expect(unread(tab)).toMatchObject([{ id: 's' }]);
  });
});

test('the unread mark waits for its reply to be stored, but not for long', async () => {
  const browser = new Browser();
  const { host } = browser;
  host.summaries.push(summary('t'));
  const tab = await browser.tab();
  await browser.wait(1000);
  const page = host.hold('page');
  reply(host, 1);
  await browser.wait(2000);
  expect(tab.listRow().unread).toBe(false);
  page.release();
  await browser.wait();
  expect(tab.listRow().unread).toBe(true);
  host.hold('page');
  reply(host, 1, 't');
  await browser.wait(5000);
  expect(tab.listRow('t').unread).toBe(true);
});

test('the end of an earlier reply’s wait does not show a later one’s mark early', async () => {
  const browser = new Browser();
  const { host } = browser;
  const tab = await browser.tab();
  reply(host, 1);
  await browser.wait(4000);
  await browser.outcome(tab.session('s').markRead());
  host.hold('page');
  reply(host, 2);
  await browser.wait(2000);
  expect(tab.listRow().unread).toBe(false);
});

test('reading a stale copy offline clears nothing newer, and reading the reply does', async () => {
  const { browser, host, session } = await opened((puppet) => puppet.store([row(1)]));
  await session.close();
  host.hold('page');
  reply(host, 2);
  await browser.wait(6000);
  const stale = await (await browser.restartOffline()).open();
  await browser.outcome(stale.markRead());
  expect([stale.now.rows.length, stale.now.unread]).toEqual([1, true]);
  await browser.reconnect();
  await browser.outcome(stale.markRead());
  expect([stale.now.rows.length, stale.now.unread]).toEqual([2, false]);
});

test('a tab that has not been shown the reply yet does not mark it', async () => {
  const { browser, host, tab, session } = await opened((puppet) => puppet.store([row(1)]));
  tab.freeze();
  host.upsert(row(2));
  reply(host, 2);
  await browser.wait();
  const marking = session.markRead();
  tab.thaw();
  await browser.outcome(marking);
  expect(session.now.unread).toBe(true);
});

test('every session that finishes during an absence has its reply offline', async () => {
  const browser = new Browser();
  const { host } = browser;
  host.summaries = Array.from({ length: 24 }, (_, n) => summary(`s${n}`));
  await browser.tab();
  await browser.wait(1000);
  browser.quit();
  for (const [n, { id }] of host.summaries.entries()) reply(host, n + 1, id);
  // Another device has started this one, and left before the reply.
  host.summaries.push(summary('new', { blank: false, updatedAt: 30 }));
  await browser.tab();
  await browser.wait(2000);
  const tab = await browser.restartOffline();
  expect([unread(tab).length, (await tab.open('s0')).now.rows.length]).toEqual([25, 1]);
});

test('deleting a stale copy says how far its rows reach, not how far the list does', async () => {
  const { browser, host, session } = await opened((puppet) => puppet.store([row(1, { time: 1 })]), {
    host: { beyondChat: true },
  });
  await session.close();
  host.hold('page');
  reply(host, 9);
  await browser.wait(1000);
  const stale = await (await browser.restartOffline()).open();
  await browser.outcome(stale.delete());
  await browser.reconnect();
  expect(host.callsTo('delete')[0].known.updatedAt).toBe(1);
});

describe('a kept session', () => {
  const keptWithPicture = async () => {
    const context = await opened((host) => host.store([picture(1), ...rows(2, 250)]), {
      host: { beyondChat: true },
    });
    await context.browser.outcome(context.session.keepOffline(), 1000);
    return context;
  };

  test('has its files, and is not ticked while it lacks one', async () => {
    const { browser, host, session } = await keptWithPicture();
    const download = host.hold('download');
    host.upsert(picture(251));
    for (const ms of [0, 2000]) {
      await browser.wait(ms);
      expect(session.now.keptOffline).toBe(false);
    }
    download.release();
    await browser.wait(1000);
    const again = await (await browser.restartOffline()).open();
    expect(again.now.keptOffline).toBe(true);
    for (const number of [1, 251]) {
      const file = await browser.outcome(again.file(picture(number).parts[0]));
      expect(await file.text()).toBe(`bytes of ref ${number}`);
    }
  });

  test('is not held up by a file that the Host does not have', async () => {
    const { browser, host, session } = await keptWithPicture();
    host.hold('download').fail('rejected');
    host.upsert(picture(251));
    await browser.wait(2000);
    expect([session.now.keptOffline, host.callsTo('download').length]).toEqual([true, 2]);
  });

  test('is not ticked once the list says that it has grown', async () => {
    const { browser, host, session } = await keptWithPicture();
    await session.close();
    host.hold('page');
    reply(host, 251);
    await browser.wait(1000);
    expect((await (await browser.restartOffline()).open()).now).toMatchObject({
      keepWanted: true,
      keptOffline: false,
    });
  });
});

test("search gives the stored hits first, and then the Host's too, each row once", async () => {
  const hit = (sessionId, time) => ({
    sessionId,
    rowId: 'r1',
    key: row(1).key,
    role: 'agent',
    time,
    snippet: 'row',
    marks: [],
  });
  const found = { hits: [hit('far', 9), hit('s', 0)], complete: true };
  const also = (reply_) => ({ search: () => reply_({ method: 'search' }, found) });
  const { browser, host, tab } = await opened((puppet) => puppet.store([row(1)]), {
    host: { also },
  });
  const asking = host.hold('search');
  let stored;
  const searching = tab.search('row', { onStored: ({ hits }) => (stored = hits) });
  await browser.wait();
  expect(stored).toMatchObject([{ sessionId: 's' }]);
  asking.release();
  expect(await browser.outcome(searching)).toMatchObject({ ...found, fromHost: true });

  host.hold('search');
  const alone = await browser.outcome(tab.search('row'), 10_000);
  expect([alone.hits.length, alone.fromHost]).toEqual([1, undefined]);
});
