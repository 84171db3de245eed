import { randomBytes } from 'node:crypto';
import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { deferred } from '../../../src/shared/async.ts';
import { ThroughlineError } from '../../../src/shared/errors.ts';
import { toPrompt, toUIMessages } from '../../../src/shared/ui-messages/index.ts';
import { connect, scratch } from '../support.ts';
import { eventually, never, startChat, startChats, startDoomedHost, streamOf } from './chat.ts';
import { SDKS } from './sdks.ts';

test('strings make one text part, and the function is told who asks what', async () => {
  const given = [];
  const chat = await startChat(async function* (context) {
    given.push(context);
    yield* ['Hel', '', 'lo'];
  });
  await chat.run('Hi');
  expect(chat.parts()).toEqual([{ type: 'text', text: 'Hello' }]);
  await chat.run('Again');
  expect(given[1]).toMatchObject({ text: 'Again', user: 'ada', sessionId: chat.id, options: {} });
  expect(given[1].messages.map(({ role, parts }) => [role, parts[0].text])).toEqual([
    ['user', 'Hi'],
    ['assistant', 'Hello'],
    ['user', 'Again'],
  ]);
});

test('a function may return its whole reply as a string', async () => {
  const chat = await startChat(async ({ text }) => text.toUpperCase());
  await chat.run('hi');
  expect(chat.parts()).toEqual([{ type: 'text', text: 'HI' }]);
});

test('what a function throws is logged, and shown only if it is a ThroughlineError', async () => {
  const chat = await startChat(async function* ({ text }) {
    yield 'So far';
    throw text === 'secret' ? new Error('sk-123') : new ThroughlineError('limit', 'Out of credit.');
  });
  await chat.run('secret');
  expect(chat.parts()).toMatchObject([{ text: 'So far' }, { level: 'error' }]);
  expect(JSON.stringify(chat.rows())).not.toContain('sk-123');
  expect(chat.logged[0].message).toBe('sk-123');
  await chat.run('public');
  expect(chat.parts().at(-1).text).toContain('Out of credit.');
});

test.each([
  ['nothing', () => undefined, 'no string, stream, async iterable or Response'],
  ['bytes', () => streamOf(new Uint8Array(1)), 'Uint8Array'],
  ['a delta with no text', () => streamOf({ type: 'text-delta', id: 'a' }), '"delta"'],
  ['a BigInt', () => streamOf({ type: 'data-n', data: 1n }), 'cannot be written as JSON'],
  ['too long a text', () => streamOf('x'.repeat(9_000_000)), 'longer than'],
])('a function that gives %s ends with a notice that names the cause', async (_, agent, cause) => {
  const chat = await startChat(agent);
  await chat.run('Hi');
  expect(chat.parts().at(-1)).toEqual({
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

test('a generator is not run further after a stop', async () => {
  const [wake, done] = [deferred(), deferred()];
  const effect = vi.fn();
  const chat = await startChat(async function* () {
    try {
      yield { type: 'data-step', data: 1 };
      await wake.promise;
      yield { type: 'data-step', data: 2 };
      effect();
    } finally {
      done.resolve();
    }
  });
  const turn = chat.run('Go');
  await eventually(() => expect(chat.parts()).toHaveLength(1));
  await chat.stop();
  await turn;
  wake.resolve();
  await done.promise;
  expect(effect).not.toHaveBeenCalled();
});

test.each([
  ['alone', [], 'error'],
  ['beside a reply', ['Hello'], 'warning'],
])('an unknown chunk %s is named, to the user and to onError', async (_, others, level) => {
  const chunk = { type: 'TEXT_MESSAGE_CONTENT', delta: 'x' };
  const chat = await startChat(() => streamOf(chunk, chunk, ...others));
  await chat.run('Hi');
  const named = expect.stringContaining('"TEXT_MESSAGE_CONTENT"');
  expect(chat.parts()).toEqual([
    ...others.map((text) => ({ type: 'text', text })),
    { type: 'notice', level, text: named },
  ]);
  expect(chat.logged.map(({ message }) => message)).toEqual([named]);
});

test('the next turn gets the fields of a later SDK', async () => {
  let given;
  const file = { type: 'file', mediaType: 'text/csv', url: 'data:,a', filename: 'a.csv', later: 1 };
  const call = { toolCallId: 'c', input: {}, providerExecuted: true, later: 2 };
  const runningToolResults = [{ type: 'tool-result', toolCallId: 'c' }];
  const chunks = [
    { type: 'start-step' },
    file,
    { type: 'tool-input-available', toolName: 'build', ...call },
    { type: 'start-step' },
    { type: 'finish-step', runningToolResults, lateToolCallIds: ['c'], later: 3 },
    { type: 'tool-output-available', toolCallId: 'c', output: 'Built' },
  ];
  const chat = await startChat(({ messages }) => ((given = messages), streamOf(...chunks)));
  await chat.run('Hi');
  await chat.run('And?');
  expect(given[1].parts).toEqual([
    { type: 'step-start', runningToolResults },
    file,
    { type: 'tool-build', ...call, state: 'output-available', output: 'Built' },
    { type: 'step-start', lateToolCallIds: ['c'], later: 3 },
  ]);
});

test('an error stays the outcome, whatever follows it', async () => {
  const chunks = [
    { type: 'tool-input-available', toolCallId: 'c', toolName: 'locate', input: {} },
    { type: 'error', errorText: 'Overloaded' },
    { type: 'data-usage', data: 1 },
    { type: 'finish' },
  ];
  const chat = await startChat(() => streamOf(...chunks));
  expect(await chat.run('Hi')).toBe('failed');
  expect(chat.parts()).toMatchObject([{ state: 'stopped' }, { level: 'error' }, { data: 1 }]);
});

test("a transient part reaches the session's tabs, and is not stored", async () => {
  const status = { type: 'data-status', data: 'Searching', transient: true };
  const kept = { type: 'data-found', id: 'a', data: 3 };
  const finish = { type: 'finish', finishReason: 'stop' };
  const chat = await startChat(() => streamOf(status, kept, finish));
  const told = [];
  chat.session.onTransient((value) => told.push(value));
  await chat.run('Hi');
  await eventually(() => expect(told).toEqual([status, kept, finish]));
  expect(JSON.stringify(chat.rows())).not.toContain('Searching');
});

test("the function gets the prompt's message and id, and can set the title", async () => {
  let given;
  const chat = await startChat((context) => {
    given = context;
    context.setTitle('Holiday plans');
    return 'Seen';
  });
  const link = { type: 'file', mediaType: 'image/png', url: 'https://example.com/a.png' };
  const parts = [link, { type: 'data-place', data: 'Oslo' }, { type: 'text', text: 'Hi' }];
  const message = { parts, id: 'mine', role: 'user', metadata: { at: 1 } };
  const prompt = toPrompt(message);
  await chat.session.send(prompt.parts, { id: 'first', data: prompt.data });
  await eventually(() => expect(chat.session.getSnapshot().title).toBe('Holiday plans'));
  expect(given.promptId).toBe('first');
  expect(JSON.stringify(given.messages)).toBe(JSON.stringify([message]));
});

const GROWING = {
  'a text': (piece) => piece,
  "a tool's input": (piece) => ({
    type: 'tool-input-delta',
    toolCallId: 'a',
    inputTextDelta: piece,
  }),
  "a tool's text": (_, output) => ({
    type: 'tool-output-available',
    toolCallId: 'a',
    output,
    preliminary: true,
  }),
  "a tool's JSON": (_, log) => ({
    type: 'tool-output-available',
    toolCallId: 'a',
    output: { log },
    preliminary: true,
  }),
  'a data part': (_, log) => ({ type: 'data-build', id: 'a', data: { log } }),
};

test.each(Object.keys(GROWING))('%s that grows is sent as its growth', async (kind) => {
  let whole = '';
  const chat = await startChat(async function* () {
    yield { type: 'tool-input-start', toolCallId: 'a', toolName: 'build' };
    for (let count = 0; count < 30; count++) {
      const piece = randomBytes(2000).toString('hex');
      yield GROWING[kind](piece, (whole += piece));
      // So that each piece travels by itself.
      await eventually(() => expect(JSON.stringify(chat.rows())).toContain(piece));
    }
  });
  await chat.run('Go');
  expect(whole).toHaveLength(120_000);
  // Two devices follow it, and one reads it again at the end. Whole versions would make 31 copies.
  expect(chat.bytesSent() / whole.length).toBeLessThan(6);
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
    await eventually(() => expect(chat.requests()).toHaveLength(2));
    return chat.requests();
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
    const parts = chat.parts();
    expect(parts).toMatchObject([
      { type: 'tool', id: 'bo', name: 'pay', state: 'done', input: { to: 'bo' }, result },
      { type: 'tool', id: 'cy', state: 'denied' },
      { type: 'text', text: expect.stringContaining('Not cy') },
    ]);
    expect(JSON.parse(parts[0].output)).toEqual(result);
    await chat.run('And?');
    expect(execute).toHaveBeenCalledTimes(1);
    expect(toUIMessages(chat.rows())).toHaveLength(4);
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
      const parts = chat.parts();
      expect(parts.slice(0, 2)).toMatchObject([{ state: 'stopped' }, { state: 'stopped' }]);
      expect(parts.at(-1)).toEqual({ type: 'text', text: expect.stringContaining('turn ended') });
      expect(execute).toHaveBeenCalledTimes(runs);
    },
  );

  test.each([
    ['returned', (result, options) => result.toUIMessageStream(options)],
    ['in a Response', (result, options) => result.toUIMessageStreamResponse(options)],
    [
      'merged',
      (result, options) =>
        ai.createUIMessageStream({
          ...options,
          execute: ({ writer }) => writer.merge(result.toUIMessageStream()),
        }),
    ],
    [
      'yielded',
      async function* (result, options) {
        yield* result.toUIMessageStream(options);
      },
    ],
  ])(
    'after a stop, `onFinish` of a stream that is %s hears that it was aborted',
    async (_, give) => {
      const finished = deferred();
      const model = new MockModel({
        doStream: async ({ abortSignal }) => ({
          stream: new ReadableStream({
            start(controller) {
              controller.enqueue({ type: 'text-start', id: 't' });
              abortSignal.addEventListener('abort', () => controller.error(abortSignal.reason));
            },
          }),
        }),
      });
      const chat = await startChat(({ text, signal }) =>
        give(ai.streamText({ model, prompt: text, abortSignal: signal }), {
          onFinish: finished.resolve,
        }),
      );
      const turn = chat.run('Hi');
      await eventually(() => expect(chat.parts()).toHaveLength(1));
      await chat.stop();
      await turn;
      expect(await finished.promise).toMatchObject({ isAborted: true });
      expect(chat.parts().at(-1)).toMatchObject({ text: 'Stopped.' });
    },
  );

  test.each([
    ['an empty text', { type: 'text-start', id: 'a' }],
    [
      'a thought',
      { type: 'reasoning-start', id: 'a' },
      { type: 'reasoning-delta', id: 'a', delta: 'Hm' },
    ],
  ])('a reply that was stopped at %s leaves the model no empty message', async (_, ...chunks) => {
    let given;
    const chat = await startChat(async function* ({ text, messages }) {
      if (text === 'And?') return (given = messages);
      yield* [{ type: 'start-step' }, ...chunks];
      await never;
    });
    const turn = chat.run('Hi');
    await eventually(() => expect(chat.parts()).toHaveLength(1));
    await chat.stop();
    await turn;
    await chat.run('And?');
    const history = await ai.convertToModelMessages(given);
    expect(history.map(({ role }) => role)).toEqual(['user', 'user']);
  });

  test("a prompt's file reaches the model unchanged, in its own turn and in the next", async () => {
    const model = new MockModel({ doStream: async () => ({ stream: streamOf(finish('stop')) }) });
    const chat = await startChat(async ({ messages }) =>
      ai
        .streamText({ model, messages: await ai.convertToModelMessages(messages) })
        .toUIMessageStream(),
    );
    const bytes = randomBytes(1000);
    await chat.run([
      await chat.upload(new File([bytes], '../ré,sumé.pdf', { type: 'application/pdf' })),
    ]);
    await chat.run('And?');
    expect(model.doStreamCalls).toHaveLength(2);
    for (const { prompt } of model.doStreamCalls) {
      const [{ data, ...file }] = prompt[0].content;
      expect(file).toMatchObject({
        type: 'file',
        filename: '../ré,sumé.pdf',
        mediaType: 'application/pdf',
      });
      expect(data.data ?? data).toBe(bytes.toString('base64'));
    }
  });

  test('the model takes the history of a turn whose server was killed', async () => {
    const folder = scratch();
    const doomed = await startDoomedHost(folder);
    const session = await (await connect(doomed.url)).open();
    await session.send('Look');
    await eventually(async () =>
      expect(JSON.stringify(await session.page())).toContain('rawInput'),
    );
    await doomed.kill();

    const chat = await (
      await startChats(folder)
    )(
      payingAgent(() => never),
      session.id,
    );
    await chat.run('And?');
    expect(toUIMessages(chat.rows())[1].parts).toMatchObject([
      { text: 'Let me look.', state: 'done' },
      { toolCallId: 'runs', state: 'output-error' },
      { toolCallId: 'cut', input: { to: 'c' } },
    ]);
    expect(chat.parts().at(-1)).toEqual({
      type: 'text',
      text: expect.stringContaining('turn ended'),
    });
  });
});
