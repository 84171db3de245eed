import { deleteDB } from 'idb';
import { describe, expect, onTestFinished, test } from 'vitest';
import { realRuntime } from '../../src/shared/runtime.ts';
import { OwnedDatabase } from '../../src/worker/storage/owned.ts';
import { indexedDb } from '../../src/worker/storage/indexed-db.ts';
import { MemoryDatabase } from '../../src/worker/storage/memory.ts';
import { Browser, opened } from '../support/browser.ts';
import { draw, row, rows } from '../support/puppet-host.ts';

const quota = new DOMException('Full', 'QuotaExceededError');
const toStart = (browser, session) =>
  browser.outcome(session.loadOlder({ until: () => false, maxPages: 99 }), 1000);
const chunks = async (browser) =>
  [...(await browser.records('cache'))].filter(([key]) => key.startsWith('chunk:'));
const storedIds = async (browser, tab) =>
  (await browser.outcome(tab.inspect())).stored.map(({ id }) => id);

async function reopenOffline(browser) {
  browser.quit();
  browser.host.goOffline();
  return (await browser.tab()).open();
}

describe.each([
  ['IndexedDB', () => indexedDb.open({ name: crypto.randomUUID(), durable: false })],
  ['its twin in memory', () => new MemoryDatabase()],
])('%s', (_, open) => {
  async function filled() {
    const db = await open();
    await db.transact('readwrite', async (tx) =>
      ['c', 'a', 'b\0', 'b'].forEach((key) => tx.put(key, key)),
    );
    return db;
  }

  test('reads intervals in order, without their end', async () => {
    const db = await filled();
    const read = (tx) =>
      Promise.all([
        tx.scan(['a', 'c']),
        tx.last(['a', 'c'], 2),
        tx.last(['d', 'e'], 2),
        tx.get('z'),
      ]);
    expect(await db.transact('readonly', read)).toEqual([
      ['a', 'b', 'b\0'],
      ['b\0', 'b'],
      [],
      undefined,
    ]);
  });

  test('writes nothing of a transaction that throws', async () => {
    const db = await filled();
    const doomed = db.transact('readwrite', async (tx) => {
      tx.delete(['a', 'c']);
      tx.put('d', 'd');
      expect(await tx.scan(['a', 'z'])).toEqual(['c', 'd']);
      throw new Error('doomed');
    });
    await expect(doomed).rejects.toThrow('doomed');
    expect(await db.transact('readonly', (tx) => tx.scan(['a', 'z']))).toEqual([
      'a',
      'b',
      'b\0',
      'c',
    ]);
  });
});

test('an owner cannot write once the next has committed its epoch', async () => {
  const fenced = [];
  const [first, second] = ['first', 'second'].map((epoch) => {
    const { signal } = new AbortController();
    const slot = {
      schema: async () => ({ name: 'fenced', durable: false }),
      identity: async () => {},
    };
    const context = {
      disk: indexedDb,
      runtime: realRuntime,
      signal,
      epoch,
      onFenced: () => fenced.push(epoch),
    };
    return new OwnedDatabase(context, slot, 'cache', () => {});
  });
  await first.write(async (tx) => tx.put('by', 'first'));
  await second.write(async (tx) => tx.put('by', 'second'));
  await expect(first.write(async (tx) => tx.put('by', 'first'))).rejects.toThrow('taken');
  expect([await second.read((tx) => tx.get('by')), fenced]).toEqual(['second', ['first']]);
});

describe('chunks', () => {
  test('hold 50 rows, or fewer large ones, and appended rows fill the last', async () => {
    const { browser, host } = await opened((puppet) => puppet.store(rows(1, 60)));
    for (const each of [...rows(61, 70), ...rows(71, 73, { text: 'x'.repeat(30_000) })]) {
      host.upsert(each);
      await browser.wait(200);
    }
    expect((await chunks(browser)).map(([, { count }]) => count)).toEqual([50, 21, 1, 1]);
  });

  test('a streaming row is written behind, a piece at a time, and reads back whole', async () => {
    const { browser, host } = await opened();
    let text = '';
    for (let piece = 0; piece < 20; piece++) {
      text += `${piece}`.repeat(500);
      host.upsert(row(1, { text, streaming: true }));
      await browser.wait(1000);
    }
    const [[, chunk]] = await chunks(browser);
    expect(chunk.rows.length).toBeLessThan(1000);
    expect((await reopenOffline(browser)).now.rows[0].parts[0].text).toBe(text);
  });

  test('a busy session is written once a second, and soon after it falls quiet', async () => {
    const { browser, host } = await opened();
    const stored = async () => (await chunks(browser)).map(([, { count }]) => count);
    const seen = new Set();
    await browser.wait(1000);
    for (const each of rows(1, 25)) {
      host.upsert(each);
      await browser.wait(50);
      seen.add(String(await stored()));
    }
    expect([...seen]).toEqual(['0', '20']);
    await browser.wait(50);
    expect(await stored()).toEqual([25]);
  });

  test.each([
    ['is missing', () => undefined],
    [
      'has lost a row',
      (chunk) => ({ ...chunk, rows: JSON.stringify(JSON.parse(chunk.rows).slice(1)) }),
    ],
    [
      'has a row outside its bounds',
      (chunk) => ({ ...chunk, rows: chunk.rows.replace('00000060', '00000900') }),
    ],
    ['is not JSON', (chunk) => ({ ...chunk, rows: '[{' })],
  ])('one that %s loses its claim, and its rows are fetched again', async (_, damage) => {
    const { browser, host, session } = await opened((puppet) => puppet.store(rows(1, 200)));
    await toStart(browser, session);
    const [key, chunk] = (await chunks(browser))[1];
    await browser.tamper('cache', [[key, damage(chunk)]]);

    const again = await reopenOffline(browser);
    expect([await toStart(browser, again), draw(again.now.rows)]).toEqual(['offline', '101..200']);
    host.refusing = undefined;
    await browser.wait(2000);
    await toStart(browser, again);
    const mended = await reopenOffline(browser);
    await toStart(browser, mended);
    expect(draw(mended.now.rows)).toBe('1..200');
  });
});

describe('when IndexedDB fails', () => {
  test('a database that is deleted under the worker is reopened and filled again', async () => {
    const { browser, host, session } = await opened((puppet) => puppet.store(rows(1, 60)));
    host.hold('send').fail('rejected');
    await browser.outcome(session.send('kept'));
    await Promise.all(['cache', 'outbox'].map((name) => deleteDB(`throughline:${name}:me`)));
    host.upsert(row(61));
    await browser.outcome(session.send('also kept'), 1000);
    const again = await reopenOffline(browser);
    expect([draw(again.now.rows), again.now.pending.length]).toEqual(['1..61', 2]);
  });

  test('one that never answers is replaced by memory, until it works again', async () => {
    const { browser, tab, session } = await opened((host, each) => {
      host.store(rows(1, 5));
      each.diskFault = () => new Promise(() => {});
    });
    await browser.wait(500);
    expect(draw(session.now.rows)).toBe('1..5');
    await browser.wait(4000);
    expect(tab.status.getSnapshot().storage).toBe('memory');
    expect(browser.logged.join()).toContain('IndexedDB does not answer');

    browser.diskFault = undefined;
    await browser.wait(20_000);
    expect(tab.status.getSnapshot().storage).toBe('disk');
    expect(draw((await reopenOffline(browser)).now.rows)).toBe('1..5');
  });
});

describe('under pressure', () => {
  /** Reads each session in turn. One has about 13 kB of rows. */
  async function visit(browser, tab, ids) {
    for (const id of ids) {
      browser.host.store(rows(1, 100), id);
      await (await tab.open(id)).close();
      await browser.wait(100);
    }
  }

  test('the least recently read history goes first', async () => {
    const browser = new Browser({ cacheBytes: 45_000 });
    const tab = await browser.tab();
    await visit(browser, tab, ['a', 'b', 'c', 'a', 'd']);
    expect(await storedIds(browser, tab)).toEqual(['a', 'c', 'd']);
  });

  test('a full disk costs history, and the prompt is saved', async () => {
    const browser = new Browser();
    const tab = await browser.tab();
    await visit(browser, tab, ['a', 'b']);
    browser.host.goOffline();
    browser.diskFault = async (database) =>
      database === 'outbox' && (await chunks(browser)).length > 2 && quota;
    expect(await tab.session('s').send('one')).toMatchObject({ saved: true });
    expect(await storedIds(browser, tab)).toEqual(['b']);
  });

  test('a session that is kept offline is whole, and is spared', async () => {
    const { browser, tab, session } = await opened((host) => host.store(rows(1, 1500)), {
      cacheBytes: 20_000,
    });
    await browser.outcome(session.keepOffline());
    expect(session.seen.map(({ download }) => download?.rows)).toContain(1500);
    expect(session.now).toMatchObject({ keptOffline: true, rows: { length: 100 } });
    expect((await browser.outcome(tab.inspect())).resident[0].rowsInMemory).toBe(101);
    await session.close();
    await visit(browser, tab, ['a', 'b']);
    expect(await storedIds(browser, tab)).toEqual(['b', 's']);

    const again = await reopenOffline(browser);
    await toStart(browser, again);
    expect([draw(again.now.rows), again.now.keptOffline]).toEqual(['1..1500', true]);
  });

  test('stopping to keep it cancels a download, which has no signal to abort', async () => {
    const { browser, host, session } = await opened((puppet) => puppet.store(rows(1, 900)));
    const page = host.hold('page');
    const keeping = session.keepOffline().catch(({ code }) => code);
    await browser.wait();
    await browser.outcome(session.stopKeepingOffline());
    page.release();
    expect(await browser.outcome(keeping)).toBe('aborted');
    expect([session.now.keptOffline, session.now.download]).toEqual([false, undefined]);
  });

  test('cancelling that stops the fetching, and spares nothing', async () => {
    const { browser, host, tab, session } = await opened((puppet) => puppet.store(rows(1, 900)));
    const page = host.hold('page');
    const cancel = new AbortController();
    const keeping = session.keepOffline({ signal: cancel.signal });
    await browser.wait();
    expect(session.now.download).toEqual({ rows: 100 });
    cancel.abort();
    expect(await browser.outcome(keeping)).toBe('aborted');
    page.release();
    const { stored } = await browser.outcome(tab.inspect());
    expect([host.callsTo('page').length, stored[0].keptOffline, session.now.download]).toEqual([
      2,
      false,
      undefined,
    ]);
  });
});

test('stored rows are read where getAll cannot go backwards', async () => {
  const { browser } = await opened((host) => host.store(rows(1, 100)));
  const { prototype } = IDBObjectStore;
  const modern = Object.getOwnPropertyDescriptor(prototype, 'getAllRecords');
  delete prototype.getAllRecords;
  onTestFinished(() => void Object.defineProperty(prototype, 'getAllRecords', modern));
  expect(draw((await reopenOffline(browser)).now.rows)).toBe('1..100');
});
