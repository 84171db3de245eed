import { describe, expect, test } from 'vitest';
import { deferred } from '../../src/shared/async.ts';
import { toPrompt } from '../../src/shared/ui-messages/index.ts';
import { merge } from '../../src/worker/hosts/chat-route/turns.ts';
import { browser, eventually, history, said, serve, textsOf } from './support.ts';

const stored = (server, id = 'c') => server.chatsOf('ada').get(id)?.messages ?? [];
const idsOf = ({ rows }) => rows.map(({ id }) => id);

/** Edits or regenerates, as the hook does. */
function replace(chat, messageId, text, request) {
  const rowId = chat.now().rows.find(({ data }) => data?.ui?.messageId === messageId).id;
  const { parts, data } = toPrompt(said('user', messageId, text));
  return chat.session.send(parts, { replaces: rowId, data: { ...data, request } });
}

describe.each(['whole', 'last'])('on a route that is posted the %s', (kind) => {
  test.each(['streamed', 'empty', 'other'])(
    'rows keep their ids when a reply is saved and in a new worker, with %s reply ids',
    async (replyIds) => {
      const server = await serve({ kind, replyIds });
      const device = browser(server);
      const chat = await device.tab().open('c');
      await chat.send('think');
      await chat.send('two');
      await chat.shows('think', 'Let me see.Re: think', 'two', 'Re: two');
      await chat.settled();
      expect(textsOf(stored(server))).toEqual(textsOf(chat.messages()));
      const ids = idsOf(chat.now());
      for (const snapshot of chat.snapshots) {
        expect(idsOf(snapshot)).toEqual(ids.slice(0, snapshot.rows.length));
      }
      expect(chat.messages().map(({ id }) => id)).not.toContain('');

      const again = await (await device.restart()).open('c');
      expect(again.now().rows).toEqual(chat.now().rows);
      expect(server.posts()).toHaveLength(2);
    },
  );

  test('an edit and a regeneration are posted as the SDK posts them, and the old turn never returns', async () => {
    const saving = deferred();
    const server = await serve({ kind, beforeSave: () => saving.promise });
    server.save('ada', 'c', history('one', 'two', 'three'));
    const device = browser(server);
    const chat = await device.tab().open('c');
    await replace(chat, 'two', 'changed', { trigger: 'submit-message', messageId: 'two' });
    await chat.shows('one', 'Re: one', 'changed', 'Re: changed');
    await chat.idle();
    const since = chat.snapshots.length;
    await replace(chat, 'two', 'changed', { trigger: 'regenerate-message' });
    await eventually(() => expect(chat.messages().at(-1).id).toBe('reply-2'));
    await chat.idle();
    const again = await (await device.restart()).open('c');
    await again.shows('one', 'Re: one', 'changed', 'Re: changed');
    saving.resolve();
    await again.settled();

    const [edit, regeneration] = server.posts();
    expect(edit).toMatchObject({ id: 'c', trigger: 'submit-message', messageId: 'two' });
    expect(regeneration).toMatchObject({ id: 'c', trigger: 'regenerate-message' });
    for (const body of [edit, regeneration]) {
      const sent = [...(kind === 'whole' ? history('one') : []), said('user', 'two', 'changed')];
      expect(body.messages ?? [body.message]).toEqual(sent);
    }
    const later = [...chat.snapshots.slice(since), ...again.snapshots];
    expect(JSON.stringify(later.map(({ rows }) => rows))).not.toContain('Re: three');
    expect(again.messages()).toEqual(stored(server));
  });

  test('a whole reply stays until it is saved, also in a new worker, and is posted with the next prompt', async () => {
    const saving = deferred();
    const server = await serve({ kind, beforeSave: () => saving.promise });
    const device = browser(server);
    const first = await device.tab().open('c');
    await first.send('one');
    await first.shows('one', 'Re: one');
    await first.idle();
    await eventually(() => expect(server.log.at(-1).path).not.toBe('/api/chat'));

    const tab = await device.restart();
    const chat = await tab.open('c');
    await chat.shows('one', 'Re: one');
    expect(chat.notices()).toEqual([]);
    await eventually(() => expect(tab.listed().map(({ id }) => id)).toEqual(['c']));
    await chat.send('two');
    await chat.shows('one', 'Re: one', 'two', 'Re: two');
    if (kind === 'whole') {
      expect(textsOf(server.posts()[1].messages)).toEqual(['one', 'Re: one', 'two']);
    }
    saving.resolve();
    await eventually(() => expect(chat.now().pending).toEqual([]));
    expect(server.posts()).toHaveLength(2);
  });

  test('a cut reply stays, marked, until the server has the whole', async () => {
    const server = await serve({ kind });
    const device = browser(server);
    const first = await device.tab().open('c');
    await first.send('hold');
    await first.shows('hold', 'Re: hold');
    server.cut();
    await eventually(() => expect(first.notices()).toEqual(['The reply was cut off.']));
    expect(first.told).toEqual([expect.objectContaining({ type: 'error', disconnected: true })]);

    const chat = await (await device.restart()).open('c');
    await chat.shows('hold', 'Re: hold');
    expect(chat.notices()).toEqual(['The reply was cut off.']);
    await server.release();
    await chat.shows('hold', 'Re: hold, released');
    await chat.settled();
    expect(chat.notices()).toEqual([]);
    expect(server.posts()).toHaveLength(1);
  });

  test('a cut reply is resumed, and its text never shrinks', async () => {
    const server = await serve({ kind, resume: true });
    const chat = await browser(server).tab().open('c');
    await chat.send('steps');
    await server.release();
    await chat.shows('steps', 'Re: steps 1');
    server.cut();
    await server.release();
    // The route has saved no reply yet, so only the resumed stream can bring this.
    await chat.shows('steps', 'Re: steps 1 2');
    await server.release();
    await chat.shows('steps', 'Re: steps 1 2 3');
    await chat.settled();
    const lengths = chat.snapshots.map(({ rows }) => rows[1]?.parts[0]?.text.length ?? 0);
    expect(lengths).toEqual(lengths.toSorted((a, b) => a - b));
    expect(chat.messages()).toEqual(stored(server));
  });

  test('an approval and a page’s tool outlive the worker, and the last answer posts', async () => {
    const server = await serve({ kind });
    const device = browser(server);
    const first = await device.tab().open('c');
    await first.send('both', { options: { model: 'm' } });
    await eventually(() => expect(first.now().requests).toHaveLength(2));
    await first.settled();
    const [approval, call] = first.now().requests;
    await first.session.answer(call.id, { type: 'tool', result: { at: 'home' } });
    await eventually(() => expect(first.now().requests).toEqual([approval]));

    const chat = await (await device.restart()).open('c');
    await eventually(() => expect(chat.now().requests).toEqual([approval]));
    expect(server.posts()).toHaveLength(1);
    await chat.session.answer(approval.id, { type: 'permission', optionId: 'allow' });
    await eventually(() => expect(textsOf(chat.messages())[1]).toContain('deployed'));
    await chat.settled();
    const { messages, messageId } = server.posts()[1];
    expect(messageId).toBe('reply-1');
    expect(messages[1].parts.slice(1)).toMatchObject([
      { state: 'approval-responded', approval: { approved: true } },
      { state: 'output-available', output: { at: 'home' } },
    ]);
    expect(chat.messages()).toEqual(stored(server));
    expect(chat.now().requests).toEqual([]);
  });
});

test('a deferred answer is posted by the next empty prompt, once', async () => {
  const server = await serve();
  const chat = await browser(server).tab().open('c');
  await chat.send('locate', { options: { model: 'm' } });
  await eventually(() => expect(chat.now().requests).toHaveLength(1));
  const [{ id }] = chat.now().requests;
  await chat.session.answer(id, { type: 'tool', result: 'Oslo', data: { defer: true } });
  await eventually(() => expect(chat.now().requests).toEqual([]));
  expect(server.posts()).toHaveLength(1);

  const request = { trigger: 'submit-message', messageId: 'reply-1', again: true };
  const goOn = () => chat.session.send([], { id: 'go', data: { request } });
  await goOn();
  await eventually(() => expect(textsOf(chat.messages())[1]).toContain('Oslo'));
  await goOn();
  await chat.settled();
  expect(server.posts().slice(1)).toMatchObject([{ model: 'm', messageId: 'reply-1' }]);
});

test('a stopped reply that the server never saves stays, and the next prompt saves it', async () => {
  const server = await serve({ outlivesClient: false });
  const chat = await browser(server).tab().open('c');
  await chat.send('hold');
  await chat.shows('hold', 'Re: hold');
  await chat.session.stop();
  await chat.idle();
  expect(chat.told).toEqual([{ type: 'abort' }]);
  await chat.send('two');
  await chat.shows('hold', 'Re: hold', 'two', 'Re: two');
  await chat.settled();
  expect(textsOf(stored(server))).toEqual(['hold', 'Re: hold', 'two', 'Re: two']);
});

test('an error in the stream is told, and its notice outlasts the save', async () => {
  const server = await serve();
  const chat = await browser(server).tab().open('c');
  const status = { type: 'data-status', data: 'thinking', transient: true };
  await chat.send('fail', { options: { data: [status] } });
  await chat.shows('fail', 'Re: fail');
  await chat.settled();
  expect(chat.notices()).toEqual(['The model failed.']);
  expect(chat.told.map(({ type }) => type)).toEqual(['data-status', 'error', 'finish']);
  expect(JSON.stringify(chat.now().rows)).not.toContain('thinking');
});

test('a prompt waits for the route’s stop, which would otherwise hit its turn', async () => {
  const server = await serve({ kind: 'last', resume: true });
  const answered = deferred();
  const stop = async ({ id, get }) => {
    await answered.promise;
    await get(`${server.url}/api/chat/${id}/stop`, { method: 'POST' });
  };
  const chat = await browser(server, { stop }).tab().open('c');
  await chat.send('hold');
  await chat.shows('hold', 'Re: hold');
  await chat.send('two');
  const stopping = chat.session.stop();
  await chat.idle();
  await eventually(() => expect(server.log.at(-1).path).not.toBe('/api/chat'));
  expect(chat.now().pending).toMatchObject([{ id: 'two', state: 'waiting' }]);
  answered.resolve();
  await stopping;
  await chat.shows('hold', 'Re: hold', 'two', 'Re: two');
});

describe('after a cut, while the route may still run that turn', () => {
  async function cutTurn(before = async (_chat) => {}) {
    const server = await serve();
    const device = browser(server);
    const chat = await device.tab().open('c');
    await chat.send('hold');
    await chat.shows('hold', 'Re: hold');
    await before(chat);
    server.cut();
    await eventually(() => expect(chat.notices()).toHaveLength(1));
    return { server, device, chat };
  }

  test('a prompt that was queued behind it waits for its save', async () => {
    const { server, chat } = await cutTurn((early) => early.send('two'));
    const { length } = server.log;
    await eventually(() => expect(server.log.length).toBeGreaterThan(length + 2));
    await server.release();
    await chat.shows('hold', 'Re: hold, released', 'two', 'Re: two');
    expect(textsOf(server.posts()[1].messages)).toEqual(['hold', 'Re: hold, released', 'two']);
  });

  test('a new prompt leaves at once, and outlives the save that overwrites it', async () => {
    const { server, device, chat } = await cutTurn();
    await chat.send('two');
    await eventually(() => expect(stored(server)).toHaveLength(4));
    await device.poll();
    await eventually(() => expect(chat.notices()).toEqual([]));
    await server.release();
    await eventually(() => expect(stored(server)).toHaveLength(2));
    await device.poll();
    await chat.shows('hold', 'Re: hold, released', 'two', 'Re: two');
  });
});

describe('an answer', () => {
  async function asked(text) {
    const server = await serve();
    const device = browser(server);
    const chat = await device.tab().open('c');
    await chat.send(text);
    await eventually(() => expect(chat.now().requests).toHaveLength(1));
    await chat.settled();
    return { server, device, chat, id: chat.now().requests[0].id };
  }

  test('whose response is lost is not asked for again', async () => {
    const { server, chat, id } = await asked('approve');
    const saving = deferred();
    server.options.beforeSave = () => saving.promise;
    server.options.intercept = async ({ method }, response) =>
      method === 'POST' && !response.destroy();
    const allow = () => chat.session.answer(id, { type: 'permission', optionId: 'allow' });
    await expect(allow()).rejects.toMatchObject({ code: 'offline' });
    await expect(allow()).rejects.toMatchObject({ code: 'not-pending' });
    saving.resolve();
    await eventually(() => expect(textsOf(chat.messages())[1]).toContain('deployed'));
    expect(server.posts()).toHaveLength(2);
  });

  test.each([
    ['has finished that turn', []],
    ['has added another', history('later')],
  ])('that was deferred is not posted once another device %s', async (_, later) => {
    const { server, device, chat, id } = await asked('locate');
    await chat.session.answer(id, { type: 'tool', result: 'Oslo', data: { defer: true } });
    const [prompt, reply] = stored(server);
    const call = { ...reply.parts[1], state: 'output-available', output: 'Bergen' };
    const finished = { ...reply, parts: [reply.parts[0], call, { type: 'text', text: 'There' }] };
    server.save('ada', 'c', [prompt, finished, ...later]);
    device.focus();
    const request = { trigger: 'submit-message', messageId: reply.id };
    await chat.session.send([], { data: { request } });
    await chat.shows('locate', 'There', ...textsOf(later));
    await chat.settled();
    expect(server.posts()).toHaveLength(1);
  });
});

test('regenerating a turn’s second reply is refused, since its first would go too', async () => {
  const server = await serve();
  server.save('ada', 'c', [...history('one'), said('assistant', 'more', 'More')]);
  const chat = await browser(server).tab().open('c');
  await replace(chat, 'one', 'one', { trigger: 'regenerate-message' });
  await eventually(() => expect(chat.now().pending).toMatchObject([{ state: 'rejected' }]));
  expect(server.posts()).toEqual([]);
});

describe('what is laid over the saved history', () => {
  const prompt = said('user', 'u', 'Go');
  const call = (toolCallId, state) => ({ type: 'tool-a', toolCallId, state, input: {} });
  const reply = (...parts) => ({ id: 'r', role: 'assistant', parts });
  const done = call('1', 'output-available');
  const merged = (ours, ...theirs) =>
    merge(
      [{ messages: [prompt, ours], unsaved: { at: 0, continues: 1 } }],
      [{ messages: [prompt, ...theirs] }],
      () => true,
    )[0].messages.slice(1);

  test.each([
    ['a call', call('2', 'approval-requested')],
    ['a file', { type: 'file', mediaType: 'image/png', url: '/a.png' }],
  ])('keeps %s that a continuation added with no text', (_, part) => {
    expect(merged(reply(done, part), reply(done))).toEqual([reply(done, part)]);
  });

  test('gives way to another device’s edit of the prompt', () => {
    const edited = { messages: [said('user', 'u', 'Wait')] };
    const own = { messages: [prompt, reply(done)], unsaved: { at: 0 } };
    expect(merge([own], [edited], () => true)).toMatchObject([edited]);
  });

  test('gives way to a saved reply that another message follows', () => {
    const note = said('system', 's', 'Summary');
    expect(merged(reply(done), reply(done), note)).toEqual([reply(done), note]);
  });
});

test('a chat that begins with no message is not taken for a deleted one while it streams', async () => {
  const server = await serve();
  const device = browser(server);
  const chat = await device.tab().open('c');
  const chunks = [
    { type: 'text-start', id: 't' },
    { type: 'text-delta', id: 't', delta: 'Welcome' },
  ];
  const events = chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join('');
  server.options.intercept = async ({ method }, response) =>
    method === 'POST' && Boolean(response.writeHead(200).write(events));
  await chat.session.send([], { data: { request: {} } });
  await chat.shows('Welcome');
  await device.tab().sync.call('resume', { sessionId: 'c' });
  await chat.shows('Welcome');
});
