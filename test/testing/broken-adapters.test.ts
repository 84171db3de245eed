import { conformance } from 'throughline/testing';
import { expect, test } from 'vitest';
import { ThroughlineError } from '../../src/shared/errors.ts';
import { sharingDriver } from '../route/sharing-driver.ts';
import { operationsDriver } from './operations-driver.ts';
import { fullDriver } from './optional-parts.ts';

/** Replaces methods of every connection. `change` is given the sound one. */
const methods = (change) => (adapter) => ({
  ...adapter,
  async connect(listener, signal) {
    const host = await adapter.connect(listener, signal);
    return { ...host, ...change(host) };
  },
});
const events = (relay) =>
  methods((host) => ({
    follow: (session, listener, signal) => host.follow(session, (e) => relay(e, listener), signal),
  }));
const pages = (change) =>
  methods((host) => ({ page: async (...args) => change(await host.page(...args)) }));
const pagedRows = (change) => pages((page) => ({ ...page, rows: page.rows.map(change) }));
const liveRows = (change) => events((e, emit) => emit(e.row ? { ...e, row: change(e.row) } : e));
const allRows = (change) => (adapter) => pagedRows(change)(liveRows(change)(adapter));
const without = (type) => events((event, emit) => event.type !== type && emit(event));
const listening = (change) => (adapter) => ({
  ...adapter,
  connect: (listener, signal) => adapter.connect({ ...listener, ...change(listener) }, signal),
});
const answers = (name, change) =>
  methods((host) => ({ [name]: async (...args) => change(await host[name](...args)) }));
/** Every connection's `name` goes to the Host of the newest one, as a call over HTTP would. */
function wandering(name) {
  let newest;
  return methods((host) => {
    newest = host;
    return { [name]: (...args) => newest[name](...args) };
  });
}
const never = () => new AbortController().signal;
const withText = (row, text) => ({ ...row, parts: [{ type: 'text', text }] });

// The flaw, part of the name of the case that must catch it, and what that case must say.
const FLAWS = [
  [
    'descending pages',
    'paging reaches',
    /must ascend/,
    pages((page) => ({ ...page, rows: page.rows.toReversed() })),
  ],
  [
    'a row left out of each page',
    'paging reaches',
    /live rows equal paged rows/,
    pages((page) => ({ ...page, rows: page.rows.slice(1) })),
  ],
  [
    'the role "assistant"',
    'paging reaches',
    /not "assistant"/,
    allRows((row) => (row.role === 'agent' ? { ...row, role: 'assistant' } : row)),
  ],
  [
    'no older cursor',
    'paging reaches',
    /live rows equal paged rows/,
    pages(({ rows }) => ({ rows })),
  ],
  [
    'overlapping pages',
    'paging reaches',
    /wholly below/,
    pages((page) => (page.older ? { ...page, older: `${page.older}+` } : page)),
  ],
  [
    'unpadded keys',
    'paging reaches',
    /must ascend/,
    allRows((row) => ({ ...row, key: String(Number(row.key)) })),
  ],
  [
    'keys that differ in pages',
    'each prompt',
    /key of row .* changed/,
    pagedRows((row) => ({ ...row, key: `k${row.key}` })),
  ],
  [
    'ids that differ in pages',
    'each prompt',
    /share the key/,
    pagedRows((row) => ({ ...row, id: `p${row.id}` })),
  ],
  [
    'falling versions',
    'only grows',
    /went back/,
    liveRows((row) => ({ ...row, version: -row.version })),
  ],
  [
    'pages that wipe streamed text',
    'only grows',
    /shrank/,
    pagedRows((row) => (row.streaming ? withText(row, '') : row)),
  ],
  [
    'no prompt id',
    'each prompt',
    /before its row/,
    allRows((row) => ({ ...row, promptId: undefined })),
  ],
  [
    'changed line ends',
    'any script',
    /its id and its text/,
    allRows((row) => withText(row, row.parts[0].text.replaceAll('\r', ''))),
  ],
  [
    'a Date in a row',
    'each prompt',
    /plain JSON/,
    allRows((row) => ({ ...row, data: new Date(0) })),
  ],
  [
    'a row changed after delivery',
    'each prompt',
    /after handing it over/,
    liveRows((row) => (queueMicrotask(() => (row.data = 1)), row)),
  ],
  [
    'stored before its row',
    'each prompt',
    /before its row/,
    events((event, emit) => {
      const promptId = event.row?.promptId;
      if (promptId) emit({ type: 'delivery', promptId, delivery: 'stored' });
      emit(event);
    }),
  ],
  [
    'provisional rows that are never stored',
    'each prompt',
    /reported stored/,
    (adapter) => ({ ...without('delivery')(adapter), provisionalRows: true }),
  ],
  [
    'events after a break',
    'each prompt',
    /after the break/,
    events((event, emit) => [{ type: 'break' }, event].forEach(emit)),
  ],
  [
    'a false claim to deduplicate',
    'sent again',
    /one row/,
    methods((host) => {
      const sent = new Set();
      return {
        send(session, prompt, route) {
          const id = sent.has(prompt.id) ? crypto.randomUUID() : prompt.id;
          sent.add(id);
          return host.send(session, { ...prompt, id }, route);
        },
      };
    }),
  ],
  [
    'a lookup that finds anything',
    'a lookup',
    /never sent/,
    methods(() => ({ lookup: async () => 'stored' })),
  ],
  [
    'a lookup of one page only',
    'a lookup',
    /more than a page back/,
    methods((host) => ({
      async lookup(session, { id }) {
        const { rows } = await host.page(session, { limit: 100 });
        return rows.some((row) => row.promptId === id) ? 'stored' : undefined;
      },
    })),
  ],
  ['an undeclared capability', 'declares', /must match/, methods(() => ({ lookup: undefined }))],
  ['a stop that does nothing', 'stop ends', /idle/, methods(() => ({ stop: async () => {} }))],
  [
    'second answers that succeed',
    'a permission',
    /not-pending/,
    methods((host) => ({ answer: (...args) => host.answer(...args).catch(() => {}) })),
  ],
  [
    'no list of waiting requests',
    'a question',
    /later follower has the request/,
    methods(() => ({ requests: async () => [] })),
  ],
  [
    'a request about no tool',
    'a permission',
    /`toolId`/,
    events((e, emit) => emit(e.request ? { ...e, request: { ...e.request, toolId: 'none' } } : e)),
  ],
  ['requests that never close', 'stop withdraws', /request closes/, without('request-closed')],
  ['no word of a deletion', 'a deleted session', /told that it is gone/, without('gone')],
  [
    'an unknown session that can be followed',
    'an unknown session',
    /"gone"/,
    methods((host) => ({ follow: (...args) => host.follow(...args).catch(() => {}) })),
  ],
  [
    'the wrong code for a refused cursor',
    'refuses',
    /bad-cursor/,
    methods((host) => ({
      async page(session, request) {
        if (request.cursor) throw new ThroughlineError('host-error', 'No such row');
        return host.page(session, request);
      },
    })),
  ],
  [
    'no unfollowing',
    'an unfollowed',
    /after unfollowing/,
    methods((host) => ({ follow: (session, listener) => host.follow(session, listener, never()) })),
  ],
  [
    'no closing',
    'an aborted connection',
    /after the connection was aborted/,
    (adapter) => ({ ...adapter, connect: (listener) => adapter.connect(listener, never()) }),
  ],
  ['no list events', 'list events', /adds the session/, listening(() => ({ list() {} }))],
  [
    'no word of a cut',
    'a cut connection',
    /`closed` is called/,
    listening(() => ({ closed() {} })),
  ],
  [
    'chosen ids that are ignored',
    'a chosen id',
    /the chosen id/,
    methods((host) => ({ create: () => host.create({}) })),
  ],
  [
    'an identity for each connection',
    'the identity is',
    /keep one identity/,
    methods(() => ({ identity: crypto.randomUUID() })),
  ],
  [
    'one identity for all',
    'another Host',
    /share an identity/,
    methods(() => ({ identity: 'all' })),
  ],
  ['a send that reaches another Host', 'another Host', /`send` must/, wandering('send')],
  ['a page that another Host calls gone', 'another Host', /`page` must/, wandering('page')],
  ['a list from another Host', 'another Host', /`list` must/, wandering('list')],
  ['a session created on another Host', 'another Host', /changed the other/, wandering('create')],
  [
    'a page at a key that lacks the key’s row',
    'at a key',
    /rows next to the key/,
    methods((host) => ({
      pageAt: (session, request) => host.pageAt(session, { ...request, key: `${request.key}\0` }),
    })),
  ],
  [
    'a page at a key that claims the head',
    'at a key',
    /on which sides/,
    answers('pageAt', (page) => ({ ...page, hasNewer: false })),
  ],
  [
    'an empty page at a key',
    'at a key',
    /gave no row/,
    answers('pageAt', (page) => ({ ...page, rows: [] })),
  ],
  [
    'changes that overlook an edit',
    'changes vouch',
    /below `changedFrom` has changed/,
    methods((host) => ({
      async changes(session, request) {
        const changes = await host.changes(session, request);
        const isNew = ({ key }) => !(Number(key) <= Number(request.since));
        const { rows } = await host.changes(session, { ...request, limit: 1000 });
        if (!rows[0] || isNew(rows[0])) return changes;
        return { ...changes, changedFrom: rows.find(isNew).key };
      },
    })),
  ],
  [
    'changes that hide what they left out',
    'changes vouch',
    /`partial`/,
    answers('changes', (changes) => ({ ...changes, partial: false })),
  ],
  [
    'changes that never vouch',
    'changes vouch',
    /no rows when nothing/,
    methods((host) => ({ changes: (session, { limit }) => host.changes(session, { limit }) })),
  ],
  [
    'a token that is ahead of its events',
    'changes vouch',
    /below `changedFrom` has changed/,
    events((event, emit) => [event, { type: 'token', token: '999999' }].forEach(emit)),
  ],
  [
    'a stop that hits any turn',
    'a late stop',
    /the turn goes on/,
    methods((host) => ({ stop: (session) => host.stop(session) })),
  ],
  [
    'a stop that is always late',
    'a late stop',
    /in time ends the turn/,
    methods((host) => ({ stop: (session) => host.stop(session, '') })),
  ],
];

const sends = (change) =>
  methods((host) => ({ send: (session, prompt) => host.send(session, change(prompt)) }));

const OPERATION_FLAWS = [
  [
    'a rename that does nothing',
    'a new title',
    /has the title/,
    methods(() => ({ rename: async () => {} })),
  ],
  [
    'a title that only events have',
    'a new title',
    /list must have/,
    answers('list', (all) => all.map((each) => ({ ...each, title: 'Old' }))),
  ],
  [
    'a deletion that does nothing',
    'deleting takes',
    /told that it is gone/,
    methods(() => ({ delete: async () => {} })),
  ],
  [
    'a deletion that takes every session',
    'deleting takes',
    /deleted too/,
    methods((host) => ({ delete: async () => Promise.all((await host.list()).map(host.delete)) })),
  ],
  [
    'a withdrawal that always succeeds',
    'a withdrawn',
    /Only a prompt that waits/,
    answers('withdraw', () => true),
  ],
  [
    'a withdrawal that leaves the prompt',
    'a withdrawn',
    /withdrawn prompt ran/,
    methods(() => ({ withdraw: async (_, { parts }) => parts[0].text !== 'endless' })),
  ],
  [
    'a file that is dropped',
    'a file comes',
    /no file part/,
    sends((prompt) => ({ ...prompt, parts: prompt.parts.slice(0, 1) })),
  ],
  [
    'a file read as text',
    'a file comes',
    /bytes have changed/,
    answers('download', async (blob) => new Blob([await blob.text()])),
  ],
  [
    'a replacement that ignores what was seen',
    'replaces an',
    /"rejected"/,
    sends(({ replaces, ...prompt }) => ({
      ...prompt,
      replaces: replaces && { ...replaces, seen: '~' },
    })),
  ],
  [
    'replaced rows that stay on screen',
    'replaces an',
    /live rows equal paged rows/,
    without('remove'),
  ],
];

const marks = (change) =>
  answers('list', (all) => all.map((each) => ({ ...each, ...change(each) })));
const hits = (change) => answers('search', (found) => ({ ...found, hits: change(found.hits) }));

const LATER_FLAWS = [
  [
    'a message without its metadata',
    'a UI message',
    /has changed/,
    sends(({ id, parts }) => ({ id, parts })),
  ],
  ['a transient value that is dropped', 'a transient', /value is told/, without('transient')],
  [
    'an `identify` that remembers',
    'another Host',
    /who answers now/,
    methods((host) => ({ identify: async () => host.identity })),
  ],
  [
    'a list with no `repliedAt`',
    'a read mark',
    /needs `repliedAt`/,
    marks(() => ({ repliedAt: undefined })),
  ],
  [
    'a mark that covers every reply',
    'a read mark',
    /went back|counts as read/,
    marks((each) => ({ readUpTo: each.repliedAt })),
  ],
  ['hits in the wrong order', 'a search', /newest first/, hits((all) => all.toReversed())],
  [
    'hits under other keys',
    'a search',
    /name their rows/,
    hits((all) => all.map((hit) => ({ ...hit, key: '0' }))),
  ],
];

function run(namePart, damage, overrides = {}, driver = fullDriver()) {
  const adapter = () => damage(driver.adapter());
  const cases = conformance({ ...driver, adapter, ...overrides });
  return cases.find(({ name }) => name.includes(namePart)).run();
}

// Some flaws show only as a wait in vain, so they wait side by side.
for (const [flaw, namePart, message, damage] of FLAWS) {
  test.concurrent(`the suite catches ${String(flaw)}`, async () => {
    await expect(run(namePart, damage, { timeoutMs: 4000 })).rejects.toThrow(message);
  });
}

for (const [flaw, namePart, message, damage] of OPERATION_FLAWS) {
  test.concurrent(`the suite catches ${String(flaw)}`, async () => {
    const running = run(namePart, damage, { timeoutMs: 4000 }, operationsDriver());
    await expect(running).rejects.toThrow(message);
  });
}

for (const [flaw, namePart, message, damage] of LATER_FLAWS) {
  test.concurrent(`the suite catches ${String(flaw)}`, async () => {
    const running = run(namePart, damage, { timeoutMs: 4000 }, sharingDriver());
    await expect(running).rejects.toThrow(message);
  });
}

test.for(['a UI message', 'a transient', 'a read mark', 'a search'])(
  'without a flaw, "%s" passes',
  async (namePart) => {
    await expect(run(namePart, (adapter) => adapter, {}, sharingDriver())).resolves.toBeUndefined();
  },
);

test('a break in every turn is no flaw', async () => {
  const breaking = events((event, emit) => emit(event.row?.promptId ? { type: 'break' } : event));
  await expect(run('each prompt', breaking)).resolves.toBeUndefined();
});

test('cases that need what a driver does not declare are left out', () => {
  const bare = { prompts: { stream: 'stream', endless: 'endless' } };
  const names = conformance(bare).map(({ name }) => name);
  expect(names.length).toBeGreaterThan(10);
  expect(names.join('\n')).not.toMatch(
    /lookup|sent again|chosen id|deleted|request|crash|cut|identity|at a key|vouch|late stop|title|deleting|withdrawn|file|replaces|UI message|transient|read mark|search/,
  );
});
