import fc from 'fast-check';
import { describe, expect, test, vi } from 'vitest';
import { PAGE_ROWS } from '../../src/shared/limits.ts';
import { fateOf } from '../../src/worker/hosts/deepseek/fate.ts';
import { foldAll } from '../../src/worker/hosts/deepseek/fold.ts';
import { LogReader } from '../../src/worker/hosts/deepseek/log-reader.ts';

const text = (words) => ({ type: 'text', text: words });
const message = (rpcId) => ({ content: [text(rpcId)], source: { kind: 'user', rpcId } });
const user = (rpcId) => ['user/message', message(rpcId)];
const chunk = (words, type = 'text-delta', index = 0) => [
  'assistant/chunk',
  { chunk: { type, index, text: words } },
];
const reply = (...content) => ['assistant/message', { message: { content } }];
const call = (callId) => [
  'tool/call',
  { callId, name: 'bash', arguments: '{"description":"Look"}' },
];
const result = (toolCallId, isError) => [
  'tool/result',
  { message: { content: [{ toolCallId, content: [text('out')], isError }] } },
];
const turnEnd = (kind = 'completed') => ['turn/end', { reason: { kind } }];
const splice = (start, removedCount, ids = [], outcome, target = 'next-turn') => [
  'agent/inbox/spliced',
  { target, start, removedCount, inserted: ids.map(message), outcome },
];
const [STEP, END] = [['step/start'], ['step/end']];

const log = (...entries) =>
  entries.map(([type, data, rest], seq) => ({ seq, time: 1000 + seq, type, data, ...rest }));
const partsOf = (...entries) => foldAll(log(...entries), false, false).map((row) => row.parts);

/** Serves `events` in pages of `size` events, which is harsher than the Host's cut at messages. */
function serve(events, size = Infinity) {
  const emitted = [];
  const rpc = {
    flush: vi.fn(async () => true),
    async call(_, { beforeSeq = events.length }) {
      const first = Math.max(0, beforeSeq - size);
      return {
        events: events.slice(first, beforeSeq).map((event) => ({ event })),
        hasMore: first > 0,
      };
    },
  };
  return { rpc, emitted, follower: new LogReader(rpc, 's', (event) => emitted.push(event)) };
}

describe('the fold', () => {
  test('makes one row of a reply’s chunks, which keeps its id when it is finished', () => {
    const events = log(
      STEP,
      chunk('Hm', 'reasoning-delta'),
      chunk('a', 'text-delta', 1),
      chunk('b', 'text-delta', 1),
      reply(text('ab')),
    );
    const [streaming] = foldAll(events.slice(0, -1), false, false);
    expect(streaming).toMatchObject({
      streaming: true,
      parts: [{ type: 'reasoning', text: 'Hm' }, text('ab')],
    });
    expect(foldAll(events, false, false)).toEqual([
      { ...streaming, streaming: undefined, parts: [text('ab')] },
    ]);
  });

  test('does not join a failed model call’s text to that of the next try', () => {
    expect(partsOf(STEP, chunk('Hel'), ['llm/retry'], chunk('Hello'))).toMatchObject([
      [text('Hel')],
      [{ type: 'notice' }],
      [text('Hello')],
    ]);
  });

  test('pairs results with their calls, and names a call that never started', () => {
    const asked = { type: 'tool-call', id: 'c', name: 'read', arguments: '{' };
    const steps = [
      reply(asked),
      call('a'),
      call('b'),
      result('b', true),
      result('a'),
      result('c', true),
    ];
    expect(partsOf(STEP, ...steps).flat()).toMatchObject([
      { name: 'bash', title: 'Look', state: 'done', output: 'out' },
      { name: 'bash', state: 'failed' },
      { name: 'read', state: 'failed', input: '{' },
    ]);
  });

  test('leaves out what only the model is meant to see', () => {
    const context = { content: [text('Rules')], source: { kind: 'plugin' } };
    const rewritten = [...user('Summary'), { surfaceOp: { op: 'replace', start: 0, end: 1 } }];
    const optional = ['plugin/note', {}, { ignorable: true }];
    expect(partsOf(['user/message', context], rewritten, optional, ['request/header'])).toEqual([]);
  });

  test('shows a placeholder for what it does not know, or cannot read', () => {
    const odd = [
      ['hologram/shown'],
      ['user/message', 7],
      reply({ type: 'image' }, { type: 'text' }),
    ];
    expect(
      partsOf(...odd)
        .flat()
        .map(({ reason }) => reason),
    ).toEqual(['unknown', 'malformed', 'unknown', 'malformed']);
  });

  test('gives another id to the event that closes a crashed turn under a lost number and time', () => {
    const [lost, closer] = [call('a'), result('a')].map((e) => foldAll(log(e), false, false)[0]);
    expect(closer.id).not.toBe(lost.id);
  });
});

describe('a follower', () => {
  const step = fc.constantFrom(
    [STEP, user('p'), chunk('a'), chunk('b'), reply(text('ab')), END, turnEnd()],
    [STEP, chunk('a'), reply(text('a')), call('x'), call('y'), result('y'), result('x'), END],
    [STEP, chunk('cut'), END, turnEnd('interrupted')],
    [STEP, call('x'), END],
    [STEP, END, ['session/title']],
  );

  test('serves what it read at its start as the first page, with the events since', async () => {
    const [first, ...later] = log(STEP, user('p'));
    const { follower } = serve([first]);
    await follower.start(false);
    follower.take(later);
    expect((await follower.page({ limit: PAGE_ROWS })).rows).toMatchObject([{ promptId: 'p' }]);
  });

  test('builds the same rows from pages cut anywhere, and live from wherever it joins', async () => {
    const cases = [fc.array(step, { minLength: 1 }), fc.integer({ min: 1, max: 12 }), fc.nat()];
    const property = fc.asyncProperty(...cases, async (steps, size, joinAt) => {
      const events = log(...steps.flat());
      const whole = foldAll(events, false, false);
      const soFar = events.slice(0, joinAt % events.length);
      const joined = foldAll(soFar, false, false);
      const { follower, emitted } = serve(soFar, size);
      await follower.start(false);
      for (const event of events.slice(soFar.length)) follower.take([(soFar[event.seq] = event)]);
      const live = new Map([...joined, ...emitted.map(({ row }) => row)].map((r) => [r.id, r]));
      expect([...live.values()]).toEqual(whole);

      const paged = [];
      let cursor;
      do {
        const page = await follower.page({ cursor, limit: 1 });
        if (page.older) expect(page.rows).not.toEqual([]);
        paged.unshift(...page.rows);
        cursor = page.older;
      } while (cursor);
      expect(paged).toEqual(whole);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test('keeps the place of an entry that has no sequence number', async () => {
    const events = log(user('a'), user('b'), user('c'));
    const { follower } = serve(events.with(1, 'rubbish'));
    await follower.start(false);
    const { rows } = await follower.page({ limit: 10 });
    expect(rows.map((row) => row.parts[0].type)).toEqual(['text', 'placeholder', 'text']);
  });

  test('breaks when the history no longer has what it saw', async () => {
    const events = log(STEP, user('a'));
    const { follower, emitted } = serve(events);
    await follower.start(false);
    events[1] = { ...events[1], time: 5000 };
    await follower.page({ limit: 10 });
    expect(emitted).toEqual([{ type: 'break' }]);
  });

  test('breaks when the history cannot fill a gap', async () => {
    const { follower, emitted } = serve(log(STEP));
    await follower.start(false);
    follower.take([log(STEP, user('a'), user('b'))[2]]);
    await vi.waitFor(() => expect(emitted).toEqual([{ type: 'break' }]));
  });

  test('calls a prompt stored only once the model answers, not at its row', async () => {
    const { follower, emitted } = serve([]);
    await follower.start(false);
    follower.deliveries.watch('p', 0);
    const events = log(STEP, user('p'), chunk(undefined, 'block-start'));
    follower.take(events.slice(0, 2));
    expect(emitted.map(({ type }) => type)).toEqual(['upsert']);
    follower.take(events);
    expect(emitted.at(-1)).toEqual({ type: 'delivery', promptId: 'p', delivery: 'stored' });
  });

  test.each([
    ['stored', 'the Host wrote it', () => true],
    ['accepted', 'the Host could not write it', () => false],
    [undefined, 'the Host crashed first', (events) => Boolean(events.pop())],
  ])('finds an unanswered prompt %s when %s', async (expected, _, flush) => {
    const events = log(STEP, user('p'));
    const { follower, rpc } = serve(events);
    rpc.flush.mockImplementation(async () => flush(events));
    await follower.start(false);
    expect(await follower.deliveries.lookup('p', 0)).toBe(expected);
  });
});

test.each([
  [undefined, 'never arrived', [splice(0, 0, ['q'])]],
  ['queued', 'is behind one that was claimed', [splice(1, 0, ['p']), splice(0, 1)]],
  ['claimed', 'came to the front', [splice(1, 0, ['p']), splice(0, 1), splice(0, 1)]],
  ['lost', 'was claimed by a turn that crashed', [splice(0, 0, ['p']), splice(0, 1), turnEnd()]],
  ['lost', 'was canceled', [splice(0, 0, ['p']), splice(0, 1, [], 'canceled')]],
  ['queued', 'was edited', [splice(0, 0, ['p']), splice(0, 1, ['p'], 'canceled')]],
  [
    'queued',
    'is in the other queue',
    [splice(0, 0, ['p']), splice(0, 1, [], undefined, 'next-step')],
  ],
  [
    'queued',
    'lost only its copy',
    [splice(0, 0, ['p']), splice(1, 0, ['p']), splice(1, 1, [], 'canceled')],
  ],
  ['shown', 'has a row after an earlier reply', [chunk('a'), user('p')]],
  ['stored', 'was answered', [user('p'), chunk('a')]],
])('a prompt is %s when it %s', (fate, _, entries) => {
  expect(fateOf('p', log(...entries))).toBe(fate);
});
