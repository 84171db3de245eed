import { describe, expect, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { LINGER_MS } from '../../src/shared/limits.ts';
import { Browser, opened } from '../support/browser.ts';
import { draw, row, rows, summary } from '../support/puppet-host.ts';

const status = (tab) => tab.status.getSnapshot();
const permission = { type: 'permission', id: 'q', title: 'Run it?', options: [] };

test('connect is harmless during server rendering', () => {
  const sync = connect({ account: 'me', worker: () => expect.unreachable() });
  const session = sync.session('s');
  session.subscribe(() => {})();
  expect(session.getSnapshot()).toMatchObject({ phase: 'loading', rows: [] });
  expect(status(sync).connection).toBe('connecting');
});

describe('feeds', () => {
  test('five tabs cost one connection and one follow, and show the same', async () => {
    const browser = new Browser();
    const tabs = await Promise.all(Array.from({ length: 5 }, () => browser.tab()));
    const sessions = await Promise.all(tabs.map((tab) => tab.open()));
    browser.host.upsert(row(1));
    await browser.wait();
    expect(sessions.map(({ now }) => draw(now.rows))).toEqual(['1', '1', '1', '1', '1']);
    expect(['connect', 'follow'].map((method) => browser.host.callsTo(method).length)).toEqual([
      1, 1,
    ]);
  });

  test('a patch holds only the change, and other rows keep their identity', async () => {
    const long = 'x'.repeat(10_000);
    const { browser, host, session } = await opened((puppet) =>
      puppet.store(rows(1, 100, { text: long })),
    );
    const before = session.now;
    browser.batches.length = 0;
    host.upsert(row(100, { text: `${long}more` }));
    await browser.wait();
    expect(JSON.stringify(browser.batches).length).toBeLessThan(300);
    expect(session.now.rows[98]).toBe(before.rows[98]);
    expect([before, session.now].map((each) => each.rows[99].parts[0].text.length)).toEqual([
      10_000, 10_004,
    ]);
  });

  test('a frozen tab has one batch outstanding, holds up nobody, and catches up', async () => {
    const { browser, host, tab, session } = await opened();
    const other = await (await browser.tab()).open();
    tab.freeze();
    const shown = session.seen.length;
    for (const each of rows(1, 30)) {
      host.upsert(each);
      await browser.wait(1000);
    }
    expect(draw(other.now.rows)).toBe('1..30');
    tab.thaw();
    await browser.wait();
    expect(session.seen.slice(shown).map((snapshot) => draw(snapshot.rows))).toEqual([
      '1',
      '1..30',
    ]);
    expect(host.callsTo('connect')).toHaveLength(1);
  });

  test('a listener that throws starves no other', async () => {
    const { browser, host, tab } = await opened();
    tab.session('s').subscribe(() => expect.unreachable('a listener fails'));
    const session = await tab.open();
    for (const each of rows(1, 2)) host.upsert(each);
    await browser.wait();
    expect(draw(session.seen.at(-1).rows)).toBe('1..2');
  });
});

describe('the connection', () => {
  test('backs off while the Host is away', async () => {
    const { browser, host, tab } = await opened((puppet) => puppet.goOffline());
    await browser.wait(40_000);
    expect([status(tab).connection, host.callsTo('connect').length]).toEqual(['offline', 9]);
  });

  test('notices silence, and repairs the list, the requests and the window', async () => {
    const { browser, host, tab, session } = await opened(
      (puppet) => (puppet.summaries = [summary('s', { running: true })]),
    );
    host.hold('probe');
    host.summaries = [summary('s')];
    host.requests = [permission];
    host.store([row(1)]);
    await browser.wait(11_000);
    expect([host.callsTo('connect').length, host.connections]).toEqual([2, 1]);
    expect(session.now).toMatchObject({
      running: false,
      requests: [permission],
      rows: [{ id: 'r1' }],
    });
    expect(tab.listRow().running).toBe(false);
  });

  test('is kept while rows arrive, though a probe is slow', async () => {
    const { browser, host } = await opened();
    host.hold('probe');
    for (const each of rows(1, 10)) {
      host.upsert(each);
      await browser.wait(3000);
    }
    expect(host.callsTo('connect')).toHaveLength(1);
  });

  test('waits longer on the next connection, so that one large frame can arrive', async () => {
    const { browser, host } = await opened();
    host.hold('probe');
    const slow = host.hold('probe');
    while (host.callsTo('probe').length < 2) await browser.wait(100);
    await browser.wait(8000);
    slow.release();
    await browser.wait(30_000);
    expect(host.callsTo('connect')).toHaveLength(2);
  });

  test('waits for a reply for as long as parts of it arrive', async () => {
    let page;
    const { browser, host, session } = await opened((puppet) => {
      puppet.store([row(1)]);
      page = puppet.hold('page');
    });
    for (let second = 0; second < 150; second += 3) {
      host.progress();
      await browser.wait(3000);
    }
    page.release();
    await browser.wait();
    expect([session.now.rows.length, host.callsTo('page').length]).toEqual([1, 1]);
  });

  test('reports the latest cause of being offline', async () => {
    const { browser, host, tab } = await opened();
    host.goOffline();
    await browser.wait();
    host.refusing = 'timeout';
    await browser.wait(20_000);
    expect(tab.status.getSnapshot().error.code).toBe('timeout');
  });

  test('a return to the foreground repairs the same', async () => {
    const { browser, host, tab, session } = await opened();
    host.summaries = [summary('s', { title: 'Renamed' })];
    host.requests = [permission];
    host.store([row(1)]);
    tab.wake();
    await browser.wait();
    expect(session.now).toMatchObject({
      title: 'Renamed',
      requests: [permission],
      rows: [{ id: 'r1' }],
    });
  });

  test('a request that closes while the list of them is on its way stays closed', async () => {
    let reply;
    const { browser, host, session } = await opened((puppet) => {
      puppet.requests = [permission];
      reply = puppet.hold('requests');
    });
    host.emit({ type: 'request-closed', id: 'q' });
    reply.release();
    await browser.wait();
    expect(session.now.requests).toEqual([]);
  });

  test('asks the next tab for credentials when one is frozen, and stores none', async () => {
    const browser = new Browser({ host: { asksForToken: true } });
    const first = await browser.tab({ credentials: () => 'secret-1' });
    await browser.tab({ credentials: () => 'secret-2' });
    first.freeze();
    browser.host.disconnect();
    await browser.wait(6000);
    expect(browser.host.tokens).toEqual(['secret-1', 'secret-2']);
    const stored = [await browser.records('cache'), await browser.records('outbox')].map((each) => [
      ...each,
    ]);
    expect(JSON.stringify(stored)).not.toContain('secret');
  });
});

describe.each([true, false])('a worker that ends (Web Locks: %s)', (webLocks) => {
  test('settles the call in flight, and the tab goes on with the rows that it had', async () => {
    const { browser, host, tab, session } = await opened((puppet) => puppet.store(rows(1, 350)), {
      webLocks,
    });
    await browser.outcome(session.loadOlder());
    const [first] = session.now.rows;
    const shown = session.seen.length;
    host.hold('stop');
    const stopping = session.stop();
    await browser.wait();
    browser.killWorker();
    host.store([row(351)]);
    expect(await browser.outcome(stopping, 10_000)).toBe('worker-lost');
    expect([status(tab).connection, draw(session.now.rows)]).toEqual(['online', '151..351']);
    expect(session.seen.slice(shown).every((snapshot) => snapshot.rows[0] === first)).toBe(true);
  });

  test('is replaced, under a new name, if it only stops answering', async () => {
    const { browser, host, tab } = await opened(undefined, { webLocks });
    const other = await browser.tab();
    const workers = async () =>
      Promise.all(
        [tab, other].map(async (each) => (await browser.outcome(each.inspect())).worker.id),
      );
    const [before] = await workers();
    browser.wedgeWorker();
    await browser.wait(10_000);
    const [after, others] = await workers();
    expect([after === before, others, status(tab).connection]).toEqual([false, after, 'online']);
    expect(host.callsTo('connect')).toHaveLength(2);
  });

  test('a crashed tab releases its sessions', async () => {
    const { browser, host, tab } = await opened(undefined, { webLocks });
    await browser.tab();
    tab.crash();
    await browser.wait((webLocks ? 0 : 151_000) + LINGER_MS);
    expect(host.follows.size).toBe(0);
  });
});

describe('builds', () => {
  test('the last loaded takes over, also in a rollback, and the displaced never steal back', async () => {
    const { browser, host, tab: old, session } = await opened((puppet) => puppet.goOffline());
    await browser.outcome(session.send('one'));
    const next = await browser.tab({ build: 'b' });
    host.refusing = undefined;
    await browser.wait(20_000);
    expect([status(old).tab, status(next).tab, host.connections]).toEqual([
      'outdated',
      'attached',
      1,
    ]);
    expect([await browser.outcome(session.send('two')), host.sent]).toEqual(['outdated', ['one']]);

    const rolledBack = await browser.tab();
    await browser.wait(1000);
    expect([old, next, rolledBack].map((tab) => status(tab).tab)).toEqual([
      'outdated',
      'outdated',
      'attached',
    ]);
  });
});

describe('signing out', () => {
  test('fails with unsent prompts, unless told to discard them', async () => {
    const { browser, tab, session } = await opened((host) => host.goOffline());
    await browser.outcome(session.send('one'));
    expect(await browser.outcome(tab.signOut())).toBe('unsent-prompts');
    expect(session.now.pending).toHaveLength(1);
    expect(await browser.outcome(tab.signOut({ discardUnsent: true }))).toBeUndefined();
    expect(session.now.pending).toEqual([]);
  });

  test('wipes the account, and refuses its earlier tabs but not a new one', async () => {
    const { browser, host, tab, session } = await opened((puppet) => puppet.store(rows(1, 150)));
    const frozen = await browser.tab();
    frozen.freeze();
    const page = host.hold('page');
    session.loadOlder().catch(() => {});
    await browser.wait();
    await browser.outcome(tab.signOut());
    page.release();
    browser.killWorker();
    await browser.wait(2000);
    frozen.thaw();
    await browser.wait(2000);
    expect([await indexedDB.databases(), host.connections]).toEqual([[], 0]);
    expect([session.now.rows, frozen.sessions.getSnapshot().rows]).toEqual([[], []]);
    expect([status(tab).tab, status(frozen).tab]).toEqual(['signed-out', 'signed-out']);
    expect(status(await browser.tab()).connection).toBe('online');
  });

  test('does not refuse a new tab after site data is cleared, while its worker lives', async () => {
    const { browser, tab } = await opened();
    await browser.outcome(tab.signOut());
    browser.clearLocalStorage();
    const next = await browser.tab();
    await browser.wait(1000);
    expect(status(next)).toMatchObject({ tab: 'attached', connection: 'online' });
  });
});

test('without Web Locks, a tab that is fed without pause is not taken for dead', async () => {
  const { browser, host } = await opened(undefined, { webLocks: false });
  for (const each of rows(1, 160)) {
    host.upsert(each);
    await browser.wait(1000);
  }
  expect(host.callsTo('follow')).toHaveLength(1);
});

test('a list that keeps failing is tried no more often for having been refreshed', async () => {
  const { browser, host, tab } = await opened();
  for (let count = 0; count < 100; count++) host.hold('list').fail('host-error');
  for (let count = 0; count < 8; count++) await browser.outcome(tab.refresh(), 100);
  await browser.wait(10_000);
  const before = host.callsTo('list').length;
  await browser.wait(20_000);
  expect(host.callsTo('list').length - before).toBe(2);
});

test('paging waits for the first attempt to connect, as other calls do', async () => {
  const { browser, host } = await opened((puppet) => puppet.store(rows(1, 250)));
  await browser.wait(1000);
  browser.quit();
  const connecting = host.hold('connect');
  const session = await (await browser.tab()).open();
  const paging = session.loadOlder();
  expect(await browser.outcome(paging, 1000)).toBe('still waiting');
  connecting.release();
  await browser.outcome(paging, 1000);
  expect(draw(session.now.rows)).toBe('51..250');
});

test('the list of a closed connection says so to a later subscriber', async () => {
  const sync = connect({ account: 'me', worker: () => expect.unreachable() });
  const leave = sync.sessions.subscribe(() => {});
  sync.close();
  leave();
  await Promise.resolve();
  expect(sync.sessions.getSnapshot()).toMatchObject({ phase: 'error', error: { code: 'closed' } });
});

test.each(['refreshes', 'opens'])(
  'a fresh token counts in the tab that %s, not only in the first',
  async (how) => {
    const browser = new Browser({ host: { asksForToken: true } });
    await browser.tab({ credentials: () => 'stale' });
    const openSecond = () => browser.tab({ credentials: () => 'fresh' });
    const second = how === 'refreshes' && (await openSecond());
    browser.host.goOffline('needs-auth');
    await browser.wait(1000);
    await (second ? browser.outcome(second.refresh()) : openSecond());
    expect(browser.host.tokens.at(-1)).toBe('fresh');
  },
);

test('a sign-out empties an outdated tab too', async () => {
  const { browser, tab: old, session } = await opened((host) => host.store([row(1)]));
  const next = await browser.tab({ build: 'b' });
  await browser.wait(1000);
  old.hearStorageEvent();
  expect([status(old).tab, draw(session.now.rows)]).toEqual(['outdated', '1']);
  await browser.outcome(next.signOut());
  old.hearStorageEvent();
  expect([status(old).tab, session.now.rows, old.listRow()]).toEqual(['signed-out', [], undefined]);
});
