import { adapterFor } from '../../../src/worker/hosts/chat-route/connection.ts';
import { settingsOf } from '../../../src/worker/hosts/chat-route/options.ts';
import { Browser, type WorkerProcess } from '../browser/browser.ts';
import { SimDisk } from '../browser/disk.ts';
import { Port } from '../browser/ports.ts';
import type { Random } from '../random.ts';
import { Scheduler } from '../scheduler.ts';
import { Ledger } from './ledger.ts';
import { ModelRoute } from './server.ts';

/** What kind of route, browser and weather a seed has. */
function drawTraits(random: Random) {
  const rate = (...rates: number[]): number => random.pick([0, 0, ...rates]);
  return {
    replyIds: random.pick(['streamed', 'empty', 'other'] as const),
    saveMs: random.pick([20, 1500, 1500, 15_000]),
    pieceMs: random.pick([5, 60, 400]),
    storesPromptAtOnce: random.chance(0.25),
    outlivesClient: random.chance(0.6),
    listShowsChanges: random.chance(0.5),
    unknownIs404: random.chance(0.6),
    chats: random.pick([1, 1, 2]),
    turns: random.weighted([
      [30, 0],
      [66, 3],
      [4, 70],
    ]),

    sharedWorker: random.chance(0.75),
    webLocks: true,
    tabs: random.pick([1, 1, 2]),
    actions: random.pick([10, 10, 30]),
    lostReads: rate(0.05, 0.2),
    lostPosts: rate(0.2, 0.5),
    refusals: rate(0.2),
    passing404s: rate(0.2),
  };
}

/** Everything that one seed has. The browser and the disk are those of the model Host's story. */
export class RouteWorld {
  readonly sim: Scheduler;
  readonly traits: ReturnType<typeof drawTraits>;
  readonly ledger = new Ledger(this);
  readonly host = new ModelRoute(this);
  readonly disk: SimDisk;
  readonly browser: Browser;

  constructor(seed: number) {
    // The other story checks what passes between tabs and workers.
    Port.tap = { sent: () => undefined };
    this.sim = new Scheduler(seed);
    this.traits = drawTraits(this.sim.random);
    this.disk = new SimDisk(this.sim, 0, () => {});
    this.browser = new Browser(this);
  }

  adapterFor(worker: WorkerProcess) {
    const adapter = adapterFor(settingsOf(this.host.optionsFor(worker)), worker.runtime);
    return this.ledger.watching(adapter, worker);
  }
}
