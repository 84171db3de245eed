// One seed: a storm of actions and faults, then calm, in which everything has to come right.

import type { TabProcess } from './browser/browser.ts';
import { unsettled } from './checks/settled.ts';
import { ambush, faults, hostActions } from './faults.ts';
import type { Failure } from './scheduler.ts';
import { call, openSession, openTab, userActions, type Action } from './user.ts';
import { World } from './world.ts';

/** Far more than any chain of the product's deadlines and waits. */
const SETTLE_LIMIT_MS = 300_000;

export interface Outcome {
  readonly world: World;
  readonly failure: Failure | undefined;
  readonly trace: string[];
}

export async function runSeed(seed: number, traced: boolean): Promise<Outcome> {
  const world = new World(seed);
  const { sim } = world;
  const trace: string[] = [];
  if (traced) sim.trace = (line) => trace.push(`${String(sim.now).padStart(7)} ${line}`);
  await sim.run(async () => {
    await storm(world);
    await calm(world);
  });
  return { world, failure: sim.failure, trace };
}

async function storm(world: World): Promise<void> {
  const { sim, traits, host } = world;
  const { random } = sim;
  for (let count = 0; count < traits.sessions; count++) {
    const session = host.create();
    if (random.chance(0.3)) continue;
    for (let rows = random.int(1, traits.history); rows > 0; rows--) session.log.append();
    session.update({ blank: false });
  }
  world.onSend = (tab) => ambush(world, tab);
  for (let count = 0; count < traits.tabs; count++) openTab(world);

  // Each seed leaves some actions out and favours others, which reaches further than an even mix.
  const actions = [...userActions, ...hostActions, ...faults].map(([weight, act]): Action => [
    weight * random.pick([0, 1, 1, 4]),
    act,
  ]);
  await sim.sleep(random.pick([0, 150, 150]));
  for (let count = 0; count < traits.actions; count++) {
    random.weighted(actions)(world);
    await sim.sleep(random.int(0, random.pick([3, 20, 20, 80, 80, 300, 1000])));
  }
}

async function calm(world: World): Promise<void> {
  const { sim, host, disk, browser, prompts } = world;
  sim.trace?.('the faults stop');
  sim.stormy = false;
  host.downUntil = disk.brokenUntil = disk.fullUntil = 0;
  // First what the tabs have open, untouched, since opening and paging would repair it.
  await settle(world);

  const ids = new Set(host.sessions.keys());
  for (const { sessionId } of prompts.typed.values()) ids.add(sessionId);
  const [tab] = browser.tabs;
  tab.post(0, () => ids.forEach((id) => pageToStart(tab, id)));
  await settle(world);
}

function pageToStart(tab: TabProcess, id: string): void {
  openSession(tab, id);
  const { session } = tab.open.get(id)!;
  const paging = async (): Promise<void> => {
    for (;;) {
      const { phase, hasOlder } = session.getSnapshot();
      if (phase === 'gone' || tab.link.signal.aborted || (phase === 'live' && !hasOlder)) return;
      if (phase === 'live') await session.loadOlder().catch(() => {});
      await new Promise<void>((resolve) => tab.post(phase === 'live' ? 0 : 50, resolve));
    }
  };
  call(tab, `paging ${id} to its start`, paging());
}

async function settle(world: World): Promise<void> {
  const { sim, browser } = world;
  const startedAt = sim.now;
  for (;;) {
    await sim.sleep(100 + Math.floor((sim.now - startedAt) / 4));
    for (const tab of browser.tabs) {
      if (tab.sync.status.getSnapshot().tab === 'outdated') tab.kill();
    }
    if (browser.tabs.length === 0) openTab(world);
    const frozen = [...browser.tabs, ...browser.workers].some(({ parked }) => parked);
    const problem = unsettled(world);
    if (!problem && !frozen) return;
    if (problem && sim.now - startedAt > SETTLE_LIMIT_MS) {
      return sim.fail('every tab ends equal to the Host', problem.detail, problem.session);
    }
  }
}
