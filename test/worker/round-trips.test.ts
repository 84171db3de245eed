// On a Host that keeps order, calls that depend on each other leave together. Every reply is held
// back here, so whatever has been called has cost no round trip.
import { expect, test } from 'vitest';
import { Browser, opened } from '../support/browser.ts';
import { draw, row, rows, summary } from '../support/puppet-host.ts';

const ORDERED = {
  host: { clientSessionIds: true, beyondChat: true, also: () => ({ keepsOrder: true }) },
  worker: { catchUp: false },
};
const called = (host) =>
  host.calls.map(({ method }) => method).filter((method) => !['probe', 'connect'].includes(method));

function holdReplies(host) {
  host.calls.length = 0;
  const methods = ['list', 'create', 'follow', 'page', 'requests', 'send'];
  return Object.fromEntries(methods.map((method) => [method, host.hold(method)]));
}

test('opening a session asks for all of it at once, and shows nothing if the follow fails', async () => {
  const browser = new Browser(ORDERED);
  const { host } = browser;
  host.store(rows(1, 3));
  const tab = await browser.tab();
  const { follow, page, requests } = holdReplies(host);
  const session = await tab.open();
  expect(called(host)).toEqual(['follow', 'page', 'requests']);
  for (const reply of [page, requests]) reply.release();
  await browser.wait();
  follow.fail('host-error');
  await browser.wait();
  expect(session.now.phase).toBe('error');
  await browser.wait(1000);
  expect([session.now.phase, draw(session.now.rows)]).toEqual(['live', '1..3']);
});

test('a prompt that waits leaves with the reconnect', async () => {
  const { browser, host, session } = await opened(undefined, ORDERED);
  host.goOffline();
  await browser.outcome(session.send('one'));
  holdReplies(host);
  await browser.reconnect(1000);
  expect(called(host)).toEqual(['list', 'follow', 'page', 'requests', 'send']);
});

test.each([
  ['is settled', false, []],
  ['stays lost if the Host says so', true, ['lost']],
])('a prompt whose row comes and goes before the first page %s', async (_, lost, states) => {
  const browser = new Browser(ORDERED);
  const { host } = browser;
  const page = host.hold('page');
  const session = await (await browser.tab()).open();
  const { id } = await browser.outcome(session.send('one'));
  host.emit({ type: 'upsert', row: row(1, { role: 'user', promptId: id }) });
  host.emit({ type: 'remove', id: 'r1' });
  if (lost) host.emit({ type: 'delivery', promptId: id, delivery: 'lost' });
  page.release();
  await browser.wait(1000);
  expect([host.sent, session.now.pending.map(({ state }) => state)]).toEqual([['one'], states]);
});

async function newChat() {
  const browser = new Browser(ORDERED);
  const tab = await browser.tab();
  const replies = holdReplies(browser.host);
  await browser.outcome(tab.create({ id: 'new' }).then(() => tab.session('new').send('one')));
  return { browser, host: browser.host, session: await tab.open('new'), replies };
}

test('a new session leaves with its first prompt', async () => {
  const { host } = await newChat();
  expect(called(host)).toEqual(['create', 'follow', 'page', 'requests', 'send']);
});

test('a rename waits until the Host has the session', async () => {
  const { browser, host, session, replies } = await newChat();
  replies.send.release();
  await browser.outcome(session.rename('New'));
  expect(host.callsTo('rename')).toEqual([]);
  replies.create.release();
  await browser.wait();
  expect(host.callsTo('rename')).toHaveLength(1);
});

test.each([
  ['host-error', 'accepted', undefined],
  ['rejected', 'rejected', 'The Host says rejected.'],
])('if that creation fails with %s, the prompt ends up %s', async (code, state, message) => {
  const { browser, host, session, replies } = await newChat();
  if (code === 'rejected') host.hold('create').fail(code);
  replies.create.fail(code);
  for (const method of ['follow', 'page', 'requests', 'send']) replies[method].fail('gone');
  await browser.wait(2000);
  expect(session.now.pending.map((prompt) => [prompt.state, prompt.error?.message])).toEqual([
    [state, message],
  ]);
});

test('a new worker gives the adapter the list that is stored', async () => {
  const given = [];
  const listed = [summary('s', { projections: { title: { value: 'Trip', seq: 0 } } })];
  const list = async (stored) => given.push(stored) && listed;
  const browser = new Browser({ host: { also: () => ({ list }) } });
  await browser.tab();
  await browser.wait(1000);
  browser.quit();
  await browser.tab();
  expect(given).toEqual([[], listed]);
});
