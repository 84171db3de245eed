import { randomBytes } from 'node:crypto';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { deferred } from '../../src/shared/async.ts';
import { onEachStore, serve } from '../server/library.ts';
import { expectCode, textOf, until } from '../server/support.ts';
import { messageLists } from '../ui-messages/messages.ts';
import { chat, said, storedIn } from './support.ts';

const ann = { user: 'ann', sessionId: 's' };

async function pagesOf(read) {
  const pages = [await read(undefined)];
  while (pages.at(-1).next) pages.push(await read(pages.at(-1).next));
  return pages;
}

onEachStore((newPlace) => {
  test('any history reads back equal, whole and in pages, and is what the next turn is given', async () => {
    let given;
    const agent = ({ messages }) => (given.resolve(messages), 'Hello');
    const { host, errors } = await serve(await newPlace(), { agent });
    let count = 0;
    const limits = fc.integer({ min: 1, max: 4 });
    const property = fc.asyncProperty(
      messageLists,
      limits,
      fc.nat(6),
      async (messages, limit, cut) => {
        const session = { user: 'ann', sessionId: `s${count++}` };
        await host.import({ ...session, messages: messages.slice(0, cut) });
        await host.import({ ...session, messages });
        // As text, so that the order of keys counts.
        const text = JSON.stringify(messages);
        expect(JSON.stringify(await host.messages(session))).toBe(text);
        const pages = await pagesOf((cursor) => host.messages({ ...session, limit, cursor }));
        expect(JSON.stringify(pages.toReversed().flatMap((page) => page.messages))).toBe(text);
        expect(pages).toHaveLength(Math.ceil(messages.length / limit) || 1);

        given = deferred();
        await host.send({ ...session, text: 'And now?' });
        expect(JSON.stringify((await given.promise).slice(0, -1))).toBe(text);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 60 });
    expect(errors).toEqual([]);
  });

  test('it keeps times and files, runs no agent, and devices see it', async () => {
    const { host, agent, as } = await serve(await newPlace());
    const { connection, list, open } = await as();
    const bytes = randomBytes(2.5 * 2 ** 20);
    const url = `data:image/png;base64,${bytes.toString('base64')}`;
    const file = { type: 'file', mediaType: 'image/png', url };
    const messages = [
      { ...said('user', 'A picture'), createdAt: new Date(1000) },
      {
        id: 'f',
        role: 'assistant',
        parts: [file],
        metadata: { createdAt: '1970-01-01T00:00:02Z' },
      },
    ];
    expect(await host.import({ ...ann, messages })).toEqual({ added: 2 });
    const { summary } = await until(() => list.at(-1));
    expect(summary).toMatchObject({ id: 's', title: 'A picture', blank: false, updatedAt: 2000 });
    const session = await open('s');
    const { rows } = await session.page();
    expect(rows.map(({ time }) => time)).toEqual([1000, 2000]);
    const transfer = { signal: new AbortController().signal, progress() {} };
    const blob = await connection.download(session, rows[1].parts[0], transfer);
    expect(bytes.equals(Buffer.from(await blob.arrayBuffer()))).toBe(true);

    const more = [...messages, said('user', 'More')];
    expect(await host.import({ ...ann, title: 'Named', messages: more })).toEqual({ added: 1 });
    await until(() => session.events.some(({ type }) => type === 'break'));
    expect((await session.page()).rows.map(textOf)).toEqual(['A picture', '', 'More']);
    await until(() => list.at(-1).summary.title === 'Named');
    expect(await host.messages(ann)).toEqual(JSON.parse(JSON.stringify(more)));
    expect(agent.turns).toEqual([]);
  });

  test('a repeat changes nothing, also once the chat has gone on or been deleted', async () => {
    const { host, open } = await serve(await newPlace());
    // The reply is more rows than a page.
    const parts = Array.from({ length: 150 }, (_, n) => ({ type: 'text', text: `${n}` }));
    const messages = [...chat(120), { id: 'long', role: 'assistant', parts }, ...chat(2)];
    await host.import({ ...ann, messages });
    await (await open('s')).turn('echo');
    const [all, summaries] = [await host.messages(ann), await host.sessions(ann)];
    expect((await host.messages({ ...ann, limit: 5 })).messages).toEqual(all.slice(-5));
    for (const again of [messages, all]) {
      expect(await host.import({ ...ann, messages: again })).toEqual({ added: 0 });
    }
    await expect(
      host.import({ ...ann, messages: [...messages, said('user', 'other')] }),
    ).rejects.toThrow('messages[123] differs');
    expect([await host.messages(ann), await host.sessions(ann)]).toEqual([all, summaries]);
    await host.delete(ann);
    await expectCode(host.import({ ...ann, messages }), 'gone');
  });

  test('a wrong message is named however late it comes, and nothing is kept', async () => {
    const place = await newPlace();
    const limits = { textBytes: 12_000_000, fileBytes: 10, sessions: 1 };
    const { host } = await serve(place, { limits });
    const loop = { ...said('user', 'x'), metadata: {} };
    loop.metadata.self = loop.metadata;
    const file = { type: 'file', mediaType: 'a/b', url: `data:a/b;base64,${'A'.repeat(16)}` };
    async function* endingWith(last) {
      yield* chat(1500, 'a secret');
      expect(await host.sessions(ann)).toEqual([]);
      if (last instanceof Error) throw last;
      yield* last;
    }
    for (const [last, cause] of [
      [[{ id: 'x', role: 'user', content: 'old' }], 'messages[1500].parts must be an array'],
      [[loop], 'messages[1500] cannot be stored as JSON'],
      [[said('user', 'x'.repeat(9_000_000))], 'messages[1500] has a part of over'],
      [chat(3, 'x'.repeat(4_000_000)), 'limits.textBytes'],
      [[{ id: 'x', role: 'user', parts: [file] }], 'limits.fileBytes'],
      [new Error('The old database is away.'), 'The old database is away.'],
    ]) {
      await expect(host.import({ ...ann, messages: endingWith(last) })).rejects.toThrow(cause);
    }
    await expect(host.import({ ...ann, messages: '[]' })).rejects.toThrow('messages: An array');
    await expect(host.import({ ...ann, messages: [], updatedAt: 'x' })).rejects.toThrow(
      'updatedAt',
    );
    await host.import({ ...ann, messages: chat(1) });
    await expectCode(
      host.import({ ...ann, sessionId: 't', messages: chat(1, 'a secret') }),
      'limit',
    );
    // This erases nobody, and clears SQLite's files of what has been deleted.
    await host.deleteUser('nobody');
    expect((await storedIn(place)).includes('a secret')).toBe(false);
  });

  test('it gives way to a prompt, and to the erasing of its user', async () => {
    const { host, agent } = await serve(await newPlace());
    async function* interrupted(by) {
      yield* chat(1500);
      await by();
    }
    const create = () => host.create(ann);
    await expectCode(host.import({ ...ann, messages: interrupted(create) }), 'busy');
    const send = () => host.send({ ...ann, text: 'mine' });
    await expectCode(host.import({ ...ann, messages: interrupted(send) }), 'busy');
    (await agent.next()).end();
    expect(await host.messages(ann)).toMatchObject([{ parts: [{ text: 'mine' }] }]);
    const erase = () => host.deleteUser('ann');
    await expectCode(host.import({ ...ann, sessionId: 't', messages: interrupted(erase) }), 'gone');
    expect(await host.sessions(ann)).toEqual([]);
  });

  test('sessions come newest first, whole or in pages', async () => {
    const { host } = await serve(await newPlace());
    for (const [index, updatedAt] of [5, 9, 5, 5, 1].entries()) {
      await host.import({ user: 'ann', sessionId: `s${index}`, updatedAt, messages: chat(1) });
    }
    const all = await host.sessions({ user: 'ann' });
    expect(all.map(({ id }) => id)).toEqual(['s1', 's3', 's2', 's0', 's4']);
    const pages = await pagesOf((cursor) => host.sessions({ user: 'ann', limit: 2, cursor }));
    expect(pages.map(({ sessions }) => sessions)).toEqual([
      all.slice(0, 2),
      all.slice(2, 4),
      [all[4]],
    ]);
    await expectCode(host.sessions({ user: 'ann', limit: 2, cursor: 'x' }), 'bad-cursor');
    await expectCode(
      host.messages({ ...ann, sessionId: 's0', limit: 2, cursor: 'x' }),
      'bad-cursor',
    );
    await expectCode(host.sessions({ user: 'ann', cursor: pages[0].next }), 'invalid');
    await expectCode(host.sessions({ user: 'ann', limit: 0 }), 'invalid');
  });

  test("each call with another user's ids shows and changes nothing", async () => {
    const { host } = await serve(await newPlace());
    await host.import({ ...ann, messages: chat(4) });
    await host.import({ ...ann, sessionId: 't', messages: chat(1) });
    const state = async () => [await host.sessions(ann), await host.messages(ann)];
    const before = await state();
    const bob = { ...ann, user: 'bob' };
    const { next: cursor } = await host.sessions({ ...ann, limit: 1 });
    expect(await host.sessions(bob)).toEqual([]);
    expect(await host.sessions({ ...bob, limit: 1, cursor })).toEqual({ sessions: [] });
    await expectCode(host.messages(bob), 'gone');
    const { next } = await host.messages({ ...ann, limit: 1 });
    await expectCode(host.messages({ ...bob, limit: 1, cursor: next }), 'gone');
    await expectCode(host.delete(bob), 'gone');
    await host.import({ ...bob, title: 'His', messages: chat(6, 'his') });
    expect(await host.messages(bob)).toEqual(chat(6, 'his'));
    await host.delete(bob);
    for (const user of ['bob', '%', 'an', 'ANN']) await host.deleteUser(user);
    for (const user of ['', undefined]) await expectCode(host.deleteUser(user), 'invalid');
    expect(await state()).toEqual(before);
  });
});
