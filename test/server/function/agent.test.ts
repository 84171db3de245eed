import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { deferred } from '../../../src/shared/async.ts';
import { ThroughlineError } from '../../../src/shared/errors.ts';
import { toUIMessages } from '../../../src/shared/ui-messages/index.ts';
import { startChat } from './chat.ts';
import { SDKS } from './sdks.ts';

const eventually = (check) => vi.waitFor(check, { interval: 5, timeout: 10_000 });
const partsOf = async (chat) => (await chat.rows()).slice(1).flatMap((row) => row.parts);
const never = new Promise(() => {});

test('strings make one text part, and the function is told who asks what', async () => {
  const given = [];
  const chat = await startChat(async function* (context) {
    given.push(context);
    yield* ['Hel', '', 'lo'];
  });
  await chat.run('Hi');
  expect(await partsOf(chat)).toEqual([{ type: 'text', text: 'Hello' }]);
  await chat.run('Again');
  expect(given[1]).toMatchObject({ text: 'Again', user: 'ada', sessionId: 'chat', options: {} });
  expect(given[1].messages.map(({ role, parts }) => [role, parts[0].text])).toEqual([
    ['user', 'Hi'],
    ['assistant', 'Hello'],
    ['user', 'Again'],
  ]);
});

test('a function may return its whole reply as a string', async () => {
  const chat = await startChat(async ({ text }) => text.toUpperCase());
  await chat.run('hi');
  expect(await partsOf(chat)).toEqual([{ type: 'text', text: 'HI' }]);
});

test('what a function throws is logged, and shown only if it is a ThroughlineError', async () => {
  const chat = await startChat(async function* ({ text }) {
    yield 'So far';
    throw text === 'secret' ? new Error('sk-123') : new ThroughlineError('limit', 'Out of credit.');
  });
  await chat.run('secret');
  expect(await partsOf(chat)).toMatchObject([{ text: 'So far' }, { level: 'error' }]);
  expect(JSON.stringify(await chat.rows())).not.toContain('sk-123');
  expect(chat.logged[0].message).toBe('sk-123');
  await chat.run('public');
  expect((await partsOf(chat)).at(-1).text).toContain('Out of credit.');
});

const streamOf = (...pieces) => ReadableStream.from(pieces);

test.each([
  ['a Response', () => new Response('x'), 'toUIMessageStream()'],
  ['nothing', () => undefined, 'no string, stream or async iterable'],
  ['bytes', () => streamOf(new Uint8Array(1)), 'Uint8Array'],
  ['a delta with no text', () => streamOf({ type: 'text-delta', id: 'a' }), '"delta"'],
  ['a BigInt', () => streamOf({ type: 'data-n', data: 1n }), 'cannot be written as JSON'],
  ['too long a text', () => streamOf('x'.repeat(9_000_000)), 'longer than'],
])('a function that gives %s ends with a notice that names the cause', async (_, agent, cause) => {
  const chat = await startChat(agent);
  await chat.run('Hi');
  expect((await partsOf(chat)).at(-1)).toEqual({
    type: 'notice',
    level: 'error',
    text: expect.stringContaining(cause),
  });
});

test('a stop cancels a silent stream, and ends a function that never waits or never answers', async () => {
  const cancelled = deferred();
  let started = 0;
  const agents = {
    silent: () => new ReadableStream({ cancel: cancelled.resolve }),
    deaf: () => never,
    async *busy() {
      while (true) yield '';
    },
  };
  const chat = await startChat(({ text }) => (started++, agents[text]()));
  for (const [index, name] of Object.keys(agents).entries()) {
    const turn = chat.run(name);
    await eventually(() => expect(started).toBe(index + 1));
    await chat.stop();
    await turn;
  }
  await cancelled.promise;
  expect(chat.logged).toEqual([]);
});

describe.each(SDKS)('streamText of version $version', ({ ai, MockModel }) => {
  const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
  const finish = (unified) => ({ type: 'finish', finishReason: { unified }, usage });

  /** A model that pays twice when told to, and otherwise repeats the tools' results. */
  function payingAgent(execute) {
    const model = new MockModel({
      async doStream({ prompt }) {
        if (prompt.at(-1).content[0].text === 'Pay') {
          const call = (to) => ({
            type: 'tool-call',
            toolCallId: to,
            toolName: 'pay',
            input: JSON.stringify({ to }),
          });
          return { stream: streamOf(call('bo'), call('cy'), finish('tool-calls')) };
        }
        const results = prompt.flatMap(({ role, content }) => (role === 'tool' ? content : []));
        const delta = JSON.stringify(results.map(({ output }) => output));
        const text = [{ type: 'text-start' }, { type: 'text-delta', delta }, { type: 'text-end' }];
        return { stream: streamOf(...text.map((part) => ({ ...part, id: 't' })), finish('stop')) };
      },
    });
    const pay = ai.tool({
      inputSchema: z.object({ to: z.string() }),
      needsApproval: true,
      execute,
    });
    return async ({ messages, signal }) =>
      ai
        .streamText({
          model,
          tools: { pay },
          abortSignal: signal,
          messages: await ai.convertToModelMessages(messages),
        })
        .toUIMessageStream();
  }

  async function asked(chat) {
    await eventually(async () => expect(await chat.requests()).toHaveLength(2));
    return [...(await chat.requests())];
  }

  test('approvals are requests, and the turn goes on with the answers', async () => {
    const execute = vi.fn(({ to }) => ({ paid: to, on: new Date(0) }));
    const chat = await startChat(payingAgent(execute));
    const turn = chat.run('Pay');
    const [bo, cy] = await asked(chat);
    expect(bo).toMatchObject({ title: 'pay', toolId: 'bo', detail: '{\n  "to": "bo"\n}' });
    await chat.answer(cy, { type: 'permission', optionId: 'deny', reason: 'Not cy' });
    expect(execute).not.toHaveBeenCalled();
    await chat.answer(bo, { type: 'permission', optionId: 'allow' });
    await turn;

    const result = { paid: 'bo', on: '1970-01-01T00:00:00.000Z' };
    const parts = await partsOf(chat);
    expect(parts).toMatchObject([
      { type: 'tool', id: 'bo', name: 'pay', state: 'done', input: { to: 'bo' }, result },
      { type: 'tool', id: 'cy', state: 'denied' },
      { type: 'text', text: expect.stringContaining('Not cy') },
    ]);
    expect(JSON.parse(parts[0].output)).toEqual(result);
    await chat.run('And?');
    expect(execute).toHaveBeenCalledTimes(1);
    expect(toUIMessages(await chat.rows())).toHaveLength(4);
  });

  test.each(['waits for approval', 'runs'])(
    'the model takes the history of a turn that was stopped while a tool %s',
    async (moment) => {
      const execute = vi.fn(() => never);
      const chat = await startChat(payingAgent(execute));
      const turn = chat.run('Pay');
      const requests = await asked(chat);
      const runs = moment === 'runs' ? 2 : 0;
      for (const request of requests.slice(0, runs)) {
        await chat.answer(request, { type: 'permission', optionId: 'allow' });
      }
      await eventually(() => expect(execute).toHaveBeenCalledTimes(runs));
      await chat.stop();
      await turn;
      await chat.run('And?');
      const parts = await partsOf(chat);
      expect(parts.slice(0, 2)).toMatchObject([{ state: 'stopped' }, { state: 'stopped' }]);
      expect(parts.at(-1)).toEqual({ type: 'text', text: expect.stringContaining('turn ended') });
      expect(execute).toHaveBeenCalledTimes(runs);
    },
  );
});
