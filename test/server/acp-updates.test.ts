// What an ACP agent sends, and how it is shown.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  call,
  CANCEL,
  change,
  END,
  eventually,
  permission,
  say,
  startPuppet,
  text,
} from './puppet.ts';

const DIFF = {
  type: 'diff',
  path: '/a.js',
  oldText: 'check(user);\nlogin();',
  newText: 'login();',
};
const TERMINAL = { status: 'in_progress', content: [{ type: 'terminal', terminalId: 't' }] };
const content = (block) => [{ type: 'content', content: block }];
const prints = (data) => change({ _meta: { terminal_output_delta: { data } } });
const chunk = (block) => ({ sessionUpdate: 'agent_message_chunk', content: block });
const plan = (status) => ({
  sessionUpdate: 'plan',
  entries: [{ content: 'Eat', priority: 'high', status }],
});
const notice = (level, words) => ({ type: 'notice', level, text: words });

async function played(...steps) {
  const session = startPuppet().open();
  await session.play(...steps, END);
  return session;
}

test('each kind of content is shown as what it is', async () => {
  const session = await played(
    chunk({ type: 'image', data: 'AA==', mimeType: 'image/png' }),
    chunk({ type: 'resource_link', uri: 'file:///a.js', name: 'a.js' }),
    chunk({ type: 'resource', resource: { uri: 'file:///b.txt', text: 'é' } }),
    { ...say('Hm'), sessionUpdate: 'agent_thought_chunk' },
    { ...say('One'), messageId: '1' },
    { ...say('Two'), messageId: '2' },
    plan('pending'),
    plan('in_progress'),
    { sessionUpdate: 'notice', severity: 'warning', title: 'Slow', description: 'Very' },
    { ...say('[Retry 1/3] 429.'), sessionUpdate: 'agent_thought_chunk' },
    call({
      status: 'completed',
      content: content({ type: 'audio', data: 'AA==', mimeType: 'audio/wav' }),
    }),
    { sessionUpdate: 'session_info_update', title: 'Trip' },
    { sessionUpdate: 'usage_update', used: 1, size: 9 },
  );
  expect(session.parts()).toMatchObject([
    { type: 'file', url: 'data:image/png;base64,AA==' },
    { type: 'source', url: 'file:///a.js', title: 'a.js' },
    { type: 'file', name: 'file:///b.txt', url: 'data:text/plain;base64,w6k=' },
    { type: 'reasoning', text: 'Hm' },
    text('One'),
    text('Two'),
    { type: 'plan', entries: [{ text: 'Eat', state: 'running' }] },
    notice('warning', 'Slow\nVery'),
    notice('warning', '[Retry 1/3] 429.'),
    { type: 'tool' },
    { type: 'file', mediaType: 'audio/wav' },
  ]);
  expect(session).toMatchObject({ title: 'Trip', projections: { usage: { used: 1, size: 9 } } });
});

test('an echo of the prompt is left out, and other input is not shown as the user’s', async () => {
  const told = (words) => ({ ...say(words), sessionUpdate: 'user_message_chunk' });
  // The prompt spells the line break as an escape, so only the first is part of it.
  const session = await played(told('echo'), told('Job\nended'));
  expect(session.written).toMatchObject([
    { role: 'system', parts: [notice('info', 'The agent was also told: Job\nended')] },
  ]);
});

test.each([
  chunk({ type: 'text', text: 7 }),
  { sessionUpdate: 'tool_call', toolCallId: 't' },
  { sessionUpdate: 'notice', severity: 'error' },
  { sessionUpdate: 'plan_removed', planId: 'p' },
  { sessionUpdate: 'invented' },
])('an update that cannot be read is quoted: $sessionUpdate', async (update) => {
  expect((await played(update)).texts()).toEqual([expect.stringContaining(JSON.stringify(update))]);
});

test.each([
  [
    'a diff outlasts raw output',
    [call({ content: [DIFF] }), change({ rawOutput: 'ok', title: null })],
    { previews: [DIFF] },
  ],
  [
    'empty content clears',
    [call({ content: [DIFF, ...content(text('x'))] }), change({ content: [] })],
    {},
  ],
  ['a raw result stays JSON', [call({ rawOutput: { n: 1 } })], { result: { n: 1 } }],
  [
    'a fence is taken off',
    [call({ content: content(text('```sh\n*a*\n```')) })],
    { output: '*a*' },
  ],
  [
    'a terminal gives its output and exit code',
    [
      call(TERMINAL),
      prints('a'),
      prints('b'),
      change({ rawOutput: { exit_code: 2 }, _meta: { terminal_exit: { exit_code: 2 } } }),
    ],
    { output: 'ab\n[Exit code 2]' },
  ],
  [
    'arguments keep their bounds',
    [call({ kind: 'execute', rawInput: { command: ['rm', "it's old"] } })],
    {
      name: 'execute',
      input: { command: ['rm', "it's old"] },
      previews: [{ type: 'command', command: String.raw`rm 'it'\''s old'` }],
    },
  ],
])('in a tool call, %s', async (_, steps, fields) => {
  const session = await played(...steps, change({ status: 'completed' }));
  expect(session.parts()).toEqual([
    { type: 'tool', id: 't', name: 'tool', title: 'Tool', state: 'done', ...fields },
  ]);
});

test('growing output is passed on as its growth', async () => {
  const session = await played(call(TERMINAL), prints('a'), prints('bb'), prints('ccc'));
  expect(session.appends).toEqual([2, 3]);
});

test('output that is too long for a row is cut, and the call is kept', async () => {
  const huge = 'x'.repeat(9_000_000);
  const session = await played(call(TERMINAL), prints(huge), prints('y'), say('Fine'));
  const [tool, reply] = session.parts();
  expect([tool.output.slice(-20), reply.text]).toEqual(['s too long to keep.]', 'Fine']);
});

test('a call whose id an earlier turn used gets a row of its own', async () => {
  const session = await played(call({ title: 'First', status: 'completed' }));
  await session.play(call({ title: 'Second', status: 'completed' }), END);
  expect(session.texts()).toEqual(['First', 'Second']);
});

test('a write that is called a new file shows what it would replace', async () => {
  const puppet = startPuppet();
  writeFileSync(join(puppet.cwd, 'text'), 'old');
  writeFileSync(join(puppet.cwd, 'binary'), 'a\0b');
  const diffs = ['new', 'text', 'binary'].map((path) => ({ type: 'diff', path, newText: 'x' }));
  const session = puppet.open();
  await session.play(END, permission({ content: diffs }));
  expect((await eventually(() => session.requests[0])).previews).toEqual([
    diffs[0],
    { ...diffs[1], oldText: 'old' },
    text('This replaces an existing file of 3 bytes, which cannot be shown.'),
    diffs[2],
  ]);
});

test('a denied call stays denied, and keeps its diff', async () => {
  const session = startPuppet().open();
  const turn = session.play(
    permission({ content: [DIFF] }),
    change({ status: 'failed', content: [] }),
    END,
  );
  (await eventually(() => session.requests[0])).answer({ type: 'permission', optionId: 'no' });
  await turn;
  expect(session.parts()).toMatchObject([{ state: 'denied', previews: [DIFF] }]);
});

test('a stop withdraws the request, and marks only what it cut short', async () => {
  const puppet = startPuppet();
  const session = puppet.open();
  const turn = session.play(
    call({ toolCallId: 'before', status: 'failed' }),
    call({ toolCallId: 'edit', kind: 'edit' }),
    call({ toolCallId: 'cut' }),
    permission(),
    change({ toolCallId: 'edit', status: 'completed' }),
    change({ toolCallId: 'cut', status: 'failed' }),
    { error: { code: -32603, message: 'Aborted' } },
  );
  await eventually(() => session.requests[0]);
  session.stop();
  await turn;
  expect(session.parts().map(({ state }) => state)).toEqual([
    'failed',
    'done',
    'stopped',
    'stopped',
  ]);
  expect(puppet.received()[0].result).toEqual({ outcome: { outcome: 'cancelled' } });
});

test('words that trail a stop join the message that it cut, even in the next turn', async () => {
  const session = startPuppet().open();
  const turn = session.play({ ...say('One'), messageId: 'a' }, CANCEL, END);
  await eventually(() => session.written[0]);
  session.stop();
  await turn;
  await session.play({ ...say(' two'), messageId: 'a' }, { ...say('Next'), messageId: 'b' }, END);
  expect(session.texts()).toEqual(['One two', 'Next']);
});

test('a command that a stop leaves running is not called stopped until the agent has ended', async () => {
  const puppet = startPuppet();
  const session = puppet.open();
  const turn = session.play(call(TERMINAL), CANCEL, END);
  await eventually(() => session.written[0]);
  session.stop();
  await turn;
  expect(session.parts()).toMatchObject([
    { state: 'running' },
    { text: 'The agent has left a command running.' },
  ]);
  await puppet.runner.close();
  expect(session.parts()[0].state).toBe('stopped');
});

test('after its turn an agent can speak, ask and finish a tool', async () => {
  const session = startPuppet().open();
  await session.play(
    call(TERMINAL),
    END,
    permission({ toolCallId: 'u' }),
    prints('late'),
    change({ status: 'completed' }),
    say('It has '),
    say('ended'),
  );
  expect(session.written[0]).toMatchObject({ streaming: false, parts: [{ state: 'running' }] });
  (await eventually(() => session.requests[0])).answer({ type: 'permission', optionId: 'yes' });
  await eventually(() => session.written[2]?.streaming === false);
  expect(session.parts()).toMatchObject([
    { state: 'done', output: 'late' },
    { id: 'u' },
    text('It has ended'),
  ]);
});

test('a form is asked as questions, again if an answer does not fit, and returned in its types', async () => {
  const properties = {
    port: { type: 'integer', title: 'Port', minimum: 1 },
    tls: { type: 'boolean' },
    zones: { type: 'array', items: { anyOf: [{ const: 'eu', title: 'Europe' }] } },
    note: { type: 'string' },
  };
  const params = {
    mode: 'form',
    message: 'Deploy?',
    requestedSchema: { properties, required: ['port'] },
  };
  const puppet = startPuppet();
  const session = puppet.open();
  const turn = session.play({ method: 'elicitation/create', params }, END);
  for (const [port, lead] of [
    ['eighty', 'Deploy?'],
    [' ８０ ', 'The answer for "Port" does not fit.\nDeploy?'],
  ]) {
    const request = await eventually(() => session.requests[0]);
    expect(request.questions[0].text).toBe(`${lead}\nPort\nA whole number, at least 1`);
    request.answer({
      type: 'question',
      answers: { port: [port], tls: ['No'], zones: ['Europe'], note: ['Skip'] },
    });
  }
  await turn;
  expect(puppet.received()[0].result).toEqual({
    action: 'accept',
    content: { port: 80, tls: false, zones: ['eu'] },
  });
});

/** As Codex does it: the diffs come with the call, and the paths that it changes with the request. */
async function previewsOfEdit(diffs, paths, files = {}) {
  const puppet = startPuppet();
  for (const [name, words] of Object.entries(files)) writeFileSync(join(puppet.cwd, name), words);
  const session = puppet.open();
  const locations = paths.map((path) => ({ path }));
  await session.play(END, call({ kind: 'edit', content: diffs }), permission({ locations }));
  return (await eventually(() => session.requests[0])).previews;
}

test('a request names a file that it changes and has no diff for', async () => {
  const diff = { type: 'diff', path: 'a.js', oldText: 'a', newText: 'b' };
  expect(await previewsOfEdit([diff], ['a.js', 'large.csv'])).toEqual([
    text('This also changes, moves or deletes large.csv, which is not shown.'),
    diff,
  ]);
});

test('a move onto an existing file says that it replaces it', async () => {
  const diff = { type: 'diff', path: 'final.md', oldText: 'a\n', newText: 'b\n' };
  const files = { 'draft.md': 'a\n', 'final.md': 'A week of work' };
  expect(await previewsOfEdit([diff], ['draft.md'], files)).toEqual([
    text('This also changes, moves or deletes draft.md, which is not shown.'),
    text('This replaces the existing file final.md, of 14 bytes.'),
    diff,
  ]);
});

test('a command that was allowed, and outlives its turn, is not called stopped', async () => {
  const session = startPuppet().open();
  const turn = session.play(
    call({ status: 'in_progress', content: [{ type: 'terminal', terminalId: 't' }] }),
    permission({ status: 'pending' }),
    END,
  );
  (await eventually(() => session.requests[0])).answer({ type: 'permission', optionId: 'yes' });
  await turn;
  expect(session.parts()).toMatchObject([{ state: 'running' }]);
});
