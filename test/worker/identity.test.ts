import { describe, expect, test } from 'vitest';
import { Browser, opened } from '../support/browser.ts';
import { draw, rows, summary } from '../support/puppet-host.ts';

const texts = (session) => session.now.pending.map(({ parts }) => parts[0].text);
const sentTo = (host) =>
  host.callsTo('send').map(({ identity, prompt }) => [identity, prompt.parts[0].text]);
const listed = (tab) => tab.sessions.getSnapshot().rows.map(({ title }) => title);

/** Each has a session `s` of its own. */
function become(host, identity) {
  host.identity = identity;
  host.summaries = [summary('s', { title: `of ${identity}` })];
  host.rows = { s: identity === 'A' ? rows(1, 150) : rows(501, 503) };
}

/** Has A's history kept, and a prompt that waits for A, with the network down. */
async function withWaitingPrompt(first = 'A') {
  const context = await opened((host) => {
    become(host, 'A');
    host.identity = first;
  });
  const { browser, host, session } = context;
  await browser.outcome(session.keepOffline(), 1000);
  host.goOffline();
  await browser.outcome(session.send('for A'));
  return context;
}

async function answerAs(browser, identity) {
  browser.host.goOffline();
  become(browser.host, identity);
  await browser.reconnect();
}

/** Has a prompt that was held before any identity was known. It has gone to A, and B shows now. */
async function withEarlyHold(webLocks) {
  const context = await opened((puppet) => puppet.goOffline(), { webLocks });
  const { browser, session } = context;
  const { id } = await browser.outcome(session.send('for A'));
  const release = await browser.outcome(session.hold(id));
  await answerAs(browser, 'A');
  await answerAs(browser, 'B');
  return { ...context, release };
}

describe('when another Host or user answers', () => {
  test('it gets nothing of the first, erases nothing, and the first resumes whole', async () => {
    const { browser, host, tab, session } = await withWaitingPrompt();
    await answerAs(browser, 'B');
    expect(host.sent).toEqual([]);
    expect([listed(tab), draw(session.now.rows), texts(session)]).toEqual([
      ['of B'],
      '501..503',
      [],
    ]);
    expect(tab.status.getSnapshot()).toMatchObject({
      identity: 'B',
      unsent: 0,
      unsentElsewhere: 1,
    });
    host.emitList({ type: 'deleted', id: 's' });

    await answerAs(browser, 'A');
    expect(sentTo(host)).toEqual([['A', 'for A']]);
    const again = await (await browser.restartOffline()).open();
    await browser.outcome(again.loadOlder());
    expect([draw(again.now.rows), again.now.keptOffline]).toEqual(['1..150', true]);
  });

  test('no listener ever sees the two side by side, also on a new worker', async () => {
    const { browser, host, tab, session } = await withWaitingPrompt();
    const seen = new Set();
    const look = () => {
      const ofRows = session.now.rows.map(({ key }) => (Number(key) > 500 ? 'B' : 'A'));
      const ofList = listed(tab).flatMap((title) => title?.at(-1) ?? []);
      seen.add([...new Set([tab.status.getSnapshot().identity, ...ofList, ...ofRows])].join());
    };
    for (const store of [tab.status, tab.sessions, session]) store.subscribe(look);
    await answerAs(browser, 'B');
    become(host, 'A');
    browser.killWorker();
    await browser.wait(2000);
    expect([...seen].toSorted((a, b) => a.localeCompare(b))).toEqual(['A', 'B']);
  });

  test('a session that was created offline is not created there', async () => {
    const { browser, host, tab } = await opened((puppet) => become(puppet, 'A'), {
      host: { clientSessionIds: true },
    });
    host.goOffline();
    const id = await browser.outcome(tab.create({ title: 'private' }));
    await answerAs(browser, 'B');
    expect([host.callsTo('create'), listed(tab)]).toEqual([[], ['of B']]);
    await answerAs(browser, 'A');
    expect(host.callsTo('create')).toMatchObject([{ id }]);
  });

  test('what a frozen tab does belongs to the one that it showed', async () => {
    const { browser, host, tab, session } = await opened((puppet) => become(puppet, 'A'));
    tab.freeze();
    await answerAs(browser, 'B');
    const calls = [session.send('for A'), session.stop().catch(({ code }) => code)];
    tab.thaw();
    expect(await browser.outcome(Promise.all(calls), 100)).toMatchObject([
      { saved: true },
      'offline',
    ]);
    expect([host.sent, host.callsTo('stop')]).toEqual([[], []]);
    await answerAs(browser, 'A');
    expect(sentTo(host)).toEqual([['A', 'for A']]);
  });

  test('offline, the one seen last shows', async () => {
    const { browser } = await withWaitingPrompt();
    await answerAs(browser, 'B');
    const tab = await browser.restartOffline();
    expect(listed(tab)).toEqual(['of B']);
    expect(tab.status.getSnapshot()).toMatchObject({ identity: 'B', unsentElsewhere: 1 });
  });

  test('a Host that names nobody is not taken for the last one that did', async () => {
    const { browser, host } = await withWaitingPrompt();
    await answerAs(browser, undefined);
    expect(host.sent).toEqual([]);
  });

  test('nothing is sent while it cannot be told whose the outbox is', async () => {
    const { browser, host } = await withWaitingPrompt();
    browser.quit();
    browser.diskFault = (database) => database === 'identities' && new Error('Broken');
    become(host, 'B');
    host.refusing = undefined;
    const session = await (await browser.tab()).open();
    await browser.wait(2000);
    expect([draw(session.now.rows), host.sent]).toEqual(['501..503', []]);
    browser.diskFault = undefined;
    await browser.wait(11_000);
    await answerAs(browser, 'A');
    expect(sentTo(host)).toEqual([['A', 'for A']]);
  });
});

test.each([1, 2, 3])(
  'a list comes with its identity, though %i reads of the record fail',
  async (failures) => {
    const { browser, host } = await withWaitingPrompt();
    browser.quit();
    let left = Infinity;
    browser.diskFault = (database) =>
      database === 'identities' && left-- > 0 && new Error('Broken');
    become(host, 'B');
    host.refusing = undefined;
    const tab = await browser.tab();
    const seen = new Set();
    tab.sessions.subscribe(() => {
      for (const title of listed(tab))
        seen.add(`${title} under ${tab.status.getSnapshot().identity}`);
    });
    await browser.wait(2000);
    host.goOffline();
    left = failures;
    browser.killWorker();
    await browser.wait(20_000);
    expect([...seen]).toEqual(['of B under B', 'of A under A']);
  },
);

test('what was stored before any identity was known goes to the first one seen, and no other', async () => {
  const { browser, host } = await withWaitingPrompt(null);
  browser.quit();
  host.identity = 'A';
  const session = await (await browser.tab()).open();
  await browser.reconnect();
  expect([sentTo(host), session.now.keptOffline]).toEqual([[['A', 'for A']], true]);
  await answerAs(browser, 'B');
  expect([draw(session.now.rows), texts(session)]).toEqual(['501..503', []]);
});

test.each([true, false])(
  'a hold from before any identity was known stays with its prompt (Web Locks: %s)',
  async (webLocks) => {
    const { browser, host, release } = await withEarlyHold(webLocks);
    browser.killWorker();
    await browser.wait(60_000);
    await answerAs(browser, 'A');
    expect(sentTo(host)).toEqual([]);
    release();
    await browser.wait(1000);
    expect(sentTo(host)).toEqual([['A', 'for A']]);
  },
);

test('a hold lasts though the outbox of the identity that shows cannot be read', async () => {
  const { browser, host, session } = await withEarlyHold(false);
  browser.diskFault = (_, __, name) => (/outbox.*B/s.test(name) ? new Error('Broken') : undefined);
  browser.killWorker();
  await browser.wait(300_000);
  await answerAs(browser, 'A');
  expect([sentTo(host), session.now.pending[0].state]).toEqual([[], 'held']);
});

test('signing out counts and wipes every identity, and no other account', async () => {
  const { browser } = await withWaitingPrompt();
  await answerAs(browser, 'B');
  await browser.tamper('outbox:other', []);
  const tab = await browser.restartOffline();
  expect(await browser.outcome(tab.signOut())).toBe('unsent-prompts');
  await browser.outcome(tab.signOut({ discardUnsent: true }), 100);
  expect(await browser.databases()).toEqual(['throughline:outbox:other:me']);
});

test('stores that are set aside are bounded, but keep their unsent prompts', async () => {
  const browser = new Browser();
  become(browser.host, 'A');
  const session = await (await browser.tab()).open();
  browser.host.goOffline();
  await browser.outcome(session.send('for A'));
  for (const identity of 'BCDEFGHIJK') await answerAs(browser, identity);
  const names = await browser.databases();
  expect(
    ['cache', 'outbox'].map((kind) => names.filter((name) => name.includes(kind)).length),
  ).toEqual([8, 9]);
  await answerAs(browser, 'A');
  expect(sentTo(browser.host)).toEqual([['A', 'for A']]);
});

test('the first one seen keeps what was stored before it, though another answers before that is recorded', async () => {
  const { browser, host } = await withWaitingPrompt(null);
  browser.diskFault = (database, mode) =>
    database === 'identities' && mode === 'readwrite' && new Error('Broken');
  host.route = new Promise(() => {});
  await answerAs(browser, 'A');
  host.route = { name: 'direct', deduplicates: false };
  await answerAs(browser, 'B');
  browser.diskFault = undefined;
  await browser.wait(30_000);
  expect(host.sent).toEqual([]);
  await answerAs(browser, 'A');
  expect(sentTo(host)).toEqual([['A', 'for A']]);
});

test('what was stored before any identity is not stranded by a worker that met two, and recorded neither', async () => {
  const { browser, host, session } = await opened((puppet) => puppet.goOffline());
  await browser.outcome(session.send('early'));
  browser.diskFault = (database, mode) =>
    database === 'identities' && mode === 'readwrite' ? new Error('Broken') : undefined;
  await answerAs(browser, 'A');
  await answerAs(browser, 'B');
  browser.quit();
  browser.diskFault = undefined;

  await browser.tab();
  await browser.wait(1000);
  expect(sentTo(host)).toEqual([['B', 'early']]);
});

test('a store that a full disk kept from opening opens once there is room', async () => {
  const { browser, tab } = await opened((puppet) => puppet.goOffline());
  const full = new DOMException('Full', 'QuotaExceededError');
  browser.diskFault = (database, mode) => database === 'identities' && mode === 'readwrite' && full;
  await answerAs(browser, 'A');
  await answerAs(browser, 'B');
  browser.diskFault = undefined;
  await browser.wait(60_000);
  expect(await browser.outcome(tab.session('s').send('saved'))).toMatchObject({ saved: true });
  expect(tab.status.getSnapshot().storage).toBe('disk');
});

describe('when the record of identities is lost', () => {
  test('no other identity adopts a store, and each finds its own', async () => {
    const { browser, host } = await withWaitingPrompt();
    browser.quit();
    await browser.tamper('identities', [['identities', undefined]]);
    become(host, 'B');
    host.refusing = undefined;
    const tab = await browser.tab();
    const session = await tab.open();
    await browser.wait(1000);
    expect([host.sent, draw(session.now.rows), tab.status.getSnapshot().unsentElsewhere]).toEqual([
      [],
      '501..503',
      1,
    ]);

    host.goOffline();
    await browser.outcome(session.send('for B'));
    browser.quit();
    await browser.tamper('identities', [['identities', undefined]]);
    expect((await browser.tab()).status.getSnapshot()).toMatchObject({
      unsent: 1,
      unsentElsewhere: 1,
    });
    for (const identity of 'BA') await answerAs(browser, identity);
    expect(sentTo(host)).toEqual([
      ['B', 'for B'],
      ['A', 'for A'],
    ]);
  });

  test('a first store that does not say whose it is goes to nobody, if there are others', async () => {
    const { browser, host } = await withWaitingPrompt();
    await answerAs(browser, 'B');
    browser.quit();
    await browser.tamper('identities', [['identities', undefined]]);
    for (const database of ['cache', 'outbox'])
      await browser.tamper(database, [['identity', undefined]]);
    const tab = await browser.tab();
    await answerAs(browser, 'C');
    expect([host.sent, await browser.outcome(tab.signOut())]).toEqual([[], 'unsent-prompts']);
  });
});

describe.each([true, false])(
  'a cookie changes under a live connection (`identify`: %s)',
  (identifies) => {
    const signedInAsA = () => opened((host) => become(host, 'A'), { host: { identifies } });

    test('a page that loads moves every tab to the new user, and nothing of it runs as the last', async () => {
      const { browser, host, tab } = await signedInAsA();
      become(host, 'B');
      const asking = host.hold(identifies ? 'identify' : 'connect');
      const session = await (await browser.tab()).open();
      await browser.outcome(session.send('too soon'));
      expect([session.now.rows.length, host.sent]).toEqual([100, []]);
      asking.release();
      await browser.wait(100);
      await browser.outcome(session.send('for B'));
      expect([listed(tab), sentTo(host)]).toEqual([['of B'], [['B', 'for B']]]);
    });

    test('so does a refresh, and coming back from a screen that showed no chats', async () => {
      const { browser, host, tab, session } = await signedInAsA();
      become(host, 'B');
      await browser.outcome(tab.refresh(), 100);
      expect(tab.status.getSnapshot().identity).toBe('B');
      session.leave();
      tab.leaveList();
      await browser.wait(1000);
      become(host, 'A');
      await tab.open();
      expect(tab.status.getSnapshot().identity).toBe('A');
    });

    test('so does a return to the foreground, which costs the same user no break', async () => {
      const { browser, host, tab } = await signedInAsA();
      tab.look(true);
      await browser.wait(100);
      expect([host.callsTo('follow').length, host.connections]).toEqual([1, 1]);
      become(host, 'B');
      tab.look(true);
      await browser.wait(100);
      expect(tab.status.getSnapshot().identity).toBe('B');
    });
  },
);
