import { describe, expect, test } from 'vitest';
import { LIMITS } from '../../src/shared/limits.ts';
import { Browser, opened } from '../support/browser.ts';

const states = (session) => session.now.pending.map(({ state }) => state);
const texts = (session) => session.now.pending.map(({ parts }) => parts[0].text);
const failing = (name) => (database) =>
  database === name && new DOMException('Broken', 'UnknownError');

async function storedPrompts(browser) {
  const records = [...(await browser.records('outbox'))];
  return records.filter(([key]) => key.startsWith('queued:')).map(([, prompt]) => prompt);
}

/** Sends a prompt that the Host takes, and whose reply never comes. */
async function withLostReply(route, options?) {
  const context = await opened((host) => (host.route = route), options);
  context.host.hold('send');
  const { id } = await context.browser.outcome(context.session.send('one'));
  return { ...context, id };
}

describe('sending', () => {
  test('resolves once the prompt is on disk, and every tab shows it', async () => {
    const { browser, host, session } = await opened();
    const other = await (await browser.tab()).open();
    host.goOffline();
    const text = 'שלום 👩‍👩‍👧\r\n  中文\0';
    const { id, saved } = await session.send(text);
    expect([saved, texts(session)]).toEqual([true, [text]]);
    expect(await storedPrompts(browser)).toMatchObject([{ id, parts: [{ text }] }]);
    expect(states(other)).toEqual(['waiting']);
  });

  test('waits its turn on a slow disk for as long as the prompts before it are being saved', async () => {
    const { browser, session } = await opened((puppet) => puppet.goOffline());
    browser.diskFault = (database) =>
      database === 'outbox' && new Promise((resolve) => setTimeout(resolve, 3000));
    const burst = Array.from({ length: 10 }, (_, index) => session.send(`${index}`));
    const results = await browser.outcome(Promise.all(burst), 35_000);
    expect(results).toMatchObject(burst.map(() => ({ saved: true })));
  });

  test('goes in order after a restart, with no tab on the session', async () => {
    const { browser, host, session } = await opened((puppet) => puppet.goOffline());
    await browser.outcome(Promise.all(['1', '2', '3'].map((text) => session.send(text))));
    browser.quit();
    host.refusing = undefined;
    const first = host.hold('send');
    await browser.tab();
    expect(host.sent).toEqual(['1']);
    first.release();
    await browser.wait();
    expect(host.sent).toEqual(['1', '2', '3']);
    for (const [index, { prompt }] of host.callsTo('send').entries())
      host.echo(prompt.id, index + 1);
    await browser.wait();
    expect([host.follows.size, await storedPrompts(browser)]).toEqual([0, []]);
  });

  test.each(['before', 'after', 'alone'])(
    'an echo that comes %s the reply gives one entry with one render key',
    async (order) => {
      const { browser, host, session } = await opened((puppet) => (puppet.delivery = 'stored'));
      const reply = host.hold('send');
      const { id } = await browser.outcome(session.send('one'));
      if (order === 'after') reply.release();
      await browser.wait();
      host.echo(id, 1);
      await browser.wait();
      if (order === 'before') reply.release();
      await browser.wait();
      const shown = session.seen.map(({ rows, pending }) =>
        [...rows, ...pending].map((each) => each.renderKey).join(),
      );
      expect(new Set(shown.slice(shown.indexOf(id)))).toEqual(new Set([id]));
      expect([session.now.pending, session.now.blank]).toEqual([[], false]);
    },
  );

  test('a rejected prompt keeps its text and holds those behind it, until it is edited', async () => {
    const { browser, host, session } = await opened();
    host.hold('send').fail('rejected');
    const { id } = await browser.outcome(session.send('one'));
    await browser.outcome(session.send('two'), 5000);
    expect([states(session), texts(session)]).toEqual([
      ['rejected', 'waiting'],
      ['one', 'two'],
    ]);
    await browser.outcome(session.retry(id, { edit: 'uno' }));
    expect(host.sent).toEqual(['one', 'uno', 'two']);
    expect(session.now.pending[0].id).not.toBe(id);
  });

  test('a waiting prompt that is retried with other options leaves once, with those', async () => {
    const { browser, host, session } = await opened();
    host.goOffline();
    const { id } = await browser.outcome(session.send('one', { options: { model: 'small' } }));
    await browser.outcome(session.retry(id, { options: { model: 'small' } }));
    expect(session.now.pending[0].id).toBe(id);
    await browser.outcome(session.retry(id, { options: { model: 'large' } }));
    expect(session.now.pending[0].id).toBe(id);
    await browser.reconnect();
    expect(host.callsTo('send').map(({ prompt }) => prompt.options)).toEqual([{ model: 'large' }]);
  });

  test('a busy Host is asked again, on the route that the adapter then picks', async () => {
    const { browser, host, session } = await opened();
    host.hold('send').fail('busy');
    await browser.outcome(session.send('one'));
    host.route = { name: 'queue', deduplicates: true };
    host.delivery = 'queued';
    await browser.wait(1000);
    expect(host.callsTo('send').map(({ route }) => route)).toEqual(['direct', 'queue']);
    expect(states(session)).toEqual(['queued']);
  });

  test('a token that expires holds the outbox and rejects nothing', async () => {
    const { browser, host, tab, session } = await opened();
    host.hold('send').fail('needs-auth');
    host.refusing = 'needs-auth';
    await browser.outcome(session.send('one'), 5000);
    expect([tab.status.getSnapshot().connection, states(session)]).toEqual([
      'needs-auth',
      ['waiting'],
    ]);
    host.refusing = undefined;
    await browser.outcome(tab.refresh());
    expect(states(session)).toEqual(['accepted']);
  });

  test('a prompt that is with the Host cannot be discarded', async () => {
    const { browser, session, id } = await withLostReply({ name: 'direct', deduplicates: false });
    expect(await browser.outcome(session.discard(id))).toBe('not-pending');
  });

  test('a deleted session rejects its prompts, and keeps their text', async () => {
    const { browser, host, session } = await opened((puppet) => puppet.hold('page'));
    await browser.outcome(session.send('one'));
    host.emit({ type: 'gone' });
    await browser.wait();
    expect(session.now.pending).toMatchObject([{ state: 'rejected', error: { code: 'gone' } }]);
  });

  test.each([
    ['', 'invalid'],
    [' \n', 'invalid'],
    [[{ type: 'text' }], 'invalid'],
    [undefined, 'invalid'],
    ['é'.repeat(LIMITS.promptBytes / 2 + 1), 'limit'],
  ])('bad input %# is refused with its code', async (prompt, code) => {
    const { browser, session } = await opened();
    expect(await browser.outcome(session.send(prompt))).toBe(code);
  });

  test('one prompt more than the limit is refused', async () => {
    const browser = new Browser();
    const waiting = Array.from({ length: LIMITS.pendingPrompts }, (_, order) => [
      `prompt:${order}`,
      { id: `${order}`, sessionId: 's', order, state: 'waiting', parts: [] },
    ]);
    await browser.tamper('outbox', waiting);
    browser.host.goOffline();
    const session = await (await browser.tab()).open();
    expect(await browser.outcome(session.send('more'))).toBe('limit');
    expect(session.now.pending).toHaveLength(LIMITS.pendingPrompts);
  });
});

describe('accepted is not stored', () => {
  const provisional = { host: { provisionalRows: true } };

  test('the text is kept, out of sight, until the adapter says that it is durable', async () => {
    const { browser, host, session } = await opened(undefined, provisional);
    const { id } = await browser.outcome(session.send('one'));
    host.echo(id, 1);
    await browser.wait();
    expect([session.now.pending, (await storedPrompts(browser)).length]).toEqual([[], 1]);
    host.emit({ type: 'delivery', promptId: id, delivery: 'stored' });
    await browser.wait();
    expect(await storedPrompts(browser)).toEqual([]);
  });

  test('one that a crash took is lost, keeps its text, and holds up no other', async () => {
    const { browser, host, session } = await opened(undefined, provisional);
    const { id } = await browser.outcome(session.send('one'));
    host.echo(id, 1);
    host.erase(1);
    host.disconnect();
    await browser.wait(1000);
    await browser.outcome(session.send('two'));
    expect([session.now.rows, states(session)]).toEqual([[], ['lost', 'accepted']]);
    expect(host.sent).toEqual(['one', 'two']);
  });

  test.each([
    ['queued', ['queued']],
    ['stored', []],
  ])('after a break, one that is found %s is not sent again', async (found, shown) => {
    const { browser, host, session } = await opened();
    const { id } = await browser.outcome(session.send('one'));
    host.found.set(id, found);
    host.emit({ type: 'break' });
    await browser.wait();
    expect([states(session), host.sent]).toEqual([shown, ['one']]);
  });
});

describe('after a lost reply', () => {
  const once = { name: 'direct', deduplicates: true };
  const plain = { name: 'direct', deduplicates: false };

  test('the attempt and its route were on disk before it left', async () => {
    const { browser, host, session } = await opened();
    let onDisk;
    browser.diskFault = async () =>
      void (onDisk ??= host.sent.length > 0 ? await storedPrompts(browser) : undefined);
    await browser.outcome(session.send('one'));
    expect(onDisk).toMatchObject([{ state: 'sending', route: plain }]);
  });

  test('a new worker resends on the same route, if that deduplicates', async () => {
    const { browser, host, id } = await withLostReply(once);
    host.route = { name: 'queue', deduplicates: true };
    browser.killWorker();
    await browser.wait(1000);
    const sends = host.callsTo('send').map(({ prompt, route }) => [prompt.id, route]);
    expect(sends).toEqual([
      [id, 'direct'],
      [id, 'direct'],
    ]);
  });

  test('a resend that finds the Host busy never changes route', async () => {
    const { browser, host } = await withLostReply(once);
    host.route = { name: 'queue', deduplicates: true };
    host.hold('send').fail('busy');
    host.disconnect();
    await browser.wait(2000);
    expect(host.callsTo('send').map(({ route }) => route)).toEqual(['direct', 'direct', 'direct']);
  });

  test.each([true, false])(
    'without deduplication it is uncertain, and the user decides (lookup: %s)',
    async (lookup) => {
      const { browser, host, session, id } = await withLostReply(plain, { host: { lookup } });
      await browser.outcome(session.send('two'));
      host.disconnect();
      await browser.wait(20_000);
      expect([states(session), host.sent]).toEqual([['uncertain', 'waiting'], ['one']]);
      await browser.outcome(session.retry(id));
      expect(host.sent).toEqual(['one', 'one', 'two']);
    },
  );

  test('its row settles it although the page came before the outbox was read', async () => {
    const { browser, host, session, id } = await withLostReply(plain, { host: { lookup: false } });
    await browser.outcome(session.send('two'));
    browser.diskFault = failing('outbox');
    browser.killWorker();
    host.echo(id, 1);
    await browser.wait(1000);
    browser.diskFault = undefined;
    await browser.wait(5000);
    expect([states(session), host.sent]).toEqual([['accepted'], ['one', 'two']]);
  });

  test('an uncertain prompt whose row turns up releases those behind it', async () => {
    const { browser, host, session, id } = await withLostReply(plain);
    await browser.outcome(session.send('two'));
    host.disconnect();
    await browser.wait(1000);
    host.echo(id, 1);
    await browser.wait();
    expect([texts(session), host.sent]).toEqual([['two'], ['one', 'two']]);
  });

  test('a tab that repeats its send on a new worker does not bring a finished prompt back', async () => {
    const { browser, host, tab, session } = await opened();
    const sending = session.send('one');
    await Promise.resolve().then().then();
    tab.freeze();
    await browser.wait();
    host.echo(host.callsTo('send')[0].prompt.id, 1);
    await browser.wait();
    browser.killWorker();
    await browser.wait();
    tab.thaw();
    expect(await browser.outcome(sending, 3000)).toMatchObject({ saved: true });
    expect(host.sent).toEqual(['one']);
  });

  test('nor does it while the receipt cannot be written, which is written later', async () => {
    const { browser, host, tab, session } = await opened();
    await (await browser.tab()).open();
    const sending = session.send('one');
    await Promise.resolve().then().then();
    tab.freeze();
    await browser.wait();
    browser.killWorker();
    await browser.wait(3000);
    const { id } = host.callsTo('send')[0].prompt;
    browser.diskFault = (database) => database === 'outbox' && new Error('Broken');
    host.echo(id, 1);
    await browser.wait();
    browser.diskFault = undefined;
    tab.thaw();
    expect(await browser.outcome(sending, 3000)).toMatchObject({ saved: true });
    expect([host.sent, session.now.pending]).toEqual([['one'], []]);
    expect(await storedPrompts(browser)).toEqual([]);
  });
});

describe('offline', () => {
  test('stop, answers and create fail at once, and are not queued', async () => {
    const { browser, host, tab, session } = await opened((puppet) => puppet.goOffline());
    const answer = { type: 'permission', optionId: 'yes' };
    for (const call of [
      () => session.stop(),
      () => session.answer('q', answer),
      () => tab.create(),
    ]) {
      expect(await browser.outcome(call())).toBe('offline');
    }
    host.refusing = undefined;
    await browser.wait(2000);
    expect(['stop', 'answer', 'create'].flatMap((method) => host.callsTo(method))).toEqual([]);
  });

  test('with client-chosen ids a session is created, and reaches the Host before its prompt', async () => {
    const { browser, host, tab } = await opened((puppet) => puppet.goOffline(), {
      host: { clientSessionIds: true },
    });
    const id = await browser.outcome(tab.create());
    await browser.outcome(tab.session(id).send('one'));
    browser.quit();
    const restarted = await browser.tab();
    expect(restarted.listRow(id).blank).toBe(true);
    expect((await restarted.open(id)).now).toMatchObject({ phase: 'cached', rows: [] });
    host.refusing = undefined;
    await browser.wait(2000);
    const methods = host.calls.filter((call) => call.id === id).map(({ method }) => method);
    expect(methods).toEqual(['create', 'follow', 'page', 'send']);
    expect(restarted.listRow(id).blank).toBe(false);
  });
});

describe('while the outbox cannot be written', () => {
  test('no saved prompt is sent', async () => {
    const { browser, host, tab, session } = await opened((puppet) => puppet.goOffline());
    await browser.outcome(session.send('one'));
    browser.diskFault = failing('outbox');
    host.refusing = undefined;
    await browser.wait(5000);
    expect([host.sent, tab.status.getSnapshot().storage]).toEqual([[], 'memory']);
    browser.diskFault = undefined;
    await browser.wait(10_000);
    expect([host.sent, tab.status.getSnapshot().storage]).toEqual([['one'], 'disk']);
  });

  test('a new prompt is sent from memory, and is not called saved', async () => {
    const { browser, host, session } = await opened(
      (_, each) => (each.diskFault = failing('outbox')),
    );
    expect(await browser.outcome(session.send('one'))).toMatchObject({ saved: false });
    expect([host.sent, session.now.pending[0].saved]).toEqual([['one'], false]);
  });

  test('a tab hands an unsaved prompt to the next worker, for the user to decide', async () => {
    const { browser, host, session } = await opened((puppet, each) => {
      each.diskFault = failing('outbox');
      puppet.goOffline();
    });
    await browser.outcome(session.send('one'));
    browser.killWorker();
    host.refusing = undefined;
    await browser.wait(2000);
    expect([states(session), texts(session), host.sent]).toEqual([['uncertain'], ['one'], []]);
  });
});
