import { randomBytes, randomUUID } from 'node:crypto';
import { mkdir, writeFile } from 'node:fs/promises';
import { opencode } from 'throughline/hosts/opencode';
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { LIMITS } from '../../../src/shared/limits.ts';
import { connect, textOf, toolOf, watch } from '../../adapters/opencode-client.ts';
import { startCommandProxy } from '../proxied.ts';
import { start } from './index.ts';

const password = 'пароль: 合言葉 🔑';
const eventually = (read) => expect.poll(read, { timeout: 60_000 });

let server;
beforeAll(async () => void (server = await start({ password })));
afterAll(() => server?.stop());

const adapter = (options) =>
  opencode({ url: server.url, credentials: async () => password, ...options });

async function open(id, using = adapter()) {
  const client = await connect(using);
  const { host } = client;
  id ??= (await host.create({})).id;
  const view = await watch(host, id).follow();
  const summary = async (of = id) => (await host.list()).find((listed) => listed.id === of);
  const send = (text, options, ...more) => {
    const prompt = { id: randomUUID(), parts: [{ type: 'text', text }, ...more], options };
    return host.send({ id }, prompt, host.route({ id }));
  };
  const idle = () => eventually(async () => (await summary()).running).toBe(false);
  async function turn(text) {
    await send(text);
    await eventually(() => view.texts().at(-1)).toBe(`You said: ${text}`);
    await idle();
  }
  async function request() {
    await eventually(() => host.requests({ id })).toHaveLength(1);
    return (await host.requests({ id }))[0];
  }
  return { id, client, host, view, summary, send, turn, idle, request };
}

test.each([undefined, 'wrong'])('the password %s needs auth', async (given) => {
  const refused = connect(adapter({ credentials: async () => given }));
  await expect(refused).rejects.toMatchObject({ code: 'needs-auth' });
});

test("a page on another loopback origin may send all of the adapter's headers", async () => {
  const { send } = await open();
  const spy = vi.spyOn(globalThis, 'fetch');
  onTestFinished(() => spy.mockRestore());
  await send('Across origins', { noReply: true });
  const [url, { headers }] = spy.mock.calls.find(([to]) => to.includes('prompt_async'));
  const asked = Object.keys(headers).join();
  const preflight = await fetch(url, {
    method: 'OPTIONS',
    headers: {
      origin: 'http://localhost:5173',
      'access-control-request-method': 'POST',
      'access-control-request-headers': asked,
    },
  });
  expect(preflight.ok).toBe(true);
  expect(preflight.headers.get('access-control-allow-headers')).toBe(asked);
});

describe('the list', () => {
  test('has every session, beyond the hundred that OpenCode gives by default', async () => {
    const { host } = await open();
    const ids = [];
    for (let i = 0; i < 120; i++) ids.push((await host.create({})).id);
    expect((await host.list()).map(({ id }) => id)).toEqual(expect.arrayContaining(ids));
  });

  test('calls a session blank until it has a message, whatever it was created with', async () => {
    const { id, host, summary, turn } = await open();
    expect(await summary()).not.toHaveProperty('title');
    const chosen = await host.create({ title: 'Plan', options: { agent: 'plan' } });
    expect(await summary(chosen.id)).toMatchObject({ title: 'Plan', blank: true });
    await server.seed(chosen.id, 1);
    expect(await summary(chosen.id)).toMatchObject({ blank: false });
    await turn('Hello');
    const fork = await host.call(`POST /session/${id}/fork`, {});
    expect(await summary(fork.id)).toMatchObject({ blank: false });
  });

  test('drops an archived session, and takes it back', async () => {
    const { id, host, client, summary } = await open();
    await host.call(`PATCH /session/${id}`, { time: { archived: Date.now() } });
    await eventually(() => client.events.at(-1)).toEqual({ type: 'removed', id });
    expect(await summary()).toBeUndefined();
    await host.call(`PATCH /session/${id}`, { time: { archived: 0 } });
    await eventually(() => client.events.at(-1)).toMatchObject({ type: 'added', summary: { id } });
  });

  test('is that of one directory, as the events are', async () => {
    const directory = `${server.cwd}/другой & more`;
    await mkdir(directory);
    const there = await open(undefined, adapter({ directory }));
    await there.turn('Over there');
    expect((await there.host.list()).map(({ id }) => id)).toEqual([there.id]);
    const here = await open(there.id);
    expect(await here.summary()).toBeUndefined();
    expect(here.view.error.message).toContain(directory);
  });
});

describe('history', () => {
  test('a revert hides rows, its undoing brings them back, and the next prompt replaces them', async () => {
    const { id, host, view, turn } = await open();
    await turn('Keep');
    await turn('Undo');
    const all = view.texts();
    const revert = () => host.call(`POST /session/${id}/revert`, { messageID: view.rows[2].id });
    await revert();
    await eventually(view.texts).toEqual(['Keep', 'You said: Keep']);
    const page = await host.page({ id }, { limit: 1 });
    expect(page.rows.map(textOf)).toEqual(['You said: Keep']);
    await host.call(`POST /session/${id}/unrevert`);
    await eventually(view.texts).toEqual(all);
    await revert();
    await turn('Instead');
    expect(view.texts()).toEqual(['Keep', 'You said: Keep', 'Instead', 'You said: Instead']);
  });

  test('a revert to a part keeps the parts before it', async () => {
    const { id, host, view, send } = await open();
    await send('One', { noReply: true }, { type: 'text', text: 'Two' });
    await eventually(view.texts).toEqual(['OneTwo']);
    const [{ info, parts }] = await host.call(`GET /session/${id}/message`);
    await host.call(`POST /session/${id}/revert`, { messageID: info.id, partID: parts[1].id });
    await eventually(view.texts).toEqual(['One']);
  });

  test('edits and deletions of rows from before the follow arrive as whole rows', async () => {
    const first = await open();
    await first.send('One', { noReply: true }, { type: 'text', text: 'Two' });
    await first.turn('Last');
    const { id, host, view } = await open(first.id);
    const [{ info, parts }, , reply] = await host.call(`GET /session/${id}/message`);
    const path = `/session/${id}/message/${info.id}/part`;
    await host.call(`PATCH ${path}/${parts[0].id}`, { ...parts[0], text: '1' });
    await eventually(() => view.texts()[0]).toBe('1Two');
    await host.call(`DELETE ${path}/${parts[1].id}`);
    await host.call(`DELETE /session/${id}/message/${reply.info.id}`);
    await eventually(view.texts).toEqual(['1', 'Last']);
  });

  test('a crash fails the running tool and withdraws its request, also once a new turn runs', async () => {
    const before = await open();
    await before.send('/permission');
    await before.request();
    await eventually(() => toolOf(before.view.rows)?.state).toBe('running');
    await server.restart();
    await eventually(() => before.client.closed?.code).toBe('offline');

    const after = await open(before.id);
    expect(await after.summary()).toMatchObject({ running: false, needsAnswer: false });
    expect(after.view.rows[1].streaming).toBeUndefined();
    expect(after.view.rows[1].parts).toMatchObject([{ state: 'failed' }, { level: 'error' }]);
    await after.send('/stream 1000 100');
    await eventually(() => after.view.texts()[3]).toContain('word1');
    const during = await open(before.id);
    expect(during.view.rows.map((row) => !!row.streaming)).toEqual([false, false, false, true]);
    await after.host.stop(after);
  });
});

describe('sending', () => {
  test("a browser's own repeat of the request doubles neither the text nor the turn", async () => {
    const { id, view, send, idle } = await open();
    const spy = vi.spyOn(globalThis, 'fetch');
    onTestFinished(() => spy.mockRestore());
    await send('Only once');
    const [url, { method, headers, body }] = spy.mock.calls.find(([to]) =>
      to.includes('prompt_async'),
    );
    await eventually(view.texts).toEqual(['Only once', 'You said: Only once']);
    await idle();
    // The form of the call that answers only once the turn, if there is one, is over.
    await (await fetch(url.replace('prompt_async', 'message'), { method, headers, body })).text();
    expect(await server.runs('Only once')).toBe(1);
    await view.read();
    for (const { texts } of [view, (await open(id)).view]) {
      expect(texts()).toEqual(['Only once', 'You said: Only once']);
    }
  });

  test('a prompt of a mebibyte is stored whole', async () => {
    const { view, send } = await open();
    const text = 'слово\r\n'.repeat(2 ** 20 / 12 + 1);
    expect(await send(text, { noReply: true })).toBe('stored');
    await eventually(() => view.texts()[0] === text).toBe(true);
  });

  test('an unknown agent is a refusal, although OpenCode first says yes', async () => {
    const { send } = await open();
    await expect(send('Hello', { agent: 'nobody' })).rejects.toMatchObject({
      code: 'rejected',
      message: expect.stringContaining('Agent not found: "nobody"'),
    });
  });

  test('an unknown model, which leaves no reply, shows its error under the prompt', async () => {
    const { view, send } = await open();
    await send('Hello', { model: { providerID: 'mock', modelID: 'absent' } });
    await eventually(() => view.rows[1]?.parts).toMatchObject([
      { type: 'notice', level: 'error', text: expect.stringContaining('Model not found') },
    ]);
  });

  test('a reply that waits out a 429 says why and until when, also on a later connection', async () => {
    server.limitRate(true);
    onTestFinished(() => server.limitRate(false));
    const { id, view, send } = await open();
    await send('Too soon');
    const waiting = [
      { level: 'warning', text: expect.stringMatching(/Slow down.* tries again at .*\d:\d\d/) },
    ];
    await eventually(() => view.rows[1]?.parts).toMatchObject(waiting);
    expect((await open(id)).view.rows[1].parts).toMatchObject(waiting);
    server.limitRate(false);
    await eventually(() => view.rows[1].parts).toEqual([
      { type: 'text', text: 'You said: Too soon' },
    ]);
  });

  test('a file goes with a prompt, and its row names it', async () => {
    const { view, send } = await open();
    const file = {
      type: 'x-file',
      mime: 'text/plain',
      filename: 'a.txt',
      url: 'data:text/plain;base64,aGk=',
    };
    await send('Read this', { noReply: true }, file);
    await eventually(() => view.rows[0]?.parts).toMatchObject([
      { text: 'Read this' },
      { type: 'file', name: 'a.txt', size: 2 },
    ]);
  });

  test('a file of 25 MiB passes the command’s proxy, keeps its id, and comes back whole', async () => {
    const proxy = await startCommandProxy('opencode', server.url);
    onTestFinished(() => proxy.close());
    const { id, host, view } = await open(undefined, adapter({ url: proxy.url }));
    const bytes = randomBytes(LIMITS.fileBytes);
    const about = { id: randomUUID(), name: 'a "b".pdf', mediaType: 'application/pdf' };
    const file = { type: 'file', ...about, size: bytes.length };
    const send = (...parts) =>
      host.send(
        { id },
        { id: randomUUID(), parts, options: { noReply: true } },
        host.route({ id }),
        new Map([[file.id, new Blob([bytes])]]),
      );
    await expect(send(file, file, file)).rejects.toMatchObject({ code: 'rejected' });
    await send(file);
    await eventually(() => view.rows[0]?.parts).toMatchObject([file]);
    const blob = await host.download({ id }, view.rows[0].parts[0], {});
    expect(bytes.equals(Buffer.from(await blob.arrayBuffer()))).toBe(true);
  });

  test('a call that is not a method and a path is invalid, and a refusal gives its reason', async () => {
    const { host } = await open();
    await expect(host.call('revert')).rejects.toMatchObject({ code: 'invalid' });
    await expect(host.call('GET /session/ses_absent')).rejects.toMatchObject({
      code: 'rejected',
      message: 'Session not found: ses_absent',
    });
  });
});

describe('requests', () => {
  test('a refused tool is denied, and the list shows the wait', async () => {
    const { id, host, view, send, request, summary } = await open();
    await send('/permission');
    const asked = await request();
    expect(asked).toMatchObject({
      title: 'Allow bash?',
      toolId: expect.stringMatching(/^call_/),
      detail: 'echo permitted',
      previews: [{ type: 'command', command: 'echo permitted' }],
      options: [{ lasting: false }, { id: 'always', lasting: true }, { lasting: false }],
    });
    expect(await summary()).toMatchObject({ running: true, needsAnswer: true });
    await host.answer({ id }, asked.id, { type: 'permission', optionId: 'reject' });
    await eventually(() => view.texts().at(-1)).toBe('Denied');
    expect(toolOf(view.rows).state).toBe('denied');
    expect(await summary()).toMatchObject({ needsAnswer: false });
  });

  function callInstead(name, args) {
    const { permission } = server.dialect;
    onTestFinished(() => void (server.dialect.permission = permission));
    server.dialect.permission = { ...permission, name, arguments: args };
  }

  test('a request to edit shows the path and the lines that go', async () => {
    const filePath = `${server.cwd}/login.js`;
    await writeFile(filePath, 'check(user);\nlogin();\n');
    callInstead('edit', { filePath, oldString: 'check(user);\nlogin();', newString: 'login();' });
    const { id, host, send, request } = await open();
    await send('/permission');
    expect((await request()).previews).toEqual([
      { type: 'patch', path: filePath, patch: expect.stringContaining('\n-check(user);\n') },
    ]);
    await host.stop({ id });
  });

  test.each(['asks', 'runs'])('a tool is stopped by a stop while it %s', async (moment) => {
    callInstead('bash', { command: 'echo begun; sleep 60', description: 'Wait' });
    const { id, host, view, send, request } = await open();
    await send('/permission');
    const asked = await request();
    if (moment === 'runs') {
      await host.answer({ id }, asked.id, { type: 'permission', optionId: 'once' });
      await eventually(() => toolOf(view.rows).output).toContain('begun');
    }
    await host.stop({ id });
    await eventually(() => view.rows.at(-1).streaming).toBeUndefined();
    await eventually(() => toolOf(view.rows).state).toBe('stopped');
  });

  test("a stopped turn's request, which OpenCode still lists, stays withdrawn in the next turn", async () => {
    const { id, host, send, request, idle } = await open();
    await send('/permission');
    const stale = await request();
    await host.stop({ id });
    await idle();
    await send('/question');
    await request();
    expect(await host.call('GET /permission')).toContainEqual(
      expect.objectContaining({ id: stale.id }),
    );

    const later = await open(id);
    const question = await later.request();
    const allow = later.host.answer({ id }, stale.id, { type: 'permission', optionId: 'once' });
    await expect(allow).rejects.toMatchObject({ code: 'not-pending' });
    await later.host.answer({ id }, question.id, { type: 'question', answers: { 0: ['третий'] } });
    await eventually(() => later.view.texts().at(-1)).toBe('You chose третий');
  });
});
