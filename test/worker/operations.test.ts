import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { LIMITS } from '../../src/shared/limits.ts';
import { opened } from '../support/browser.ts';
import { row, rows, summary } from '../support/puppet-host.ts';

const options = { host: { beyondChat: true, clientSessionIds: true } };
const capable = (prepare?) =>
  opened((host) => {
    host.summaries = [summary('s', { title: 'Old' })];
    prepare?.(host);
  }, options);
const done = (host) =>
  host.calls
    .map(({ method }) => method)
    .filter((method) => /^(create|upload|send|rename|delete)$/.test(method));
const withFile = (name = 'a.png', data = new Blob(['bytes'], { type: 'image/png' })) => [
  { type: 'text', text: 'look' },
  { type: 'file', name, data },
];
const keys = async (browser) =>
  [...(await browser.records('outbox')).keys()].map((key) => key.split(':')[0]);

test('what is done offline shows at once, lasts through a restart, and takes effect once and in order', async () => {
  const { browser, host, tab } = await capable();
  await browser.wait(1000);
  host.goOffline();
  const id = await browser.outcome(tab.create({ title: 'New' }));
  await browser.outcome(
    Promise.all([
      tab.session(id).send(withFile()),
      tab.session(id).rename(' Trip '),
      tab.session('s').delete(),
    ]),
  );
  const later = await browser.restartOffline();
  expect(later.sessions.getSnapshot().rows).toMatchObject([{ id, title: 'Trip', unsent: 1 }]);
  expect(later.status.getSnapshot()).toMatchObject({
    unsent: 1,
    unsentChanges: 3,
    supports: { files: true },
  });
  expect((await browser.records('cache')).get('summary:s').summary.title).toBe('Old');

  await browser.reconnect();
  expect(done(host).filter((method) => method !== 'delete')).toEqual([
    'create',
    'upload',
    'send',
    'rename',
  ]);
  expect(host.callsTo('delete')).toMatchObject([{ id: 's' }]);
  expect(later.sessions.getSnapshot().rows).toMatchObject([{ id, title: 'Trip', unsent: 0 }]);
});

test('a Host that cannot is not asked, and tabs know beforehand', async () => {
  const { browser, tab, session } = await opened((host) => host.store([row(1, { role: 'user' })]));
  expect(Object.values(tab.status.getSnapshot().supports)).not.toContain(true);
  const calls = [
    session.rename('x'),
    session.delete(),
    session.send(withFile()),
    session.send('x', { replaces: 'r1' }),
  ];
  const codes = calls.map((call) => call.catch(({ code }) => code));
  expect(await browser.outcome(Promise.all(codes))).toEqual(Array(4).fill('unsupported'));
});

test('a rename or a deletion that cannot be saved fails, and changes nothing', async () => {
  const { browser, tab, session } = await capable();
  browser.diskFault = (database) => database === 'outbox' && new Error('Broken');
  const codes = [
    await browser.outcome(session.rename('New')),
    await browser.outcome(session.delete()),
  ];
  expect([codes, tab.listRow().title]).toEqual([['storage', 'storage'], 'Old']);
});

describe('a refusal', () => {
  test('takes a rename back, with the reason, until that is dismissed', async () => {
    const { browser, host, tab, session } = await capable();
    const reply = host.hold('rename');
    await browser.outcome(session.rename('New'));
    expect(session.now.title).toBe('New');
    reply.fail('rejected');
    await browser.wait();
    expect(tab.listRow()).toMatchObject({
      title: 'Old',
      refused: { operation: 'rename', error: { code: 'rejected' } },
    });
    await browser.outcome(session.send('goes on'));
    await browser.outcome(session.discard(session.now.refused.id));
    expect([session.now.refused, host.sent]).toEqual([undefined, ['goes on']]);
  });

  test('takes a deletion back, and its prompts return with their text and do not run', async () => {
    const { browser, host, tab, session } = await capable();
    host.goOffline();
    await browser.outcome(session.send('unsent'));
    await browser.outcome(session.delete());
    expect([session.now.phase, session.now.pending, tab.status.getSnapshot().unsent]).toEqual([
      'gone',
      [],
      0,
    ]);
    expect(await browser.outcome(session.send('more'))).toBe('gone');
    host.hold('delete').fail('rejected');
    await browser.reconnect();
    expect(session.now).toMatchObject({
      phase: 'live',
      refused: { operation: 'delete' },
      pending: [{ state: 'rejected' }],
    });
    expect(host.sent).toEqual([]);
  });
});

test('a deletion takes its unsent prompts and their files with it, also when its reply is lost', async () => {
  const { browser, host, session } = await capable();
  host.goOffline();
  await browser.outcome(session.send(withFile()));
  await browser.outcome(session.delete());
  host.hold('delete').fail('timeout');
  host.hold('delete').fail('gone');
  await browser.reconnect();
  expect(done(host)).toEqual(['delete', 'delete']);
  expect(new Set(await keys(browser))).toEqual(new Set(['epoch', 'format', 'receipt', 'supports']));
});

test('an operation of a later release is left alone, and holds the prompts behind it', async () => {
  const { browser, host } = await capable();
  browser.quit();
  const later = { id: 'x', kind: 'fork', sessionId: 's', order: 1, state: 'waiting' };
  await browser.tamper('outbox', [['operation:x', later]]);
  await browser.outcome((await browser.tab()).session('s').send('behind'), 1000);
  expect([host.sent, (await browser.records('outbox')).get('operation:x')]).toEqual([[], later]);
});

describe('a file', () => {
  test('travels in no patch, shows its progress, and can be read offline once it is sent', async () => {
    const { browser, host, session } = await capable();
    const upload = host.hold('upload');
    const { id } = await browser.outcome(session.send(withFile('<b>名前.png')));
    const [{ parts, uploaded }] = session.now.pending;
    expect([parts[1], uploaded]).toEqual([
      { type: 'file', id: parts[1].id, name: '<b>名前.png', mediaType: 'image/png', size: 5 },
      { bytes: 1, total: 5 },
    ]);
    upload.release();
    await browser.wait();
    const [{ prompt, files }] = host.callsTo('send');
    expect([prompt.parts[1].ref, await files.get(parts[1].id).text()]).toEqual([
      'ref of <b>名前.png',
      'bytes',
    ]);
    host.echo(id, 1);
    await browser.wait(1000);
    expect(await keys(browser)).not.toContain('file');
    const offline = (await browser.restartOffline()).session('s');
    expect(await (await browser.outcome(offline.file(parts[1]))).text()).toBe('bytes');
  });

  test('of a row is fetched once, and goes with its session', async () => {
    const { browser, host, session } = await capable();
    const part = { type: 'file', ref: 'x', size: 10 };
    for (const _ of [1, 2])
      expect(await (await browser.outcome(session.file(part))).text()).toBe('bytes of x');
    expect(host.callsTo('download')).toHaveLength(1);
    host.emitList({ type: 'deleted', id: 's' });
    host.goOffline();
    expect(await browser.outcome(session.file(part), 100)).toBe('offline');
  });

  test('has its type only if that cannot run as the page, wherever it comes from', async () => {
    const { browser, host, session } = await capable();
    const typeOf = async (part) => (await browser.outcome(session.file(part))).type;
    const ofRow = (mediaType) => typeOf({ type: 'file', ref: mediaType, mediaType });
    const inert = 'application/octet-stream';
    expect([await ofRow('image/png'), await ofRow('image/svg+xml')]).toEqual(['image/png', inert]);
    host.goOffline();
    const data = new Blob(['<script></script>'], { type: 'text/html' });
    await browser.outcome(session.send([{ type: 'file', name: 'page.html', data }]));
    expect(await typeOf(session.now.pending[0].parts[0])).toBe(inert);
  });

  test('is uploaded again after a cut, kept through an edit, and stops when its prompt is discarded', async () => {
    const { browser, host, session } = await capable();
    host.hold('upload');
    host.hold('upload');
    host.hold('upload');
    const { id } = await browser.outcome(session.send(withFile()));
    host.goOffline();
    await browser.reconnect();
    const edit = [{ type: 'text', text: 'edited' }, session.now.pending[0].parts[1]];
    await browser.outcome(session.retry(id, { edit }), 100);
    await browser.outcome(session.discard(session.now.pending[0].id));
    const uploads = host.callsTo('upload');
    expect([uploads.map(({ signal }) => signal.aborted), await uploads[2].data.text()]).toEqual([
      [true, true, true],
      'bytes',
    ]);
    await browser.outcome(session.send('next'));
    expect([host.sent, await keys(browser)]).toEqual([
      ['next'],
      expect.not.arrayContaining(['file']),
    ]);
  });

  test('past a limit or the quota is refused at once, and nothing is queued', async () => {
    const { browser, tab, session } = await capable();
    const send = (prompt) => browser.outcome(session.send(prompt));
    expect(await send(withFile('big', new Blob([new Uint8Array(LIMITS.fileBytes + 1)])))).toBe(
      'limit',
    );
    expect(await send(Array(21).fill(withFile()[1]))).toBe('limit');
    expect(await send(withFile('text', 'not a Blob'))).toBe('invalid');
    browser.diskFault = (database) =>
      database === 'outbox' && new DOMException('', 'QuotaExceededError');
    expect(await send(withFile())).toBe('storage');
    expect(tab.status.getSnapshot()).toMatchObject({ unsent: 0, storage: 'disk' });
  });
});

test('a queued prompt is withdrawn, or it is said to be too late', async () => {
  const { browser, host, session } = await capable((puppet) => (puppet.delivery = 'queued'));
  const [first, second] = await browser.outcome(
    Promise.all([session.send('one'), session.send('two')]),
  );
  host.found.set(second.id, 'queued');
  expect(await browser.outcome(session.discard(first.id))).toBe('not-pending');
  await browser.outcome(session.discard(second.id));
  expect(session.now.pending).toMatchObject([{ id: first.id }]);
});

test('a refused replacement keeps its text and its aim, until the user gives another', async () => {
  const { browser, host, session } = await capable((puppet) =>
    puppet.store([row(1, { role: 'user' }), row(2)]),
  );
  expect(await browser.outcome(session.send('x', { replaces: 'r2' }))).toBe('invalid');
  host.hold('send').fail('rejected');
  const { id } = await browser.outcome(session.send('again', { replaces: 'r1' }));
  host.upsert(row(3));
  await browser.wait();
  expect(session.now.pending).toMatchObject([{ state: 'rejected', replaces: { rowId: 'r1' } }]);
  for (const how of [{}, { edit: 'edited' }, { replaces: 'r1' }, { replaces: null }]) {
    host.hold('send').fail('rejected');
    await browser.outcome(session.retry(session.now.pending[0].id, how));
  }
  const aims = host.callsTo('send').map(({ prompt }) => prompt.replaces?.seen);
  expect(aims).toEqual([...[2, 2, 2, 3].map((number) => row(number).key), undefined]);
  expect(host.callsTo('send')[1].prompt.id).toBe(id);
});

test('a prompt whose file has to be fetched is not overtaken', async () => {
  const { browser, host, session } = await opened(undefined, options);
  await browser.outcome(
    Promise.all([
      session.send([
        { type: 'text', text: 'one' },
        { type: 'file', name: 'a', ref: 'x' },
      ]),
      session.send('two'),
    ]),
    500,
  );
  expect(host.sent).toEqual(['one', 'two']);
});

test('a prompt with a file is not overtaken while the outbox is being read', async () => {
  const { browser, host, session } = await opened(undefined, options);
  await browser.wait(1000);
  host.goOffline();
  let open;
  const slow = new Promise((resolve) => (open = resolve));
  browser.diskFault = (database) => database === 'outbox' && slow;
  browser.killWorker();
  await browser.wait(300);
  const both = Promise.all([
    session.send([{ type: 'text', text: 'one' }, withFile()[1]]),
    session.send('two'),
  ]);
  await browser.wait(100);
  open();
  await browser.outcome(both, 500);
  await browser.reconnect();
  expect(host.sent).toEqual(['one', 'two']);
});

test('keeping a session whose creation was refused fails', async () => {
  const { browser, host, tab } = await opened(undefined, options);
  host.goOffline();
  const id = await browser.outcome(tab.create({ title: 'x'.repeat(1001) }));
  await browser.outcome(tab.session(id).send('one'));
  await browser.reconnect();
  expect(await browser.outcome(tab.session(id).keepOffline(), 70_000)).toBe('rejected');
});

test('signing out does not drop a waiting deletion unasked', async () => {
  const { browser, host, tab, session } = await opened(undefined, options);
  host.goOffline();
  await browser.outcome(session.delete());
  expect(await browser.outcome(tab.signOut(), 500)).toBe('unsent-prompts');
});

test('a prompt whose session is deleted during its upload stays rejected, as it never left', async () => {
  const { browser, host, session } = await capable();
  const upload = host.hold('upload');
  await browser.outcome(session.send(withFile()), 200);
  host.emitList({ type: 'deleted', id: 's' });
  await browser.wait(100);
  upload.fail('gone');
  await browser.wait(500);
  expect([session.now.pending.map(({ state }) => state), host.sent]).toEqual([['rejected'], []]);
});

test('a send that waits behind another’s file can be aborted', async () => {
  const { browser, host, session } = await capable();
  host.hold('download');
  session
    .send([{ type: 'file', name: 'photo.png', mediaType: 'image/png', ref: 'photo' }])
    .catch(() => {});
  const stop = new AbortController();
  const second = session.send('two', { signal: stop.signal });
  await browser.wait(100);
  stop.abort();
  expect(await browser.outcome(second, 1000)).toBe('aborted');
});

test('a rename is repeated under one id, and a deletion says what the user knew', async () => {
  const { browser, host, tab, session } = await capable((puppet) => {
    puppet.summaries = [summary('s', { updatedAt: 7 })];
    puppet.store([row(1, { role: 'user', promptId: 'mine' })]);
  });
  host.hold('rename').fail('timeout');
  await browser.outcome(session.rename('New'), 3000);
  const [first, second] = host.callsTo('rename').map(({ operationId }) => operationId);
  expect([typeof first, second]).toEqual(['string', first]);

  host.goOffline();
  await browser.outcome(session.delete());
  host.update('s', { updatedAt: 9 });
  host.hold('delete').fail('rejected');
  await browser.reconnect();
  expect(host.callsTo('delete')[0].known).toEqual({ updatedAt: 7, promptIds: ['mine'] });
  expect(tab.listRow().refused).toMatchObject({
    operation: 'delete',
    error: { message: 'The Host says rejected.' },
  });
  expect(session.now.rows).toHaveLength(1);
});

test('a file is sent, and kept, where IndexedDB refuses Blobs', async () => {
  const { browser, host, session } = await capable();
  const put = Reflect.get(IDBObjectStore.prototype, 'put');
  const refusing = vi
    .spyOn(IDBObjectStore.prototype, 'put')
    .mockImplementation(function (value, key) {
      if (value instanceof Blob)
        throw new DOMException('Error preparing Blob/File data', 'UnknownError');
      return put.call(this, value, key);
    });
  onTestFinished(() => refusing.mockRestore());
  const parts = [{ type: 'file', name: 'a.txt', data: new Blob(['bytes']) }];
  const { id } = await browser.outcome(session.send(parts), 100);
  const [part] = session.now.pending[0].parts;
  expect(await host.callsTo('upload')[0].data.text()).toBe('bytes');
  host.echo(id, 1);
  await browser.wait(1000);
  const tab = await browser.restartOffline();
  expect(await (await browser.outcome(tab.session('s').file(part))).text()).toBe('bytes');
});

test('an edit from a window far back aims at the newest row that was known on leaving the end', async () => {
  const { browser, host, session } = await capable((puppet) =>
    puppet.store(rows(1, 500, { role: 'user' })),
  );
  await browser.outcome(session.jumpTo(row(4).key));
  host.upsert(row(501));
  await browser.wait();
  await browser.outcome(session.send('again', { replaces: 'r4' }));
  expect(host.callsTo('send')[0].prompt.replaces).toEqual({ rowId: 'r4', seen: row(500).key });
});
