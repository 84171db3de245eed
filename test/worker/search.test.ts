import { expect, test } from 'vitest';
import { deferred } from '../../src/shared/async.ts';
import { Browser, opened } from '../support/browser.ts';
import { row, rows, summary } from '../support/puppet-host.ts';

/** Offline, with each session's whole history stored. */
async function stored(sessions) {
  const browser = new Browser();
  browser.host.summaries = Object.keys(sessions).map((id) => summary(id));
  browser.host.rows = sessions;
  const online = await browser.tab();
  for (const id of Object.keys(sessions))
    await browser.outcome(online.session(id).keepOffline(), 200);
  const tab = await browser.restartOffline();
  return { browser, tab, search: (query, options?) => browser.outcome(tab.search(query, options)) };
}

const marked = ({ snippet, marks }) => marks.map(([start, end]) => snippet.slice(start, end));

test('words match in any order, case and accents, in any script, and are marked', async () => {
  const cases = [
    ['The Zeppelin over Köln', ' koln\r\nZEPPELIN ', ['Zeppelin', 'Köln']],
    ['cafe\u0301 in der Straße', '\ufeffcafé STRASSE', ['cafe\u0301', 'Straße']],
    ['今天北京的天气很好', '天气北京', ['北京', '天气']],
    ['ΟΔΟΣ 🎈 שָׁלוֹם', 'οδός שלום 🎈', ['ΟΔΟΣ', '🎈', 'שָׁלוֹם']],
    ['say "hi" in C:\\temp', '"hi" c:\\temp', ['"hi"', 'C:\\temp']],
    ['ＡＢ ＂quoted＂', '＂quoted＂ ab', ['ＡＢ', '＂quoted＂']],
    [`${'日本語🎈é'.repeat(900)}飛行船`, '飛行船', ['飛行船']],
    [`${'far '.repeat(500)}needle${' away'.repeat(500)}`, 'needle', ['needle']],
  ];
  const { search } = await stored({ s: cases.map(([text], n) => row(n + 1, { text })) });
  for (const [n, [, query, words]] of cases.entries()) {
    const { hits } = await search(query);
    expect(hits.map((hit) => [hit.rowId, marked(hit)])).toEqual([[`r${n + 1}`, words]]);
    expect(hits[0].snippet.length).toBeLessThan(170);
  }
});

test('only what a reader sees is searched, and all the words must be in one row', async () => {
  const tool = {
    type: 'tool',
    name: 'sh',
    state: 'done',
    input: { command: 'make all' },
    output: 'built',
  };
  const { search } = await stored({
    s: [row(1, { text: 'alpha' }), row(2, { text: 'beta' }), row(3, { parts: [tool] })],
  });
  for (const query of ['role', 'agent', 'alpha beta', '  '])
    expect((await search(query)).hits).toEqual([]);
  expect((await search('built make')).hits).toMatchObject([{ rowId: 'r3' }]);
});

test('hits come newest first across sessions, and it says how much it read', async () => {
  const timed = (offset) => rows(1, 1000).map((each, n) => ({ ...each, time: 2 * n + offset }));
  const { browser, search } = await stored({ a: timed(0), b: timed(1) });
  browser.host.calls.length = 0;
  const common = await search('row', { limit: 4 });
  expect(common.hits.map(({ sessionId, time }) => `${sessionId} ${time}`)).toEqual([
    'b 1999',
    'a 1998',
    'b 1997',
    'a 1996',
  ]);
  expect([common.complete, common.searched.rows <= 200]).toEqual([false, true]);
  expect(await search('nowhere')).toEqual({
    hits: [],
    searched: { sessions: 2, rows: 2000 },
    complete: true,
  });
  expect((await search('row 777', { sessionId: 'a' })).hits).toMatchObject([
    { sessionId: 'a', rowId: 'r777', role: 'agent' },
  ]);
  expect(browser.host.callsTo('follow')).toEqual([]);
});

test('a newer query cancels the older, and bad input is refused', async () => {
  const { browser, tab, search } = await stored({ s: rows(1, 1000) });
  const older = tab.search('nowhere').catch(({ code }) => code);
  expect((await search('row 1000')).hits).toHaveLength(1);
  expect(await browser.outcome(older)).toBe('aborted');
  expect([
    await search(7),
    await search('a', { limit: 0 }),
    await search('a'.repeat(1001)),
  ]).toEqual(['invalid', 'invalid', 'limit']);
});

test('it gives no hits once another identity has answered', async () => {
  const { browser, host, tab } = await opened((puppet) => {
    puppet.identity = 'first';
    puppet.store([row(1, { text: 'a secret' })]);
  });
  await browser.wait(1500);
  const read = deferred();
  const delays = [read.promise];
  browser.diskFault = (database, mode) =>
    database === 'cache' && mode === 'readonly' ? delays.pop() : undefined;
  const searching = tab.search('secret');
  await browser.wait(0);
  Object.assign(host, { identity: 'second', rows: { s: [] } });
  host.disconnect();
  await browser.wait(1500);
  read.resolve();
  expect(await browser.outcome(searching, 500)).toBe('offline');
});
