// Ways in which a prompt could be lost, run twice, or wait where the user cannot reach it.
import { expect, test } from 'vitest';
import { LIMITS } from '../../src/shared/limits.ts';
import { Browser, opened } from '../support/browser.ts';

test('a prompt whose row shows is not unsent, although its lookup keeps failing', async () => {
  const { browser, host, tab, session } = await opened(undefined, {
    host: { provisionalRows: true },
  });
  host.echo((await browser.outcome(session.send('one'))).id, 1);
  for (let count = 0; count < 5; count++) host.hold('lookup').fail('host-error');
  host.emit({ type: 'break' });
  await browser.wait(5000);
  await browser.outcome(session.send('two'));
  expect([host.sent, tab.status.getSnapshot().unsent]).toEqual([['one', 'two'], 0]);
});

test('signing out does not wipe an outbox that it could not read', async () => {
  const { browser, session } = await opened((host) => host.goOffline());
  await browser.outcome(session.send('one'));
  browser.quit();
  browser.diskFault = (database) => database === 'outbox' && new Error('Broken');
  const tab = await browser.tab();
  expect(await browser.outcome(tab.signOut())).toBe('unsent-prompts');
  expect(await browser.outcome(tab.signOut({ discardUnsent: true }))).toBeUndefined();
});

test('signing out counts a prompt that is still being saved', async () => {
  const { browser, tab, session } = await opened((host) => host.goOffline());
  const sending = session.send('one');
  expect(await browser.outcome(tab.signOut())).toBe('unsent-prompts');
  expect(await sending).toMatchObject({ saved: true });
});

test('a deleted session rejects a full outbox', async () => {
  const browser = new Browser();
  const waiting = Array.from({ length: LIMITS.pendingPrompts }, (_, order) => [
    `prompt:${order}`,
    { id: `${order}`, sessionId: 's', order, state: 'waiting', parts: [] },
  ]);
  await browser.tamper('outbox', waiting);
  browser.host.hold('follow');
  const session = await (await browser.tab()).open();
  // Spares the test as many writes.
  browser.diskFault = () => new Promise(() => {});
  browser.host.emitList({ type: 'deleted', id: 's' });
  await browser.wait();
  expect(new Set(session.now.pending.map(({ state }) => state))).toEqual(new Set(['rejected']));
});

test.each([
  ['rejected', false, 'the same'],
  ['uncertain', true, 'the same'],
  ['uncertain', false, 'a new'],
  ['lost', true, 'a new'],
])(
  'a prompt that is %s (deduplicated: %s) is retried under %s id',
  async (state, deduplicates, which) => {
    const { browser, host, session } = await opened();
    host.route = { name: 'direct', deduplicates };
    const failures = {
      rejected: ['rejected'],
      uncertain: Array(deduplicates ? 5 : 1).fill('timeout'),
    };
    for (const code of failures[state] ?? []) host.hold('send').fail(code);
    const { id } = await browser.outcome(session.send('one'));
    if (state === 'lost') host.emit({ type: 'delivery', promptId: id, delivery: 'lost' });
    await browser.wait(5000);
    expect(session.now.pending).toMatchObject([{ state }]);
    await browser.outcome(session.retry(id));
    expect(session.now.pending).toMatchObject([{ state: 'accepted', parts: [{ text: 'one' }] }]);
    expect(host.callsTo('send').at(-1).prompt.id === id).toBe(which === 'the same');
  },
);

test('discarding an uncertain prompt releases those behind it, for good', async () => {
  const { browser, host, session } = await opened();
  host.hold('send').fail('timeout');
  const { id } = await browser.outcome(session.send('one'));
  await browser.outcome(session.send('two'), 1000);
  expect(host.sent).toEqual(['one']);
  await browser.outcome(session.discard(id));
  browser.killWorker();
  await browser.wait(1000);
  expect([host.sent, session.now.pending.length]).toEqual([['one', 'two'], 1]);
});

test('a prompt that could not be saved stays ahead of the next, which could', async () => {
  const { browser, host, session } = await opened((puppet) => puppet.goOffline());
  let failures = 2;
  browser.diskFault = (database) => database === 'outbox' && failures-- > 0 && new Error('Broken');
  const sends = await browser.outcome(Promise.all([session.send('one'), session.send('two')]));
  host.refusing = undefined;
  await browser.wait(1000);
  expect([sends.map(({ saved }) => saved), host.sent]).toEqual([
    [false, true],
    ['one', 'two'],
  ]);
});

test('a resend whose attempt could not be saved is made once the disk works', async () => {
  const { browser, host, session } = await opened(undefined, { host: { lookup: false } });
  host.route = { name: 'direct', deduplicates: true };
  await browser.outcome(session.send('one'));
  expect(session.now.pending).toMatchObject([{ state: 'accepted' }]);
  browser.diskFault = (database) => database === 'outbox' && new Error('Broken');
  host.emit({ type: 'break' });
  await browser.wait(2000);
  expect(host.sent).toEqual(['one']);
  browser.diskFault = undefined;
  await browser.wait(15_000);
  expect(host.sent).toEqual(['one', 'one']);
});

test('a prompt is sent although the worker that saved it had lost the lock before its first write', async () => {
  const { browser, host, session } = await opened();
  const parts = [{ type: 'text', text: 'one' }];
  await browser.tamper('outbox', [
    ['epoch', 'of the loser'],
    ['prompt:1', { id: '1', sessionId: 's', order: 1, state: 'waiting', parts }],
  ]);
  await browser.wait(10_000);
  expect([host.sent, session.now.pending.length]).toEqual([['one'], 1]);
});

test('keeping a session works at once after an earlier follow has failed', async () => {
  const { browser, session } = await opened(
    (host) => {
      for (let count = 0; count < 6; count++) host.hold('follow').fail('host-error');
    },
    { worker: { catchUp: false } },
  );
  await browser.wait(8000);
  expect(session.now.error.code).toBe('host-error');
  expect(await browser.outcome(session.keepOffline(), 1000)).toBeUndefined();
  expect(session.now.keptOffline).toBe(true);
});
