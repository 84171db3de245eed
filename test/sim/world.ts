import type { Adapter, Credentials } from '../../src/worker/connection/contract.ts';
import { ACCOUNT, Browser, type TabProcess, type WorkerProcess } from './browser/browser.ts';
import { SimDisk, type Write } from './browser/disk.ts';
import { ErrandLedger, isUsersTitle } from './checks/errands.ts';
import { Identities } from './checks/identities.ts';
import { PromptLedger } from './checks/prompts.ts';
import { Witnesses } from './checks/witness.ts';
import { ModelHost } from './host/host.ts';
import { modelAdapter } from './host/wire.ts';
import { Scheduler } from './scheduler.ts';
import { drawTraits, type Traits } from './traits.ts';

const SUMMARY_FIELDS = ['id', 'title', 'blank', 'running', 'needsAnswer', 'updatedAt'];
/** What the browser itself notes beside a summary. */
const MARKS = ['unread', 'caughtUp', 'covered'];

/** Everything that one seed has. */
export class World {
  readonly sim: Scheduler;
  readonly traits: Traits;
  readonly prompts: PromptLedger;
  readonly errands: ErrandLedger;
  readonly identities: Identities;
  readonly hosts: readonly ModelHost[];
  /** The one that answers at the address now. */
  host: ModelHost;
  /** Who has answered at the address, in turn. An index is a cookie's number. */
  readonly cookies: ModelHost[] = [];
  /** Counts the calls and connections that have failed. */
  hostFailures = 0;
  /** Whether the first slot's outbox has been written to for a Host that has answered. */
  firstSlotSigned = false;
  token = 'token';
  readonly disk: SimDisk;
  readonly browser: Browser;
  onSend: ((tab: TabProcess) => void) | undefined;

  constructor(seed: number) {
    const sim = new Scheduler(seed);
    this.sim = sim;
    this.traits = drawTraits(sim.random);
    this.identities = new Identities(this);
    this.errands = new ErrandLedger(sim, this.identities);
    this.prompts = new PromptLedger(sim, this.identities, this.errands);
    this.hosts = ['A', 'B', 'C']
      .slice(0, this.traits.identities || 1)
      .map((name) => new ModelHost(this, name));
    this.host = this.hosts[0];
    this.cookies.push(this.host);
    this.disk = new SimDisk(sim, this.traits.failedWrites, (name, writes) =>
      this.#committed(name, writes),
    );
    this.browser = new Browser(this);
  }

  adapterFor(worker: WorkerProcess, credentials: Credentials): Adapter {
    worker.witnesses = new Witnesses(worker.name, this);
    return modelAdapter(this, worker, credentials);
  }

  #committed(database: string, writes: Write[]): void {
    const { onDisk } = this.prompts;
    let removed = false;
    const answered = writes.some(
      ([key, value]) => key === 'supports' || value?.state === 'sending',
    );
    this.firstSlotSigned ||= answered && database.endsWith(`:outbox:${ACCOUNT}`);
    for (const [key, value] of writes) {
      if (key.startsWith('summary:') && value) this.#checkSummary(value);
      if (!key.startsWith('queued:') || value?.kind) continue;
      if (value) onDisk.set(database + key, value);
      else removed = onDisk.delete(database + key) || removed;
    }
    if (removed) this.prompts.checkDisk();
  }

  /** A stored summary has nothing that the Host did not say. */
  #checkSummary(record: any): void {
    const { summary, marks = {}, ...rest } = record;
    const added =
      Object.values(rest).some((value) => value !== undefined) ||
      Object.keys(marks).some((mark) => !MARKS.includes(mark)) ||
      Object.keys(summary).some((field) => !SUMMARY_FIELDS.includes(field));
    const host = this.identities.named(summary.title);
    const hosts = isUsersTitle(summary.title) ? this.hosts : [host];
    const said =
      summary.blank || hosts.some((each) => each?.sessions.get(summary.id)?.everNotBlank);
    if (added || !said) {
      this.sim.fail('engagement is never stored', JSON.stringify(record), summary.id);
    }
  }
}
