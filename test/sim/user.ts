// What the user does, through the public API alone.

import type { Session } from '../../src/client/api.ts';
import { ThroughlineError } from '../../src/shared/errors.ts';
import type { TabProcess } from './browser/browser.ts';
import type { World } from './world.ts';

export type Action = readonly [weight: number, act: (world: World) => void];

const MAX_TABS = 4;

export const userActions: Action[] = [
  [4, inTab((world, tab) => openSession(tab, pickSessionId(world, tab)))],
  [3, inSession((_, tab, { id }) => leaveSession(tab, id))],
  [10, inSession(send)],
  [5, inSession(decide)],
  [5, inSession((_, tab, session) => call(tab, `loadOlder ${session.id}`, session.loadOlder()))],
  [0.5, inSession((_, tab, session) => call(tab, `keep ${session.id}`, session.keepOffline()))],
  [1, inSession(answer)],
  [1.5, inTab(create)],
  [1.5, inTab((_, tab) => call(tab, 'refresh', tab.sync.refresh()))],
  [1, inTab((_, tab) => wake(tab))],
  [1.5, (world) => world.browser.tabs.length < MAX_TABS && openTab(world)],
];

export function openTab(world: World): TabProcess {
  const tab = world.browser.openTab();
  tab.post(0, () => openSession(tab, pickSessionId(world, tab)));
  return tab;
}

export function openSession(tab: TabProcess, id: string): void {
  if (tab.open.has(id)) return;
  tab.sim.trace?.(`${tab.name} opens ${id}`);
  const session = tab.sync.session(id);
  tab.open.set(id, { session, leave: session.subscribe(() => {}) });
}

/** Any call may fail in a storm, but it settles, and with an error that names a cause. */
export function call<T>(
  tab: TabProcess,
  label: string,
  result: Promise<T>,
  then?: (value: T) => void,
): void {
  const { sim, name, calls } = tab;
  const entry = { label };
  calls.add(entry);
  sim.trace?.(`${name} calls ${label}`);
  result.then(
    (value) => {
      calls.delete(entry);
      sim.trace?.(`${name} ${label} resolves ${JSON.stringify(value) ?? ''}`);
      then?.(value);
    },
    (error) => {
      calls.delete(entry);
      sim.trace?.(`${name} ${label} rejects: ${error.code}`);
      if (error instanceof ThroughlineError && error.code !== 'internal') return;
      sim.fail('nothing throws', `in ${name}, ${label}: ${error.stack}`);
    },
  );
}

function leaveSession(tab: TabProcess, id: string): void {
  tab.sim.trace?.(`${tab.name} leaves ${id}`);
  tab.open.get(id)!.leave();
  tab.open.delete(id);
}

function send(world: World, tab: TabProcess, session: Session): void {
  const { prompts } = world;
  world.onSend?.(tab);
  const typed = prompts.type(session.id);
  call(tab, `send ${typed.text} to ${session.id}`, session.send(typed.text), ({ saved }) => {
    typed.saved = saved;
    prompts.checkDisk();
  });
}

/** Retries, edits or discards a prompt that the tab shows as not being with the Host. */
function decide({ prompts, sim }: World, tab: TabProcess, session: Session): void {
  const { pending } = session.getSnapshot();
  const prompt = sim.random.pick(
    pending.filter(({ state }) => !['sending', 'accepted', 'queued'].includes(state)),
  );
  if (!prompt) return;
  const { id, state, saved } = prompt;
  const typed = prompts.of(prompt);
  const what = `${typed.text} (${id}, ${state}) in ${session.id}`;
  if (state !== 'waiting' && sim.random.chance(0.7)) {
    typed.retries++;
    return call(tab, `retry ${what}`, session.retry(id));
  }
  if (state === 'waiting' && sim.random.chance(0.6)) return;
  typed.givenUp = true;
  if (sim.random.chance(0.5)) return call(tab, `discard ${what}`, session.discard(id));
  const edited = prompts.type(session.id);
  call(tab, `edit to ${edited.text} ${what}`, session.retry(id, { edit: edited.text }), () => {
    edited.saved = saved && typed.saved;
    prompts.checkDisk();
  });
}

function answer(_: World, tab: TabProcess, session: Session): void {
  const [request] = session.getSnapshot().requests;
  const given = { type: 'permission', optionId: 'yes' } as const;
  if (request) call(tab, `answer in ${session.id}`, session.answer(request.id, given));
}

function create(_: World, tab: TabProcess): void {
  call(tab, 'create', tab.sync.create(), (id) => openSession(tab, id));
}

function wake(tab: TabProcess): void {
  tab.sim.trace?.(`${tab.name} returns to the foreground`);
  void tab.link.attachment?.remote.wake();
}

/** From the tab's list, or from a link to a session that the tab may not know of. */
function pickSessionId({ sim, host }: World, tab: TabProcess): string {
  const listed = tab.sync.sessions.getSnapshot().rows.map(({ id }) => id);
  return sim.random.pick([...listed, ...host.sessions.keys()]);
}

function inTab(act: (world: World, tab: TabProcess) => void): Action[1] {
  return (world) => {
    const tab = world.sim.random.pick(world.browser.tabs.filter(({ parked }) => !parked));
    if (tab) tab.post(0, () => act(world, tab));
    else if (world.browser.tabs.length < MAX_TABS) openTab(world);
  };
}

function inSession(act: (world: World, tab: TabProcess, session: Session) => void): Action[1] {
  return inTab((world, tab) => {
    const open = world.sim.random.pick(Array.from(tab.open.values()));
    if (open) act(world, tab, open.session);
    else openSession(tab, pickSessionId(world, tab));
  });
}
