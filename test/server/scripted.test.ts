import { fileURLToPath } from 'node:url';
import { expect, test, vi } from 'vitest';
import { bundled } from '../support/bundled.ts';
import { startAgent } from './runner-session.ts';

const MAIN = fileURLToPath(new URL('../../server/agents/scripted/main.ts', import.meta.url));

const start = async () => startAgent({ argv: [process.execPath, await bundled(MAIN)], cwd: '.' });
const asked = (session) => vi.waitUntil(() => session.requests[0], 30_000);

test('a reply, tools, a plan and coloured output each get their rows', async () => {
  const session = (await start())();
  for (const text of ['hello', '/tools 1', '/plan', '/colours']) await session.turn(text);
  expect(session.parts()).toMatchObject([
    { type: 'text', text: 'You said: hello' },
    { type: 'reasoning' },
    { type: 'tool', state: 'done', output: 'This is note 1.' },
    { type: 'text' },
    { type: 'plan', entries: [{ state: 'done' }, { state: 'running' }, { state: 'pending' }] },
    { type: 'text' },
    { type: 'tool', output: expect.stringMatching(/Running 3 tests[^]*signs out/) },
    { type: 'text' },
  ]);
  expect(session.written.some((row) => row.streaming)).toBe(false);
});

test.each([
  ['/edit', { type: 'diff', oldText: expect.stringContaining('check(user)') }],
  ['/script', { type: 'command', command: expect.stringMatching(/\nrm -rf build$/) }],
  ['/propose', { type: 'text', text: expect.stringContaining('1. Read the code') }],
])('%s shows what will happen, and can be denied', async (command, preview) => {
  const session = (await start())();
  const turn = session.turn(command);
  const request = await asked(session);
  expect(request).toMatchObject({
    toolId: session.parts()[0].id,
    previews: [preview],
    options: [
      { allows: true, lasting: true },
      { allows: true, lasting: false },
      { allows: false, lasting: false },
    ],
  });
  request.answer({ type: 'permission', optionId: 'deny' });
  await turn;
  expect(session.parts()).toMatchObject([{ state: 'denied' }, { text: 'Denied' }]);
});

test('a question is answered', async () => {
  const session = (await start())();
  const turn = session.turn('/question');
  (await asked(session)).answer({ type: 'question', answers: { choice: ['B'] } });
  await turn;
  expect(session.texts()).toEqual(['Which one?\nAnswer: B', 'You chose B']);
});

test('a mode chosen before the first prompt holds, also in another process', async () => {
  const before = (await start())();
  await before.call('prepare');
  expect(before.projections.commands).toContainEqual(expect.objectContaining({ name: 'edit' }));
  expect(before.projections.settings[0].options.map((o) => !!o.unattended)).toEqual([false, true]);
  await expect(before.call('configure', { id: 'mode', value: 'x' })).rejects.toThrow('no "x"');
  await before.call('configure', { id: 'mode', value: 'bypass' });

  const after = (await start())(before.memory);
  await after.turn('/edit');
  expect(after.texts()).toEqual(['Edit file', 'Allowed']);
  expect(after.projections.settings[0].value).toBe('bypass');
});
