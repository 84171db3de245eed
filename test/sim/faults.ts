// What happens to the user: on the Host, on the network, in the browser and on the disk.

import { ACCOUNT, type TabProcess } from './browser/browser.ts';
import type { ModelHost } from './host/host.ts';
import type { ModelSession } from './host/session.ts';
import type { Process } from './scheduler.ts';
import { comeIntoView, openTab, sendInAny, type Action } from './user.ts';
import type { World } from './world.ts';

export const hostActions: Action[] = [
  [6, onHost('appends to', ({ log }) => log.append())],
  [3, onHost('appends a burst to', burst)],
  [4, onHost('edits a row of', ({ log }, world) => log.edit(log.rows[anyRow(world, log)]?.id))],
  [3, onHost('streams in', stream)],
  [3, onHost('deletes a row of', ({ log }, world) => log.remove(log.rows[anyRow(world, log)]?.id))],
  [2, onHost('commits late in', ({ log }, world) => log.commitLate(anyRow(world, log)))],
  [2, onHost('works in', (session, { sim }) => session.work(sim.random.int(0, 3)))],
  [0.7, onHost('reverts', revert)],
  [3, onHost('renames', (session) => session.update({}))],
  [1, onHost('asks in', (session) => session.ask())],
  [0.3, onHost('deletes', (session, { host }) => host.delete(session))],
  [0.5, ({ host }) => host.create()],
];

export const faults: Action[] = [
  [4, fault('the network is cut', cut)],
  [0.5, fault('the socket goes silent', ({ host }) => host.wires.forEach((it) => it.silence()))],
  [2, fault('the Host crashes', (world) => world.host.crash(spell(world)))],
  [1, onHost('is out of reach, and works long in', workUnseen)],
  [0.4, onHost('restores a backup of', restore)],
  [0.4, fault('the token expires', expireToken)],
  [3, (world) => anyWorker(world)?.kill()],
  [1, (world) => freeze(world, [anyWorker(world)])],
  [1, (world) => inAnyTab(world, (tab) => freezeTab(world, tab))],
  [1.5, (world) => inAnyTab(world, (tab) => closeTab(world, tab))],
  [0.5, (world) => inAnyTab(world, (tab) => hideTab(world, tab))],
  [2, fault('another build is deployed', deploy)],
  [0.7, fault('the disk is full', (world) => (world.disk.fullUntil = endOfSpell(world)))],
  [0.7, fault('the disk breaks', (world) => (world.disk.brokenUntil = endOfSpell(world)))],
  [0.5, fault('the cache is deleted', ({ disk, sim }) => disk.wipe(sim.random.pick(disk.caches)))],
];

export const swaps: Action[] = [
  [10, swap],
  [4, (world) => inAnyTab(world, (tab) => swapUnder(world, tab))],
  [3, signInAsAnother],
  [1.5, fault('the record of identities is lost', loseIdentities)],
];

export const syncEvents: Action[] = [
  [2, ({ browser }) => browser.fireSync()],
  [3, fault('every tab closes, and a sync event fires', closeAll)],
];

function closeAll({ browser }: World): void {
  for (const tab of browser.tabs) tab.kill();
  browser.fireSync();
}

/** From now on `next` answers at the address. */
export function moveTo(world: World, next: ModelHost): void {
  world.sim.trace?.(`${next.name} takes the address`);
  world.host = next;
  world.cookies.push(next);
}

/** Another Host ends the connections. Another user's cookie leaves them, and counts from the next. */
function swap(world: World): void {
  const { sim, host, hosts } = world;
  moveTo(world, sim.random.pick(hosts.filter((other) => other !== host)));
  if (sim.random.chance(0.8)) for (const each of hosts) each.cut();
}

/** The connections live on. The new user loads a page, or comes back to one, and sends at once. */
function signInAsAnother(world: World): void {
  const { sim, host, hosts, browser } = world;
  moveTo(world, sim.random.pick(hosts.filter((other) => other !== host)));
  const known = sim.random.chance(0.5) && sim.random.pick(browser.tabs);
  const tab = known || openTab(world);
  if (known) tab.post(0, () => comeIntoView(tab));
  else tab.cookie = world.cookies.length - 1;
  tab.post(sim.random.int(1, 40), () => sendInAny(world, tab));
}

/** Between two runs of the browser, and only once the stores say whose they are. */
function loseIdentities(world: World): void {
  const { browser, disk } = world;
  if (!world.firstSlotSigned) return;
  for (const process of [...browser.tabs, ...browser.workers]) process.kill();
  disk.wipe(`throughline:identities:${ACCOUNT}`);
  openTab(world);
}

/** The tab sleeps through the swap, and the user sends from it as it wakes. */
function swapUnder(world: World, tab: TabProcess): void {
  freezeTab(world, tab);
  swap(world);
  tab.post(1, () => sendInAny(world, tab));
}

function workUnseen(session: ModelSession, world: World): void {
  cut(world);
  for (let count = rowsOfAbsence(world); count > 0; count--) session.log.append();
  session.work(0);
}

/** Up to more pages than one catch-up reads. */
export function rowsOfAbsence({ sim, traits }: World): number {
  return sim.random.int(0, sim.random.pick([1, 2, traits.history > 40 ? 2 : 7]) * traits.pageRows);
}

function restore(session: ModelSession, world: World): void {
  world.host.crash(spell(world));
  session.log.restore(anyRow(world, session.log));
  session.update({});
}

/** A prompt is at most risk for a few milliseconds, which faults at random times seldom hit. */
export function ambush(world: World, sender: TabProcess): void {
  const { sim } = world;
  if (!sim.strikes(world.traits.ambushes)) return;
  const strike = sim.random.pick([
    () => cut(world),
    () => world.host.crash(spell(world)),
    () => anyWorker(world)?.kill(),
    ...(world.hosts.length > 1 ? [() => swap(world), () => swap(world)] : []),
    () => {
      freezeTab(world, sender);
      sim.outside.post(sim.latency(20), () => anyWorker(world)?.kill());
    },
    () => {
      freeze(world, [anyWorker(world)]);
      deploy(world);
    },
  ]);
  sim.outside.post(sim.random.int(0, 25), () => {
    if (!sim.stormy) return;
    sim.trace?.(`a fault follows the send of ${sender.name}`);
    strike();
  });
}

/** How long something lasts. Some spells outlast the product's deadlines. */
function spell({ sim }: World): number {
  return sim.random.int(0, sim.random.pick([50, 300, 300, 2000, 15_000]));
}

function endOfSpell(world: World): number {
  return world.sim.now + spell(world);
}

function fault(line: string, act: Action[1]): Action[1] {
  return (world) => {
    world.sim.trace?.(line);
    act(world);
  };
}

function onHost(verb: string, act: (session: ModelSession, world: World) => void): Action[1] {
  return (world) => {
    const session = world.sim.random.pick(world.host.listed);
    if (!session) return;
    world.sim.trace?.(`host ${verb} ${session.id}`);
    act(session, world);
  };
}

/** Often a recent one, since those are in windows and in flight. */
function anyRow({ sim }: World, { rows }: ModelSession['log']): number {
  const lowest = sim.random.chance(0.5) ? Math.max(0, rows.length - 4) : 0;
  return sim.random.int(lowest, rows.length - 1);
}

/** More than a page, unless that would only be a flood of frames. */
function burst({ log, followers }: ModelSession, { sim, traits }: World): void {
  const most = followers.size > 0 ? 4 : 2 * traits.pageRows + 2;
  for (let count = sim.random.int(2, most); count > 0; count--) log.append();
}

function stream({ log }: ModelSession, { sim }: World): void {
  const id = log.rows.at(-1)?.id;
  for (let count = sim.random.int(2, 5); count > 0; count--) log.edit(id, { streaming: count > 1 });
}

function revert({ log }: ModelSession, { sim }: World): void {
  for (const { id } of log.rows.slice(-sim.random.int(1, 8))) log.remove(id);
}

function cut(world: World): void {
  const { host, sim } = world;
  for (const each of world.hosts) each.cut();
  if (sim.random.chance(0.4)) host.downUntil = endOfSpell(world);
}

function expireToken(world: World): void {
  const { host, sim, browser } = world;
  world.token = sim.uuid();
  host.cut();
  for (const tab of browser.tabs) tab.post(spell(world), () => (tab.token = world.token));
}

function anyWorker({ sim, browser }: World): Process | undefined {
  const engines = browser.workers.filter(({ witnesses }) => witnesses);
  return sim.random.pick(engines.length > 0 ? engines : browser.workers);
}

function inAnyTab({ sim, browser }: World, act: (tab: TabProcess) => void): void {
  const tab = sim.random.pick(browser.tabs);
  if (tab) act(tab);
}

function freeze(world: World, processes: (Process | undefined)[]): void {
  const { sim } = world;
  const delayMs = spell(world);
  for (const process of processes) {
    if (!process) continue;
    sim.trace?.(`${process.name} freezes for ${delayMs} ms`);
    process.freeze();
    sim.outside.post(delayMs, () => process.thaw());
  }
}

/** A dedicated worker freezes with its page. */
function freezeTab(world: World, tab: TabProcess): void {
  const own = world.browser.workers.filter(({ clients }) => clients.has(tab));
  freeze(world, world.traits.sharedWorker ? [tab] : [tab, ...own]);
}

/** It crashes, or says goodbye first. Often it is a reload. */
function closeTab(world: World, tab: TabProcess): void {
  const { sim } = world;
  const crashes = tab.parked || sim.random.chance(0.5);
  sim.trace?.(`${tab.name} ${crashes ? 'crashes' : 'closes'}`);
  if (!crashes) tab.post(0, () => tab.link.suspend());
  sim.outside.post(0, () => tab.kill());
  if (sim.random.chance(0.7)) sim.outside.post(sim.latency(20), () => openTab(world));
}

/** Into the back-forward cache, and back. */
function hideTab(world: World, tab: TabProcess): void {
  world.sim.trace?.(`${tab.name} is hidden`);
  tab.post(0, () => {
    tab.link.suspend();
    tab.post(spell(world), () => tab.link.resume());
  });
}

/** There are two builds, so every other deploy is a rollback. */
function deploy(world: World): void {
  world.browser.build = 1 - world.browser.build;
  openTab(world);
}
