import { ThroughlineError } from '../../../src/shared/errors.ts';
import type { ListEvent } from '../../../src/worker/connection/contract.ts';
import type { ErrandLedger } from '../checks/errands.ts';
import type { PromptLedger } from '../checks/prompts.ts';
import { Process, type Scheduler } from '../scheduler.ts';
import type { Traits } from '../traits.ts';
import type { World } from '../world.ts';
import { ModelSession } from './session.ts';
import type { Wire } from './wire.ts';

/**
 * One identity: a Host's store as one user sees it. It keeps the adapter contract, and takes every
 * liberty that it leaves. All have the same session ids, so that a misdirected prompt would run.
 */
export class ModelHost {
  readonly sim: Scheduler;
  readonly traits: Traits;
  /** One letter. Its titles, row ids and request ids start with it. */
  readonly name: string;
  readonly prompts: PromptLedger;
  readonly errands: ErrandLedger;
  /** Deleted ones too. */
  readonly sessions = new Map<string, ModelSession>();
  readonly wires = new Set<Wire>();
  /** What the agents have yet to do dies with it. */
  process: Process;
  /** Requests on their way here, which may land after their connection has died. */
  inbound = 0;
  downUntil = 0;
  /** The session that each request was for, in order. */
  readonly asked: string[] = [];
  #clock = 0;

  constructor({ sim, traits, prompts, errands }: World, name: string) {
    this.sim = sim;
    this.traits = traits;
    this.name = name;
    this.prompts = prompts;
    this.errands = errands;
    this.process = new Process(sim, 'host');
  }

  get listed(): ModelSession[] {
    return Array.from(this.sessions.values()).filter(({ deleted }) => !deleted);
  }

  get busy(): boolean {
    return this.inbound > 0 || this.listed.some(({ busy }) => busy);
  }

  /** The time of a change. No two have the same. */
  stamp(): number {
    return (this.#clock = Math.max(this.sim.now, this.#clock + 1));
  }

  session(id: string): ModelSession {
    const session = this.sessions.get(id);
    if (!session || session.deleted) throw new ThroughlineError('gone', 'No such session.');
    return session;
  }

  create(id = `s${this.sessions.size}`): ModelSession {
    if (this.sessions.has(id)) return this.session(id);
    const session = new ModelSession(this, id);
    this.sessions.set(id, session);
    this.announce({ type: 'added', summary: session.summary });
    return session;
  }

  delete(session: ModelSession): void {
    session.deleted = true;
    session.emit({ type: 'gone' });
    this.announce({ type: 'deleted', id: session.id });
  }

  announce(event: ListEvent): void {
    for (const wire of this.wires) wire.announce(event);
  }

  cut(): void {
    for (const wire of this.wires) wire.cut();
  }

  crash(downMs: number): void {
    this.cut();
    this.process.kill();
    this.process = new Process(this.sim, 'host');
    this.downUntil = this.sim.now + downMs;
    for (const session of this.listed) session.crash(this.sim.random.int(0, 6));
  }
}
