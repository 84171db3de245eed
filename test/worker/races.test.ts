// Orders of events that the simulation found.
import { expect, test } from 'vitest';
import { Browser, opened } from '../support/browser.ts';
import { draw, row, rows } from '../support/puppet-host.ts';

const states = (session) => session.now.pending.map(({ state }) => state);

test('a resent prompt whose row was deleted meanwhile leaves the outbox', async () => {
  const { browser, host, session } = await opened((puppet) => {
    puppet.route = { name: 'queue', deduplicates: true };
    puppet.delivery = 'stored';
  });
  host.hold('send');
  await browser.outcome(session.send('one'));
  host.disconnect();
  await browser.wait(2000);
  expect([host.sent, states(session)]).toEqual([['one', 'one'], []]);
});

test('an uncertain prompt that its own row hides holds up no other', async () => {
  const { browser, host, session } = await opened(undefined, { host: { provisionalRows: true } });
  const { id } = await browser.outcome(session.send('one'));
  host.echo(id, 1);
  for (let count = 0; count < 5; count++) host.hold('lookup').fail('host-error');
  host.emit({ type: 'break' });
  await browser.wait(10_000);
  await browser.outcome(session.send('two'));
  expect(host.sent).toEqual(['one', 'two']);
});

test('an adapter with provisional rows and no lookup is refused by name', async () => {
  const tab = await new Browser({ host: { provisionalRows: true, lookup: false } }).tab();
  expect(tab.status.getSnapshot().error.message).toMatch(/provisionalRows.*lookup/);
});

test('a window does not take the start of history on the word of the cache', async () => {
  const { browser, host, tab, session } = await opened((puppet) => puppet.store(rows(2, 101)));
  await session.close();
  host.store([row(1)]);
  const again = await tab.open();
  expect(again.now.hasOlder).toBe(true);
  await browser.outcome(again.loadOlder());
  expect(draw(again.now.rows)).toBe('1..101');
});
