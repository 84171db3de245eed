import { describe, expect, test } from 'vitest';
import { Bell } from '../../src/shared/async.ts';
import { ToolCalls } from '../../src/worker/hosts/kandev/calls.ts';
import { LiveRows } from '../../src/worker/hosts/kandev/live-rows.ts';
import { KandevList } from '../../src/worker/hosts/kandev/directory.ts';
import { KandevPrompts } from '../../src/worker/hosts/kandev/prompts.ts';
import { chooseRoute } from '../../src/worker/hosts/kandev/routes.ts';
import { ShellOutputs } from '../../src/worker/hosts/kandev/shell-outputs.ts';

const upsert = (id, fields = {}) => {
  const stamp = '2026-03-01T10:00:00.5Z';
  const message = { id, turn_id: 't', author_type: 'agent', type: 'message', content: id };
  return {
    kind: 'upsert',
    entity: 'message',
    id,
    message: { ...message, created_at: stamp, updated_at: stamp, ...fields },
  };
};
const change = (base, revision, ...operations) => ({
  epoch: 'e',
  base_revision: String(base),
  revision: String(revision),
  operations,
});

/** What a follow that was acknowledged at revision 9 reports. */
function follow(changes, { early = [], running = false } = {}) {
  const log = [];
  const conversation = new LiveRows('s', new ToolCalls(new ShellOutputs({})), {
    event: ({ type, row, id, request }) =>
      log.push(row ? row.id + (row.streaming ? '…' : '') : `${type} ${id ?? request.id}`),
    message() {},
    isRunning: () => running,
    over: (why) => log.push(why),
  });
  for (const each of early) conversation.hear(each);
  conversation.start({ epoch: 'e', revision: '9' });
  for (const each of changes) conversation.hear(each);
  return log;
}

describe('a conversation', () => {
  const a = change(9, 10, upsert('a'));

  test.each([
    ['the next revision', change(10, 12, upsert('b')), ['b', 'c']],
    ['a gap', change(11, 12, upsert('b')), ['lost']],
    ['a check that is ahead', { ...change(12, 12), check: true }, ['lost']],
    ['another epoch', { ...change(10, 12, upsert('b')), epoch: 'f' }, ['lost']],
    ['an unreadable change', { operations: 7 }, ['lost']],
    ['a reset without revisions', { ...change('', ''), reset: true }, ['reset']],
    ['a row without a time', change(10, 12, upsert('b', { created_at: '' })), ['reset']],
    ['the end', { ...change(0, 0), terminal: true }, ['ended']],
  ])('after %s it goes on only if nothing is missing', (_, second, expected) => {
    expect(follow([a, second, change(12, 13, upsert('c'))])).toEqual(['a', ...expected]);
  });

  test('repeats and checks that are not ahead change nothing', () => {
    const checks = [9, 10].map((revision) => ({ ...change(revision, revision), check: true }));
    expect(follow([a, a, ...checks])).toEqual(['a']);
  });

  test('of the changes that overtake the acknowledgement, only the new ones count', () => {
    expect(follow([], { early: [change(8, 9, upsert('0')), a] })).toEqual(['a']);
  });

  test('a removal is reported', () => {
    expect(follow([change(9, 10, { kind: 'remove', entity: 'message', id: 'a' })])).toEqual([
      'remove a',
    ]);
  });

  test('text streams until the next row or the end of its turn, and not again', () => {
    const end = { kind: 'upsert', entity: 'turn', id: 't', turn: { completed_at: 'now' } };
    const all = change(9, 10, upsert('a'), upsert('b'), upsert('a'), end, upsert('b'));
    expect(follow([all], { running: true })).toEqual(['a…', 'a', 'b…', 'a', 'b', 'b']);
  });

  test('a request closes when it is answered, or when the next turn has its prompt', () => {
    const ask = (id, status?) =>
      upsert(id, {
        type: 'permission_request',
        metadata: { pending_id: 'p', options: [], status },
      });
    const prompt = upsert('c', { author_type: 'user', turn_id: 'next' });
    const log = follow([change(9, 10, ask('a'), ask('b'), ask('a', 'approved'), prompt)]);
    expect(log.filter((line) => line.startsWith('request'))).toEqual([
      'request a',
      'request b',
      'request-closed a',
      'request-closed b',
    ]);
  });
});

describe('the list', () => {
  const task = { id: 't', title: 'T', session_count: 1, primary_session_id: 's', workflow_id: 'w' };
  const state = (session_id, new_state) => ({ task_id: 't', session_id, new_state });
  const linkOf = (http) => ({
    peer: { confirm() {} },
    call: async () => ({ workspaces: [{ id: 'w' }] }),
    http,
  });

  test('a broadcast during a pull outlasts the pull’s older answer', async () => {
    const directory = new KandevList(() => {}, new Map());
    const link = linkOf(async () => {
      directory.hear('session.state_changed', state('s', 'RUNNING'));
      return { tasks: [{ ...task, primary_session_state: 'WAITING_FOR_INPUT' }], total: 1 };
    });
    expect(await directory.pull(link)).toMatchObject([{ id: 's', running: true }]);
  });

  test('a session that was never listed costs one pull', () => {
    const events = [];
    const directory = new KandevList((event) => events.push(event), new Map());
    for (const next of ['STARTING', 'RUNNING']) {
      directory.hear('session.state_changed', state('s', next));
    }
    expect(events).toEqual([{ type: 'break' }]);
  });

  test('a task deleted between two pages hides no other', async () => {
    const tasks = Array.from({ length: 150 }, (_, n) => ({
      ...task,
      id: `t${n}`,
      primary_session_id: `s${n}`,
    }));
    const link = linkOf(async (path) => {
      const page = Number(path.split('page=').at(-1));
      if (page === 2 && tasks.length === 150) tasks.shift();
      return { tasks: tasks.slice((page - 1) * 100, page * 100), total: tasks.length };
    });
    const listed = await new KandevList(() => {}, new Map()).pull(link);
    expect(listed.map(({ address }) => address)).toEqual(tasks.map(({ id }) => id));
  });
});

describe('a route', () => {
  const prompt = { author_type: 'user', type: 'message' };
  const boot = { author_type: 'agent', type: 'script_execution' };
  const cancelled = { author_type: 'agent', type: 'status', metadata: { cancelled: true } };

  test.each([
    ['idle', {}, 'direct'],
    ['idle after a stop', { messages: [cancelled, prompt] }, 'direct'],
    ['idle with a paused queue', { entries: [1], auto_run: false }, 'direct'],
    ['idle with an unanswered prompt', { messages: [boot, prompt] }, 'starting'],
    ['idle with a prompt in the queue', { entries: [1] }, 'starting'],
    ['idle with a prompt leaving the queue', { dequeuing: true }, 'starting'],
    ['idle with our prompt paused by a stop', { dequeuing: true, auto_run: false }, 'starting'],
    ['booting for a prompt', { state: 'STARTING', messages: [prompt] }, 'wait'],
    ['waiting for permission', { pending_action: 'permission' }, 'wait'],
    ['waiting for an answer', { pending_action: 'clarification' }, 'wait'],
    ['running', { state: 'RUNNING' }, 'queue'],
    ['running with a queue that merges', { state: 'RUNNING', entries: [1] }, 'wait'],
    ['running with one that does not', { state: 'RUNNING', entries: [1], merge: false }, 'queue'],
    ['running with a full one', { state: 'RUNNING', entries: [1, 2], merge: false }, 'wait'],
    ['running with a paused one', { state: 'RUNNING', auto_run: false }, 'wait'],
  ])('for a session that is %s', (_, given, expected) => {
    const { state = 'WAITING_FOR_INPUT', pending_action, messages = [], dequeuing } = given;
    const { entries = [], auto_run = true, merge = true } = given;
    const queue = { entries, auto_run, auto_merge_enabled: merge, max: 2 };
    const session = { state, pending_action };
    expect(chooseRoute({ session, queue, messages, dequeuing })).toBe(expected);
  });
});

test('a read of the session that is never answered holds up no later prompt', async () => {
  const session = { id: 's', task_id: 't', queue_incarnation_id: 'q', state: 'WAITING_FOR_INPUT' };
  const answer = { session, messages: [], has_more: false, entries: [], max: 0, auto_run: true };
  let calls = 0;
  const ask = async () => (calls++ === 0 ? new Promise(() => {}) : answer);
  const prompts = new KandevPrompts({ http: ask, call: ask }, {}, new Bell());
  void prompts.route(session);
  expect(await prompts.route(session)).toMatchObject({ name: 'direct' });
});
