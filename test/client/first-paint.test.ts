import { describe, expect, test } from 'vitest';
import { Browser, opened } from '../support/browser.ts';
import { draw, row, rows, summary } from '../support/puppet-host.ts';

function become(host, identity, shown = rows(1, 150)) {
  host.identity = identity;
  host.summaries = [summary('s', { title: `of ${identity}`, blank: false })];
  host.rows = { s: shown };
}

/** A browser that has stored the session `s`. */
async function visited(shown?) {
  const context = await opened((host) => become(host, 'A', shown));
  await context.browser.wait(2000);
  return context;
}

/** Restarts offline, and opens `s` in a tab that has no worker yet. */
async function painted(browser) {
  browser.quit();
  browser.host.goOffline();
  const tab = await browser.tab({ paintOnly: true });
  return { tab, session: await tab.open() };
}

describe('the worker finds nothing to change in what a tab has read by itself', () => {
  const stories = {
    'the newest page': ['51..150', () => {}],
    'a whole history that is kept': ['51..150', ({ session }) => void session.keepOffline()],
    'a short history': ['1..3', () => {}, rows(1, 3)],
    'a history of exactly one page': ['1..100', () => {}, rows(1, 100)],
    'an unread session with a projected title': [
      '51..150',
      ({ host }) => {
        host.update('s', { running: true });
        host.update('s', { running: false });
        host.emitList({ type: 'projection', id: 's', name: 'title', value: 'New', sequence: 1 });
      },
    ],
    'a reply that was saved piece by piece': [
      '52..151',
      async ({ browser, host }) => {
        for (const text of [200, 210, 220].map((length) => 'x'.repeat(length))) {
          host.upsert(row(151, { text, streaming: true }));
          await browser.wait(2000);
        }
        const keys = [...(await browser.records('cache')).keys()];
        expect(keys).toContainEqual(expect.stringMatching(/^amendment:/));
      },
    ],
  };
  test.each(Object.entries(stories))('%s', async (_, [drawn, story, shown]) => {
    const context = await visited(shown);
    await story(context);
    await context.browser.wait(2000);
    const { tab, session } = await painted(context.browser);
    expect([session.now.phase, draw(session.now.rows)]).toEqual(['cached', drawn]);
    tab.startWorker();
    await context.browser.wait(1000);
    expect(tab.status.getSnapshot().tab).toBe('attached');
    expect(session.seen.slice(1)).toEqual([]);
  });
});

describe('a tab waits for the worker', () => {
  const stories = {
    'when a prompt waits': ({ session }) => void session.send('later'),
    'when the session waits to be deleted': ({ session }) => void session.delete(),
    'when a chunk is damaged': async ({ browser }) => {
      const [key, chunk] = [...(await browser.records('cache'))].findLast(([name]) =>
        name.startsWith('chunk:'),
      );
      await browser.tamper('cache', [[key, { ...chunk, rows: '[]' }]]);
    },
    'when a later release has written the cache': ({ browser }) => {
      browser.quit();
      return browser.tamper('cache', [], 2);
    },
  };
  test.each(Object.entries(stories))('%s', async (_, story) => {
    const context = await opened((host) => become(host, 'A'), { host: { beyondChat: true } });
    await context.browser.wait(2000);
    context.host.goOffline();
    await story(context);
    await context.browser.wait(1000);
    expect((await painted(context.browser)).session.now.phase).toBe('loading');
  });

  test('when a gap lies within the newest page', async () => {
    const { browser, session } = await visited(rows(1, 250));
    await browser.outcome(session.keepOffline(), 2000);
    const chunks = [...(await browser.records('cache')).keys()].filter((key) =>
      key.startsWith('chunk:'),
    );
    await browser.tamper('cache', [[chunks.at(-2), undefined]]);
    expect((await painted(browser)).session.now.phase).toBe('loading');
  });
});

test('it creates no database, on a first visit or after a sign-out', async () => {
  const browser = new Browser();
  expect((await painted(browser)).session.now.phase).toBe('loading');
  expect(await browser.databases()).toEqual([]);

  become(browser.host, 'A');
  await browser.reconnect(0);
  const tab = await browser.tab();
  await tab.open();
  await browser.wait(2000);
  await browser.outcome(tab.signOut());
  expect((await painted(browser)).session.now.phase).toBe('loading');
  expect(await browser.databases()).toEqual([]);
});

test('a tab that is closed meanwhile shows nothing', async () => {
  const { browser } = await visited();
  const tab = await browser.tab({ paintOnly: true });
  const opening = tab.open();
  tab.close();
  expect((await opening).now).toMatchObject({ phase: 'error', rows: [] });
});

test('it shows the identity seen last, and a prompt written to it reaches no other', async () => {
  const { browser, host } = await visited();
  host.goOffline();
  become(host, 'B', rows(501, 503));
  await browser.reconnect();
  const { tab, session } = await painted(browser);
  expect([draw(session.now.rows), session.now.title]).toEqual(['501..503', 'of B']);

  const sending = session.send('for B');
  become(host, 'A');
  host.refusing = undefined;
  await browser.tab();
  tab.startWorker();
  expect(await browser.outcome(sending, 2000)).toMatchObject({ saved: true });
  expect([draw(session.now.rows), host.sent]).toEqual(['51..150', []]);
  expect(tab.status.getSnapshot()).toMatchObject({ identity: 'A', unsentElsewhere: 1 });
});

test('opening then costs one page, however much has happened since', async () => {
  const { browser, host } = await visited();
  const { tab, session } = await painted(browser);
  host.store(rows(151, 170));
  host.calls = [];
  host.refusing = undefined;
  tab.startWorker();
  await browser.wait(1000);
  expect([session.now.phase, draw(session.now.rows)]).toEqual(['live', '71..170']);
  expect(host.callsTo('page')).toHaveLength(1);
  expect(session.seen.map((seen) => seen.rows.length)).not.toContain(0);
});
