// An agent starts in a mode in which it asks, whichever mode it would choose itself.
import { expect, test } from 'vitest';
import { END, say, setUpPuppet } from './puppet.ts';
import { startAgent } from './runner-session.ts';

function startIn(currentModeId, ids, { env, answers } = {}) {
  const modes = { currentModeId, availableModes: ids.map((id) => ({ id, name: id })) };
  const opened = [{ result: { sessionId: 's', modes } }];
  const puppet = setUpPuppet({ 'session/new': opened, 'session/resume': opened, ...answers });
  const open = startAgent({ ...puppet.command, env });
  return {
    ...puppet,
    open,
    asked: () => puppet.received('session/set_mode').map(({ params }) => params.modeId),
  };
}
const play = (session, ...steps) => session.turn(JSON.stringify([...steps, END]));
const modeOf = (session) => session.projections.settings[0].value;

test.each([
  ['auto', ['auto', 'default', 'acceptEdits', 'plan'], ['default']],
  ['agent', ['read-only', 'agent', 'agent-full-access'], ['read-only']],
  ['yolo', ['plan', 'dontAsk', 'yolo', 'careful'], ['careful']],
  ['yolo', ['yolo', 'plan'], ['plan']],
  ['plan', ['default', 'plan', 'yolo'], []],
])('an agent that starts in %s, among %j, is put in %j', async (own, ids, asked) => {
  const agent = startIn(own, ids);
  const session = agent.open();
  await play(session);
  expect([agent.asked(), modeOf(session)]).toEqual([asked, asked[0] ?? own]);
});

test('a mode that the user chose, in the app or in an answer, outlives a restart', async () => {
  const ids = ['default', 'auto', 'acceptEdits'];
  for (const [value, choose] of [
    ['auto', (session) => session.call('configure', { id: 'mode', value: 'auto' })],
    ['acceptEdits', (session) => play(session, say('[MODE_UPDATE] acceptEdits'))],
  ]) {
    const before = startIn('auto', ids).open();
    await play(before);
    await choose(before);
    const after = startIn('auto', ids).open(before.memory);
    await play(after);
    expect(modeOf(after)).toBe(value);
  }
});

test('a stored mode that may have been the agent’s own choice is not the user’s', async () => {
  const session = startIn('auto', ['default', 'auto']).open({
    id: 's',
    settings: { mode: 'auto' },
  });
  await play(session);
  expect(modeOf(session)).toBe('default');
});

test('INITIAL_AGENT_MODE chooses for any agent, and a mistyped one is named', async () => {
  const named = (mode) =>
    startIn('auto', ['default', 'auto', 'yolo'], { env: { INITIAL_AGENT_MODE: mode } }).open();
  const session = named(' yolo\r\n');
  await play(session);
  expect(modeOf(session)).toBe('yolo');
  await expect(play(named('yollo'))).rejects.toThrow(/"yollo".*default, auto, yolo/);
});

test.each([
  ['offers none that asks', ['auto', 'yolo'], {}, /INITIAL_AGENT_MODE/],
  [
    'refuses the change',
    ['auto', 'default'],
    { 'session/set_mode': [{ error: { code: -32603, message: 'Locked' } }] },
    /Locked/,
  ],
])('an agent that %s gets no prompt', async (_, ids, answers, reason) => {
  const agent = startIn('auto', ids, { answers });
  await expect(play(agent.open())).rejects.toThrow(reason);
  expect(agent.received('session/prompt')).toEqual([]);
});
