import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  beginsMessage,
  checkMessage,
  toPrompt,
  toRows,
  toUIMessages,
} from '../../src/shared/ui-messages/index.ts';
import { jsonWith, messageLists } from './messages.ts';

const RUNS = { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 300) };

const stored = (rows) =>
  JSON.parse(JSON.stringify(rows.map((row, index) => ({ id: `row-${index}`, ...row }))));

test('any list of UI messages comes back from its rows as the same JSON text', () => {
  fc.assert(
    fc.property(messageLists, (messages) => {
      for (const message of messages) checkMessage(message, 'message');
      const rows = stored(messages.flatMap((message) => toRows(message)));
      expect(JSON.stringify(toUIMessages(rows))).toBe(JSON.stringify(messages));
      expect(rows.filter(beginsMessage)).toHaveLength(messages.length);
    }),
    RUNS,
  );
});

test('every client can show the rows', () => {
  const call = { toolCallId: 'c', state: 'output-available', input: { to: 'bo' }, output: [1] };
  const parts = [
    { type: 'step-start' },
    { type: 'text', text: 'Hi' },
    { type: 'tool-pay', ...call },
  ];
  expect(toRows({ id: 'm', role: 'assistant', parts })).toMatchObject([
    { role: 'agent', parts: [{ type: 'text', text: 'Hi' }] },
    { parts: [{ id: 'c', name: 'pay', state: 'done', result: [1], output: '[\n  1\n]' }] },
  ]);
});

test("a prompt's file can be swapped for stored bytes, and its URL is kept nowhere else", () => {
  const file = { url: 'data:image/png;base64,AAEC', type: 'file', mediaType: 'image/png' };
  const message = { parts: [file, { type: 'text', text: 'See' }], id: 'm', role: 'user' };
  const { parts, data } = toPrompt(message);
  expect(JSON.stringify(data)).not.toContain('AAEC');
  const swapped = [{ ...parts[0], name: 'file', ref: 'r', url: 'blob:x' }, parts[1]];
  expect(JSON.stringify(toUIMessages([{ id: 'r', role: 'user', parts: swapped, data }]))).toBe(
    JSON.stringify([message]).replace(file.url, 'blob:x'),
  );
});

test('whatever a client gives as the extras of a prompt, it reads as a user message', () => {
  const { object } = jsonWith('head', 'fields', 'keys', 'role', 'parts', 'part', 'type', 'steps');
  const forged = { head: { fields: { role: 'assistant', parts: 1 }, keys: [] }, steps: 1e10 };
  const check = (extras) => {
    const data = { ui: { ...extras, messageId: 'm' } };
    const row = { id: 'r', role: 'user', parts: [{ type: 'text', text: 'Hi' }], data };
    expect(toUIMessages([row])).toMatchObject([
      { id: 'm', role: 'user', parts: expect.any(Array) },
    ]);
  };
  fc.assert(fc.property(object, check), { ...RUNS, examples: [[forged]] });
});

test('rows without marks, as earlier releases stored them, are one reply between two prompts', () => {
  const reply = (parts, ui) => ({ role: 'agent', parts, data: { ui: { messageId: 'a', ...ui } } });
  const call = (id, state, part) => reply([{ type: 'tool', id, name: 'pay', state }], { part });
  const rows = stored([
    { role: 'user', promptId: 'p', parts: [{ type: 'text', text: 'Pay' }] },
    reply([{ type: 'reasoning', text: 'Hm' }], { steps: 1, part: { id: 'r' }, metadata: 1 }),
    call('half', 'stopped', { state: 'input-streaming', rawInput: '{"to":"b' }),
    call('asked', 'stopped', { state: 'approval-requested', approval: { id: 'q' } }),
    { role: 'system', parts: [{ type: 'notice', level: 'info', text: 'Stopped.' }] },
    reply([], { messageId: 'renamed', part: { type: 'custom', kind: 'a.b' }, metadata: 2 }),
  ]);
  const denied = { id: 'q', approved: false, reason: expect.any(String) };
  expect(toUIMessages(rows)).toStrictEqual([
    { id: 'p', role: 'user', parts: [{ type: 'text', text: 'Pay' }] },
    {
      id: 'renamed',
      role: 'assistant',
      metadata: 2,
      parts: [
        { type: 'step-start' },
        { type: 'reasoning', id: 'r', text: 'Hm', state: 'done' },
        {
          type: 'tool-pay',
          toolCallId: 'half',
          state: 'input-streaming',
          rawInput: '{"to":"b',
          input: { to: 'b' },
        },
        { type: 'tool-pay', toolCallId: 'asked', state: 'output-denied', approval: denied },
        { type: 'custom', kind: 'a.b' },
      ],
    },
  ]);
});

test('a prompt with nothing in it is no message', () => {
  expect(toUIMessages([{ id: 'r', role: 'user', promptId: 'p', parts: [] }])).toEqual([]);
});

const withPart = (part) => ({ id: '', role: 'user', parts: [{ type: 'step-start' }, part] });

test.each([
  [null, 'm must be a UI message, and is null.'],
  [{ id: 7 }, 'm.id must be a string, and is a number.'],
  [{ id: '', role: 'tool' }, 'm.role must be system, user or assistant, and is "tool".'],
  [{ id: '', role: 'user', content: 'Hi' }, 'm.parts must be an array, and is missing.'],
  [withPart('Hi'), 'm.parts[1] must be an object, and is "Hi".'],
  [withPart({ type: 'text', text: [] }), 'm.parts[1].text must be a string, and is an array.'],
  [withPart({ type: 'tool-pay', state: 'x' }), 'm.parts[1].toolCallId must be a string'],
  [withPart({ type: 'tool-a', toolCallId: '', state: 'approval-requested' }), '[1].approval.id'],
])('the check of %j names the field that is wrong', (value, message) => {
  expect(() => checkMessage(value, 'm')).toThrow(message);
});
