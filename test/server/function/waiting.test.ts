import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { toUIMessages } from '../../../src/shared/ui-messages/index.ts';
import { serve, sqlitePlace } from '../library.ts';
import { connect, expectCode, until } from '../support.ts';
import { eventually, startDoomedHost, streamOf } from './chat.ts';
import { SDKS } from './sdks.ts';

const ALLOW = { type: 'permission', optionId: 'allow' };

/** A session on a Host, as its user's adapter sees it. */
async function openChat(url) {
  const { connection, open } = await connect(url, 'ada');
  const session = await open('chat');
  return {
    ...session,
    asked: (count) =>
      until(async () => {
        const requests = await connection.requests(session);
        return requests.length === count && requests;
      }),
    answer: ({ id }, answer) => connection.answer(session, id, answer),
    messages: async () => toUIMessages((await session.page()).rows),
  };
}

describe.each(SDKS)('streamText of version $version', ({ ai, MockModel }) => {
  /** Its model pays, which needs approval, and asks the page where it is. Then it repeats the results. */
  function travelAgent(execute) {
    const usage = { inputTokens: { total: 1 }, outputTokens: { total: 1 } };
    const finish = { type: 'finish', finishReason: { unified: 'stop' }, usage };
    const call = (name) => ({ type: 'tool-call', toolCallId: name, toolName: name, input: '{}' });
    const model = new MockModel({
      async doStream({ prompt }) {
        const results = prompt.flatMap(({ role, content }) => (role === 'tool' ? content : []));
        if (results.length === 0) return { stream: streamOf(call('pay'), call('locate'), finish) };
        const delta = results
          .map(({ output }) => JSON.stringify(output.value))
          .toSorted()
          .join();
        const text = [{ type: 'text-start' }, { type: 'text-delta', delta }, { type: 'text-end' }];
        return { stream: streamOf(...text.map((part) => ({ ...part, id: 't' })), finish) };
      },
    });
    const inputSchema = z.object({});
    const tools = { pay: { inputSchema, needsApproval: true, execute }, locate: { inputSchema } };
    return vi.fn(async ({ messages }) =>
      ai
        .streamText({ model, tools, messages: await ai.convertToModelMessages(messages) })
        .toUIMessageStream(),
    );
  }

  test("an approval and a page's tool outlive two deploys, and the reply goes on once", async () => {
    const place = await sqlitePlace();
    const execute = vi.fn(() => 'paid');
    const agent = travelAgent(execute);
    let node;
    async function deploy() {
      await node?.host.close();
      node = await serve(place, { agent });
      return openChat(node.url);
    }

    let chat = await deploy();
    await chat.send('Go', 'prompt');
    const requests = await chat.asked(2);
    const [pay, locate] = ['pay', 'locate'].map((id) => requests.find((r) => r.toolId === id));
    expect(locate).toMatchObject({ type: 'tool', name: 'locate', input: {} });
    chat = await deploy();
    await chat.answer(locate, { type: 'tool', result: { city: 'Oslo' } });
    chat = await deploy();
    expect(await chat.asked(1)).toEqual([pay]);
    await Promise.allSettled([chat.answer(pay, ALLOW), chat.answer(pay, ALLOW)]);

    await eventually(async () =>
      expect((await chat.messages())[1].parts).toMatchObject([
        { type: 'step-start' },
        { type: 'tool-pay', output: 'paid', approval: { approved: true } },
        { type: 'tool-locate', output: { city: 'Oslo' } },
        { type: 'step-start' },
        { text: '"paid",{"city":"Oslo"}', state: 'done' },
      ]),
    );
    await chat.idle();
    expect(execute).toHaveBeenCalledTimes(1);
    expect(agent.mock.calls.map(([{ promptId }]) => promptId)).toEqual(['prompt', 'prompt']);
    expect(node.errors).toEqual([]);
  });

  test('a new prompt ends the wait, and the model takes the history', async () => {
    const execute = vi.fn();
    const { url, errors } = await serve(undefined, { agent: travelAgent(execute) });
    const chat = await openChat(url);
    await chat.send('Go');
    const pay = (await chat.asked(2)).find(({ type }) => type === 'permission');
    await chat.answer(pay, ALLOW);
    await chat.send('Never mind');
    await eventually(async () => expect((await chat.texts()).at(-1)).toContain('turn ended'));
    await chat.asked(0);
    expect(execute).not.toHaveBeenCalled();
    expect(errors).toEqual([]);
  });

  test('an approved tool that was running when its server was killed does not run again', async () => {
    const place = await sqlitePlace();
    const doomed = await startDoomedHost(place.folder);
    let chat = await openChat(doomed.url);
    await chat.send('Ask');
    await chat.answer((await chat.asked(1))[0], ALLOW);
    await doomed.printed;
    await doomed.kill();

    const execute = vi.fn();
    const agent = travelAgent(execute);
    chat = await openChat((await serve(place, { agent })).url);
    await chat.turn('And?');
    expect((await chat.messages())[1].parts).toMatchObject([{ state: 'output-error' }]);
    expect((await chat.texts()).at(-1)).toContain('turn ended');
    expect(agent).toHaveBeenCalledTimes(1);
    expect(execute).not.toHaveBeenCalled();
  });
});

function askingAgent({ messages }) {
  if (messages.length > 1) return 'Paid';
  return streamOf(
    { type: 'tool-input-available', toolCallId: 'call', toolName: 'pay', input: {} },
    { type: 'tool-approval-request', toolCallId: 'call', approvalId: 'approval' },
  );
}

test('a title that is ready only while the turn waits is set, and the wait goes on', async () => {
  const agent = vi.fn(askingAgent);
  const chat = await openChat((await serve(undefined, { agent })).url);
  await chat.send('Ask');
  const [request] = await chat.asked(1);
  const [{ setTitle }] = agent.mock.lastCall;
  expect(() => setTitle(undefined)).toThrow('takes a string');
  setTitle('A payment');
  await until(async () => (await chat.summary()).title === 'A payment');
  await chat.answer(request, ALLOW);
  await eventually(async () => expect((await chat.texts()).at(-1)).toBe('Paid'));
});

test.each([
  ['a reason that is no text', { type: 'permission', optionId: 'deny', reason: { code: 7 } }],
  ['a result in place of an approval', { type: 'tool', result: 'paid' }],
])('%s is refused, as it would spoil the history', async (_, answer) => {
  const chat = await openChat((await serve(undefined, { agent: askingAgent })).url);
  await chat.send('Ask');
  await expectCode(chat.answer((await chat.asked(1))[0], answer), 'invalid');
});
