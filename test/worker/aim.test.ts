import { describe, expect, test } from 'vitest';
import { opened } from '../support/browser.ts';
import { fault, row, rows, summary } from '../support/puppet-host.ts';

const states = (session) => session.now.pending.map(({ state, parts }) => [state, parts[0].text]);

describe('a stop', () => {
  const running = () => opened((host) => host.store([row(1, { role: 'user' }), row(2)]));

  test('names the newest row that the tab showed, and is made once however often it is pressed', async () => {
    const { browser, host, session } = await running();
    await browser.outcome(Promise.all([session.stop(), session.stop()]));
    await browser.outcome(session.stop());
    expect(host.callsTo('stop')).toMatchObject([{ seen: row(2).key }]);
  });

  test('does nothing once the next turn has begun, and that one can be stopped', async () => {
    const { browser, host, tab, session } = await running();
    tab.freeze();
    host.upsert(row(3, { role: 'user' }));
    await browser.wait();
    const late = session.stop();
    tab.thaw();
    await browser.outcome(late);
    expect(host.callsTo('stop')).toEqual([]);
    await browser.outcome(session.stop());
    expect(host.callsTo('stop')).toMatchObject([{ seen: row(3).key }]);
  });

  test('names its turn from a window far back too', async () => {
    const { browser, host, tab, session } = await opened((puppet) => puppet.store(rows(1, 500)));
    await browser.outcome(session.jumpTo(row(10).key));
    expect(session.now.hasNewer).toBe(true);
    tab.freeze();
    host.upsert(row(501, { role: 'user' }));
    await browser.wait();
    const late = session.stop();
    tab.thaw();
    await browser.outcome(late);
    expect(host.callsTo('stop')).toEqual([]);
    await browser.outcome(session.stop());
    expect(host.callsTo('stop')).toMatchObject([{ seen: row(501).key }]);
  });
});

describe.each([true, false])('a prompt under edit (Web Locks: %s)', (webLocks) => {
  async function editing() {
    const context = await opened(undefined, { webLocks });
    const { browser, host, session } = context;
    host.goOffline();
    const { id } = await browser.outcome(session.send('drop prod'));
    await browser.outcome(session.send('then this'));
    return { ...context, id, release: await browser.outcome(session.hold(id)) };
  }

  test('does not leave, nor do those behind it, until the edit is sent', async () => {
    const { browser, host, session, id } = await editing();
    await browser.reconnect();
    expect([host.sent, session.now.pending[0].state]).toEqual([[], 'held']);
    await browser.outcome(session.retry(id, { edit: 'drop test' }));
    expect(host.sent).toEqual(['drop test', 'then this']);
  });

  test('leaves as it was when the hold is released', async () => {
    const { browser, host, release } = await editing();
    await browser.reconnect();
    release();
    await browser.wait();
    expect(host.sent).toEqual(['drop prod', 'then this']);
  });

  test('stays held when its tab and the worker end, until another tab sends it', async () => {
    const { browser, host, id } = await editing();
    const session = await (await browser.restartOffline()).open();
    await browser.reconnect(20_000);
    expect([host.sent, session.now.pending[0].state]).toEqual([[], 'held']);
    await browser.outcome(session.retry(id));
    expect([host.sent, host.callsTo('send')[0].prompt.id]).toEqual([
      ['drop prod', 'then this'],
      id,
    ]);
  });

  test('stays held until every hold has been released', async () => {
    const { browser, host, session, id, release } = await editing();
    const [second, third] = await browser.outcome(
      Promise.all([session.hold(id), session.hold(id)]),
    );
    release();
    third();
    await browser.reconnect();
    expect(host.sent).toEqual([]);
    second();
    await browser.wait();
    expect(host.sent).toEqual(['drop prod', 'then this']);
  });
});

test('a hold that cannot be saved says so', async () => {
  const { browser, host, session } = await opened();
  host.goOffline();
  const { id } = await browser.outcome(session.send('one'));
  browser.diskFault = (database) => database === 'outbox' && new Error('Broken');
  expect(await browser.outcome(session.hold(id))).toBe('storage');
});

test('a prompt that has left cannot be held', async () => {
  const { browser, session } = await opened();
  const { id } = await browser.outcome(session.send('gone'));
  expect(await browser.outcome(session.hold(id))).toBe('not-pending');
});

describe('an unsent prompt can be reached from the list', () => {
  test('when its session is deleted elsewhere, also after a restart, until it is discarded', async () => {
    const { browser, host, tab, session } = await opened((puppet) => {
      puppet.summaries = [summary('s', { title: 'Trip' })];
    });
    host.goOffline();
    const { id } = await browser.outcome(session.send('book it'));
    expect(tab.listRow()).toMatchObject({ unsent: 1 });
    await session.close();
    host.summaries = [];
    host.deleted.add('s');
    await browser.reconnect();
    const later = await browser.restartOffline();
    expect(later.listRow()).toMatchObject({ title: 'Trip', unsent: 1, error: { code: 'gone' } });
    const again = await later.open();
    expect(states(again)).toEqual([['rejected', 'book it']]);
    await browser.outcome(again.discard(id));
    expect(later.listRow()).toBeUndefined();
  });

  test('when the Host refuses to create its session, with the reason', async () => {
    const { browser, host, tab } = await opened(undefined, { host: { clientSessionIds: true } });
    host.goOffline();
    const id = await browser.outcome(tab.create({ title: 'x'.repeat(1001) }));
    await browser.outcome(tab.session(id).send('hello'));
    await browser.reconnect();
    const later = await browser.restartOffline();
    const error = { message: 'The Host says rejected.' };
    expect(later.listRow(id)).toMatchObject({ unsent: 1, error });
    expect((await later.open(id)).now).toMatchObject({
      phase: 'gone',
      error,
      pending: [{ state: 'rejected', error }],
    });
    expect(host.sent).toEqual([]);
  });
});

describe('a prompt that could not be saved', () => {
  async function unsaved() {
    const context = await opened();
    const { browser, host, session } = context;
    host.goOffline();
    browser.diskFault = (database) => database === 'outbox' && new Error('Broken');
    expect(await browser.outcome(session.send('one'))).toMatchObject({ saved: false });
    browser.diskFault = undefined;
    return context;
  }

  test.each([
    ['once the disk works', (browser) => browser.wait(1000), ['one']],
    [
      'before the next one is',
      (browser, session) => browser.outcome(session.send('two')),
      ['one', 'two'],
    ],
  ])('is saved %s', async (_, then, sent) => {
    const { browser, host, session } = await unsaved();
    await then(browser, session);
    expect(session.now.pending.every(({ saved }) => saved)).toBe(true);
    await browser.restartOffline();
    await browser.reconnect();
    expect(host.sent).toEqual(sent);
  });
});

test('a waiting prompt shows why the Host will not take it yet, and the report says what it waits for', async () => {
  const { browser, host, tab, session } = await opened();
  const { route } = host;
  Object.defineProperty(host, 'route', {
    configurable: true,
    get: () => Promise.reject(fault('busy')),
  });
  await browser.outcome(session.send('one'));
  expect(session.now.pending).toMatchObject([{ state: 'waiting', error: { code: 'busy' } }]);
  expect(await browser.outcome(tab.inspect())).toMatchObject({
    outbox: [{ reason: 'The Host says busy.' }],
    failures: [{ what: 'Sending to s', error: { code: 'busy' } }],
    resident: [{ holds: ['tab', 'outbox'] }],
  });
  Object.defineProperty(host, 'route', { value: route });
  await browser.wait(1000);
  expect([states(session), session.now.pending[0].error]).toEqual([
    [['accepted', 'one']],
    undefined,
  ]);
});

test('a hold that a retry has ended stays ended on a new worker', async () => {
  const { browser, host, session } = await opened();
  host.goOffline();
  const { id } = await browser.outcome(session.send('one'));
  await browser.outcome(session.hold(id));
  await browser.outcome(session.retry(id));
  expect(session.now.pending[0].state).toBe('waiting');
  browser.killWorker();
  await browser.wait(2000);
  await browser.reconnect();
  expect([host.sent, session.now.pending[0].state]).toEqual([['one'], 'accepted']);
});

test('a stop from outside a session that was just left stops the turn that runs now', async () => {
  const { browser, host, tab, session } = await opened((h) =>
    h.store([row(1, { role: 'user' }), row(2)]),
  );
  session.leave();
  await browser.wait(100);
  const { id } = await browser.outcome(tab.session('s').send('go'));
  host.echo(id, 3);
  await browser.wait(500);
  await browser.outcome(tab.session('s').stop());
  expect(host.callsTo('stop').length).toBe(1);
});
