import { expect, test, vi } from 'vitest';
import {
  Assembler,
  readChunks,
  requestsOf,
  toRows,
  toUIMessages,
  withAnswer,
} from '../../src/shared/ui-messages/index.ts';
import { memorySink } from './sink.ts';

async function read(body) {
  const chunks = [];
  for await (const chunk of readChunks(new Response(body))) chunks.push(chunk);
  return chunks;
}

test('events are read wherever the bytes are cut, with a BOM, CRLF and comments', async () => {
  const text =
    '\ufeff: hi\r\n\r\ndata: {"delta":"東京👋"}\r\n\r\ndata:[DONE]\r\n\r\ndata: late\n\n';
  const bytes = Array.from(new TextEncoder().encode(text), (byte) => Uint8Array.of(byte));
  expect(await read(ReadableStream.from(bytes))).toEqual([{ delta: '東京👋' }]);
});

test.each([
  ['a page', '<!doctype html>', 'invalid', '<!doctype'],
  ['an event that is no JSON', 'data: Hello\n\n', 'invalid', 'Hello'],
  ['a stream that stops short', 'data: {"type":"start"}\n\n', 'offline', 'connection ended'],
  ['a stream cut in its first event', 'data: {"type":"st', 'offline', 'connection ended'],
  ['a body that fails', new ReadableStream({ pull: (c) => c.error() }), 'offline', 'cut off'],
])('%s is an error that says so', async (_, body, code, words) => {
  await expect(read(body)).rejects.toMatchObject({ code, message: expect.stringContaining(words) });
});

test('an event that never ends is refused, and its body is cancelled', async () => {
  const cancel = vi.fn();
  const piece = new TextEncoder().encode(`data: ${'x'.repeat(1_000_000)}`);
  const body = new ReadableStream({ pull: (controller) => controller.enqueue(piece), cancel });
  await expect(read(body)).rejects.toMatchObject({ code: 'limit' });
  expect(cancel).toHaveBeenCalled();
});

test("a stored reply's open calls are requests, and it goes on with their answers", () => {
  const call = (toolCallId, more) => ({ type: 'tool-go', toolCallId, input: {}, ...more });
  const parts = [
    { type: 'data-status', id: 's', data: 'Asking' },
    call('asks', { state: 'approval-requested', approval: { id: 'q' } }),
    call('page', { state: 'input-available' }),
    call('provider', { state: 'input-available', providerExecuted: true }),
  ];
  const message = { id: 'm', metadata: { a: 1 }, role: 'assistant', parts };
  expect(requestsOf(message)).toMatchObject([
    { type: 'permission', id: 'q', toolId: 'asks' },
    { type: 'tool', toolId: 'page', name: 'go', input: {} },
  ]);

  const answers = [
    undefined,
    { type: 'permission', optionId: 'allow' },
    { type: 'tool', error: 'No GPS' },
  ];
  const sink = memorySink(
    toRows(message).map((row, at) => ({
      ...row,
      ...(answers[at] && withAnswer(row, answers[at])),
    })),
  );
  const reply = new Assembler(sink, [...sink.rows]);
  reply.apply({ type: 'tool-output-available', toolCallId: 'asks', output: 7 });
  reply.apply({ type: 'data-status', id: 's', data: 'Done' });
  reply.apply({ type: 'finish', messageMetadata: { b: 2 } });
  reply.end();
  expect(toUIMessages(sink.rows)).toEqual([
    {
      ...message,
      metadata: { a: 1, b: 2 },
      parts: [
        { ...parts[0], data: 'Done' },
        call('asks', {
          state: 'output-available',
          output: 7,
          approval: { id: 'q', approved: true },
        }),
        call('page', { state: 'output-error', errorText: 'No GPS' }),
        parts[3],
      ],
    },
  ]);
  expect(sink.rows.filter(({ streaming }) => streaming)).toEqual([]);
  expect(sink.told.map(({ type }) => type)).toEqual(['data-status', 'finish']);
});

function assembled(chunks) {
  const sink = memorySink();
  const reply = new Assembler(sink, 'm');
  for (const chunk of chunks) reply.apply(chunk);
  return { sink, reply, parts: () => toUIMessages(sink.rows)[0].parts };
}

test('numbered chunks, nulls for unset fields and a late piece of input do no harm', () => {
  const call = { toolCallId: 'c', toolName: 'go', title: null };
  const { parts } = assembled([
    { type: 'start', id: 1, messageId: null },
    { type: 'data-step', id: null, transient: null, data: null },
    { type: 'tool-input-start', ...call },
    { type: 'tool-input-available', ...call, input: {} },
    { type: 'tool-input-delta', toolCallId: 'c', inputTextDelta: '' },
    { type: 'tool-output-available', toolCallId: 'c', output: null, preliminary: null },
  ]);
  expect(parts()).toStrictEqual([
    { type: 'data-step', data: null },
    { type: 'tool-go', toolCallId: 'c', state: 'output-available', input: {}, output: null },
  ]);
});

test('a flood of empty steps reaches the sink, where it can be bounded', () => {
  const { sink, reply, parts } = assembled(Array(1000).fill({ type: 'start-step' }));
  expect(sink.rows.length).toBeGreaterThan(10);
  reply.end();
  expect(parts()).toHaveLength(1000);
});
