// What a disk that has failed for a while leaves behind.
import { expect, test } from 'vitest';
import { Browser, opened } from '../support/browser.ts';
import { draw, row, rows } from '../support/puppet-host.ts';

const broken = (name) => (database) => database === name && new Error('Broken');

test('a creation that is only in memory stops when another build takes over', async () => {
  const browser = new Browser({
    host: { clientSessionIds: true, also: () => ({ keepsOrder: true }) },
  });
  const { host } = browser;
  host.identity = 'A';
  const tab = await browser.tab();
  await browser.wait(2000);
  browser.diskFault = broken('outbox');
  // A new page has the identity checked, and the creation waits for that.
  host.hold('identify');
  await browser.tab();
  expect(await browser.outcome(tab.create({ id: 'new' }))).toBe('new');
  await browser.tab({ build: 'b' });
  await browser.wait(1000);
  expect([tab.status.getSnapshot().tab, host.callsTo('create')]).toEqual(['outdated', []]);
});

test('rows that the Host dropped while the cache failed do not come back from the disk', async () => {
  const { browser, host } = await opened((puppet) => puppet.store(rows(1, 5)));
  await browser.wait(1000);
  browser.quit();
  host.erase(3, 4, 5);
  browser.diskFault = broken('cache');
  await (await browser.tab()).open();
  host.goOffline();
  browser.diskFault = undefined;
  await browser.wait(2000);
  await browser.reconnect();
  expect(draw((await (await browser.restartOffline()).open()).now.rows)).toBe('1..2');
});

test('a session that was followed while the cache failed is ticked once it is kept', async () => {
  const { browser, host, session } = await opened((puppet) => puppet.store(rows(1, 2)));
  browser.diskFault = broken('cache');
  host.upsert(row(3));
  host.update('s', { updatedAt: 3 });
  await browser.wait(200);
  browser.diskFault = undefined;
  await browser.wait(5000);
  expect(await browser.outcome(session.keepOffline(), 1000)).toBeUndefined();
  expect((await (await browser.restartOffline()).open()).now.keptOffline).toBe(true);
});

test('a call that needs the Host fails with the reason why it cannot be reached', async () => {
  const { browser, host, session } = await opened();
  host.goOffline();
  await browser.wait(1000);
  const reason = session.stop().catch(({ code, message }) => [code, message]);
  expect(await browser.outcome(reason)).toEqual(['offline', 'The Host says offline.']);
});
