import { fallbackDialer } from '../../../src/client/link/fallback-dialer.ts';
import type { Link } from '../../../src/client/link/link.ts';
import { Registry } from '../../../src/client/link/registry.ts';
import { sharedDialer } from '../../../src/client/link/shared-dialer.ts';
import { createSync } from '../../../src/client/sync.ts';
import type { Session, Sync } from '../../../src/client/api.ts';
import { sendWhatWaits } from '../../../src/worker/account/guest.ts';
import type { Platform, WorkerOptions } from '../../../src/worker/account/platform.ts';
import { Hub } from '../../../src/worker/tabs/hub.ts';
import type { Witnesses } from '../checks/witness.ts';
import { Process } from '../scheduler.ts';
import type { World } from '../world.ts';
import { LockManager } from './locks.ts';
import { channel } from './ports.ts';

export const ACCOUNT = 'user';

export class WorkerProcess extends Process {
  hub: Hub;
  /** Set once it has owned the account. */
  witnesses: Witnesses;
  /** Of the service worker: it was not killed before its event was over. */
  finished = false;
  /** It ends with the last of them. */
  readonly clients = new Set<TabProcess>();
}

export interface Opened {
  readonly session: Session;
  leave(): void;
  /** Whether the tab has called `jumpTo` since the window last followed the newest rows. */
  jumped?: boolean;
  /** Set while a check moves it at will. */
  roaming?: boolean;
  /** The newest row that it had shown by the time that it left them. */
  shownUpTo?: string;
  /** Counts the calls that may move the window. */
  moves: number;
  /** The row that the window was sent to, for as long as it has to stay there. */
  anchor?: string;
  /** The attachment that sent it there, and the count of the Host's failures then. */
  anchoredBy?: { readonly attachment: unknown; readonly hostFailures: number };
}

export class TabProcess extends Process {
  world: World;
  sync: Sync;
  link: Link;
  registry: Registry;
  token: string;
  /** The cookie's number when it last loaded or came into view. */
  cookie = 0;
  readonly open = new Map<string, Opened>();
  /** The calls that have not settled. */
  readonly calls = new Set<{ label: string }>();

  /** What the page does on a `storage` event. */
  checkRegistry(): void {
    try {
      this.registry.check();
    } catch (error) {
      this.link.end(error);
    }
  }
}

/** Starts the product's tabs and workers as a browser would, each in a process of its own. */
export class Browser {
  /** What a page that is loaded now gets. */
  build = 0;

  readonly #world: World;
  readonly #locks = new LockManager();
  readonly #localStorage = new Map<string, string>();
  readonly #shared = new Map<string, WorkerProcess>();
  readonly #tabs: TabProcess[] = [];
  readonly #workers: WorkerProcess[] = [];

  constructor(world: World) {
    this.#world = world;
  }

  get tabs(): TabProcess[] {
    return this.#tabs.filter(({ alive }) => alive);
  }

  get workers(): WorkerProcess[] {
    return this.#workers.filter(({ alive }) => alive);
  }

  openTab(): TabProcess {
    const world = this.#world;
    const { sim, traits, token } = world;
    const build = `build${this.build}`;
    const tab = new TabProcess(sim, `tab${this.#tabs.length + 1}`);
    this.#tabs.push(tab);
    sim.trace?.(`${tab.name} loads ${build}`);

    const shelf = {
      getItem: (key: string) => this.#localStorage.get(key) ?? null,
      setItem: (key: string, value: string) => {
        this.#localStorage.set(key, value);
        for (const other of this.tabs) other.post(sim.latency(50), () => other.checkRegistry());
      },
    };
    const scope = { account: ACCOUNT, params: {} };
    const registry = new Registry(ACCOUNT, () => shelf);
    const dialer = traits.sharedWorker
      ? sharedDialer(({ name }) => this.#sharedWorker(tab, build, name), registry)
      : fallbackDialer(() => this.#dedicatedWorker(tab, build), registry, scope);
    const locks = traits.webLocks ? this.#locks.for(tab) : undefined;
    const credentials = (): string => tab.token;
    const options = { runtime: tab.runtime, locks, dialer, registry, scope, credentials };
    Object.assign(tab, createSync(options, []), {
      world,
      registry,
      token,
    });
    tab.sync.sessions.subscribe(() => {});
    tab.post(0, () => tab.link.resume());
    return tab;
  }

  /** Starts the service worker for one sync event, and ends it when that is over. */
  fireSync(): WorkerProcess {
    const [worker, platform, options] = this.#spawn('as the service worker');
    worker.post(0, () => {
      void sendWhatWaits(platform, options)
        // A rejection asks the browser for another event.
        .catch((error) => worker.sim.trace?.(`${worker.name} gives up: ${error.message}`))
        .then(() => {
          worker.finished = worker.alive;
          worker.kill();
        });
    });
    return worker;
  }

  #sharedWorker(tab: TabProcess, build: string, name: string): any {
    const known = this.#shared.get(build + name);
    const worker = known?.alive ? known : this.#startWorker(tab, build, name);
    this.#shared.set(build + name, worker);
    this.#serve(worker, tab);
    const [port, far] = channel(tab, worker);
    worker.hub.serve(far as any);
    return { port, addEventListener() {} };
  }

  #dedicatedWorker(tab: TabProcess, build: string): any {
    const worker = this.#startWorker(tab, build, '');
    this.#serve(worker, tab);
    const [port, far] = channel(tab, worker);
    worker.hub.offer(far as any);
    return Object.assign(port, { terminate: () => worker.kill() });
  }

  #serve(worker: WorkerProcess, tab: TabProcess): void {
    worker.clients.add(tab);
    tab.onDeath.add(() => {
      worker.clients.delete(tab);
      tab.sim.outside.post(tab.sim.latency(10), () => worker.clients.size > 0 || worker.kill());
    });
  }

  #startWorker(tab: TabProcess, build: string, name: string): WorkerProcess {
    const [worker, platform, options] = this.#spawn(`for ${tab.name}`);
    worker.hub = new Hub(platform, options, { build, name });
    return worker;
  }

  #spawn(why: string): [WorkerProcess, Platform, WorkerOptions] {
    const world = this.#world;
    const { sim, traits, disk } = world;
    const worker = new WorkerProcess(sim, `worker${this.#workers.length + 1}`);
    this.#workers.push(worker);
    sim.trace?.(`${worker.name} starts ${why}`);
    worker.onDeath.add(() => sim.trace?.(`${worker.name} ends`));
    const locks = traits.webLocks ? this.#locks.for(worker) : undefined;
    const options: WorkerOptions = {
      cacheBytes: traits.cacheBytes,
      catchUp: traits.catchUp,
      host: ({ credentials }) => {
        sim.trace?.(`${worker.name} owns the account`);
        return world.adapterFor(worker, credentials);
      },
    };
    return [worker, { runtime: worker.runtime, disk: disk.for(worker), locks }, options];
  }
}
