// One person with two devices, on a Host that keeps read marks. Each device comes and goes.

import type { Session } from '../../../src/client/api.ts';
import { keyOfFile } from '../../../src/worker/storage/files.ts';
import { fileKey } from '../../../src/worker/storage/usage.ts';
import { Browser, type TabProcess, type WorkerProcess } from '../browser/browser.ts';
import { SimDisk } from '../browser/disk.ts';
import { Port } from '../browser/ports.ts';
import { Scheduler } from '../scheduler.ts';
import { call } from '../user.ts';
import { until } from '../waiting.ts';
import { MarkingHost, type Network } from './host.ts';

class Device implements Network {
  online = true;
  readonly cuts = new Set<() => void>();
  readonly sim: Scheduler;
  readonly traits: object;
  readonly disk: SimDisk;
  readonly browser: Browser;
  /** The keys of the files that its cache has committed. */
  readonly files = new Set<string>();
  readonly #host: MarkingHost;

  constructor({ sim, traits, host }: DevicesWorld) {
    this.sim = sim;
    this.traits = traits;
    this.#host = host;
    this.disk = new SimDisk(sim, 0, (_, writes) => {
      for (const [key] of writes) if (key.startsWith('file:')) this.files.add(key);
    });
    this.browser = new Browser(this);
  }

  get tab(): TabProcess {
    return this.browser.tabs[0] ?? this.browser.openTab();
  }

  adapterFor(worker: WorkerProcess) {
    return this.#host.adapterFor(worker, this);
  }
}

class DevicesWorld {
  readonly sim: Scheduler;
  readonly traits: object;
  readonly host: MarkingHost;
  readonly devices: Device[];
  /** The ids of the rows that some tab has shown whole. */
  readonly shown = new Set<string>();

  constructor(seed: number) {
    // The main story checks what passes between tabs and workers.
    Port.tap = { sent: () => undefined };
    this.sim = new Scheduler(seed);
    const catchUp = this.sim.random.pick([undefined, { sessions: 1 }, false]);
    this.traits = { devices: 2, sharedWorker: true, webLocks: true, catchUp };
    this.host = new MarkingHost(this.sim);
    this.devices = [new Device(this), new Device(this)];
  }
}

type Act = (world: DevicesWorld, device: Device) => void;

const ACTIONS: [weight: number, act: Act][] = [
  [8, ({ sim, host }) => host.work(sim.random.pick([...host.sessions.values()]))],
  [1, ({ host }) => host.work(host.create())],
  [1, ({ sim, host }) => host.update(sim.random.pick([...host.sessions.values()]), {})],
  [8, inSession((tab, session) => call(tab, `markRead ${session.id}`, session.markRead()))],
  [2, inSession((tab, session) => call(tab, `keep ${session.id}`, session.keepOffline()))],
  [3, inSession((tab, { id }) => leave(tab, id))],
  [3, (_, device) => switchNetwork(device)],
  [1, (_, { browser }) => browser.workers.forEach((worker) => worker.kill())],
  [1, (_, { browser }) => [...browser.tabs, ...browser.workers].forEach((each) => each.kill())],
];

export async function runDevicesSeed(seed: number, traced: boolean) {
  const world = new DevicesWorld(seed);
  const { sim, host, devices } = world;
  const { random } = sim;
  const trace: string[] = [];
  if (traced) sim.trace = (line) => trace.push(`${String(sim.now).padStart(7)} ${line}`);
  await sim.run(async () => {
    for (let count = random.int(1, 2); count > 0; count--) host.create();
    for (let count = 0; count < 30; count++) {
      random.weighted(ACTIONS)(world, random.pick(devices));
      await sim.sleep(random.int(0, random.pick([20, 400, 400, 2000, 7000])));
      checkNothingReadUnseen(world);
    }
    sim.stormy = false;
    for (const device of devices) device.online = true;
    await until(world, 'devices agree on what is unread', () => disagreement(world));
    checkNothingReadUnseen(world);
  });
  return { world, failure: sim.failure, trace };
}

/** Opens a session first, now and then or if none is open. */
function inSession(act: (tab: TabProcess, session: Session) => void): Act {
  return (world, device) => {
    const { random } = world.sim;
    const { tab } = device;
    tab.post(0, () => {
      if (tab.open.size === 0 || random.chance(0.3))
        open(world, device, random.pick([...world.host.sessions.keys()]));
      const { session } = random.pick([...tab.open.values()]);
      tab.post(random.pick([0, 50, 500]), () => tab.open.has(session.id) && act(tab, session));
    });
  };
}

function open({ sim, host, shown }: DevicesWorld, { tab, files }: Device, id: string): void {
  if (tab.open.has(id)) return;
  sim.trace?.(`${tab.name} opens ${id}`);
  const session = tab.sync.session(id);
  const watch = (): void => {
    const { rows, keptOffline } = session.getSnapshot();
    for (const row of rows) if (!row.streaming) shown.add(row.id);
    const known = keptOffline
      ? host.sessions.get(id)!.log.rows.filter(({ key }) => key <= (rows.at(-1)?.key ?? ''))
      : [];
    const lacking = known.find(({ parts }) =>
      parts.some((part) => part.type === 'file' && !files.has(fileKey(id, keyOfFile(part)))),
    );
    if (lacking) sim.fail('a kept session has its files', `${id} lacks that of ${lacking.id}`, id);
  };
  tab.open.set(id, { session, moves: 0, leave: session.subscribe(watch) });
}

function leave(tab: TabProcess, id: string): void {
  tab.open.get(id)!.leave();
  tab.open.delete(id);
}

function switchNetwork(device: Device): void {
  device.online = !device.online;
  device.sim.trace?.(`a device goes ${device.online ? 'online' : 'offline'}`);
  for (const cut of device.cuts) cut();
}

function checkNothingReadUnseen({ sim, host, shown }: DevicesWorld): void {
  for (const [id, { summary, reply }] of host.sessions) {
    if (reply === undefined || summary.readUpTo! < summary.repliedAt! || shown.has(reply)) continue;
    sim.fail('nothing is read unseen', `${id} is read, and no tab has shown ${reply}`, id);
  }
}

function disagreement({ host, devices }: DevicesWorld) {
  if (host.busy) return { detail: 'the Host stays busy' };
  for (const [id, { summary }] of host.sessions) {
    const unread = (summary.repliedAt ?? 0) > summary.readUpTo!;
    const shown = devices.map(({ tab }) => {
      const { phase, rows } = tab.sync.sessions.getSnapshot();
      return phase === 'live' ? rows.find((row) => row.id === id)?.unread : phase;
    });
    if (shown.some((each) => each !== unread))
      return { detail: `${id} is ${shown.join(' and ')}`, session: id };
  }
  return undefined;
}
