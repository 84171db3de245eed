import { setImmediate as settle } from 'node:timers/promises';
import fc from 'fast-check';
import { opencode } from 'throughline/hosts/opencode';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { PAGE_ROWS } from '../../src/shared/limits.ts';
import { messageIdOf, promptIdOf, timeOf } from '../../src/worker/hosts/opencode/ids.ts';
import { connect, textOf, toolOf, watch } from './opencode-client.ts';
import { fakeOpenCode, SESSION } from './opencode-fake.ts';

const url = 'http://127.0.0.1:1';
const PAGE = `/session/${SESSION}/message`;
const openText = { type: 'text', text: '', time: { start: 1 } };
const closedText = (text) => ({ type: 'text', text, time: { start: 1, end: 2 } });
const tool = (status) => ({ type: 'tool', tool: 'bash', state: { status } });
const entry = (id, created, parts = [{ id: 'prt_1', type: 'text', text: id }], role = 'user') => ({
  info: { id, role, time: { created } },
  parts,
});

async function open(adapter = opencode({ url })) {
  const client = await connect(adapter);
  return { client, view: await watch(client.host, SESSION).follow() };
}

describe('replies against events', () => {
  test('in any order, and across follows, nothing goes back and the end is whole', async () => {
    const move = fc.constantFrom(
      'host',
      'host',
      'event',
      'event',
      'reply',
      'late',
      'read',
      'follow',
    );
    const property = fc.asyncProperty(
      fc.array(move, { minLength: 30, maxLength: 70 }),
      async (moves) => {
        const fake = fakeOpenCode();
        const client = await connect(opencode({ url }));
        const seen = { text: '', tool: -1, over: false };
        const faults = [];
        const view = watch(client.host, SESSION, (rows) => {
          const row = rows.find(({ role }) => role === 'agent');
          const now = {
            text: row ? textOf(row) : '',
            tool: ['pending', 'running', 'done'].indexOf(toolOf(rows)?.state),
            over: !!row && !row.streaming,
          };
          const grew = now.text.startsWith(seen.text) && 'abc'.startsWith(now.text);
          if (!grew || now.tool < seen.tool || now.over < seen.over)
            faults.push([{ ...seen }, now]);
          Object.assign(seen, now);
        });
        await view.follow();
        const turn = [
          () => fake.prompt('msg_1', 'Go'),
          () => fake.message('msg_2', 'assistant'),
          () => fake.part('msg_2', 'prt_1', openText),
          ...['a', 'b', 'c'].map((delta) => () => fake.delta('msg_2', 'prt_1', delta)),
          () => fake.part('msg_2', 'prt_1', closedText('abc')),
          ...['pending', 'running', 'completed'].map(
            (s) => () => fake.part('msg_2', 'prt_2', tool(s)),
          ),
          () => fake.message('msg_2', 'assistant', 1),
        ];
        Object.assign(fake, { events: [], replies: [] });
        const act = {
          host: () => turn.shift()?.(),
          event: () => fake.events.shift()?.(),
          reply: () => fake.replies.shift()?.(),
          late: () => fake.replies.pop()?.(),
          read: () => void view.read().catch(() => {}),
          follow: () => void view.follow(),
        };
        for (const name of moves) await settle(act[name]());
        while (turn.length || fake.events.length || fake.replies.length) {
          for (const name of ['host', 'event', 'reply']) await settle(act[name]());
        }
        client.close();
        expect(faults).toEqual([]);
        expect(seen).toEqual({ text: 'abc', tool: 2, over: true });
      },
    );
    const pageFarAhead = [...Array(11).fill('host'), 'read', 'reply'];
    await fc.assert(property, { seed: 1, numRuns: 300, examples: [[pageFarAhead]] });
  });

  test('a reconnect keeps the text so far, and adds nothing after the gap until it is whole', async () => {
    const fake = fakeOpenCode();
    const adapter = opencode({ url });
    const first = await open(adapter);
    fake.message('msg_1', 'assistant');
    fake.part('msg_1', 'prt_1', openText);
    fake.delta('msg_1', 'prt_1', 'one');
    await expect.poll(first.view.texts).toEqual(['one']);
    first.client.close();

    const { view } = await open(adapter);
    fake.delta('msg_1', 'prt_1', ' three');
    fake.part('msg_1', 'prt_2', tool('pending'));
    await expect.poll(() => toolOf(view.rows)).toBeDefined();
    expect(view.texts()).toEqual(['one']);
    fake.part('msg_1', 'prt_1', closedText('one two three'));
    await expect.poll(view.texts).toEqual(['one two three']);
  });

  test('a session opened in mid-stream shows the text from its start', async () => {
    const fake = fakeOpenCode();
    const { host } = await connect(opencode({ url }));
    fake.message('msg_1', 'assistant');
    fake.part('msg_1', 'prt_1', openText);
    fake.delta('msg_1', 'prt_1', 'one');
    const view = await watch(host, SESSION).follow();
    fake.delta('msg_1', 'prt_1', ' two');
    await expect.poll(view.texts).toEqual(['one two']);
  });

  test('new messages cost no request, and one that is no longer held is read whole', async () => {
    const fake = fakeOpenCode();
    const { view } = await open();
    for (let i = 0; i < 100; i++) fake.prompt(`msg_${i}`, `Prompt ${i}`);
    await expect.poll(() => view.rows).toHaveLength(100);
    fake.part('msg_0', 'prt_z', closedText(', amended'));
    await expect.poll(() => view.texts()[0]).toBe('Prompt 0, amended');
    expect(fake.paths.filter((path) => path.includes('/message/'))).toEqual([`${PAGE}/msg_0`]);
  });

  test('the page that was read with the follow is not used once a row has come', async () => {
    const fake = fakeOpenCode();
    const { host } = await connect(opencode({ url }));
    const events = [];
    await host.follow({ id: SESSION }, (event) => events.push(event), new AbortController().signal);
    fake.prompt('msg_1', 'Since');
    await expect.poll(() => events).not.toEqual([]);
    const { rows } = await host.page({ id: SESSION }, { limit: PAGE_ROWS });
    expect(rows.map(textOf)).toEqual(['Since']);
  });

  test('a prompt has a row only while it has something to show', async () => {
    const fake = fakeOpenCode();
    const { view } = await open();
    fake.message('msg_1', 'user');
    fake.part('msg_1', 'prt_1', { type: 'text', text: 'For the model', synthetic: true });
    fake.part('msg_1', 'prt_2', { type: 'text', text: 'Typed' });
    await expect.poll(view.texts).toEqual(['Typed']);
    expect(view.events).toHaveLength(1);
    fake.removePart('msg_1', 'prt_2');
    await expect.poll(view.texts).toEqual([]);
    fake.part('msg_1', 'prt_3', { type: 'text', text: 'Again' });
    await expect.poll(view.texts).toEqual(['Again']);
  });

  test("a stored row outranks a new worker's copy until its text is whole", async () => {
    const fake = fakeOpenCode();
    const first = await open();
    fake.message('msg_1', 'assistant');
    fake.part('msg_1', 'prt_1', openText);
    fake.delta('msg_1', 'prt_1', 'one');
    await expect.poll(first.view.texts).toEqual(['one']);
    const [stored] = first.view.rows;

    const { view } = await open();
    expect(view.rows[0].version).toBeLessThan(stored.version);
    fake.part('msg_1', 'prt_1', closedText('one'));
    await expect.poll(() => view.rows[0].version).toBeGreaterThan(stored.version);
    fake.message('msg_1', 'assistant', 1);
    await expect.poll(() => view.rows[0].version).toBeUndefined();
  });

  test('a message that cannot be read for its event is a break', async () => {
    const fake = fakeOpenCode({ [`${PAGE}/msg_1`]: () => new Response('', { status: 500 }) });
    fake.prompt('msg_1', 'Old');
    const { view } = await open();
    fake.part('msg_1', 'prt_msg_1', closedText('Edited'));
    await expect.poll(view.texts).toEqual(['Edited']);
    expect(view.events).toEqual([{ type: 'break' }]);
  });

  test('a reply left open by a crash is closed once a later one begins', async () => {
    const fake = fakeOpenCode();
    fake.message('msg_1', 'assistant');
    fake.part('msg_1', 'prt_1', tool('running'));
    const { view } = await open();
    expect(toolOf(view.rows).state).toBe('running');
    fake.message('msg_2', 'assistant');
    await expect.poll(() => view.rows.map((row) => !!row.streaming)).toEqual([false, true]);
    expect(toolOf(view.rows).state).toBe('failed');
  });
});

describe('what cannot be read', () => {
  test('becomes a placeholder in its place', async () => {
    fakeOpenCode({
      [PAGE]: () => [
        entry('first', 1000),
        'nonsense',
        entry('no time', 'yesterday'),
        entry('odd parts', 2000, [
          { id: 'prt_1', type: 'hologram' },
          { id: 'prt_2', type: 'text' },
          7,
        ]),
        entry('odd role', 3000, [], 'narrator'),
        entry('no parts', 4000, null),
        entry('last', 5000),
      ],
    });
    const { view } = await open();
    expect(view.rows.map(({ parts }) => parts.map((part) => part.reason ?? part.text))).toEqual([
      ['first'],
      ['malformed'],
      ['no time'],
      ['unknown', 'malformed', 'malformed'],
      ['unknown'],
      ['malformed'],
      ['last'],
    ]);
  });

  test('in an event costs its session a break, and not the connection', async () => {
    const fake = fakeOpenCode();
    const { client, view } = await open();
    fake.emit('something.new', {});
    fake.emit('message.part.updated', { part: 7 });
    fake.prompt('msg_1', 'After');
    await expect.poll(view.texts).toEqual(['After']);
    expect(view.events.filter(({ type }) => type === 'break')).toHaveLength(1);
    expect(client.closed).toBeUndefined();
  });

  test('in an event of no known session ends the connection', async () => {
    const fake = fakeOpenCode();
    const { client } = await open();
    fake.write('{');
    await expect.poll(() => client.closed?.code).toBe('host-error');
  });
});

describe('connecting', () => {
  test.each([
    ['a web page', () => new Response('<!doctype html>'), /is not OpenCode/],
    ['a 404', () => new Response('Not found', { status: 404 }), /is not OpenCode/],
    ['other JSON', () => ({ status: 'ok' }), /is not OpenCode/],
    ['an older version', () => ({ healthy: true, version: '1.2.0' }), /is OpenCode 1\.2\.0.*1\.19/],
    ['a later major version', () => ({ healthy: true, version: '2.19.0' }), /is OpenCode 2\.19\.0/],
  ])('to %s names the cause', async (_, health, message) => {
    fakeOpenCode({ '/global/health': health });
    await expect(connect(opencode({ url }))).rejects.toMatchObject({
      code: 'incompatible-host',
      message: expect.stringMatching(message),
    });
  });

  test('a probe goes unanswered while a heartbeat is overdue, though calls work', async () => {
    vi.useFakeTimers({ toFake: ['Date'] });
    onTestFinished(() => void vi.useRealTimers());
    const fake = fakeOpenCode();
    const { host } = await connect(opencode({ url }));
    await host.probe();
    vi.advanceTimersByTime(13_000);
    const answered = vi.fn();
    const probe = host.probe().then(answered);
    await watch(host, SESSION).follow();
    expect(answered).not.toHaveBeenCalled();
    fake.emit('server.heartbeat');
    await probe;
  });
});

test('once OpenCode has taken a prompt, no failure claims that it did not', async () => {
  const fake = fakeOpenCode({
    [`/session/${SESSION}/prompt_async`]() {
      fake.emit('session.error', { error: { data: { message: 'Disk full' } } });
      return new Response(null, { status: 204 });
    },
    [`${PAGE}/${messageIdOf('stamp', 'p')}`]: () => new Response('', { status: 401 }),
  });
  const { host } = await connect(opencode({ url }));
  const sent = host.send({ id: SESSION }, { id: 'p', parts: [] }, { data: 'stamp' });
  await expect(sent).rejects.toMatchObject({ code: 'host-error', message: 'Disk full' });
});

test.each([
  ['{"name":"NotFoundError","data":{"message":"Session not found"}}', 'gone'],
  ['404 page not found', 'host-error'],
  ['{"message":"no route matched"}', 'host-error'],
])("only OpenCode's own 404 confirms a deletion: %s is %s", async (body, code) => {
  fakeOpenCode({ [`/session/${SESSION}`]: () => new Response(body, { status: 404 }) });
  expect((await open()).view.error).toMatchObject({ code });
});

describe('ids', () => {
  test("a prompt's message sorts among OpenCode's own by its stamp, and gives the prompt back", () => {
    const id = messageIdOf('2aee35628001', 'a-prompt');
    const own = ['msg_2aee35627001zzzzzzzzzzzzzz', 'msg_2aee3562800200000000000000'];
    expect([...own, id].sort()).toEqual([own[0], id, own[1]]);
    expect([id, ...own].map(promptIdOf)).toEqual(['a-prompt', undefined, undefined]);
  });

  test("a stamp gives the Host's time even when this machine's clock is months off", () => {
    const time = 1798230464040;
    for (const days of [-300, 0, 300])
      expect(timeOf('2aee35628001', time + days * 864e5)).toBe(time);
  });
});

test.each([
  ['a proxy', {}, undefined],
  ['OpenCode itself', { 'www-authenticate': 'Basic realm="Secure Area"' }, 'omit'],
])('cookies go along unless they could raise a dialog: %s asks', async (_, headers, mode) => {
  const fake = fakeOpenCode({ '/global/health': () => new Response('', { status: 401, headers }) });
  const spy = vi.spyOn(globalThis, 'fetch');
  const adapter = opencode({ url, credentials: async () => undefined });
  await expect(connect(adapter)).rejects.toMatchObject({ code: 'needs-auth' });
  expect(fake.paths).toEqual(['/global/health', '/path', '/global/health']);
  expect(spy.mock.calls.slice(1).map(([, init]) => init.credentials)).toEqual([mode, mode]);
});
