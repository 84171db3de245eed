import { expect, test } from 'vitest';
import { weigh } from '../../bench/weigh.ts';
import { PIECE_CHARS, rowAt } from '../../bench/workload.ts';
import { opened } from '../support/browser.ts';
import { summary } from '../support/puppet-host.ts';

/** The bytes that reach the tabs and the disk because of `action`. */
async function weighing(browser, action) {
  await browser.wait(2000);
  browser.batches.length = 0;
  let disk = 0;
  const put = Reflect.get(IDBObjectStore.prototype, 'put');
  IDBObjectStore.prototype.put = function (...record) {
    disk += weigh(record);
    return put.apply(this, record);
  };
  try {
    await action();
    await browser.wait(2000);
  } finally {
    IDBObjectStore.prototype.put = put;
  }
  return { tab: weigh(browser.batches), disk };
}

const history = (host) => host.store(Array.from({ length: 100 }, (_, index) => rowAt(index)));

async function reply(chars) {
  const { browser, host, session } = await opened(history);
  const pieces = chars / PIECE_CHARS;
  const bytes = await weighing(browser, async () => {
    for (let version = 0; version < pieces; version++) {
      host.emit({ type: 'upsert', row: rowAt(100, version, pieces) });
      await browser.wait(10);
    }
  });
  expect(session.now.rows.at(-1).parts[0].text).toHaveLength(chars);
  browser.quit();
  return bytes;
}

test('a streamed reply costs bytes in proportion to its length, to a tab and to disk', async () => {
  const [short, long] = [await reply(20_000), await reply(200_000)];
  for (const place of ['tab', 'disk']) {
    expect(long[place], place).toBeGreaterThan(200_000);
    expect(long[place] / short[place], place).toBeLessThanOrEqual(12);
  }
});

async function statusChange(count) {
  const idOf = (index) => `session-${String(index).padStart(5, '0')}`;
  const { browser, host, tab } = await opened((puppet) => {
    puppet.summaries = Array.from({ length: count }, (_, index) =>
      summary(idOf(index), { updatedAt: index }),
    );
  });
  const id = idOf(count / 2);
  const bytes = await weighing(browser, () =>
    host.emitList({ type: 'status', id, running: true, updatedAt: count }),
  );
  expect(tab.sessions.getSnapshot().rows[0]).toMatchObject({ id, running: true });
  browser.quit();
  return bytes;
}

test('a status change among 10,000 sessions costs the bytes of one among 100', async () => {
  const few = await statusChange(100);
  expect(Math.min(few.tab, few.disk)).toBeGreaterThan(0);
  expect(await statusChange(10_000)).toEqual(few);
});

async function askedOfHost(tabs) {
  const { browser, host } = await opened(history);
  for (let count = 1; count < tabs; count++) {
    const session = await (await browser.tab()).open();
    expect(session.now.rows).toHaveLength(100);
  }
  const asked = { calls: host.calls, follows: host.follows.size, connections: host.connections };
  browser.quit();
  return asked;
}

test('twelve tabs ask the Host for just what one does', async () => {
  expect(await askedOfHost(12)).toEqual(await askedOfHost(1));
});
