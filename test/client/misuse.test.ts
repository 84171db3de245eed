// A developer's mistakes get an error that names them, and wedge nothing.
import { expect, test } from 'vitest';
import { connect } from '../../src/client/index.ts';
import { Browser, opened } from '../support/browser.ts';
import { draw, row } from '../support/puppet-host.ts';

const cycle = { list: [] };
cycle.list.push(cycle);

test.each([
  ['a function', (_, session) => session.send('one', { options: { pick() {} } })],
  ['a cycle', (_, session) => session.send([{ type: 'x-tree', cycle }])],
  ['a BigInt', (_, session) => session.send('one', { options: { seed: 1n } })],
  ['a Blob', (_, session) => session.send([{ type: 'x-file', file: new Blob(['one']) }])],
  [
    'a controller as a signal',
    (_, session) => session.send('one', { signal: new AbortController() }),
  ],
  ['a Map in a call', (tab) => tab.call('method', new Map())],
  ['a title without its object', (tab) => tab.create('Title')],
  ['a title that is no string', (tab) => tab.create({ title: 1 })],
  ['an answer without its object', (_, session) => session.answer('q', 'allow')],
])('%s is refused, and nothing reaches the Host', async (_, call) => {
  const { browser, host, tab, session } = await opened();
  host.calls.length = 0;
  expect([await browser.outcome(call(tab, session)), host.calls]).toEqual(['invalid', []]);
});

test('reactive state is sent as it was at the time of the call', async () => {
  const { browser, host, session } = await opened();
  const parts = new Proxy([{ type: 'text', text: 'one' }], {});
  const sending = session.send(parts);
  parts.length = 0;
  await browser.outcome(sending);
  expect(host.sent).toEqual(['one']);
});

test.each([
  [{ credentials: 'token' }, '`credentials`'],
  [{ fallback: {} }, '`fallback`'],
  [{ params: { url() {} } }, '`url`'],
])('connect refuses %o', (options, named) => {
  expect(() => connect({ account: 'me', worker() {}, ...options })).toThrow(named);
});

test.each([
  [{ host: () => expect.unreachable('No URL') }, 'No URL'],
  [{ host: async () => ({ connect() {} }) }, '`host`'],
  [{ host: undefined }, '`host`'],
  [{ cacheBytes: '1 GB' }, '`cacheBytes`'],
])('a worker started with %o fails calls with the cause', async (worker, named) => {
  const browser = new Browser({ worker });
  const tab = await browser.tab();
  const failure = { code: 'invalid', message: expect.stringContaining(named) };
  const refreshing = tab.refresh().catch((error) => error);
  expect(await browser.outcome(refreshing, 1000)).toMatchObject(failure);
  expect(tab.status.getSnapshot().error).toMatchObject(failure);
});

test('credentials that throw are logged', async () => {
  const browser = new Browser({ host: { asksForToken: true } });
  await browser.tab({ credentials: () => expect.unreachable('No token') });
  expect(browser.logged.join()).toContain('`credentials`');
});

test('slow credentials are waited for when no other tab has any', async () => {
  const browser = new Browser({ host: { asksForToken: true } });
  const credentials = () => new Promise((resolve) => setTimeout(resolve, 8000, 'token'));
  await browser.tab({ credentials });
  await browser.wait(9000);
  expect(browser.host.tokens).toEqual(['token']);
});

test.each([{ key: undefined }, { key: 2 }, { id: undefined }])(
  'a live row with %o is reported, and leaves no hole',
  async (fields) => {
    const { browser, host, session } = await opened((puppet) => puppet.store([row(1)]));
    host.store([row(2)]);
    host.emit({ type: 'upsert', row: row(2, fields) });
    host.upsert(row(3));
    await browser.wait();
    expect(session.now.error?.code).toBe('host-error');
    await browser.wait(1000);
    expect(draw(session.now.rows)).toBe('1..3');
  },
);

test('a row that cannot be posted to a tab shows as a placeholder', async () => {
  const { browser, host, session } = await opened();
  host.upsert(row(1, { data: { format() {} } }));
  await browser.wait();
  expect(session.now.rows).toMatchObject([{ parts: [{ reason: 'malformed' }] }]);
});
