import { describe, expect, test } from 'vitest';
import { deferred } from '../../src/shared/async.ts';
import { opened } from '../support/browser.ts';
import { draw, keyOf, row, rows, summary } from '../support/puppet-host.ts';

const having = (count, host?, rest?) =>
  opened((puppet) => puppet.store(rows(1, count)), { host, worker: { catchUp: false }, ...rest });
const pages = (host) =>
  host.calls.filter(({ method }) => /^(page|pageAt|changes)$/.test(method)).length;
const toStart = (browser, session) =>
  browser.outcome(session.loadOlder({ until: () => false, maxPages: 999 }), 100);
const shown = ({ now }) => [draw(now.rows), now.hasNewer, now.phase];

describe('a gap', () => {
  /** Offline, with 1..40 and 241..340 stored. */
  async function withGap(host?) {
    const context = await having(40, host);
    const { browser, tab, session } = context;
    await session.close();
    context.host.store(rows(41, 340));
    await tab.open();
    return { ...context, session: await (await browser.restartOffline()).open() };
  }

  test('can be crossed offline in both directions, and is never drawn closed', async () => {
    const { browser, session } = await withGap();
    expect(session.now.beyondGap).toEqual({ older: keyOf(40) });
    expect(await browser.outcome(session.loadOlder())).toBe('offline');
    await browser.outcome(session.jumpTo(keyOf(40)));
    expect([...shown(session), session.now.beyondGap]).toEqual([
      '1..40',
      true,
      'cached',
      { newer: keyOf(241) },
    ]);
    expect(await browser.outcome(session.loadNewer())).toBe('offline');
    expect(await browser.outcome(session.jumpTo(keyOf(100)))).toBe('offline');
    await browser.outcome(session.jumpTo(keyOf(241)));
    await browser.outcome(session.loadNewer());
    expect([...shown(session), session.now.pinned]).toEqual(['241..340', false, 'cached', false]);
    for (const snapshot of session.seen) expect(draw(snapshot.rows)).not.toContain('~');
  });

  test.each([false, true])('is filled on request (pages from a key: %s)', async (keyed) => {
    const { browser, host, session } = await withGap({ keyed });
    await browser.outcome(session.jumpTo(keyOf(40)));
    await browser.reconnect();
    expect(session.now.phase).toBe(keyed ? 'live' : 'cached');
    while (session.now.hasNewer) expect(await browser.outcome(session.loadNewer())).toBeUndefined();
    host.upsert(row(341));
    await browser.wait();
    expect(shown(session)).toEqual(['1..341', false, 'live']);
  });
});

describe('a window that has jumped', () => {
  test('costs one page on a Host that pages from a key, and is live', async () => {
    const { browser, host, session } = await having(5000, { keyed: true });
    host.calls.length = 0;
    await browser.outcome(session.jumpTo(keyOf(1000)));
    host.upsert(row(1000, { text: 'edited' }));
    host.upsert(row(5001));
    await browser.wait();
    expect([...shown(session), pages(host)]).toEqual(['950..1049', true, 'live', 1]);
    expect(session.now.rows[50].parts[0].text).toBe('edited');
    await browser.outcome(session.jumpToLatest());
    expect([...shown(session), pages(host)]).toEqual(['4902..5001', false, 'live', 1]);
  });

  test('is reached by paging down on any other', async () => {
    const { browser, session } = await having(1000);
    await browser.outcome(session.jumpTo(keyOf(320)));
    expect(session.now.rows.map(({ key }) => key)).toContain(keyOf(320));
    expect(session.now).toMatchObject({ hasNewer: true, hasOlder: true, phase: 'live' });
  });

  test('stays put when rows arrive past a gap, and when the worker dies', async () => {
    const { browser, host, session } = await having(60);
    host.goOffline();
    await browser.outcome(session.jumpTo(keyOf(30)));
    host.store(rows(61, 200));
    await browser.reconnect();
    expect(shown(session)).toEqual(['1..60', true, 'cached']);
    browser.killWorker();
    await browser.wait(2000);
    expect([...shown(session), session.now.beyondGap]).toEqual([
      '1..60',
      true,
      'cached',
      { newer: keyOf(101) },
    ]);
  });

  test('gets its whole place back on a new worker whose disk has only a part of it', async () => {
    const { browser, session } = await having(5000, { keyed: true });
    await browser.outcome(session.jumpTo(keyOf(1000)), 1000);
    const chunks = [...(await browser.records('cache'))].filter(([key]) =>
      key.startsWith('chunk:'),
    );
    await browser.tamper('cache', [[chunks[1][0], undefined]]);
    browser.killWorker();
    await browser.wait(2000);
    expect(shown(session)).toEqual(['950..1049', true, 'live']);
  });

  test.each([
    ['goes offline', ({ host }) => host.goOffline(), 'cached'],
    ['refuses', ({ follow }) => follow.fail('host-error'), 'live'],
    ['is away for a while', ({ host, browser }) => (host.goOffline(), browser.reconnect()), 'live'],
  ])(
    'gets its place back on a new worker whose disk is slow and whose Host %s',
    async (_, fail, phase) => {
      const { browser, host, session } = await having(5000, { keyed: true });
      await browser.outcome(session.jumpTo(keyOf(1000)), 1000);
      const disk = deferred();
      browser.diskFault = (database) => (database === 'cache' ? disk.promise : undefined);
      const follow = host.hold('follow');
      browser.killWorker();
      await browser.wait(1500);
      await fail({ browser, host, follow });
      await browser.wait(2000);
      disk.resolve();
      await browser.wait(1000);
      expect(shown(session)).toEqual(['950..1049', true, phase]);
    },
  );

  test('moves no other tab, and a later jump wins over an earlier one', async () => {
    const { browser, host, session } = await having(5000, { keyed: true });
    const other = await (await browser.tab()).open();
    const slow = host.hold('pageAt');
    const jumps = Promise.all([session.jumpTo(keyOf(1000)), session.jumpTo(keyOf(3000))]);
    await browser.wait();
    slow.release();
    await browser.outcome(jumps);
    expect([draw(session.now.rows), draw(other.now.rows)]).toEqual(['2950..3049', '4901..5000']);
  });

  test.each([undefined, '', 7])('refuses %j as a key', async (key) => {
    const { browser, session } = await having(1);
    expect(await browser.outcome(session.jumpTo(key))).toBe('invalid');
  });
});

describe('another history', () => {
  const restored = (first, last) =>
    rows(first, last).map((each) => ({ ...each, id: `new ${each.id}` }));

  test.each([
    ['in the latest page', 330],
    ['only in rows that are on disk', 420],
  ])('that shows %s is not joined to the old one', async (_, last) => {
    const { browser, host, tab, session } = await having(300);
    await toStart(browser, session);
    await session.close();
    host.rows.s = [...rows(1, 10), ...restored(11, last)];
    const again = await tab.open();
    await browser.outcome(again.loadOlder(), 1000);
    const offline = await (await browser.restartOffline()).open();
    await toStart(browser, offline);
    expect(offline.now.rows.filter(({ id }) => !id.startsWith('new'))).toEqual([]);
    expect(offline.now).toMatchObject({ hasOlder: true, rows: { length: 200 } });
  });
});

test('a live deletion reaches the disk wherever the row lies', async () => {
  const { browser, host, tab, session } = await having(600);
  await toStart(browser, session);
  await session.close();
  await tab.open();
  host.emit({ type: 'remove', id: 'r7' });
  await browser.wait(1000);
  const offline = await (await browser.restartOffline()).open();
  await toStart(browser, offline);
  expect(draw(offline.now.rows)).toBe('1..6 ~ 8..600');
});

describe('repair costs what changed', () => {
  test('a return to the foreground reads one page, and doubts no queued prompt', async () => {
    const { browser, host, tab, session } = await having(5000, { lookup: false });
    await toStart(browser, session);
    host.delivery = 'queued';
    await browser.outcome(session.send('next'));
    host.calls.length = 0;
    tab.wake();
    await browser.wait(1000);
    expect([pages(host), host.callsTo('follow'), session.now.pending[0].state]).toEqual([
      1,
      [],
      'queued',
    ]);
    expect(session.seen.slice(2).every(({ phase }) => phase === 'live')).toBe(true);
  });

  test('a reconnect to a Host that vouches reads from the lowest change upward', async () => {
    const { browser, host, session } = await having(5000, { vouches: true });
    await toStart(browser, session);
    const reconnect = async (change) => {
      host.goOffline();
      change();
      host.calls.length = 0;
      await browser.reconnect();
      return [draw(session.now.rows), host.callsTo('changes')[0].rows, pages(host)];
    };
    expect(await reconnect(() => {})).toEqual(['1..5000', 0, 1]);
    expect(await reconnect(() => host.store([row(5001)]))).toEqual(['1..5001', 1, 1]);
    expect(await reconnect(() => host.erase(4750))).toEqual(['1..4749 ~ 4751..5001', 100, 3]);
    expect(await reconnect(() => host.erase(5000, 5001))).toEqual(['1..4749 ~ 4751..4999', 0, 1]);
    expect((await (await browser.restartOffline()).open()).now.rows.at(-1).id).toBe('r4999');
  });

  test('going back to a session just left shows its rows at once, and asks nothing of Host or disk', async () => {
    const { browser, host, tab, session } = await having(300);
    await browser.wait(1000);
    session.leave();
    await browser.wait(20);
    host.calls.length = 0;
    const reads = [];
    browser.diskFault = (database, mode) => {
      if (mode === 'readonly') reads.push(database);
    };
    expect(draw(tab.session('s').getSnapshot().rows)).toBe('201..300');
    const again = await tab.open();
    expect([again.seen.map(({ phase }) => phase), host.calls, reads]).toEqual([['live'], [], []]);
  });
});

test('a cache that fails for a moment during an offline start is read when it is back', async () => {
  const { browser } = await having(5);
  await browser.wait(1000);
  browser.diskFault = (database) => database === 'cache' && new Error('Broken');
  const tab = await browser.restartOffline();
  const session = await tab.open();
  expect([tab.sessions.getSnapshot().phase, session.now.phase]).toEqual(['error', 'error']);
  browser.diskFault = undefined;
  await browser.wait(2000);
  expect([tab.listRow()?.id, draw(session.now.rows)]).toEqual(['s', '1..5']);
});

test('the session on screen is not evicted, however small the budget', async () => {
  const { browser, host, tab } = await having(90, undefined, { cacheBytes: 1000 });
  host.store(rows(1, 5), 'other');
  await (await tab.open('other')).close();
  expect(draw((await (await browser.restartOffline()).open()).now.rows)).toBe('1..90');
});

test('rows are read again by cursor after memory has let go of every page with one', async () => {
  const { browser, host, tab, session: earlier } = await having(1600);
  await toStart(browser, earlier);
  await browser.wait(1500);
  await earlier.close();
  host.store([row(50, { text: 'edited' })]);
  host.erase(60);

  const session = await tab.open();
  await browser.outcome(session.loadOlder({ until: () => false, maxPages: 12 }), 100);
  for (const live of rows(1601, 1605)) host.upsert(live);
  await browser.wait(1500);
  await browser.outcome(session.jumpToLatest(), 1500);
  await toStart(browser, session);
  await browser.wait(1000);
  expect(shown(session)).toEqual(['1..59 ~ 61..1605', false, 'live']);
  expect(session.now.rows[49].parts[0].text).toBe('edited');
});

test('a wish to stop keeping a session fails if it cannot be stored', async () => {
  const { browser, session } = await having(10);
  await browser.outcome(session.keepOffline(), 1500);
  await session.close();
  browser.diskFault = (database) => (database === 'cache' ? new Error('Broken') : undefined);
  expect(await browser.outcome(session.stopKeepingOffline(), 500)).toBe('storage');
});

test('the stored size counts bytes, not characters', async () => {
  const text = '日本語'.repeat(1000);
  const { browser, tab } = await opened((host) => host.store([row(1, { text })]));
  const { bytes } = (await browser.outcome(tab.inspect())).stored[0];
  expect(Math.round(bytes / text.length)).toBe(3);
});

describe('the wish to keep a session', () => {
  test('outlives a `keepOffline` that fails while the disk cannot be read', async () => {
    const { browser, session: earlier } = await opened((puppet) => puppet.store(rows(1, 250)));
    await browser.outcome(earlier.keepOffline(), 1000);
    expect(earlier.now.keptOffline).toBe(true);
    browser.quit();
    browser.diskFault = (database) => (database === 'cache' ? new Error('Broken.') : undefined);
    const session = await (await browser.tab()).open();
    expect(await browser.outcome(session.keepOffline(), 1000)).toBe('storage');
    browser.diskFault = undefined;
    await browser.wait(30_000);
    expect((await (await browser.restartOffline()).open()).now.keepWanted).toBe(true);
  });

  test('is taken back by an abort, though the call has moved to a new worker', async () => {
    const { browser, host, session } = await opened((puppet) => puppet.store(rows(1, 500)));
    const stop = new AbortController();
    host.hold('page');
    const keeping = session.keepOffline({ signal: stop.signal });
    keeping.catch(() => {});
    await browser.wait(500);
    host.hold('page');
    browser.killWorker();
    await browser.wait(3000);
    stop.abort();
    expect(await browser.outcome(keeping, 500)).toBe('aborted');
    expect(session.now.keepWanted).toBe(false);
  });
});

test('a download slows down while a reply streams in a tab, and only then', async () => {
  const { browser, host, tab } = await opened(
    (puppet) => {
      puppet.summaries = [summary('s'), summary('long')];
      puppet.store(rows(1, 2));
      puppet.store(rows(1, 3000), 'long');
    },
    { worker: { catchUp: false } },
  );
  const long = await tab.open('long');
  const stream = async (ms) => {
    for (let passed = 0; passed < ms; passed += 20) {
      host.upsert(row(3, { text: `${passed}`, streaming: true }));
      await browser.wait(20);
    }
  };
  await stream(20);
  const before = pages(host);
  const keeping = long.keepOffline();
  await stream(500);
  expect(pages(host) - before).toBeGreaterThan(3);
  expect(pages(host) - before).toBeLessThan(8);

  // What a tab waits for does not rest.
  await browser.outcome(long.loadOlder({ until: () => false, maxPages: 10 }));
  expect(long.now.rows).toHaveLength(1100);
  expect(long.now.keptOffline).toBe(false);
  await browser.outcome(keeping, 500);
  expect(long.now.keptOffline).toBe(true);
});
