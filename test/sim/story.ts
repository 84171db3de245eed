// One seed: a storm of actions and faults, then calm, in which everything has to come right.

import { absence } from './absence.ts';
import { sendWithNoTab } from './background.ts';
import type { TabProcess } from './browser/browser.ts';
import { isOwed } from './checks/prompts.ts';
import { storedRows } from './checks/stored.ts';
import { ambush, faults, hostActions, moveTo, swaps, syncEvents } from './faults.ts';
import type { ModelHost } from './host/host.ts';
import { operations } from './operations.ts';
import type { Failure } from './scheduler.ts';
import { call, openSession, openTab, userActions, type Action } from './user.ts';
import { pause, settle, until } from './waiting.ts';
import { World } from './world.ts';

export interface Outcome {
  readonly world: World;
  readonly failure: Failure | undefined;
  readonly trace: string[];
}

export async function runSeed(seed: number, traced: boolean): Promise<Outcome> {
  const world = new World(seed);
  const { sim, traits } = world;
  const trace: string[] = [];
  if (traced) sim.trace = (line) => trace.push(`${String(sim.now).padStart(7)} ${line}`);
  await sim.run(async () => {
    await storm(world);
    await calm(world);
    if (traits.backgroundSync && sim.random.chance(0.3)) await sendWithNoTab(world);
    // Half of the absences find the disk as the storm left it, gaps and all.
    const early = traits.endsOffline && sim.random.chance(0.5);
    if (early) await absence(world);
    await readEverything(world);
    if (world.hosts.length > 1) await visitOthers(world);
    await checkAllFound(world);
    if (traits.endsOffline && !early) await absence(world);
  });
  return { world, failure: sim.failure, trace };
}

async function storm(world: World): Promise<void> {
  const { sim, traits, hosts } = world;
  const { random } = sim;
  for (const host of hosts) {
    for (let count = 0; count < traits.sessions; count++) {
      const session = host.create();
      if (random.chance(0.3)) continue;
      for (let rows = random.int(1, traits.history); rows > 0; rows--) session.log.append();
      session.update({ blank: false });
    }
  }
  world.onSend = (tab) => ambush(world, tab);
  for (let count = 0; count < traits.tabs; count++) openTab(world);

  // Each seed leaves some actions out and favours others, which reaches further than an even mix.
  const actions = [...userActions, ...hostActions, ...faults].map(([weight, act]): Action => [
    weight * random.pick([0, 1, 1, 4]),
    act,
  ]);
  if (hosts.length > 1) actions.push(...swaps);
  if (traits.operations) actions.push(...operations);
  if (traits.backgroundSync) actions.push(...syncEvents);
  await sim.sleep(random.pick([0, 150, 150]));
  for (let count = 0; count < traits.actions; count++) {
    random.weighted(actions)(world);
    await sim.sleep(random.int(0, random.pick([3, 20, 20, 80, 80, 300, 1000])));
  }
}

/** What the tabs have open comes right untouched, since opening and paging would repair it. */
async function calm(world: World): Promise<void> {
  const { sim, hosts, disk } = world;
  sim.trace?.('the faults stop');
  sim.stormy = false;
  disk.brokenUntil = disk.fullUntil = 0;
  for (const host of hosts) host.downUntil = 0;
  await reach(world, world.host);
}

async function reach(world: World, host: ModelHost): Promise<void> {
  if (host !== world.host) moveTo(world, host);
  for (const other of world.hosts) if (other !== host) other.cut();
  await settle(world);
}

async function readEverything(world: World): Promise<void> {
  const { host, browser, prompts } = world;
  const ids = new Set(host.sessions.keys());
  for (const { sessionId } of prompts.typed.values()) ids.add(sessionId);
  const [tab] = browser.tabs;
  tab.post(0, () => ids.forEach((id) => pageToBothEnds(tab, id)));
  await settle(world);
}

function pageToBothEnds(tab: TabProcess, id: string): void {
  openSession(tab, id);
  const opened = tab.open.get(id)!;
  const { session } = opened;
  opened.anchor = undefined;
  const paging = async (): Promise<void> => {
    for (;;) {
      const { phase, hasOlder, hasNewer } = session.getSnapshot();
      if (phase === 'gone' || tab.link.signal.aborted) return;
      if (phase === 'live' && !hasOlder && !hasNewer) return;
      // A call that fails is made again, and one that never works leaves the tab unsettled.
      if (hasNewer) await session.loadNewer().catch(() => {});
      else if (phase === 'live') await session.loadOlder().catch(() => {});
      await pause(tab, phase === 'live' ? 1 : 50);
    }
  };
  call(tab, `paging ${id} to both ends`, paging());
}

/** Every other identity answers in turn. Then the first comes back, to all that it had stored. */
async function visitOthers(world: World): Promise<void> {
  const { sim, traits, host: first, hosts, browser } = world;
  await until(world, 'the disk comes back', () => {
    const { storage } = browser.tabs[0].sync.status.getSnapshot();
    return storage === 'disk' ? undefined : { detail: `storage is in ${storage}` };
  });
  const before = await storedRows(world, first);
  for (const host of hosts.filter((other) => other !== first)) {
    await reach(world, host);
    await readEverything(world);
  }
  const after = await storedRows(world, first);
  await reach(world, first);
  if (traits.cacheBytes !== undefined) return;
  for (const { id, log } of first.listed) {
    const has = (stored: typeof before, rowId: string): boolean =>
      stored.get(id)?.some((row) => row.id === rowId) ?? false;
    const lost = log.rows.find((row) => has(before, row.id) && !has(after, row.id));
    if (lost) sim.fail('an identity finds its store whole', `${lost.id} is gone from the disk`, id);
  }
}

async function checkAllFound(world: World): Promise<void> {
  const { sim, prompts } = world;
  const missing = () => [...prompts.typed.values()].filter((it) => isOwed(it) && !it.found);
  if (missing().length > 0) {
    // What a displaced worker saved last shows once the owner has read the epoch, within 5 s.
    await sim.sleep(6000);
    await readEverything(world);
  }
  for (const typed of missing()) {
    const detail = `${typed.text} was saved, has not run, and shows under no identity`;
    sim.fail('no prompt is lost', detail, typed.sessionId);
  }
}
