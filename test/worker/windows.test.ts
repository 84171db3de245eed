import { describe, expect, test } from 'vitest';
import { LIMITS } from '../../src/shared/limits.ts';
import { opened } from '../support/browser.ts';
import { draw, keyOf, row, rows } from '../support/puppet-host.ts';

const having = (first, last, options?) => opened((host) => host.store(rows(first, last)), options);
const textOf = (snapshot, number) =>
  snapshot.rows.find(({ id }) => id === `r${number}`)?.parts[0].text;
const cursors = (host) => host.callsTo('page').map(({ cursor }) => cursor);

async function pageToStart(browser, session) {
  expect(await browser.outcome(session.loadOlder({ until: () => false }), 1000)).toEqual({
    stopped: 'start',
  });
}

async function storedRanges(browser, tab) {
  const { stored } = await browser.outcome(tab.inspect());
  return stored[0]?.ranges.map(({ rows: count }) => count);
}

/** Has 1..40 cached and closed, and the Host gone on to 256. */
async function stale() {
  const context = await having(1, 40);
  await context.session.close();
  context.host.store(rows(41, 256));
  context.host.calls.length = 0;
  return context;
}

describe('a revisit after more than a page of rows', () => {
  test('shows the latest page alone, and paging up reaches every row once', async () => {
    const { browser, host, tab } = await stale();
    const session = await tab.open();
    expect(draw(session.now.rows)).toBe('157..256');
    expect(cursors(host)).toEqual([undefined]);
    expect(await storedRanges(browser, tab)).toEqual([40, 100]);
    await pageToStart(browser, session);
    expect(draw(session.now.rows)).toBe('1..256');
    expect(await storedRanges(browser, tab)).toEqual([256]);
    for (const snapshot of session.seen) expect(draw(snapshot.rows)).not.toContain('~');
  });

  test('is not fooled by a live row that lands before the page', async () => {
    const { browser, host, tab } = await stale();
    const acknowledgement = host.hold('follow');
    const session = await tab.open();
    host.upsert(row(257));
    await browser.wait(2000);
    expect(draw(session.now.rows)).toBe('1..40');
    acknowledgement.release();
    await browser.wait();
    expect(draw(session.now.rows)).toBe('158..257');
    await pageToStart(browser, session);
    expect(draw(session.now.rows)).toBe('1..257');
  });

  test('keeps the rows that arrived meanwhile, but not those below the page', async () => {
    const { browser, host, tab } = await stale();
    const page = host.hold('page');
    const session = await tab.open();
    host.upsert(row(257));
    host.upsert(row(100, { text: 'edited' }));
    page.release();
    await browser.wait();
    expect(draw(session.now.rows)).toBe('157..257');
  });

  test('leaves the gap on disk, so that it is still there after a restart', async () => {
    const { browser, host, tab } = await stale();
    await tab.open();
    browser.quit();
    host.goOffline();
    const session = await (await browser.tab()).open();
    expect(session.now).toMatchObject({ phase: 'cached', hasOlder: true });
    expect(await browser.outcome(session.loadOlder())).toBe('offline');
    expect(draw(session.now.rows)).toBe('157..256');
    host.refusing = undefined;
    await browser.wait(1000);
    await pageToStart(browser, session);
    expect(draw(session.now.rows)).toBe('1..256');
  });
});

describe('evidence', () => {
  test('an empty session differs from one that is not available offline', async () => {
    const { browser, host } = await opened();
    await browser.wait(1000);
    browser.quit();
    host.goOffline();
    const tab = await browser.tab();
    expect((await tab.open()).now).toMatchObject({ phase: 'cached', rows: [], hasOlder: false });
    expect((await tab.open('other')).now).toMatchObject({
      phase: 'error',
      error: { code: 'offline' },
    });
  });

  test('neighbouring numbers do not join ranges, because keys are not dense', async () => {
    const { browser, host, tab, session } = await having(1, 40);
    await session.close();
    host.store(rows(41, 140));
    expect(draw((await tab.open()).now.rows)).toBe('41..140');
    expect(await storedRanges(browser, tab)).toEqual([40, 100]);
  });

  test.each([
    [25, '1..25'],
    [0, ''],
  ])('a latest page of %i rows deletes what lies above it, on disk too', async (left, shown) => {
    const { browser, host, session } = await having(1, 90);
    host.rows.s.length = left;
    host.emit({ type: 'break' });
    await browser.wait();
    expect(draw(session.now.rows)).toBe(shown);
    browser.quit();
    host.goOffline();
    expect(draw((await (await browser.tab()).open()).now.rows)).toBe(shown);
  });

  test('order comes from the key, not from the time or the arrival', async () => {
    const { browser, host, session } = await having(1, 1);
    host.upsert(row(3, { time: 1 }));
    host.upsert(row(2, { time: 9 }));
    await browser.wait();
    expect(draw(session.now.rows)).toBe('1..3');
  });
});

describe('live rows', () => {
  test('the page is asked for only once the follow is acknowledged', async () => {
    let acknowledgement;
    const { browser, host } = await opened((puppet) => (acknowledgement = puppet.hold('follow')));
    expect(cursors(host)).toEqual([]);
    acknowledgement.release();
    await browser.wait();
    expect(cursors(host)).toEqual([undefined]);
  });

  test('after a break they update the range, and extend it only once a page is applied', async () => {
    const { browser, host, session } = await having(1, 10);
    host.store([row(11)]);
    const page = host.hold('page');
    host.emit({ type: 'break' });
    await browser.wait();
    host.upsert(row(12));
    host.upsert(row(5, { text: 'edited' }));
    await browser.wait();
    expect([draw(session.now.rows), textOf(session.now, 5)]).toEqual(['1..10', 'edited']);
    page.release();
    await browser.wait();
    expect([draw(session.now.rows), textOf(session.now, 5)]).toEqual(['1..12', 'edited']);
  });

  test('one that is committed late goes into a stored range that no window shows', async () => {
    const { browser, host, tab, session } = await opened((puppet) => {
      puppet.store([...rows(1, 9), ...rows(11, 400)]);
    });
    await pageToStart(browser, session);
    await session.close();
    const again = await tab.open();
    host.upsert(row(10));
    host.goOffline();
    await pageToStart(browser, again);
    expect(draw(again.now.rows)).toBe('1..400');
  });

  test.each([
    ['oversized', { text: 'x'.repeat(LIMITS.rowChars + 1) }],
    ['malformed', { parts: null }],
    ['malformed', { time: 1n }],
    ['malformed', { data: { size: 1n } }],
  ])('one that is %s becomes a placeholder', async (reason, fields) => {
    const { browser, host, session } = await having(1, 1);
    host.upsert(row(2, fields));
    await browser.wait();
    expect(session.now.rows[1].parts).toMatchObject([{ type: 'placeholder', reason }]);
    expect(host.callsTo('follow')).toHaveLength(1);
  });
});

describe('a page', () => {
  test('deletes the rows that it lacks, which ignore upserts until the next follow', async () => {
    const { browser, host, session } = await having(1, 5);
    host.erase(3, 4);
    const page = host.hold('page');
    host.emit({ type: 'break' });
    await browser.wait();
    host.emit({ type: 'upsert', row: row(3, { text: 'overtaken' }) });
    page.release();
    await browser.wait();
    host.emit({ type: 'upsert', row: row(4) });
    await browser.wait();
    expect(draw(session.now.rows)).toBe('1..2 ~ 5');
    host.emit({ type: 'break' });
    await browser.wait();
    host.upsert(row(4));
    await browser.wait();
    expect(draw(session.now.rows)).toBe('1..2 ~ 4..5');
  });

  test('that was held neither shrinks streamed text nor brings a removed row back', async () => {
    const { browser, host, session } = await having(1, 3);
    const page = host.hold('page');
    host.emit({ type: 'break' });
    await browser.wait();
    host.upsert(row(3, { text: 'row 3 and more' }));
    host.emit({ type: 'remove', id: 'r1' });
    page.release();
    await browser.wait();
    expect(session.now.phase).toBe('live');
    expect([draw(session.now.rows), textOf(session.now, 3)]).toEqual(['2..3', 'row 3 and more']);
  });

  test('and a live row settle by the higher version, whichever comes last', async () => {
    const { browser, host, session } = await opened((puppet) => {
      puppet.store([row(1, { version: 10, text: 'ten' })]);
    });
    host.emit({ type: 'upsert', row: row(1, { version: 9, text: 'nine' }) });
    await browser.wait();
    expect(textOf(session.now, 1)).toBe('ten');
    host.emit({ type: 'upsert', row: row(1, { version: 11, text: 'eleven' }) });
    host.emit({ type: 'break' });
    await browser.wait();
    expect(textOf(session.now, 1)).toBe('eleven');
  });

  test('is shared by the tabs that want it', async () => {
    const { browser, host, session } = await having(1, 500);
    const other = await (await browser.tab()).open();
    const page = host.hold('page');
    const loading = Promise.all([session.loadOlder(), session.loadOlder(), other.loadOlder()]);
    await browser.wait();
    page.release();
    await browser.outcome(loading);
    expect([draw(session.now.rows), draw(other.now.rows)]).toEqual(['301..500', '301..500']);
    expect(cursors(host)).toEqual([undefined, 'r401']);
  });

  test('that is in flight at a break is discarded', async () => {
    const { browser, host, session } = await having(1, 150);
    const page = host.hold('page');
    const loading = session.loadOlder();
    await browser.wait();
    host.erase(7);
    host.emit({ type: 'break' });
    page.release();
    await browser.outcome(loading);
    expect(draw(session.now.rows)).toBe('1..6 ~ 8..150');
    expect(session.seen.some((snapshot) => textOf(snapshot, 7))).toBe(false);
  });

  test('that fails is reported, and tried again', async () => {
    const { browser, session } = await opened((host) => host.hold('page').fail('host-error'));
    expect(session.now).toMatchObject({ phase: 'error', error: { code: 'host-error' } });
    await browser.wait(1000);
    expect(session.now.phase).toBe('live');
    expect(session.now.error).toBeUndefined();
  });
});

describe('the fresh edge', () => {
  test('rows that were paged in stay over a reconnect, and are read again', async () => {
    const { browser, host, session } = await having(1, 250);
    await pageToStart(browser, session);
    const untouched = session.now.rows[0];
    host.goOffline();
    host.store([row(20, { text: 'edited' }), row(251)]);
    host.erase(151);
    host.refusing = undefined;
    await browser.wait(1000);
    expect([draw(session.now.rows), textOf(session.now, 20)]).toEqual([
      '1..150 ~ 152..251',
      'edited',
    ]);
    expect(session.now.rows[0]).toBe(untouched);
  });

  test('stored rows below it show at once, and are then read again', async () => {
    const { browser, host, tab, session } = await having(1, 200);
    await pageToStart(browser, session);
    await session.close();
    host.store([row(20, { text: 'edited' })]);
    const again = await tab.open();
    const page = host.hold('page');
    await browser.outcome(again.loadOlder());
    expect([draw(again.now.rows), textOf(again.now, 20)]).toEqual(['1..200', 'row 20']);
    page.release();
    await browser.wait();
    expect(textOf(again.now, 20)).toBe('edited');
    expect(JSON.stringify([...(await browser.records('cache'))])).not.toContain('cursor');
  });

  test('a cursor that the Host refuses is a break, and paging goes on', async () => {
    const { browser, host, session } = await having(1, 250);
    host.erase(151);
    await pageToStart(browser, session);
    expect(draw(session.now.rows)).toBe('1..150 ~ 152..250');
    expect(host.callsTo('follow')).toHaveLength(2);
  });
});

describe('opening', () => {
  test('costs one page, however much is stored and although it meets the cache', async () => {
    const { browser, host, tab, session } = await having(1, 900);
    await pageToStart(browser, session);
    await session.close();
    host.store(rows(901, 930));
    host.calls.length = 0;
    const again = await tab.open();
    expect(again.seen.map((snapshot) => draw(snapshot.rows))).toContain('801..900');
    expect(draw(again.now.rows)).toBe('831..930');
    expect(cursors(host)).toEqual([undefined]);
  });

  test('in a second tab shows one page, and costs nothing', async () => {
    const { browser, host, session } = await having(1, 300);
    await pageToStart(browser, session);
    host.calls.length = 0;
    expect(draw((await (await browser.tab()).open()).now.rows)).toBe('201..300');
    expect(host.calls).toEqual([]);
  });

  test('is what follows a session, and leaving unfollows it', async () => {
    const { host, tab, session } = await opened();
    tab.session('other').getSnapshot();
    expect(Array.from(host.follows, ({ id }) => id)).toEqual(['s']);
    await session.close();
    expect(host.follows.size).toBe(0);
  });

  test('a deleted session is gone, and so is its history', async () => {
    const { browser, host, tab, session } = await having(1, 5);
    host.emitList({ type: 'deleted', id: 's' });
    await browser.wait();
    expect(session.now).toMatchObject({ phase: 'gone', rows: [] });
    expect(await storedRanges(browser, tab)).toBeUndefined();
  });
});

describe('loadOlder', () => {
  const until = ({ key }) => key === keyOf(250);

  test('goes on until a row satisfies the caller', async () => {
    const { browser, session } = await having(1, 600);
    expect(await browser.outcome(session.loadOlder({ until }))).toEqual({ stopped: 'satisfied' });
    expect(draw(session.now.rows)).toBe('201..600');
  });

  test('says when it stopped at its bound', async () => {
    const { browser, session } = await having(1, 600);
    expect(await browser.outcome(session.loadOlder({ until, maxPages: 2 }))).toEqual({
      stopped: 'bound',
    });
    expect(draw(session.now.rows)).toBe('301..600');
  });

  test('stops waiting when it is aborted, and when the connection ends', async () => {
    const { browser, host, session } = await having(1, 600);
    host.hold('page');
    const aborting = new AbortController();
    const outcomes = [{ signal: aborting.signal }, {}].map((options) =>
      session.loadOlder(options).catch(({ code }) => code),
    );
    await browser.wait();
    aborting.abort();
    await browser.wait();
    host.goOffline();
    expect(await browser.outcome(Promise.all(outcomes))).toEqual(['aborted', 'offline']);
  });
});

test.each([false, true])(
  'a jump ends a `loadOlder` that is under way (until: %s)',
  async (until) => {
    const { browser, host, session } = await opened((puppet) => puppet.store(rows(1, 2000)));
    const page = host.hold('page');
    const paging = session.loadOlder(until ? { until: () => false } : {});
    await browser.wait(100);
    await browser.outcome(session.jumpToLatest(), 100);
    page.release();
    expect(await browser.outcome(paging, 1000)).toEqual({ stopped: 'moved' });
    expect(draw(session.now.rows)).toBe('1901..2000');
  },
);
