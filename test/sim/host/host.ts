import { ThroughlineError } from '../../../src/shared/errors.ts';
import type { Prompt } from '../../../src/shared/model.ts';
import type { ListEvent } from '../../../src/worker/connection/contract.ts';
import { Process, type Scheduler } from '../scheduler.ts';
import type { Traits } from '../traits.ts';
import { ModelSession } from './session.ts';
import type { Wire } from './wire.ts';

/** A Host that keeps the adapter contract, and takes every liberty that it leaves. */
export class ModelHost {
  readonly sim: Scheduler;
  readonly traits: Traits;
  readonly ran: (prompt: Prompt) => void;
  /** Deleted ones too. */
  readonly sessions = new Map<string, ModelSession>();
  readonly wires = new Set<Wire>();
  /** What the agents have yet to do dies with it. */
  process: Process;
  /** Requests on their way here, which may land after their connection has died. */
  inbound = 0;
  downUntil = 0;
  token = 'token';

  constructor(sim: Scheduler, traits: Traits, ran: (prompt: Prompt) => void) {
    this.sim = sim;
    this.traits = traits;
    this.ran = ran;
    this.process = new Process(sim, 'host');
  }

  get listed(): ModelSession[] {
    return Array.from(this.sessions.values()).filter(({ deleted }) => !deleted);
  }

  get busy(): boolean {
    return this.inbound > 0 || this.listed.some(({ busy }) => busy);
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

  crash(downMs: number): void {
    for (const wire of this.wires) wire.cut();
    this.process.kill();
    this.process = new Process(this.sim, 'host');
    this.downUntil = this.sim.now + downMs;
    for (const session of this.listed) session.crash(this.sim.random.int(0, 6));
  }
}
