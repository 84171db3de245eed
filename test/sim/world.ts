import { Browser, type TabProcess } from './browser/browser.ts';
import { SimDisk, type Write } from './browser/disk.ts';
import { PromptLedger } from './checks/prompts.ts';
import { ModelHost } from './host/host.ts';
import { Scheduler } from './scheduler.ts';
import { drawTraits, type Traits } from './traits.ts';

const SUMMARY_FIELDS = ['id', 'title', 'blank', 'running', 'updatedAt'];

/** Everything that one seed has. */
export class World {
  readonly sim: Scheduler;
  readonly traits: Traits;
  readonly prompts: PromptLedger;
  readonly host: ModelHost;
  readonly disk: SimDisk;
  readonly browser: Browser;
  onSend: ((tab: TabProcess) => void) | undefined;

  constructor(seed: number) {
    const sim = new Scheduler(seed);
    this.sim = sim;
    this.traits = drawTraits(sim.random);
    this.prompts = new PromptLedger(sim);
    this.host = new ModelHost(sim, this.traits, (prompt) => this.prompts.ran(prompt));
    this.disk = new SimDisk(sim, this.traits.failedWrites, (writes) => this.#committed(writes));
    this.browser = new Browser(this);
  }

  #committed(writes: Write[]): void {
    const { onDisk } = this.prompts;
    let removed = false;
    for (const [key, value] of writes) {
      if (key.startsWith('summary:') && value) this.#checkSummary(value);
      if (!key.startsWith('prompt:')) continue;
      if (value) onDisk.set(key, value);
      else removed = onDisk.delete(key) || removed;
    }
    if (removed) this.prompts.checkDisk();
  }

  /** A stored summary has nothing that the Host did not say. */
  #checkSummary(record: any): void {
    const { summary, ...rest } = record;
    const added =
      Object.values(rest).some((value) => value !== undefined) ||
      Object.keys(summary).some((field) => !SUMMARY_FIELDS.includes(field));
    if (added || (!summary.blank && !this.host.sessions.get(summary.id)?.everNotBlank)) {
      this.sim.fail('engagement is never stored', JSON.stringify(record), summary.id);
    }
  }
}
