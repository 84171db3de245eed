// What the engine offers to a Host like an app's own chat route, and to a hook on top of it.
import { expect, test } from 'vitest';
import { Browser, opened } from '../support/browser.ts';
import { row, rows, summary } from '../support/puppet-host.ts';

const TOOL = { type: 'tool', id: 'q', toolId: 't', name: 'locate' };
const POLLED = { host: { pollEveryMs: 30_000 } };
const methods = (host) => host.calls.splice(0).map(({ method }) => method);

test("a caller's id names a prompt within its session only, and repeating it changes nothing", async () => {
  const { browser, host, tab, session } = await opened((puppet) =>
    puppet.summaries.push(summary('t')),
  );
  const other = await tab.open('t');
  await browser.outcome(
    Promise.all([session.send('a', { id: '1' }), other.send('b', { id: '1' })]),
  );
  await browser.outcome(session.send('again', { id: '1' }));
  host.echo('1', 1);
  await browser.wait();
  expect([session.now.pending, other.now.pending]).toMatchObject([[], [{ id: '1' }]]);
  await browser.outcome(session.send('once more', { id: '1' }));
  // Another device sent this one.
  host.echo('2', 2);
  await browser.outcome(session.send('elsewhere', { id: '2' }));
  expect(host.sent).toEqual(['a', 'b']);
  expect(await browser.outcome(session.send('c', { id: '' }))).toBe('invalid');
});

test("creating with one's own id revives a session that was gone, once", async () => {
  const { browser, host, tab, session } = await opened(
    (puppet) => {
      puppet.summaries = [];
      puppet.deleted.add('s');
    },
    { host: { clientSessionIds: true } },
  );
  expect(session.now.phase).toBe('gone');
  host.deleted.clear();
  const following = host.hold('follow');
  await browser.outcome(tab.create({ id: 's' }).then(() => session.send('hi')));
  following.release();
  expect(await browser.outcome(tab.create({ id: 's' }))).toBe('s');
  expect([session.now.phase, host.sent, host.callsTo('create').length]).toEqual([
    'live',
    ['hi'],
    1,
  ]);
});

test('data, data parts and links reach a Host that takes messages, and no other', async () => {
  const parts = [
    { type: 'data', name: 'n', data: 1 },
    { type: 'file', url: 'https://files.test/a.png' },
  ];
  const { browser, host, session } = await opened(undefined, { host: { takesMessages: true } });
  await browser.outcome(session.send(parts, { data: { a: 1 } }));
  await browser.outcome(session.send([], { data: { b: 2 } }));
  expect(session.now.pending[0].data).toEqual({ a: 1 });
  expect(host.callsTo('send').map(({ prompt }) => [prompt.parts, prompt.data])).toEqual([
    [parts, { a: 1 }],
    [[], { b: 2 }],
  ]);
  browser.quit();

  const plain = await opened();
  expect(await plain.browser.outcome(plain.session.send(parts))).toBe('unsupported');
  await plain.browser.outcome(plain.session.send('hi', { data: { a: 1 } }));
  expect(plain.host.callsTo('send')[0].prompt).not.toHaveProperty('data');
});

test('a transient value reaches each tab after its rows, and no disk', async () => {
  const { browser, host, session } = await opened();
  const heard = [];
  for (const each of [session, await (await browser.tab()).open()]) {
    each.onTransient((value) => heard.push([value, each.now.rows.length]));
  }
  host.upsert(row(1));
  for (const value of ['secret', 'secret']) host.emit({ type: 'transient', value });
  await browser.wait(2000);
  expect(heard).toEqual(Array.from({ length: 4 }, () => ['secret', 1]));
  expect(JSON.stringify([...(await browser.records('cache'))])).not.toContain('secret');
});

test.each([true, false])('one tab at a time wins a claim (Web Locks: %s)', async (webLocks) => {
  const { browser, host, session } = await opened((puppet) => (puppet.requests = [TOOL]), {
    webLocks,
  });
  const tabs = [await browser.tab(), await browser.tab(), await browser.tab()];
  const sessions = [session, await tabs[0].open(), await tabs[1].open(), await tabs[2].open()];
  const first = new AbortController();
  const won = [];
  for (const [index, each] of sessions.entries()) {
    void each
      .claim('q', { signal: index ? undefined : first.signal })
      .then((turn) => (won[index] = turn));
    await browser.wait();
  }
  if (webLocks) browser.killWorker();
  await browser.wait(3000);
  expect(won).toEqual([true]);
  first.abort();
  await browser.wait();
  expect(won).toEqual([true, true]);
  tabs[0].close();
  await browser.wait();
  expect(won).toEqual([true, true, true]);

  // Its tab closes while the answer is on its way.
  const answering = host.hold('answer');
  await browser.outcome(sessions[2].answer('q', { type: 'tool', result: 1 }));
  tabs[1].close();
  await browser.wait();
  answering.release();
  await browser.wait();
  expect(won).toEqual([true, true, true, false]);
});

test('a polled Host is asked at its interval while a tab is in view, and never while all are hidden', async () => {
  const { browser, host, tab } = await opened(undefined, POLLED);
  await browser.wait(1000);
  methods(host);
  await browser.wait(60_000);
  expect(methods(host)).toEqual(['probe', 'probe']);

  tab.look(false);
  await browser.wait();
  host.emitList({ type: 'added', summary: summary('new', { updatedAt: 5 }) });
  tab.wake();
  await browser.wait(70_000);
  host.disconnect();
  await browser.wait(70_000);
  expect([methods(host), host.looks.at(-1)]).toEqual([[], false]);

  tab.look(true);
  await browser.wait(1000);
  expect(methods(host)).toEqual(expect.arrayContaining(['connect', 'list', 'page']));
});

test('a hidden browser still connects to a polled Host to send what waits', async () => {
  const { browser, host, tab, session } = await opened(undefined, POLLED);
  tab.look(false);
  host.disconnect();
  await browser.wait(5000);
  await browser.outcome(session.send('hi'), 1000);
  expect(host.sent).toEqual(['hi']);
});

test('a list and a page that change nothing write nothing, and patch no tab', async () => {
  const browser = new Browser();
  browser.host.store(rows(1, 150));
  const tab = await browser.tab();
  await tab.open();
  await browser.wait(3000);
  const writes = [];
  browser.diskFault = (database, mode) => {
    if (mode === 'readwrite') writes.push(database);
  };
  browser.batches.length = 0;
  methods(browser.host);
  tab.wake();
  browser.host.emitList({ type: 'added', summary: summary('s') });
  await browser.wait(3000);
  expect(methods(browser.host)).toEqual(expect.arrayContaining(['list', 'page']));
  expect([writes, browser.batches]).toEqual([[], []]);
});
