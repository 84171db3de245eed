// One seed: a storm of actions and faults around a chat route, then calm, in which all comes right.

import { toPrompt, toUIMessages } from '../../../src/shared/ui-messages/index.ts';
import type { TabProcess } from '../browser/browser.ts';
import { call } from '../user.ts';
import { until } from '../waiting.ts';
import type { Attempt } from './ledger.ts';
import { message, textOf } from './server.ts';
import { RouteWorld } from './world.ts';

type Action = readonly [weight: number, act: (world: RouteWorld) => void];

const MAX_TABS = 3;
/** A turn that the route never saved is given up after a minute, at its chat's next poll. */
const PATIENCE_MS = 130_000;

const ACTIONS: Action[] = [
  [10, inChat((world, tab, session) => send(world, tab, session))],
  [3, inChat(replace)],
  [3, inChat(decide)],
  [1, inChat((_, tab, session) => call(tab, `stop ${session.id}`, session.stop()))],
  [3, inChat((_, tab) => look(tab, true))],
  [0.5, inChat((_, tab) => look(tab, false))],
  [5, (world) => world.host.writeElsewhere(pickChat(world))],
  [1, (world) => world.browser.tabs.length < MAX_TABS && openTab(world)],
  [2, reload],
  [0.5, ({ sim, browser }) => sim.random.pick([...browser.workers, undefined])?.kill()],
  [1.5, ({ host }) => host.cutStreams()],
  [1, goOffline],
  [0.5, closeAll],
];

export async function runRouteSeed(seed: number, traced: boolean) {
  const world = new RouteWorld(seed);
  const { sim } = world;
  const trace: string[] = [];
  if (traced) sim.trace = (line) => trace.push(`${String(sim.now).padStart(7)} ${line}`);
  await sim.run(async () => {
    await storm(world);
    await calm(world);
  });
  return { world, failure: sim.failure, trace };
}

async function storm(world: RouteWorld): Promise<void> {
  const { sim, traits, host } = world;
  const { random } = sim;
  for (const id of traits.turns > 0 ? chatIds(world) : []) {
    const names = Array.from({ length: traits.turns }, (_, turn) => `old${turn}-${id}`);
    host.save(
      id,
      names.flatMap((name) => [
        message('user', name, name),
        message('assistant', `re:${name}`, `re:${name}.`),
      ]),
    );
  }
  for (let count = 0; count < traits.tabs; count++) openTab(world);
  const actions = ACTIONS.map(([weight, act]): Action => [weight * random.pick([0, 1, 1, 4]), act]);
  await sim.sleep(random.pick([0, 400, 400]));
  for (let count = 0; count < traits.actions; count++) {
    random.weighted(actions)(world);
    await sim.sleep(random.int(0, random.pick([20, 200, 200, 1000, 1000, 5000, 40_000])));
  }
}

async function calm(world: RouteWorld): Promise<void> {
  const { sim, host, browser, ledger } = world;
  sim.trace?.('the faults stop');
  sim.stormy = false;
  host.downUntil = 0;
  await sim.sleep(1000);
  if (browser.tabs.length === 0) openTab(world);
  for (const tab of browser.tabs) tab.post(0, () => look(tab, true));
  const views = () =>
    browser.tabs.flatMap((tab) => Array.from(tab.open.values(), (it) => it.session.getSnapshot()));

  await until(world, 'every prompt leaves, or asks the user', () => {
    const moving = views().find(({ pending }) => {
      const next = pending.find(({ state }) => state !== 'lost' && state !== 'accepted');
      return next?.state === 'waiting' || next?.state === 'sending';
    });
    return (moving || host.unsaved > 0) && { detail: JSON.stringify(moving?.pending) };
  });
  for (const tab of browser.tabs) {
    for (const { session } of tab.open.values()) {
      tab.post(0, () => call(tab, `loadOlder ${session.id}`, session.loadOlder()));
    }
  }
  await sim.sleep(PATIENCE_MS);
  await until(world, 'every tab ends equal to the route', () => {
    const view = views().find((each) => !agrees(each, host.messagesOf(each.id)));
    const texts = view && toUIMessages(view.rows).map(textOf).join(' | ');
    return view && { detail: `${view.phase}: ${texts}`, session: view.id };
  });

  for (const view of views()) ledger.rested(view);
  for (const { chat, text, owed } of ledger.attempts) {
    const { rows, pending } = views().find(({ id }) => id === chat)!;
    const isKept = [...rows, ...pending].some((each) => textOf(each) === text);
    if (owed && !isKept && !ledger.everSaved.has(text)) sim.fail('no prompt is lost', text, chat);
  }
}

/** All that the route has is shown. Only the newest turns may have more, which it never saved. */
function agrees({ phase, rows, hasOlder }, saved): boolean {
  const shown = toUIMessages(rows).map(textOf);
  const isAhead = rows.some(({ data }) => data?.route?.unsaved);
  if (phase !== 'live' || hasOlder || (!isAhead && shown.length !== saved.length)) return false;
  const replaces = rows.some(({ data }) => data?.route?.unsaved?.replaces);
  return replaces || saved.every((each, index) => shown[index]?.startsWith(textOf(each)));
}

function chatIds({ traits }: RouteWorld): string[] {
  return ['a', 'b'].slice(0, traits.chats).map((letter) => `chat_${letter}`);
}

function pickChat(world: RouteWorld): string {
  return world.sim.random.pick(chatIds(world));
}

function inChat(act: (world: RouteWorld, tab: TabProcess, session) => void) {
  return (world: RouteWorld): void => {
    const tab = world.sim.random.pick([...world.browser.tabs]);
    const id = pickChat(world);
    tab?.post(0, () => tab.open.has(id) && act(world, tab, tab.open.get(id)!.session));
  };
}

function openTab(world: RouteWorld): void {
  const tab = world.browser.openTab();
  tab.post(0, () => {
    for (const id of chatIds(world)) {
      const session = tab.sync.session(id);
      let earlier;
      const leave = session.subscribe(() => {
        const view = session.getSnapshot();
        world.sim.trace?.(`${tab.name} shows ${id} ${view.phase}: ${describe(view)}`);
        world.ledger.shown(tab, view, earlier);
        // A worker that dies takes with it what it had yet to write.
        earlier = view.phase === 'live' && tab.link.attachment ? view : undefined;
      });
      tab.open.set(id, { session, leave, moves: 0 });
    }
  });
}

function describe({ rows, pending, error }): string {
  const texts = rows.slice(-6).map((row) => textOf(row) + (row.data?.route?.unsaved ? '*' : ''));
  const waiting = pending.map((each) => `(${textOf(each)} ${each.state})`);
  return [...texts, ...waiting, error?.message ?? []].flat().join(' | ');
}

function look(tab: TabProcess, inView: boolean): void {
  tab.sim.trace?.(`${tab.name} ${inView ? 'comes into view' : 'is hidden'}`);
  tab.link.look(inView);
  if (inView) tab.link.attachment?.remote.wake().catch(() => {});
}

function reload(world: RouteWorld): void {
  const { sim, browser } = world;
  sim.random.pick([...browser.tabs])?.kill();
  sim.outside.post(sim.latency(100), () => openTab(world));
}

/** The service worker then sends what waits, until a tab takes over. */
function closeAll(world: RouteWorld): void {
  const { sim, browser } = world;
  for (const tab of browser.tabs) tab.kill();
  sim.outside.post(sim.latency(200), () => browser.fireSync());
  sim.outside.post(sim.random.pick([300, 3000, 20_000]), () => sim.stormy && openTab(world));
}

function goOffline({ sim, host }: RouteWorld): void {
  host.downUntil = sim.now + sim.random.pick([300, 5000, 45_000]);
  sim.trace?.(`the network is down until ${host.downUntil}`);
  host.cutStreams();
}

function attemptOf({ ledger }: RouteWorld, fields): [Attempt, options: { attempt: number }] {
  const attempt = { ...fields, posts: 0, owed: false };
  return [attempt, { attempt: ledger.attempts.push(attempt) - 1 }];
}

function send(world: RouteWorld, tab: TabProcess, session): void {
  const text = `mine${world.ledger.attempts.length}`;
  const [attempt, options] = attemptOf(world, { chat: session.id, text });
  const sending = session.send(text, { id: text, options });
  call(tab, `send ${text} to ${session.id}`, sending, ({ saved }) => (attempt.owed = saved));
}

/** Edits a prompt, or sends it again for another reply. Either keeps its message's id. */
function replace(world: RouteWorld, tab: TabProcess, session): void {
  const { sim, ledger } = world;
  const { rows } = session.getSnapshot();
  const row = sim.random.pick(rows.filter(({ role }) => role === 'user').slice(-3));
  if (!row) return;
  const text = sim.random.chance(0.5) ? textOf(row) : `edit${ledger.attempts.length}`;
  const replaces = { text: textOf(row), seen: rows.map(textOf) };
  const [attempt, options] = attemptOf(world, { chat: session.id, text, replaces });
  const { parts, data } = toPrompt(message('user', row.data.ui.messageId, text));
  for (const other of ledger.attempts) {
    if (replaces.seen.indexOf(other.text) >= replaces.seen.indexOf(replaces.text))
      other.owed = false;
  }
  const sending = session.send(parts, { replaces: row.id, data, options });
  call(tab, `replace ${replaces.text} by ${text} in ${session.id}`, sending, ({ saved }) => {
    attempt.owed = saved;
  });
}

/** Retries a prompt that needs the user, which is a new attempt, or discards it. */
function decide(world: RouteWorld, tab: TabProcess, session): void {
  const { pending } = session.getSnapshot();
  const stuck = pending.find(({ state }) => ['uncertain', 'rejected', 'lost'].includes(state));
  if (!stuck) return;
  const before = world.ledger.attempts[stuck.options.attempt];
  before.owed = false;
  const label = `${before.text} in ${session.id}`;
  if (world.sim.random.chance(0.4)) return call(tab, `discard ${label}`, session.discard(stuck.id));
  const [, options] = attemptOf(world, before);
  call(tab, `retry ${label}`, session.retry(stuck.id, { options }));
}
