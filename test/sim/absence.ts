// The main case of offline-first: agents work while the user looks away, the browser has a quiet
// spell online, and then the user reads with no network.

import type { TabProcess } from './browser/browser.ts';
import { checkOffline, notCaughtUp, type Expected } from './checks/offline.ts';
import { storedRows } from './checks/stored.ts';
import { rowsOfAbsence } from './faults.ts';
import type { ModelSession } from './host/session.ts';
import { leaveSession, openSession } from './user.ts';
import { settle, until, untilOffline, within } from './waiting.ts';
import type { World } from './world.ts';

/** Longer than the worker holds a write back, or waits before it catches up. */
const QUIET_MS = 2500;

export async function absence(world: World): Promise<void> {
  const { sim, host, browser } = world;
  const expected: Expected = { worked: new Set(), kept: new Set(), restored: new Map() };
  sim.trace?.('the user looks away');
  const [first, ...others] = browser.tabs;
  for (const tab of others) tab.kill();
  await leaveAll(first);
  await settle(world);
  await quiet(world, expected);
  const tokens = new Map(host.listed.map((each) => [each, each.log.token]));
  await prepare(world, browser.tabs[0], expected);

  await whileAway(world, expected);
  const [tab] = browser.tabs;
  // One look at a session fetches one page of it, and so may leave a gap.
  const looked = host.listed.filter(() => sim.random.chance(0.3));
  tab.post(0, () => looked.forEach(({ id }) => openSession(tab, id)));
  await settle(world);
  await leaveAll(tab);
  // Without catch-up, nothing else tells a kept session that it has grown.
  if (world.traits.catchUp === false) {
    for (const session of expected.kept)
      if (!looked.includes(session)) expected.kept.delete(session);
  }
  await quiet(world, expected);

  // Prompts from the storm can run late: behind an uncertain one that a follow has settled, or once
  // a hold has been released.
  for (const [each, token] of tokens) if (each.log.token !== token) expected.worked.add(each);

  sim.trace?.('the network goes');
  host.downUntil = Infinity;
  host.cut();
  const reader = sim.random.chance(0.7) ? restart(world) : tab;
  await untilOffline(world, reader);
  await checkOffline(world, reader, expected);

  host.downUntil = 0;
  await checkCostOfNothing(world, expected);
}

/** Everything is marked as read, and some sessions are kept. */
async function prepare(world: World, tab: TabProcess, { kept }: Expected): Promise<void> {
  for (const each of world.host.listed) {
    const session = tab.sync.session(each.id);
    await within(tab, `markRead ${each.id}`, () => session.markRead());
    if (world.sim.random.chance(0.7)) continue;
    await within(tab, `keep ${each.id}`, () => session.keepOffline());
    kept.add(each);
  }
  await world.sim.sleep(QUIET_MS);
}

/** The user is elsewhere in the app, or has no network, or has closed the browser. */
async function whileAway(world: World, { worked, restored }: Expected): Promise<void> {
  const { sim, host, browser } = world;
  const { random } = sim;
  const where = random.pick(['elsewhere', 'offline', 'closed']);
  sim.trace?.(`the user is ${where}`);
  const stored = await storedRows(world, host);
  if (where === 'closed') for (const tab of browser.tabs) tab.kill();
  if (where !== 'elsewhere') {
    host.downUntil = Infinity;
    host.cut();
  }
  for (const session of host.listed.filter(() => random.chance(0.7))) {
    if (where !== 'elsewhere' && random.chance(0.1)) {
      host.delete(session);
      continue;
    }
    if (
      where !== 'elsewhere' &&
      isAllStored(session, stored.get(session.id)) &&
      random.chance(0.4)
    ) {
      sim.trace?.(`host restores a backup of ${session.id}`);
      restored.set(session, session.log.restore(random.int(0, session.log.rows.length - 1)));
    }
    sim.trace?.(`host works in ${session.id}`);
    session.work(rowsOfAbsence(world));
    if (random.chance(0.2)) session.ask();
    worked.add(session);
  }
  await until(world, 'progress', () => (host.busy ? { detail: 'the Host stays busy' } : undefined));
  host.downUntil = 0;
  if (where === 'closed') browser.openTab();
  await settle(world);
}

/** Only then is every page that meets the cache sure to disagree with it after a restore. */
function isAllStored({ log }: ModelSession, rows: readonly { id: string }[] = []): boolean {
  return rows.length === log.rows.length && rows.every(({ id }, at) => id === log.rows[at].id);
}

/** Waits until the disk has what it should, and the Host has been left alone for a while. */
async function quiet(world: World, expected: Expected): Promise<void> {
  const { sim, host, browser } = world;
  await until(world, 'what happened elsewhere is on disk', async () => {
    const { storage } = browser.tabs[0].sync.status.getSnapshot();
    if (storage !== 'disk') return { detail: `storage is in ${storage}` };
    return notCaughtUp(world, await storedRows(world, host), expected);
  });
  let asked = NaN;
  await until(world, 'an unchanged session costs no request', async () => {
    asked = host.asked.length;
    await sim.sleep(QUIET_MS);
    return asked === host.asked.length ? undefined : { detail: 'the requests never end' };
  });
}

async function checkCostOfNothing(world: World, expected: Expected): Promise<void> {
  const { sim, host, prompts } = world;
  // A new worker has no retry waiting from the storm, so after its quiet spell nothing is left to do.
  restart(world);
  await settle(world);
  await quiet(world, expected);

  const isIdle = (id: string): boolean => !prompts.waitsIn(id);
  const followed = host.listed.find(({ id, followers }) => isIdle(id) && followers.size > 0);
  if (followed) sim.fail('no idle session stays followed', followed.id, followed.id);

  host.asked.length = 0;
  if (sim.random.chance(0.5)) restart(world);
  else host.cut();
  await settle(world);
  await sim.sleep(QUIET_MS);
  const id = host.asked.find(isIdle);
  if (id) sim.fail('an unchanged session costs no request', `${id} was asked for`, id);
}

function leaveAll(tab: TabProcess): Promise<void> {
  return within(tab, 'leaving every session', async () => {
    for (const id of tab.open.keys()) leaveSession(tab, id);
  });
}

/** Quits the browser, and opens one tab on the list. */
function restart({ browser }: World): TabProcess {
  for (const process of [...browser.tabs, ...browser.workers]) process.kill();
  return browser.openTab();
}
