import { describe, expect, test, vi } from 'vitest';
import { deferred } from '../../src/shared/async.ts';
import { Retries } from '../../src/shared/retry.ts';
import { realRuntime } from '../../src/shared/runtime.ts';
import { ListPuller } from '../../src/worker/list/list-puller.ts';
import { Manager } from '../../src/worker/list/manager.ts';
import { fault, summary } from '../support/puppet-host.ts';

const hint = (blank, seq = 1) => ({ listMetadata: { value: { blank }, seq } });
const title = (value, seq) => ({ type: 'projection', id: 's', name: 'title', value, seq });
const running = (value) => ({ type: 'status', id: 's', running: value });
const added = (fields?) => ({ type: 'added', summary: summary('s', fields) });
const removed = { type: 'removed', id: 's' };

/** A Manager that has pulled `listed`, with a resident session for `s`. */
async function setUp(listed = [summary('s')]) {
  const onChange = vi.fn();
  const { signal } = new AbortController();
  const runtime = { ...realRuntime, after: () => () => {} };
  const manager = new Manager({ changed: onChange, replied: () => {} });
  const puller = new ListPuller(
    manager,
    { runtime, signal, retries: new Retries(runtime) },
    () => {},
  );
  const pulls = [];
  const connect = () => {
    const list = () => pulls[pulls.push(deferred()) - 1].promise;
    puller.setConnection({ list, signal: new AbortController().signal });
  };
  const reply = async (summaries, index = -1) => {
    pulls.at(index).resolve(summaries);
    await new Promise(setImmediate);
  };
  const refresh = (summaries = [summary('s')]) => Promise.all([puller.refresh(), reply(summaries)]);
  const row = () => manager.rows().find(({ id }) => id === 's');
  /** A field as the list row and as the resident session show it. */
  const both = (field = 'blank') => [row()?.[field], manager.session('s')?.[field]];
  connect();
  await reply(listed);
  manager.open('s');
  return { manager, puller, pulls, onChange, connect, reply, refresh, row, both };
}

describe('blank', () => {
  test.each([
    [true, undefined, true],
    [true, hint(true), true],
    [true, hint(false), false],
    [false, hint(true), false],
  ])('a summary that says %s with the hint %j shows %s', async (blank, projections, shown) => {
    const { both } = await setUp([summary('s', { blank, projections })]);
    expect(both()).toEqual([shown, shown]);
  });

  test('neither the hint nor engagement is written into the summary, or into the other', async () => {
    const { manager, refresh, both } = await setUp([summary('s', { projections: hint(false) })]);
    await refresh([summary('s', { projections: hint(true, 2) })]);
    expect(both()).toEqual([true, true]);
    manager.accepted('s');
    expect(manager.stored('s')).toEqual({
      summary: summary('s'),
      projections: { listMetadata: { blank: true } },
    });
  });

  test('the Host may correct an earlier "not blank" of its own', async () => {
    const { refresh, both } = await setUp([summary('s', { blank: false })]);
    await refresh();
    expect(both()).toEqual([true, true]);
  });
});

describe('engagement', () => {
  test('an acceptance survives a refresh without a turn, and a reconnect', async () => {
    const { manager, refresh, connect, reply, both } = await setUp();
    manager.accepted('s');
    await refresh();
    expect(both()).toEqual([false, false]);
    connect();
    await reply([summary('s')]);
    expect(both()).toEqual([false, false]);
  });

  test.each([
    ['a status event', ({ puller }) => puller.receive(running(true))],
    ['an addition', ({ puller }) => puller.receive(added({ running: true }))],
    ['a baseline', ({ refresh }) => refresh([summary('s', { running: true })])],
  ])('running in %s still counts once the session is idle', async (_, run) => {
    const context = await setUp();
    await run(context);
    expect(context.both('running')).toEqual([true, true]);
    context.puller.receive(running(false));
    await context.refresh();
    expect(context.both()).toEqual([false, false]);
    expect(context.both('running')).toEqual([false, false]);
  });

  test('it survives the replacement of the resident session', async () => {
    const { manager, both } = await setUp();
    manager.accepted('s');
    manager.drop('s');
    manager.open('s');
    expect(both()).toEqual([false, false]);
  });

  test('an acceptance that comes after the replacement converts the current resident session', async () => {
    const { manager, both } = await setUp();
    manager.drop('s');
    manager.open('s');
    expect(both()).toEqual([true, true]);
    manager.accepted('s');
    expect(both()).toEqual([false, false]);
  });

  test('a late acceptance recreates neither a row nor a resident session, and is not remembered', async () => {
    const { manager, puller, both } = await setUp();
    manager.drop('s');
    puller.receive(removed);
    manager.accepted('s');
    expect(both()).toEqual([undefined, undefined]);
    puller.receive(added());
    manager.open('s');
    expect(both()).toEqual([true, true]);
  });

  test('a baseline that predates a removal does not engage the session that came back', async () => {
    const { manager, puller, reply, both } = await setUp();
    manager.drop('s');
    void puller.refresh();
    puller.receive(removed);
    puller.receive(added());
    await reply([summary('s', { running: true })]);
    manager.open('s');
    expect(both()).toEqual([true, true]);
  });

  test('replaying a removal does not undo an acceptance that came after it', async () => {
    const { manager, puller, reply, both } = await setUp();
    manager.drop('s');
    void puller.refresh();
    puller.receive(removed);
    puller.receive(added());
    manager.accepted('s');
    await reply([summary('s')]);
    manager.open('s');
    expect(both()).toEqual([false, false]);
  });

  test('the cached list is no baseline', async () => {
    const { manager, refresh, both } = await setUp([]);
    manager.restore([{ summary: summary('s', { running: true }) }]);
    await refresh();
    expect(both()).toEqual([true, true]);
  });
});

describe.each([
  ['an event', ({ puller }) => puller.receive(removed)],
  ['a pull', ({ refresh }) => refresh([])],
])('removal by %s', (_, remove) => {
  test('forgets a session that nothing retains', async () => {
    const context = await setUp();
    context.manager.accepted('s');
    context.puller.receive(title('Old', 9));
    context.manager.drop('s');
    await remove(context);
    context.puller.receive(added());
    context.manager.open('s');
    expect(context.both()).toEqual([true, true]);
    expect(context.both('title')).toEqual([undefined, undefined]);
  });

  test('keeps what a resident session retains, in one store that the returning row reads too', async () => {
    const context = await setUp();
    context.manager.accepted('s');
    context.puller.receive(title('Old', 1));
    await remove(context);
    expect(context.both()).toEqual([undefined, false]);
    context.puller.receive(added());
    expect(context.both()).toEqual([false, false]);
    expect(context.both('title')).toEqual(['Old', 'Old']);
    context.puller.receive(title('New', 2));
    expect(context.both('title')).toEqual(['New', 'New']);
  });

  test('is completed by dropping that resident session', async () => {
    const context = await setUp();
    context.manager.accepted('s');
    await remove(context);
    context.manager.drop('s');
    context.puller.receive(added());
    context.manager.open('s');
    expect(context.both()).toEqual([true, true]);
  });
});

describe('a subagent', () => {
  const child = summary('s', { parentId: 'p', address: { via: 'p' }, running: true });

  test('keeps its row when it is removed, and goes idle', async () => {
    const { puller, both } = await setUp([child]);
    puller.receive(removed);
    expect(both('running')).toEqual([false, false]);
    expect(both()).toEqual([false, false]);
  });

  test('loses its row when it is deleted', async () => {
    const { puller, row } = await setUp([child]);
    puller.receive({ type: 'deleted', id: 's' });
    expect(row()).toBeUndefined();
  });

  test('keeps its address and engagement without a row, until its resident session is dropped', async () => {
    const { manager, refresh, both } = await setUp([child]);
    await refresh([]);
    expect(manager.ref('s').address).toEqual({ via: 'p' });
    expect(both()).toEqual([undefined, false]);
    manager.drop('s');
    expect(manager.ref('s').address).toBeUndefined();
    await refresh();
    manager.open('s');
    expect(both()).toEqual([true, true]);
  });
});

describe('a pull', () => {
  test('has changes applied at once, and replayed over its result', async () => {
    const { manager, puller, reply, both } = await setUp([summary('s'), summary('old')]);
    void puller.refresh();
    puller.receive(running(true));
    puller.receive({ type: 'added', summary: summary('new') });
    puller.receive({ type: 'removed', id: 'old' });
    const ids = () => manager.rows().map(({ id }) => id);
    expect([ids(), both('running')]).toEqual([
      ['new', 's'],
      [true, true],
    ]);
    await reply([summary('s'), summary('old')]);
    expect([ids(), both('running')]).toEqual([
      ['new', 's'],
      [true, true],
    ]);
  });

  test('judges what is retained after its replay', async () => {
    const { manager, puller, reply, row } = await setUp([]);
    manager.drop('s');
    void puller.refresh();
    puller.receive(added());
    manager.accepted('s');
    await reply([]);
    expect(row().blank).toBe(false);
  });

  test('is shared by concurrent refreshes', async () => {
    const { puller, pulls, reply } = await setUp();
    await Promise.all([puller.refresh(), puller.refresh(), reply([])]);
    expect(pulls).toHaveLength(2);
  });

  test('that fails changes no row and prunes nothing', async () => {
    const { manager, puller, pulls, both } = await setUp([summary('other')]);
    manager.drop('s');
    puller.receive(running(true));
    const before = manager.rows();
    const refreshing = puller.refresh();
    pulls.at(-1).reject(fault('host-error'));
    await expect(refreshing).rejects.toMatchObject({ code: 'host-error' });
    expect(manager.rows()).toBe(before);
    puller.receive(added());
    manager.open('s');
    expect(both()).toEqual([false, false]);
  });

  test.each([
    ['a reconnect', ({ connect }) => connect()],
    ['a break', ({ puller }) => puller.receive({ type: 'break' })],
  ])('that %s superseded changes no row and prunes nothing', async (_, supersede) => {
    const context = await setUp();
    const { manager, puller, reply, row, both } = context;
    manager.accepted('s');
    manager.drop('s');
    const refreshing = puller.refresh();
    supersede(context);
    await reply([], -2);
    expect(row().blank).toBe(false);
    await reply([summary('s', { title: 'Fresh' })]);
    await refreshing;
    manager.open('s');
    expect([both(), both('title')]).toEqual([
      [false, false],
      ['Fresh', 'Fresh'],
    ]);
  });
});

test('of two projections the higher sequence wins, until a reconnect resets them', async () => {
  const { puller, refresh, connect, reply, both } = await setUp();
  const listed = (value, seq) => [summary('s', { projections: { title: { value, seq } } })];
  puller.receive(title('Five', 5));
  puller.receive(title('Four', 4));
  await refresh(listed('Three', 3));
  expect(both('title')).toEqual(['Five', 'Five']);
  connect();
  await reply(listed('One', 1));
  expect(both('title')).toEqual(['One', 'One']);
});

test('after disposal nothing is left, and no late reply publishes', async () => {
  const { manager, puller, reply, onChange, both } = await setUp();
  manager.accepted('s');
  void puller.refresh();
  manager.dispose();
  onChange.mockClear();
  manager.accepted('s');
  puller.receive(added({ running: true }));
  await reply([summary('s')]);
  expect(both()).toEqual([undefined, undefined]);
  expect(onChange).not.toHaveBeenCalled();
});
