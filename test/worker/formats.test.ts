// The fixtures hold what released builds stored. Never regenerate one: add the next beside it.
import { expect, test } from 'vitest';
import cache from '../fixtures/cache-1.json';
import identities from '../fixtures/identities-1.json';
import operations from '../fixtures/outbox-2.json';
import outbox from '../fixtures/outbox-1.json';
import twoIdentities from '../fixtures/two-identities-2.json';
import { Browser } from '../support/browser.ts';
import { draw, rows, summary } from '../support/puppet-host.ts';

const pending = (session) => session.now.pending.map(({ state, parts }) => [state, parts[0].text]);

test('a cache of format 1 opens whole', async () => {
  const browser = new Browser();
  await browser.tamper('cache', cache, 1);
  browser.host.goOffline();
  const tab = await browser.tab();
  expect(tab.sessions.getSnapshot().rows).toMatchObject([
    { id: 's', title: 'Grüße 👋', blank: false },
    { id: 'child', title: 'Child', parentId: 's' },
  ]);
  const session = await tab.open();
  await browser.outcome(session.loadOlder());
  expect(draw(session.now.rows)).toBe('11..112');
  expect(session.now.rows.at(-1).parts[0].text).toBe('streamed\r\nin pieces');
  expect((await tab.open('child')).now).toMatchObject({ keptOffline: true, rows: { length: 2 } });
  const { stored } = await browser.outcome(tab.inspect());
  expect(stored.map(({ ranges }) => ranges.map((range) => range.rows))).toEqual([[2], [3, 102]]);
});

test('an outbox of format 1 opens whole, and its prompts go on', async () => {
  const browser = new Browser({ host: { clientSessionIds: true } });
  const { host } = browser;
  await browser.tamper('outbox', outbox);
  host.goOffline();
  const tab = await browser.tab();
  expect(tab.sessions.getSnapshot().rows).toMatchObject([
    { title: 'Made offline', unsent: 1 },
    { id: 'child', unsent: 1 },
    { id: 's', unsent: 2 },
  ]);
  expect(pending(await tab.open())).toEqual([
    ['sending', 'attempted'],
    ['waiting', 'waiting 中文'],
  ]);
  expect(pending(await tab.open('child'))).toEqual([['rejected', 'refused']]);
  host.refusing = undefined;
  await browser.wait(1000);
  expect(host.sent.toSorted((a, b) => (a < b ? -1 : 1))).toEqual([
    'attempted',
    'first',
    'waiting 中文',
  ]);
});

test('an outbox of format 2 opens whole, and its operations go to its own identity', async () => {
  const browser = new Browser({ host: { clientSessionIds: true, beyondChat: true } });
  const { host } = browser;
  // JSON has no Blobs, so the fixture has a file's text.
  const records = operations.map(([key, value]) => [
    key,
    key.startsWith('file:') ? new Blob([value]) : value,
  ]);
  await browser.tamper('outbox', records);
  await browser.tamper('identities', identities);
  host.identity = 'B';
  const tab = await browser.tab();
  await browser.wait(1000);
  expect([host.sent, tab.status.getSnapshot().unsentElsewhere]).toEqual([[], 3]);

  host.identity = 'A';
  host.disconnect();
  await browser.wait(2000);
  expect(new Set(host.sent)).toEqual(new Set(['plain', 'again', 'look']));
  expect(await host.callsTo('upload')[0].data.text()).toBe('bytes');
  expect([host.callsTo('rename'), host.callsTo('delete')]).toMatchObject([
    [{ title: 'New' }],
    [{ id: 'doomed' }],
  ]);
});

test('two identities of format 2 open whole: history, marks, waiting files and holds', async () => {
  const browser = new Browser({ host: { beyondChat: true } });
  const { host } = browser;
  for (const [name, records] of Object.entries(twoIdentities)) {
    const withBlobs = records.map(([key, value]) => [
      key,
      key.startsWith('file:') ? new Blob([value]) : value,
    ]);
    await browser.tamper(name, withBlobs);
  }
  host.summaries = [summary('s'), summary('t', { updatedAt: 5 })];
  for (const [identity, shown] of [
    ['B', '501..503'],
    ['A', '1..3'],
  ]) {
    // Until its page comes, a session shows what was stored.
    host.hold('page');
    host.identity = identity;
    host.refusing = undefined;
    const tab = await browser.tab();
    const session = await tab.open();
    expect([draw(session.now.rows), session.now.keptOffline, tab.listRow('t').unread]).toEqual([
      shown,
      true,
      true,
    ]);
    expect(pending(session)).toEqual([
      ['waiting', `for ${identity}`],
      ['held', `held for ${identity}`],
    ]);
    host.disconnect();
    await browser.wait(2000);
    const { files, ...sent } = host.callsTo('send').at(-1);
    expect([sent.identity, await [...files.values()][0].text()]).toEqual([
      identity,
      `bytes of ${identity}`,
    ]);
    browser.quit();
  }
  expect(host.sent).toEqual(['for B', 'for A']);
});

test('a cache of a later release is dropped', async () => {
  const browser = new Browser();
  await browser.tamper('cache', [['listed', 'in some later form']], 99);
  browser.host.store(rows(1, 3));
  const tab = await browser.tab();
  expect(draw((await tab.open()).now.rows)).toBe('1..3');
  await browser.wait(1000);
  expect(tab.status.getSnapshot().storage).toBe('disk');
  expect((await browser.records('cache')).get('listed')).toBe(true);
});

test('an outbox of a later release opens, and keeps what this one does not know', async () => {
  const browser = new Browser();
  const prompt = (id, order, state) => {
    return {
      id,
      order,
      state,
      sessionId: 's',
      parts: [{ type: 'text', text: id }],
      later: 'field',
    };
  };
  const records = [
    ['format', 9],
    ['later:record', true],
    ['prompt:a', prompt('a', 1, 'waiting')],
    ['prompt:b', prompt('b', 2, 'scheduled')],
  ];
  await browser.tamper('outbox', records, 7);
  const session = await (await browser.tab()).open();
  expect(pending(session)).toEqual([
    ['accepted', 'a'],
    ['uncertain', 'b'],
  ]);
  expect(Object.fromEntries(await browser.records('outbox'))).toMatchObject({
    format: 9,
    'later:record': true,
    'prompt:a': { later: 'field' },
    'prompt:b': { state: 'scheduled' },
  });
});
