// Orders of events that the simulation found.
import { expect, test } from 'vitest';
import { deferred } from '../../src/shared/async.ts';
import { Browser, opened } from '../support/browser.ts';
import { draw, row, rows, summary } from '../support/puppet-host.ts';

const states = (session) => session.now.pending.map(({ state }) => state);

test('a resent prompt whose row was deleted meanwhile leaves the outbox', async () => {
  const { browser, host, session } = await opened((puppet) => {
    puppet.route = { name: 'queue', deduplicates: true };
    puppet.delivery = 'stored';
  });
  host.hold('send');
  await browser.outcome(session.send('one'));
  host.disconnect();
  await browser.wait(2000);
  expect([host.sent, states(session)]).toEqual([['one', 'one'], []]);
});

test('an uncertain prompt that its own row hides holds up no other', async () => {
  const { browser, host, session } = await opened(undefined, { host: { provisionalRows: true } });
  const { id } = await browser.outcome(session.send('one'));
  host.echo(id, 1);
  for (let count = 0; count < 5; count++) host.hold('lookup').fail('host-error');
  host.emit({ type: 'break' });
  await browser.wait(10_000);
  await browser.outcome(session.send('two'));
  expect(host.sent).toEqual(['one', 'two']);
});

test('an adapter with provisional rows and no lookup is refused by name', async () => {
  const tab = await new Browser({ host: { provisionalRows: true, lookup: false } }).tab();
  expect(tab.status.getSnapshot().error.message).toMatch(/provisionalRows.*lookup/);
});

test('a window does not take the start of history on the word of the cache', async () => {
  const { browser, host, tab, session } = await opened((puppet) => puppet.store(rows(2, 101)));
  await session.close();
  host.store([row(1)]);
  const again = await tab.open();
  expect(again.now.hasOlder).toBe(true);
  await browser.outcome(again.loadOlder());
  expect(draw(again.now.rows)).toBe('1..101');
});

test('a session that its latest page lets go of leaves no dead follow to send on', async () => {
  const { browser, host, tab, session } = await opened();
  const { id } = await browser.outcome(session.send('one'));
  await session.close();
  host.store([row(1, { role: 'user', promptId: id })]);
  host.disconnect();
  await browser.wait(1000);

  let writes = 0;
  const following = host.hold('follow');
  browser.diskFault = (database) => database === 'outbox' && ++writes > 5 && new Error('Enough');
  await browser.outcome(tab.session('s').send('two'));
  expect(writes).toBe(1);
  following.release();
  await browser.wait();
  expect(host.sent).toEqual(['one', 'two']);
});

/** A prompt that was sent from memory, and that its tab has handed to the next worker. */
async function recovered() {
  const context = await opened(undefined, { host: { provisionalRows: true } });
  const { browser, session } = context;
  browser.diskFault = (database) => database === 'outbox' && new Error('Broken');
  const { id } = await browser.outcome(session.send('one'));
  browser.diskFault = undefined;
  browser.killWorker();
  await browser.wait(2000);
  return { ...context, id };
}

test('a recovered prompt, which cannot be looked up, is settled by its row', async () => {
  const { browser, host, tab, id } = await recovered();
  host.echo(id, 1);
  await browser.wait();
  expect((await browser.outcome(tab.inspect())).outbox).toEqual([]);
});

test.each([
  ['lost', (promptId) => ({ type: 'delivery', promptId, delivery: 'lost' })],
  ['uncertain', () => ({ type: 'break' })],
])('a recovered prompt that the Host has queued can become %s', async (state, event) => {
  const { browser, host, session, id } = await recovered();
  host.emit({ type: 'delivery', promptId: id, delivery: 'queued' });
  host.emit(event(id));
  await browser.wait(1000);
  expect(states(session)).toEqual([state]);
});

test('paging ends when its tab leaves the session, and fetches no more', async () => {
  let latest;
  const { browser, host, session } = await opened((puppet) => {
    puppet.store(rows(1, 500));
    latest = puppet.hold('page');
  });
  const paging = session.loadOlder();
  await (await browser.tab()).open();
  await session.close();
  latest.release();
  expect(await browser.outcome(paging, 1000)).toHaveProperty('stopped');
  expect(host.callsTo('page')).toHaveLength(1);
});

const unreadableOutbox = (database) => database === 'outbox' && new Error('Broken.');

test.each([true, false])(
  'a hold outlasts a worker that cannot read the outbox at first, with Web Locks %s',
  async (webLocks) => {
    const { browser, host, session } = await opened(undefined, { webLocks });
    host.goOffline();
    const { id } = await browser.outcome(session.send('one'));
    const release = await browser.outcome(session.hold(id));
    browser.diskFault = unreadableOutbox;
    browser.killWorker();
    await browser.reconnect(20_000);
    browser.diskFault = undefined;
    await browser.wait(30_000);
    expect(host.sent).toEqual([]);
    release();
    await browser.wait(1000);
    expect(host.sent).toEqual(['one']);
  },
);

test('a prompt that is discarded while the outbox cannot be read is not sent once it can', async () => {
  const { browser, host, tab, session } = await opened();
  host.goOffline();
  browser.diskFault = unreadableOutbox;
  const { id } = await browser.outcome(session.send('one'), 1000);
  // The worker saves it after all, and ends before the tab has heard of that.
  tab.freeze();
  browser.diskFault = undefined;
  await browser.wait(5000);
  browser.diskFault = unreadableOutbox;
  tab.loseMessages();
  browser.killWorker();
  tab.thaw();
  await browser.wait(1000);
  expect(states(session)).toEqual(['uncertain']);

  await browser.outcome(session.discard(id));
  browser.diskFault = undefined;
  await browser.reconnect(30_000);
  expect([host.sent, states(session)]).toEqual([[], []]);
});

test('a prompt that an earlier worker may have saved cannot be held while the outbox cannot be read', async () => {
  const { browser, host, tab, session } = await opened();
  host.goOffline();
  browser.diskFault = unreadableOutbox;
  const { id } = await browser.outcome(session.send('one'), 1000);
  tab.freeze();
  browser.diskFault = undefined;
  await browser.wait(5000);
  browser.diskFault = unreadableOutbox;
  tab.loseMessages();
  browser.killWorker();
  tab.thaw();
  await browser.wait(1000);
  expect(await browser.outcome(session.hold(id))).toBe('storage');
});

test('a prompt that has left the Host’s queue without a word does not show as queued for ever', async () => {
  const { browser, host, session } = await opened((puppet) => (puppet.delivery = 'queued'));
  host.update('s', { running: true });
  await browser.outcome(session.send('one'));
  await browser.wait(20_000);
  expect(states(session)).toEqual(['queued']);
  host.update('s', { running: false });
  await browser.wait(20_000);
  expect(states(session)).toEqual(['lost']);
});

test('a queue that is paused is asked about again, less and less often', async () => {
  const { browser, host, session } = await opened((puppet) => (puppet.delivery = 'queued'));
  const { id } = await browser.outcome(session.send('one'));
  host.found.set(id, 'queued');
  await browser.wait(200_000);
  expect([states(session), host.callsTo('lookup').length]).toEqual([['queued'], 4]);
  host.found.delete(id);
  await browser.wait(200_000);
  expect(states(session)).toEqual(['lost']);
});

test('a send that is repeated before its tab knows an identity stays with the first', async () => {
  const browser = new Browser();
  const { host } = browser;
  host.identity = 'A';
  await browser.tab();
  host.goOffline();
  const tab = await browser.tab({ paintOnly: true });
  const sending = tab.session('s').send('one');
  tab.deafAfterAttaching();
  tab.startWorker();
  await browser.wait(1000);
  const keys = [...(await browser.records('outbox')).keys()];
  expect(keys).toContainEqual(expect.stringMatching(/^queued:/));

  host.identity = 'B';
  host.refusing = undefined;
  browser.killWorker();
  await browser.wait(1000);
  tab.loseMessages();
  tab.thaw();
  expect(await browser.outcome(sending, 20_000)).toMatchObject({ saved: true });
  expect([host.sent, tab.status.getSnapshot().unsentElsewhere]).toEqual([[], 1]);
});

test.each([
  [true, 'lost'],
  [false, 'uncertain'],
])(
  'a withdrawal whose reply is lost leaves no prompt queued, with lookup %s',
  async (lookup, state) => {
    const { browser, host, session } = await opened((puppet) => (puppet.delivery = 'queued'), {
      host: { beyondChat: true, lookup },
    });
    const { id } = await browser.outcome(session.send('one'));
    host.found.set(id, 'queued');
    host.hold('withdraw').fail('host-error');
    expect(await browser.outcome(session.discard(id), 1000)).toBe('host-error');
    expect([states(session), host.sent]).toEqual([[state], ['one']]);
  },
);

test('a latest page whose every row is deleted on its way is fetched again', async () => {
  const browser = new Browser({ worker: { catchUp: false } });
  const { host } = browser;
  host.store(rows(1, 150));
  const page = host.hold('page');
  const tab = await browser.tab();
  const session = await tab.open();
  for (const { id, key } of rows(41, 150)) {
    host.erase(Number(key));
    host.emit({ type: 'remove', id });
  }
  page.release();
  await browser.wait();
  expect([session.now.phase, draw(session.now.rows)]).toEqual(['live', '1..40']);
});

test('a lookup is made again if the outbox became readable while it was out', async () => {
  const browser = new Browser();
  const { host } = browser;
  browser.diskFault = unreadableOutbox;
  const session = await (await browser.tab()).open();
  await browser.outcome(session.send('one'), 1000);
  const lookup = host.hold('lookup');
  host.emit({ type: 'break' });
  await browser.wait();
  browser.diskFault = undefined;
  await browser.wait(5000);
  lookup.release();
  await browser.wait();
  expect(states(session)).toEqual(['lost']);
});

test('a session that is added while the Host’s “no such session” is on its way is not gone', async () => {
  const browser = new Browser();
  const { host } = browser;
  const tab = await browser.tab();
  const follow = host.hold('follow');
  const session = await tab.open('new');
  host.emitList({ type: 'added', summary: summary('new') });
  follow.fail('gone');
  await browser.wait();
  expect(session.now.phase).toBe('live');
});

test.each(['has come', 'is on its way'])(
  'a session that only a new list shows is not gone, if the Host’s “no such session” %s',
  async (when) => {
    const browser = new Browser();
    const { host } = browser;
    const tab = await browser.tab();
    const follow = host.hold('follow');
    const session = await tab.open('new');
    if (when === 'has come') follow.fail('gone');
    await browser.wait();
    host.summaries = [summary('new')];
    host.emitList({ type: 'break' });
    await browser.wait();
    follow.fail('gone');
    await browser.wait();
    expect(session.now.phase).toBe('live');
  },
);

test('a prompt’s row counts although it was read, far up, before the outbox could be', async () => {
  const { browser, host, tab, session } = await opened(undefined, { host: { keyed: true } });
  host.hold('send');
  const { id } = await browser.outcome(session.send('one'));
  await browser.outcome(session.send('two'));
  browser.diskFault = (database) => database === 'outbox' && new Error('Broken');
  browser.killWorker();
  host.store([row(1, { role: 'user', promptId: id }), ...rows(2, 500)]);
  await browser.wait(3000);
  await browser.outcome(session.jumpTo(row(1).key), 1000);
  expect(session.now).toMatchObject({ hasOlder: false, hasNewer: true });
  browser.diskFault = undefined;
  await browser.wait(30_000);
  expect(host.sent).toEqual(['one', 'two']);
  expect(tab.listRow().unsent).toBe(0);
});

test('a prompt’s row counts although a newer page has overtaken its event', async () => {
  const { browser, host, tab, session } = await opened((puppet) => (puppet.delivery = 'queued'));
  const { id } = await browser.outcome(session.send('one'));
  const echo = row(1, { role: 'user', promptId: id });
  host.store([echo, ...rows(2, 150)]);
  tab.wake();
  await browser.wait();
  host.emit({ type: 'upsert', row: echo });
  await browser.wait();
  expect([draw(session.now.rows), states(session)]).toEqual(['51..150', []]);
});

test('a page’s token does not vouch for a row that an older event has set back', async () => {
  const { browser, host, session } = await opened(
    (puppet) => puppet.store([row(1), row(2, { text: 'new' })]),
    { host: { vouches: true } },
  );
  host.emit({ type: 'upsert', row: row(2, { text: 'old' }) });
  host.emit({ type: 'break' });
  await browser.wait();
  expect(session.now.rows[1].parts[0].text).toBe('new');
});

test.each([
  ['has brought back', { type: 'upsert', row: { ...row(2), version: 1 } }],
  ['has removed', { type: 'remove', id: row(3).id }],
])('a page’s token does not vouch for a row that an older event %s', async (_, event) => {
  const rows = [row(1), row(3), row(4)];
  const { browser, host, session } = await opened((puppet) => puppet.store(rows), {
    host: { vouches: true },
  });
  host.emit(event);
  host.emit({ type: 'break' });
  await browser.wait();
  expect(session.now.rows.map(({ id }) => id)).toEqual(rows.map(({ id }) => id));
});

test('a list is stored whole again if the cache goes between a worker’s first read and write', async () => {
  const { browser, host } = await opened();
  await browser.wait(1000);
  browser.quit();
  const write = deferred();
  browser.diskFault = (database, mode) =>
    database === 'cache' && mode === 'readwrite' && write.promise;
  await browser.restartOffline();
  const keys = [...(await browser.records('cache')).keys()];
  await browser.tamper(
    'cache',
    keys.map((key) => [key, undefined]),
  );
  write.resolve();
  await browser.reconnect();
  host.update('s', { title: 'Changed' });
  await browser.wait(1000);
  expect((await browser.restartOffline()).listRow()?.title).toBe('Changed');
});

test('a worker starts afresh rather than overwrite another owner’s record of identities', async () => {
  const { browser, host, tab } = await opened((puppet) => (puppet.identity = 'A'));
  const startedAt = async () => (await browser.outcome(tab.inspect())).connectionEvents[0].time;
  const first = await startedAt();
  const record = (await browser.records('identities')).get('identities');
  await browser.tamper('identities', [['identities', { ...record, writer: 'another' }]]);
  host.goOffline();
  host.identity = 'B';
  await browser.reconnect();
  expect(await startedAt()).toBeGreaterThan(first);
});

test('rows that were shown under no identity are gone once a new worker names one', async () => {
  const { browser, host, tab, session } = await opened((puppet) => puppet.store(rows(1, 3)));
  browser.diskFault = (database) => database === 'cache' && new Error('Broken.');
  host.identity = 'B';
  host.hold('follow');
  browser.killWorker();
  await browser.wait(1000);
  expect([tab.status.getSnapshot().identity, session.now.rows]).toEqual(['B', []]);
});

test('a prompt in a paused queue stays queued through lookups that fail now and then', async () => {
  const { browser, host, session } = await opened((puppet) => (puppet.delivery = 'queued'));
  const { id } = await browser.outcome(session.send('one'));
  host.found.set(id, 'queued');
  for (const pause of [15_000, 20_000, 40_000, 80_000, 160_000]) {
    host.hold('lookup').fail('host-error');
    await browser.wait(pause);
  }
  expect(states(session)).toEqual(['queued']);
});

test('a request in a session with no rows stays stored, however often that is opened', async () => {
  const request = { type: 'permission', id: 'q', title: 'Run it?', options: [] };
  const { browser } = await opened((host) => {
    host.requests = [request];
    host.hold('page');
  });
  for (let visit = 0; visit < 3; visit++) {
    await browser.wait(1500);
    const session = await (await browser.restartOffline()).open();
    expect(session.now.requests).toEqual([request]);
  }
});
