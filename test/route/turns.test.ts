import { describe, expect, test } from 'vitest';
import { deferred } from '../../src/shared/async.ts';
import { toPrompt } from '../../src/shared/ui-messages/index.ts';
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
    await chat.send('stream');
    await eventually(() => expect(textsOf(chat.messages())[1]).toContain(' 5'));
    server.cut();
    await eventually(() => expect(textsOf(chat.messages())[1]).toContain(' 30'));
    await chat.settled();
    const lengths = chat.snapshots.map(({ rows }) => rows[1]?.parts[0]?.text.length ?? 0);
    expect(lengths).toEqual(lengths.toSorted((a, b) => a - b));
    expect(server.log.map(({ path }) => path)).toContain('/api/chat/c/stream');
    expect(new Set(lengths.filter((length) => length > 40)).size).toBeGreaterThan(2);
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
