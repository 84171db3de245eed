// How the story waits, once the faults have stopped.

import type { TabProcess } from './browser/browser.ts';
import { unsettled, type Unsettled } from './checks/settled.ts';
import { openTab } from './user.ts';
import type { World } from './world.ts';

/** Far more than any chain of the product's deadlines and waits. */
const LIMIT_MS = 300_000;

type Problem = Unsettled | undefined | false;

/** Waits until `problem` finds none. If it still does at the limit, `invariant` is broken. */
export async function until(
  { sim }: World,
  invariant: string,
  problem: () => Problem | Promise<Problem>,
): Promise<void> {
  const startedAt = sim.now;
  for (;;) {
    await sim.sleep(100 + Math.floor((sim.now - startedAt) / 4));
    const found = await problem();
    if (!found) return;
    if (sim.now - startedAt > LIMIT_MS) sim.fail(invariant, found.detail, found.session);
  }
}

export function settle(world: World): Promise<void> {
  const { browser } = world;
  return until(world, 'every tab ends equal to the Host', () => {
    for (const tab of browser.tabs) {
      if (tab.sync.status.getSnapshot().tab === 'outdated') tab.kill();
    }
    if (browser.tabs.length === 0) openTab(world);
    const frozen = [...browser.tabs, ...browser.workers].find(({ parked }) => parked);
    return unsettled(world) ?? (frozen && { detail: `${frozen.name} is frozen` });
  });
}

export function untilOffline(world: World, { sync }: TabProcess): Promise<void> {
  return until(world, 'progress', () => {
    const status = sync.status.getSnapshot();
    const offline = status.tab === 'attached' && status.connection === 'offline';
    return !offline && { detail: `with no network, the status is ${JSON.stringify(status)}` };
  });
}

/** Runs `act` as a task of the tab, and fails the seed if it rejects or hangs. */
export function within<T>(tab: TabProcess, label: string, act: () => Promise<T>): Promise<T> {
  const { sim, name } = tab;
  sim.trace?.(`${name} begins ${label}`);
  const fail = (why: string): void => sim.fail('calls work in calm', `in ${name}, ${label} ${why}`);
  const cancel = sim.outside.runtime.after(LIMIT_MS, () => fail('never settles'));
  return new Promise((resolve) => {
    tab.post(0, () => {
      act()
        .then(resolve, (error) => fail(`fails: ${error.code} ${error.stack}`))
        .finally(cancel);
    });
  });
}

export function pause(tab: TabProcess, delayMs: number): Promise<void> {
  return new Promise((resolve) => tab.post(delayMs, resolve));
}
