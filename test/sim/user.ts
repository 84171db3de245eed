// What the user does, through the public API alone.

import type { Session } from '../../src/client/api.ts';
import { ThroughlineError } from '../../src/shared/errors.ts';
import type { Opened, TabProcess } from './browser/browser.ts';
import { storedRows } from './checks/stored.ts';
import { AGENT_WORD } from './host/log.ts';
import type { World } from './world.ts';

export type Action = readonly [weight: number, act: (world: World) => void];

const MAX_TABS = 4;
/** Sorts above every key. */
const ANY_TURN = '~';

export const userActions: Action[] = [
  [4, inTab((world, tab) => openSession(tab, pickSessionId(world, tab)))],
  [3, inSession((_, tab, { id }) => leaveSession(tab, id))],
  [10, inSession(send)],
  [5, inSession(decide)],
  [5, inSession((_, tab, session) => call(tab, `loadOlder ${session.id}`, session.loadOlder()))],
  [0.5, inSession((_, tab, session) => call(tab, `keep ${session.id}`, session.keepOffline()))],
  [
    0.2,
    inSession((_, tab, session) => call(tab, `unkeep ${session.id}`, session.stopKeepingOffline())),
  ],
  [3, inSession(jump)],
  [2, inSession((_, tab, session) => move(tab, session, 'loadNewer'))],
  [0.5, inSession((_, tab, session) => move(tab, session, 'jumpToLatest'))],
  [0.5, inSession((_, tab, session) => call(tab, `markRead ${session.id}`, session.markRead()))],
  [0.5, inTab(search)],
  [1.5, inSession(hold)],
  [1.5, inSession(stopTwice)],
  [1, inSession(answer)],
  [1.5, inTab(create)],
  [1.5, inTab((_, tab) => call(tab, 'refresh', tab.sync.refresh()))],
  [1, inTab((_, tab) => comeIntoView(tab))],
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
  // A jump that still waits for a worker applies to the new window.
  const opened: Opened = {
    session,
    jumped: isJumping(tab),
    moves: 0,
    // A session that was left a moment ago shows its rows before any listener is called.
    shownUpTo: session.getSnapshot().rows.at(-1)?.key,
    leave: session.subscribe(() => watch(tab, opened)),
  };
  tab.open.set(id, opened);
}

function isJumping({ calls }: TabProcess): boolean {
  return Array.from(calls).some(({ label }) => label.startsWith('jumpTo '));
}

/** Only its own `jumpTo` takes a window from the newest rows. */
function watch(tab: TabProcess, opened: Opened): void {
  const { id, phase, rows, hasNewer, pinned, newestKey } = opened.session.getSnapshot();
  opened.shownUpTo = hasNewer ? (opened.shownUpTo ?? newestKey) : rows.at(-1)?.key;
  if (rows.length > 0 && !pinned && !hasNewer && !isJumping(tab)) opened.jumped = false;
  if (hasNewer && !opened.jumped && !opened.roaming) {
    tab.sim.fail('a window follows the newest rows', `in ${tab.name}, ${id} has left them`, id);
  }
  // A window that has reached the newest rows follows them again, and so does another identity's.
  const arrived = !hasNewer && rows.some((row) => row.id === opened.anchor);
  const swapped = tab.world.hosts.length > 1 && rows[0]?.id[0] !== opened.anchor?.[0];
  if (arrived || swapped || phase === 'gone') opened.anchor = undefined;
  // The tab keeps its rows until the new worker has any, which may be after the storm.
  if (opened.anchor !== undefined) void excuseIfUnstored(tab, opened);
}

/** A new worker cannot restore a window that the disk cannot give, while the Host fails too. */
async function excuseIfUnstored({ world, sync, link }: TabProcess, opened: Opened): Promise<void> {
  const { attachment, hostFailures } = opened.anchoredBy!;
  if (link.attachment === attachment || world.hostFailures === hostFailures) return;
  const { storage } = sync.status.getSnapshot();
  const readable = storage === 'disk';
  const stored = (await storedRows(world, world.host)).get(opened.session.id);
  if (!readable || !stored?.some(({ id }) => id === opened.anchor)) opened.anchor = undefined;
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

export function leaveSession(tab: TabProcess, id: string): void {
  tab.sim.trace?.(`${tab.name} leaves ${id}`);
  tab.open.get(id)!.leave();
  tab.open.delete(id);
}

export function sendInAny(world: World, tab: TabProcess): void {
  const opened = world.sim.random.pick(Array.from(tab.open.values()));
  if (opened) send(world, tab, opened.session);
}

export function send(
  world: World,
  tab: TabProcess,
  session: Session,
  { withFile = false, replaces }: { withFile?: boolean; replaces?: string } = {},
): void {
  const { prompts } = world;
  world.onSend?.(tab);
  const { shownUpTo } = tab.open.get(session.id) ?? {};
  const typed = Object.assign(prompts.type(tab, session.id), { replaces, shownUpTo });
  const parts: any[] = [{ type: 'text', text: typed.text }];
  if (withFile) {
    typed.fileBytes = prompts.typed.size;
    parts.push({ type: 'file', name: typed.text, data: new Blob(['x'.repeat(typed.fileBytes)]) });
  }
  call(
    tab,
    `send ${typed.text} to ${session.id}`,
    session.send(parts, { replaces }),
    ({ saved }) => {
      typed.saved = saved;
      prompts.checkDisk();
    },
  );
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
    prompts.decided(typed);
    return call(tab, `retry ${what}`, session.retry(id));
  }
  if (state === 'waiting' && sim.random.chance(0.6)) return;
  typed.givenUp = true;
  prompts.decided(typed);
  if (sim.random.chance(0.5)) return call(tab, `discard ${what}`, session.discard(id));
  const edited = prompts.type(tab, session.id, typed);
  call(tab, `edit to ${edited.text} ${what}`, session.retry(id, { edit: edited.text }), () => {
    edited.saved = saved && typed.saved;
    prompts.checkDisk();
  });
}

/** Sends a prompt and at once begins to edit the last that waits, then thinks better of it. */
function hold(world: World, tab: TabProcess, session: Session): void {
  const { prompts, sim } = world;
  send(world, tab, session);
  tab.post(sim.random.int(5, 40), () => {
    const prompt = session
      .getSnapshot()
      .pending.findLast(({ state }) => ['waiting', 'held'].includes(state));
    if (!prompt) return;
    const typed = prompts.of(prompt);
    const label = `hold ${typed.text} in ${session.id}`;
    const editing = async (): Promise<void> => {
      const { decisions } = typed;
      const release = await session.hold(prompt.id);
      if (!typed.givenUp && typed.decisions === decisions) typed.holds.add(release);
      await new Promise<void>((resolve) => tab.post(sim.random.int(0, 1500), resolve));
      typed.holds.delete(release);
      release();
    };
    call(tab, label, editing());
  });
}

/** A double click, whose second half may reach the Host when the next turn has begun. */
function stopTwice({ prompts, sim }: World, tab: TabProcess, session: Session): void {
  const stop = (): void => {
    const { rows, newestKey = rows.at(-1)?.key ?? ANY_TURN } = session.getSnapshot();
    prompts.pressedStop(session.id, tab.open.has(session.id) ? newestKey : ANY_TURN);
    call(tab, `stop ${session.id}`, session.stop());
  };
  stop();
  tab.post(sim.random.int(0, 150), stop);
}

/** To a row past a gap, or to any row, as from a link or a search hit. */
function jump(world: World, tab: TabProcess, session: Session): void {
  const { sim, host } = world;
  const { older, newer } = session.getSnapshot().beyondGap ?? {};
  const anywhere = sim.random.pick(host.sessions.get(session.id)?.log.rows ?? [])?.key;
  const key = sim.random.pick([older, newer, anywhere].filter((each) => each !== undefined));
  if (key === undefined) return;
  const opened = tab.open.get(session.id)!;
  const moves = ++opened.moves;
  Object.assign(opened, { jumped: true, anchor: undefined });
  const { hostFailures } = world;
  // An earlier call that is still under way may move the window later.
  const alone = tab.calls.size === 0;
  call(tab, `jumpTo ${key} in ${session.id}`, session.jumpTo(key), () => {
    const { rows, hasNewer } = session.getSnapshot();
    if (!alone || !hasNewer || opened.moves !== moves) return;
    opened.anchor = rows.find((row) => row.key === key)?.id;
    opened.anchoredBy = { attachment: tab.link.attachment, hostFailures };
  });
}

function move(tab: TabProcess, session: Session, how: 'loadNewer' | 'jumpToLatest'): void {
  const opened = tab.open.get(session.id)!;
  opened.moves++;
  opened.anchor = undefined;
  call(tab, `${how} ${session.id}`, session[how]());
}

function search({ identities }: World, tab: TabProcess): void {
  const searching = tab.sync.search(AGENT_WORD, { limit: 5 }).then(({ hits }) => {
    identities.behind({ rows: hits.map(({ rowId }) => ({ title: rowId })) });
  });
  call(tab, 'search', searching);
}

function answer(_: World, tab: TabProcess, session: Session): void {
  const [request] = session.getSnapshot().requests;
  const given = { type: 'permission', optionId: 'yes' } as const;
  if (request) call(tab, `answer in ${session.id}`, session.answer(request.id, given));
}

/** With an id of its own, the first prompt follows at once. */
function create(world: World, tab: TabProcess): void {
  const { sim, traits } = world;
  if (traits.clientSessionIds && sim.random.chance(0.6)) {
    return call(tab, 'create with an id', tab.sync.create({ id: sim.uuid() }), (id) => {
      openSession(tab, id);
      send(world, tab, tab.open.get(id)!.session);
    });
  }
  call(tab, 'create', tab.sync.create(), (id) => openSession(tab, id));
}

export function comeIntoView(tab: TabProcess): void {
  tab.sim.trace?.(`${tab.name} returns to the foreground`);
  tab.cookie = tab.world.cookies.length - 1;
  tab.link.look(true);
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

export function inSession(
  act: (world: World, tab: TabProcess, session: Session) => void,
): Action[1] {
  return inTab((world, tab) => {
    const open = world.sim.random.pick(Array.from(tab.open.values()));
    if (open) act(world, tab, open.session);
    else openSession(tab, pickSessionId(world, tab));
  });
}
