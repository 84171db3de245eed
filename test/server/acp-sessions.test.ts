// How an ACP agent's sessions are opened, kept and closed.
import { expect, onTestFinished, test, vi } from 'vitest';
import { CANCEL, END, eventually, isRunning, permission, say, startPuppet } from './puppet.ts';

const FORGOT = expect.stringContaining('without knowing the earlier messages');
const MINUTE = 60_000;
const failure = (code, message) => [{ error: { code, message } }];
const sessionIds = (messages) => messages.map(({ params }) => params.sessionId);

function fakeTimers() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => void vi.useRealTimers());
}

async function choose(session, index) {
  const request = await eventually(() => session.requests[0]);
  const [{ id, text, options }] = request.questions;
  request.answer({ type: 'question', answers: { [id]: [options[index].label] } });
  return text;
}

test.each([-32603, -32000])(
  'a load that fails with %i keeps the id, and can be tried again',
  async (code) => {
    const puppet = startPuppet({ 'session/resume': failure(code, 'Disk busy') });
    const session = puppet.open('old');
    await expect(session.call('prepare')).rejects.toThrow('Disk busy');
    const stopped = session.play(END);
    await eventually(() => session.requests[0]);
    session.stop();
    await stopped;

    const turn = session.play(say('Hello'), END);
    await eventually(() => session.requests[0]);
    puppet.answerWith({});
    expect(await choose(session, 0)).toContain('Disk busy');
    await turn;
    expect(sessionIds(puppet.received('session/prompt'))).toEqual(['old']);
    expect(session).toMatchObject({ memory: { id: 'old' }, written: { length: 1 } });
  },
);

test.each([
  ['the agent does not have it', -32002],
  ['the user says so', -32603],
])('a session starts afresh when %s', async (_, code) => {
  const puppet = startPuppet({ 'session/resume': failure(code, 'No') });
  const session = puppet.open('old');
  const turn = session.play(say('Hello'), END);
  if (code === -32603) await choose(session, 1);
  await turn;
  expect(session.texts()).toEqual([FORGOT, 'Hello']);
  expect(session.memory.id).not.toBe('old');
  expect(sessionIds(puppet.received('session/prompt'))).toEqual([session.memory.id]);
});

test.each([
  ['before', [say('Old'), { result: {} }]],
  ['after', [{ result: null }, { sleepMs: 100 }, say('Old'), say('Older')]],
])('history that is replayed %s the answer to a load is not recorded', async (_, steps) => {
  const initialize = [{ result: { protocolVersion: 1, agentCapabilities: { loadSession: true } } }];
  const session = startPuppet({ initialize, 'session/load': steps }).open('old');
  await session.play({ sleepMs: 200 }, say('New'), END);
  expect(session.texts()).toEqual(['New']);
});

test('an agent that wants a login says how', async () => {
  const authMethods = [{ id: 'key', name: 'API key', description: 'Set AGENT_KEY' }];
  const puppet = startPuppet({
    initialize: [{ result: { protocolVersion: 1, authMethods } }],
    'session/new': failure(-32000, 'Authentication required'),
  });
  await expect(puppet.open().play(END)).rejects.toThrow(/required[^]*API key: Set AGENT_KEY/);
});

test('a stop that is ignored ends that turn alone, and the process once the others are done', async () => {
  fakeTimers();
  const puppet = startPuppet();
  const [stuck, other] = [puppet.open(), puppet.open()];
  const stuckTurn = stuck.play(say('Busy'), CANCEL);
  const otherTurn = other.play(permission(), say('Whole'), END);
  await eventually(() => stuck.written[0] && other.requests[0]);
  stuck.stop();
  vi.advanceTimersByTime(10_000);
  await stuckTurn;
  await stuck.play(say('Next'), END);
  expect(stuck.texts()).toEqual(['Busy', expect.stringContaining('ignored the stop'), 'Next']);

  const [first, second] = puppet.received('initialize');
  expect(isRunning(first.pid)).toBe(true);
  other.requests[0].answer({ type: 'permission', optionId: 'yes' });
  await otherTurn;
  expect(other.texts()).toEqual(['Tool', 'Whole']);
  await eventually(() => !isRunning(first.pid));
  await other.play(END);
  expect(puppet.received('session/resume')).toMatchObject(
    [stuck, other].map(({ memory }) => ({ pid: second.pid, params: { sessionId: memory.id } })),
  );
});

test('a session is closed when deleted or idle, but not while it asks, and the process with the last', async () => {
  fakeTimers();
  const puppet = startPuppet();
  const [deleted, idle, asking] = [puppet.open(), puppet.open(), puppet.open()];
  await Promise.all([deleted.play(END), idle.play(END), asking.play(END, permission())]);
  await eventually(() => asking.requests[0]);
  puppet.runner.forget(deleted.key);
  await eventually(() => puppet.received('session/close')[0]);
  await vi.advanceTimersByTimeAsync(15 * MINUTE);
  await eventually(() => puppet.received('session/close')[1]);
  expect(sessionIds(puppet.received('session/close'))).toEqual([deleted.memory.id, idle.memory.id]);

  asking.requests[0].answer({ type: 'permission', optionId: 'no' });
  await vi.advanceTimersByTimeAsync(15 * MINUTE);
  await eventually(() => !isRunning(puppet.received('initialize')[0].pid));
  await idle.play(say('Back'), END);
  expect(idle.texts()).toEqual(['Back']);
  expect(sessionIds(puppet.received('session/resume'))).toEqual([idle.memory.id]);
});

test('an idle session stays open in an agent that could not load it again', async () => {
  fakeTimers();
  const puppet = startPuppet({ initialize: [{ result: { protocolVersion: 1 } }] });
  const session = puppet.open();
  await session.play(END);
  await vi.advanceTimersByTimeAsync(60 * MINUTE);
  await session.play(say('Still here'), END);
  expect(session.texts()).toEqual(['Still here']);
});

test('modes and models of the older kind are settings, and follow the agent’s own changes', async () => {
  const modes = {
    currentModeId: 'default',
    availableModes: ['default', 'yolo', 'plan'].map((id) => ({ id, name: id })),
  };
  const models = { currentModelId: 'own', availableModels: [{ modelId: 'pro', name: 'Pro' }] };
  const puppet = startPuppet({ 'session/new': [{ result: { sessionId: 's', modes, models } }] });
  const session = puppet.open();
  await session.call('configure', { id: 'model', value: 'pro' });
  await session.call('configure', { id: 'mode', value: 'plan' });
  expect(puppet.received('session/set_model')[0].params.modelId).toBe('pro');
  expect(puppet.received('session/set_mode')[0].params.modeId).toBe('plan');
  await session.play(say('[MODE_UPDATE] yolo'), END);
  expect(session.written).toEqual([]);
  expect(session.projections.settings).toMatchObject([
    { category: 'mode', value: 'yolo', options: [{}, { unattended: true }, {}] },
    { category: 'model', value: 'pro' },
  ]);
});

test('a choice that the agent no longer takes is told', async () => {
  const configOptions = [
    {
      type: 'select',
      id: 'model',
      name: 'Model',
      currentValue: 'new',
      options: [{ value: 'new', name: 'New' }],
    },
  ];
  const puppet = startPuppet({
    'session/resume': [{ result: { configOptions } }],
    'session/set_config_option': failure(-32602, 'Retired'),
  });
  const session = puppet.open({ id: 's', settings: { model: 'old' } });
  await session.play(END);
  expect(session.texts()).toEqual(['Model is now "new", not "old". The agent failed: Retired']);
});

test('a deleted session is deleted in the agent, also if nothing has opened it since a restart', async () => {
  const agentCapabilities = { sessionCapabilities: { resume: {}, close: {}, delete: {} } };
  const puppet = startPuppet({
    initialize: [{ result: { protocolVersion: 1, agentCapabilities } }],
  });
  const open = puppet.open();
  await open.play(END);
  puppet.runner.forget(open.key, open.memory);
  await eventually(() => puppet.received('session/delete')[0]);
  puppet.runner.forget('unopened', { id: 'old' });
  await eventually(() => puppet.received('session/delete')[1]);
  expect(sessionIds(puppet.received('session/delete'))).toEqual([open.memory.id, 'old']);
  await eventually(() => !puppet.received('initialize').some(({ pid }) => isRunning(pid)));

  await puppet.open().play(END);
  await puppet.runner.close();
  expect(puppet.received('session/delete')).toHaveLength(2);
});

test('a question and its answer stay in the transcript', async () => {
  const properties = { colour: { type: 'string', title: 'Colour', enum: ['Red', 'Blue'] } };
  const params = {
    mode: 'form',
    message: 'Which?',
    requestedSchema: { type: 'object', properties },
  };
  const session = startPuppet().open();
  const turn = session.play(
    say('Before'),
    { method: 'elicitation/create', params },
    say('After'),
    END,
  );
  await choose(session, 1);
  await turn;
  expect(session.texts()).toEqual(['Before', 'Which?\nColour\nAnswer: Blue', 'After']);
});
