import '../../support/node-globals.ts';
import { kandev } from 'throughline/hosts/kandev';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { childOf, ignore } from '../../../src/shared/async.ts';
import { open as follow, send } from '../../../src/testing/conformance/steps.ts';
import { Trial } from '../../../src/testing/conformance/trial.ts';
import { start } from './index.ts';
import { startRelay } from './relay.ts';

const until = (check) => vi.waitUntil(check, { timeout: 60_000, interval: 50 });
const promptOf = (text) => ({ id: crypto.randomUUID(), parts: [{ type: 'text', text }] });

async function connect(url, credentials?) {
  const link = new AbortController();
  onTestFinished(() => link.abort());
  const listed = [];
  const listener = { list: (event) => listed.push(event), closed() {} };
  return { listed, link, ...(await kandev({ url, credentials }).connect(listener, link.signal)) };
}

/** Follows `session`, or a new one. Kandev resets a stream now and then, so it mends as the engine does. */
async function open(client, session?, { mends = true } = {}) {
  session ??= await client.create({ title: 'Quirks' });
  const events = [];
  let following;
  function subscribe() {
    following?.abort();
    following = childOf(client.link.signal);
    return client.follow(session, hear, following.signal);
  }
  function hear(event) {
    events.push(event);
    // If the test has cut the link, nothing waits for this. If not, what waits fails.
    if (event.type === 'break' && mends) mend().catch(ignore);
  }
  async function mend() {
    await subscribe();
    const page = await client.page(session, { limit: 100 });
    for (const row of page.rows) events.push({ type: 'upsert', row });
    for (const request of await client.requests(session)) events.push({ type: 'request', request });
  }
  await subscribe();
  async function send(text) {
    const [prompt, route] = [promptOf(text), await client.route(session)];
    return { prompt, route, delivery: await client.send(session, prompt, route) };
  }
  const rows = () => events.flatMap((event) => event.row ?? []);
  const said = (text) => until(() => rows().find((row) => row.parts[0].text?.startsWith(text)));
  return { session, id: session.id, events, send, rows, said };
}

describe('on real Kandev', () => {
  let host;
  beforeAll(async () => void (host = await start()));
  afterAll(() => host?.stop());

  async function expectTurns(id, prompts) {
    const asked = async () =>
      (await host.transcript(id)).filter(({ role }) => role === 'user').map(({ text }) => text);
    await until(() => host.runs(prompts.at(-1)));
    expect(await asked()).toEqual(prompts);
    expect(await Promise.all(prompts.map(host.runs))).toEqual(prompts.map(() => 1));
  }

  test('a search finds rows in any session by all its words, newest first, up to its limit', async () => {
    const client = await connect(host.url);
    const chats = [await open(client), await open(client)];
    for (const [index, text] of ['A Zeppelin over Köln', 'The zeppelin has landed'].entries()) {
      await chats[index].send(text);
      await chats[index].said(`You said: ${text}`);
    }
    await client.list();
    const search = (query, more?) =>
      client.search({ query, limit: 20, ...more }, client.link.signal);
    const row = chats[0].rows().find(({ role }) => role === 'user');
    expect(await search('koln ZEPPELIN')).toMatchObject({
      complete: true,
      hits: [
        { sessionId: chats[0].id, role: 'agent' },
        { rowId: row.id, key: row.key, snippet: 'A Zeppelin over Köln' },
      ],
    });
    expect(await search('zeppelin', { limit: 1 })).toMatchObject({
      complete: false,
      hits: [{ sessionId: chats[1].id }],
    });
    expect((await search('zeppelin', { sessionId: chats[1].id })).hits).toHaveLength(2);
    expect(await search('zepp_lin')).toEqual({ hits: [], complete: true });
  });

  describe('prompts', () => {
    test('sent back to back, from the agent’s start on, each run once and in order', async () => {
      const chat = await open(await connect(host.url));
      const prompts = ['one', 'two', 'three', 'four', 'five'];
      for (const text of prompts) await chat.send(text);
      await expectTurns(chat.id, prompts);
    });

    test('sent while a permission waits keep their order', async () => {
      const client = await connect(host.url);
      const chat = await open(client);
      await chat.send('/permission then two more');
      const { request } = await until(() => chat.events.find(({ type }) => type === 'request'));
      await until(() => client.listed.some(({ id, needsAnswer }) => id === chat.id && needsAnswer));
      const summary = (await client.list()).find(({ id }) => id === chat.id);
      expect(summary).toMatchObject({ running: true, needsAnswer: true });

      const sending = chat.send('held first').then(() => chat.send('held second'));
      const wrong = { type: 'permission', optionId: 'maybe' };
      await expect(client.answer(chat.session, request.id, wrong)).rejects.toMatchObject({
        code: 'invalid',
      });
      await client.answer(chat.session, request.id, { type: 'permission', optionId: 'deny' });
      await sending;
      await expectTurns(chat.id, ['/permission then two more', 'held first', 'held second']);
      expect(await host.transcript(chat.id)).toContainEqual({ role: 'agent', text: 'Denied' });
    });

    test('a direct one that meets a running turn is busy, and was not taken', async () => {
      const client = await connect(host.url);
      const chat = await open(client);
      const { route } = await chat.send('/stream 500 100');
      await chat.said('word1');
      const late = promptOf('too late for the direct route');
      await expect(client.send(chat.session, late, route)).rejects.toMatchObject({ code: 'busy' });
      expect(await client.lookup(chat.session, late, route)).toBeUndefined();
      await client.stop(chat.session);
    });

    test('a queued one that arrives after the turn’s end runs, and its row has its id', async () => {
      const client = await connect(host.url);
      const chat = await open(client);
      await chat.send('/stream 501 100');
      await chat.said('word1');
      const route = await client.route(chat.session);
      expect(route.name).toBe('queue');
      await client.stop(chat.session);

      const prompt = promptOf('queued too late');
      await client.send(chat.session, prompt, route);
      await expectTurns(chat.id, ['/stream 501 100', 'queued too late']);
      expect(await client.lookup(chat.session, prompt, route)).toBe('stored');
      const { rows } = await client.page(chat.session, { limit: 100 });
      expect(rows.filter((row) => row.promptId === prompt.id)).toHaveLength(1);
    });

    test('two that Kandev merged into one row are both found, queued and then stored', async () => {
      const client = await connect(host.url);
      const chat = await open(client);
      await chat.send('/stream 502 100');
      await chat.said('word1');
      // As two clients would, that both saw an empty queue.
      const route = await client.route(chat.session);
      const prompts = [promptOf('left half'), promptOf('right half')];
      const lookUp = () => Promise.all(prompts.map((p) => client.lookup(chat.session, p, route)));
      for (const prompt of prompts) await client.send(chat.session, prompt, route);
      expect(await lookUp()).toEqual(['queued', 'queued']);

      // Kandev pauses its queue on a stop, so this also shows that the adapter resumes it.
      await client.stop(chat.session);
      await expectTurns(chat.id, ['/stream 502 100', 'left half\n\nright half']);
      expect(await lookUp()).toEqual(['stored', 'stored']);
    });

    test('the other prompts of a merged row are reported stored as it arrives', async () => {
      const chat = await open(await connect(host.url));
      const metadata = { queue_admission_ids: ['first', 'second'] };
      await host.addRow(chat.id, { author_type: 'user', content: 'a\n\nb', metadata });
      expect(await chat.said('a\n\nb')).toMatchObject({ promptId: 'first' });
      const delivery = { type: 'delivery', promptId: 'second', delivery: 'stored' };
      expect(chat.events).toContainEqual(delivery);
    });

    test('one of only white space is rejected, and one to a deleted session is gone', async () => {
      const client = await connect(host.url);
      const chat = await open(client);
      const route = await client.route(chat.session);
      const send = (text) => client.send(chat.session, promptOf(text), route);
      await expect(send(' \n')).rejects.toMatchObject({ code: 'rejected' });
      await host.delete(chat.id);
      await expect(send('anyone?')).rejects.toMatchObject({ code: 'gone' });
      // Kandev itself answers with an empty page.
      await expect(client.page(chat.session, { limit: 9 })).rejects.toMatchObject({ code: 'gone' });
    });

    test('one of a mebibyte arrives whole, and Kandev refuses a longer one', async () => {
      const chat = await open(await connect(host.url));
      const text = `/tools 0 .${'é'.repeat(512 * 1024 - 5)}`;
      await expect(chat.send(`${text}!`)).rejects.toMatchObject({ code: 'rejected' });
      await chat.send(text);
      await until(() => host.runs(text));
    });

    test('stopping an idle session leaves no trace', async () => {
      const client = await connect(host.url);
      const chat = await open(client);
      await chat.said('New session started');
      await client.stop(chat.session);
      expect(JSON.stringify(await host.messages(chat.id))).not.toContain('cancelled');
    });
  });

  describe('rows', () => {
    test('thinking and tool calls become parts, and text streams until its turn ends', async () => {
      const client = await connect(host.url);
      const chat = await open(client);
      await chat.send('/tools 1');
      const done = (row) => row.parts[0].text === 'Called 1 tool.' && !row.streaming;
      const { id } = await until(() => chat.rows().find(done));
      expect(chat.rows().find((row) => row.id === id).streaming).toBe(true);
      const { rows } = await client.page(chat.session, { limit: 100 });
      expect(
        rows.filter(({ role }) => role === 'agent').map(({ parts }) => parts[0]),
      ).toMatchObject([
        { type: 'reasoning', text: 'I should read the notes before I answer.' },
        { type: 'tool', title: 'Read notes/1.md', state: 'done' },
        { type: 'text', text: 'Called 1 tool.' },
      ]);
    });

    test('keys follow Kandev’s order for stamps in any zone and of any length', async () => {
      const client = await connect(host.url);
      const chat = await open(client);
      const stamps = [
        '2020-01-01T12:00:00.5Z',
        '2020-01-01T12:00:00Z',
        '2020-01-01T14:00:00.25+02:00',
        '2020-01-01T06:30:00.750001-05:30',
        ...[1, 2, 3, 4, 5, 6].map((nanos) => `2020-01-01T12:00:00.75000000${nanos}Z`),
      ];
      for (const created_at of stamps) await host.addRow(chat.id, { content: 'x', created_at });
      const old = ({ time }) => time < Date.parse('2021-01-01');
      const paged = (await client.page(chat.session, { limit: 100 })).rows.filter(old);
      const keys = paged.map(({ key }) => key);
      expect(keys).toHaveLength(stamps.length);
      expect(keys).toEqual(keys.toSorted((a, b) => (a < b ? -1 : 1)));
      const heard = () =>
        new Map(
          chat
            .rows()
            .filter(old)
            .map((row) => [row.id, row]),
        );
      await until(() => heard().size === stamps.length);
      expect(new Set(heard().values())).toEqual(new Set(paged));
    });

    test('a sibling’s prompt names its sender, and a row of a new kind keeps its place', async () => {
      const client = await connect(host.url);
      const chat = await open(client);
      const sessionId = await host.seedSiblingPrompt(chat.id, 'From next door', 'Reviewer');
      await host.addRow(chat.id, { type: 'hologram', content: 'x' });
      const { rows } = await client.page(chat.session, { limit: 100 });
      expect(rows.filter(({ role }) => role !== 'system')).toMatchObject([
        { role: 'user', sender: { sessionId, name: 'Quirks · Reviewer' } },
        { parts: [{ type: 'placeholder', reason: 'unknown' }] },
      ]);
      expect((await client.list()).map(({ id }) => id)).toContain(sessionId);
    });

    test.each([
      ['the next one', 2],
      ['Kandev’s periodic check', 1],
    ])('a frame dropped on a healthy socket is revealed by %s', async (_, rows) => {
      const client = await connect(host.url);
      const session = await client.create({});
      await until(async () => (await host.messages(session.id)).at(0)?.metadata?.completed_at);
      const relay = await startRelay(host.url, (frame) => !frame.includes('Dropped'));
      onTestFinished(() => relay.close());
      const lossy = await connect(relay.url);
      const chat = await open(lossy, session, { mends: false });
      for (const content of ['Dropped', 'Later'].slice(0, rows)) {
        await host.addRow(chat.id, { content });
      }
      await until(() => chat.events.some(({ type }) => type === 'break'));
      expect(chat.events).toEqual([{ type: 'break' }]);
      expect(lossy.listed).toContainEqual({ type: 'break' });
    });
  });

  describe('tools and requests', () => {
    const OPTIONS = [
      { optionId: 'always', name: 'Always', kind: 'allow_always' },
      { optionId: 'once', name: 'Allow', kind: 'allow_once' },
      { optionId: 'deny', name: 'Deny', kind: 'reject_once' },
    ];
    const SHELL = {
      toolCallId: 'sh',
      title: 'Build',
      kind: 'execute',
      rawInput: { command: 'make' },
    };
    const EDIT = { toolCallId: 'edit', title: 'Edit file', kind: 'edit' };
    const begin = (call) => ({ update: { sessionUpdate: 'tool_call', ...call } });
    const change = ({ toolCallId }, fields) => ({
      update: { sessionUpdate: 'tool_call_update', toolCallId, ...fields },
    });
    const ask = (toolCall) => ({ permission: { toolCall, options: OPTIONS } });
    const toolsOf = (rows) =>
      rows.map(({ parts }) => parts[0]).filter(({ type }) => type === 'tool');

    /** Has the agent act out `steps`, followed as the engine would. */
    async function play(...steps) {
      const trial = new Trial({ adapter: () => kandev({ url: host.url }) });
      const follower = await follow(trial);
      onTestFinished(() => follower.client.link.abort());
      await send(follower, `/play ${JSON.stringify(steps)}`);
      const { client, session } = follower;
      return {
        follower,
        request: () => until(() => [...follower.requests.values()][0]),
        answer: ({ id }, answer) => client.host.answer(session, id, answer),
        stop: () => client.host.stop(session),
        /** Live, and in a page of a later connection. */
        expectTools: async (expected) => {
          await expect
            .poll(() => toolsOf(follower.rows), { timeout: 30_000 })
            .toMatchObject(expected);
          const later = await connect(host.url);
          expect(toolsOf((await later.page(session, { limit: 100 })).rows)).toMatchObject(expected);
        },
      };
    }

    test('a command is shown before it is allowed, and its output as it grows', async () => {
      const printed = { _meta: { terminal_output: { terminal_id: 'sh', data: 'So far' } } };
      const rawOutput = { stdout: 'Built 🔧\n', stderr: 'One warning', exit_code: 0 };
      const { request, answer, expectTools } = await play(
        begin(SHELL),
        change(SHELL, printed),
        ask(SHELL),
        change(SHELL, { status: 'completed', rawOutput }),
      );
      const asked = await request();
      expect(asked).toMatchObject({
        toolId: 'sh',
        previews: [{ type: 'command', command: 'make' }],
        options: [{ lasting: true }, { lasting: false }, { lasting: false }],
      });
      await expectTools([{ output: 'So far' }]);
      await answer(asked, { type: 'permission', optionId: 'once' });
      await expectTools([{ state: 'done', output: 'Built 🔧\nOne warning' }]);
    });

    test('an edit shows the lines that go, and is denied when it is refused', async () => {
      const diff = {
        type: 'diff',
        path: '/a.js',
        oldText: 'check();\nlogin();',
        newText: 'login();',
      };
      const { follower, request, answer, expectTools } = await play(
        begin(EDIT),
        change(EDIT, {
          content: [diff],
          rawInput: { file_path: '/a.js', old_string: diff.oldText, new_string: diff.newText },
        }),
        ask(EDIT),
        change(EDIT, { status: 'failed' }),
      );
      const previews = [
        { type: 'patch', path: '/a.js', patch: expect.stringContaining('\n-check();') },
      ];
      await expect.poll(request).toMatchObject({ previews });
      const later = await connect(host.url);
      await expect.poll(() => later.requests(follower.session)).toMatchObject([{ previews }]);
      await answer(await request(), { type: 'permission', optionId: 'deny' });
      await expectTools([{ state: 'denied', previews }]);
    });

    test('a stop marks as stopped the tool that ran and the one that asked', async () => {
      const { request, stop, expectTools } = await play(begin(SHELL), begin(EDIT), ask(EDIT));
      expect((await request()).previews.at(-1).text).toContain('has not passed on');
      await stop();
      await expectTools([{ state: 'stopped' }, { state: 'stopped' }]);
    });

    const question = (id) => ({
      id,
      prompt: `Which ${id}?`,
      options: ['A', 'B'].map((label) => ({ label, description: label })),
    });

    test('questions asked together take one answer, and a prompt waits for it', async () => {
      const questions = [question('x'), question('y')];
      const { follower, request, answer } = await play({ questions, context: 'Two things.' });
      const asked = await request();
      expect(asked.questions.map(({ text }) => text)).toEqual([
        'Two things.\n\nWhich x?',
        'Which y?',
      ]);
      await until(() => follower.client.listed.get(follower.session.id)?.needsAnswer);
      const sending = send(follower, 'Typed while it asked');
      await answer(asked, { type: 'question', answers: { x: ['B'], y: ['третий'] } });
      const { prompt, route } = await sending;
      // Kandev can leave a prompt queued that came as the turn ended. The engine then looks it up.
      await until(
        async () =>
          (await follower.client.host.lookup(follower.session, prompt, route)) === 'stored',
      );
      await until(() => host.runs('Typed while it asked'));
      const texts = () => follower.rows.map(({ parts }) => parts[0].text);
      await expect
        .poll(texts)
        .toEqual(
          expect.arrayContaining([
            'The agent asks: Which x?\nAnswer: B',
            expect.stringMatching(/^Answered: .*q1_opt2.*третий/s),
          ]),
        );
    });

    test('a stop withdraws a question, which Kandev would keep open', async () => {
      const { follower, request, stop } = await play({ questions: [question('x')] });
      await request();
      await until(() => follower.client.listed.get(follower.session.id)?.needsAnswer);
      await stop();
      await until(() => follower.requests.size === 0);
      await until(() => !follower.client.listed.get(follower.session.id).running);
    });
  });

  describe('the list', () => {
    test('follows renaming, archiving and deleting', async () => {
      const client = await connect(host.url);
      const { id, address: task } = await client.create({ title: 'Before' });
      const heard = (fields) =>
        until(() =>
          client.listed.some((event) =>
            Object.entries({ id, ...fields }).every(([name, value]) => event[name] === value),
          ),
        );
      await client.call('task.update', { id: task, title: 'After' });
      await heard({ type: 'status', title: 'After' });
      await client.call('session.rename', { session_id: id, name: 'Named' });
      await heard({ type: 'status', title: 'After · Named' });
      await client.call('task.archive', { id: task });
      await heard({ type: 'removed' });
      expect((await client.list()).map((summary) => summary.id)).not.toContain(id);
      await client.call('task.delete', { id: task });
      await heard({ type: 'deleted' });
    });

    test('renaming or deleting a session spares its siblings, and a task on a board', async () => {
      const client = await connect(host.url);
      const [{ id: workspace_id }] = (await client.call('workspace.list')).workspaces;
      const flow = await client.call('workflow.create', { workspace_id, name: 'Board' });
      const task = await client.call('task.create', {
        workspace_id,
        workflow_id: flow.id,
        title: 'Shared',
      });
      const add = async () => ({
        id: (await host.api('/_test/task-sessions', { task_id: task.id, state: 'IDLE' }))
          .session_id,
      });
      const [one, two] = [await add(), await add()];
      const titles = async () =>
        (await client.list())
          .filter(({ address }) => address === task.id)
          .map(({ title }) => title);
      await client.rename(one, 'Shared · Reviewer');
      expect(new Set(await titles())).toEqual(new Set(['Shared · Reviewer', 'Shared']));
      await client.delete(one);
      expect(client.listed).toContainEqual({ type: 'deleted', id: one.id });
      expect(await titles()).toEqual(['Shared']);
      await expect(client.rename(two, 'x'.repeat(61))).rejects.toMatchObject({ code: 'rejected' });
      await client.delete(two);
      expect(await client.call('task.get', { id: task.id })).toMatchObject({ title: 'Shared' });
    });

    test('names an untitled chat by its first prompt', async () => {
      const client = await connect(host.url);
      const chat = await open(client, await client.create({}));
      for (const text of ['Mend the build\nIt fails on Mondays.', 'And the docs']) {
        await chat.send(text);
        await chat.said(`You said: ${text}`);
      }
      const named = { id: chat.id, title: 'Mend the build', blank: false };
      expect(client.listed.findLast(({ id }) => id === chat.id)).toMatchObject(named);
      const later = await (await connect(host.url)).list();
      expect(later.find(({ id }) => id === chat.id)).toMatchObject(named);
    });

    test('reaches board tasks beyond the first page, in a second workspace', async () => {
      const client = await connect(host.url);
      const { id: workspace_id } = await client.call('workspace.create', { name: 'Second' });
      const flow = await client.call('workflow.create', { workspace_id, name: 'Board' });
      const ids = [];
      for (let n = 0; n < 103; n++) {
        const task = { workspace_id, workflow_id: flow.id, title: `Task ${n}` };
        const { id: task_id } = await client.call('task.create', task);
        if (n % 51 > 0) continue;
        const seeded = await host.api('/_test/task-sessions', { task_id, state: 'IDLE' });
        ids.push(seeded.session_id);
      }
      const listed = await client.list();
      expect(ids.map((id) => listed.find((summary) => summary.id === id))).toMatchObject(
        [0, 51, 102].map((n) => ({ title: `Task ${n}`, blank: false, running: false })),
      );
    });

    test('a wrong workspace and an unknown action are refused by name', async () => {
      const client = await connect(host.url);
      await expect(client.create({ options: { workspace_id: 'nowhere' } })).rejects.toMatchObject({
        code: 'rejected',
        message: expect.stringContaining('nowhere'),
      });
      await expect(client.call('no.such.action')).rejects.toMatchObject({ code: 'unsupported' });
    });
  });

  test('a prompt in the queue at a crash runs once after it', async () => {
    const before = await open(await connect(host.url));
    await before.send('/stream 503 100');
    await before.said('word1');
    const { prompt, route, delivery } = await before.send('queued at the crash');
    expect(delivery).toBe('queued');
    await host.restart();

    const client = await connect(host.url);
    const after = await open(client, { id: before.id });
    expect(await client.lookup(after.session, prompt, route)).toBe('queued');
    // By now it has left the queue, and has no row until the agent has started.
    expect(await client.lookup(after.session, prompt, route)).toBeDefined();
    await after.send('sent after the crash');
    await expectTurns(after.id, ['/stream 503 100', 'queued at the crash', 'sent after the crash']);
  });
});

test('with authentication on, only a valid token connects', async () => {
  const host = await start({ auth: true });
  onTestFinished(() => host.stop());
  for (const token of [undefined, 'kandev_pat_wrong']) {
    const refusal = await connect(host.url, async () => token).catch((error) => error);
    expect(refusal.code).toBe('needs-auth');
    expect(refusal.message).not.toContain('kandev_pat');
  }
  const client = await connect(host.url, async () => host.token);
  const chat = await open(client);
  await chat.send('With a token');
  await chat.said('You said: With a token');
  expect(await client.list()).toMatchObject([{ id: chat.id, blank: false }]);
});
