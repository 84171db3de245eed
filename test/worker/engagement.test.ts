import { expect, test } from 'vitest';
import { opened } from '../support/browser.ts';
import { summary } from '../support/puppet-host.ts';

const blanks = ({ tab, session }) => [tab.listRow().blank, session.now.blank];

test('a rejected first send records nothing, and a later send does', async () => {
  const context = await opened();
  const { browser, host, session } = context;
  host.hold('send').fail('rejected');
  const { id } = await browser.outcome(session.send('first'));
  expect(session.now.pending[0].state).toBe('rejected');
  expect(blanks(context)).toEqual([true, true]);

  await browser.outcome(session.discard(id));
  await browser.outcome(session.send('second'));
  expect(blanks(context)).toEqual([false, false]);
});

test('a rejection after an acceptance does not turn the session blank again', async () => {
  const context = await opened();
  const { browser, host, session } = context;
  await browser.outcome(session.send('first'));
  host.hold('send').fail('rejected');
  await browser.outcome(session.send('second'));
  expect(session.now.pending.map(({ state }) => state)).toEqual(['accepted', 'rejected']);
  expect(blanks(context)).toEqual([false, false]);
});

test('a prompt that only waits in the outbox records nothing', async () => {
  const context = await opened();
  context.host.goOffline();
  await context.browser.outcome(context.session.send('later'));
  expect(blanks(context)).toEqual([true, true]);
});

test('a reply that comes after its resident session was dropped and rebuilt converts both', async () => {
  const { browser, host, tab, session } = await opened();
  const reply = host.hold('send');
  const { id } = await browser.outcome(session.send('hello'));
  host.emit({ type: 'delivery', promptId: id, delivery: 'lost' });
  await session.close();
  expect(host.follows.size).toBe(0);
  const next = await tab.open();
  reply.release();
  await browser.wait();
  expect(blanks({ tab, session: next })).toEqual([false, false]);
});

test('engagement outlives a reload, never reaches storage, and ends with the worker', async () => {
  const { browser, host, tab, session } = await opened();
  const { id } = await browser.outcome(session.send('hello'));
  host.found.set(id, 'accepted');
  host.disconnect();
  tab.crash();
  await browser.wait(1000);

  const reloaded = await browser.tab();
  const context = { tab: reloaded, session: await reloaded.open() };
  expect(blanks(context)).toEqual([false, false]);
  expect((await browser.records('cache')).get('summary:s').summary).toEqual(summary('s'));

  // The tab still shows it converted, and the outbox still holds the accepted prompt.
  browser.killWorker();
  await browser.wait(1000);
  expect(context.session.now.pending[0].state).toBe('accepted');
  expect(blanks(context)).toEqual([true, true]);
});
