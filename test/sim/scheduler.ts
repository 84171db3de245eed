import type { Runtime } from '../../src/shared/runtime.ts';
import { Random } from './random.ts';

interface Task {
  at: number;
  readonly process: Process;
  readonly isTimer: boolean;
  run: (() => void) | undefined;
}

export interface Failure {
  readonly invariant: string;
  readonly detail: string;
  /** The session that it concerns, which keeps the trace short. */
  readonly session?: string;
}

/** Node drains promises, and reports rejections, between immediates that were queued together. */
const STEPS_PER_TURN = 32;
const MAX_STEPS = 500_000;

/** The one source of time, order and chance. A step is one task and every promise that it settles. */
export class Scheduler {
  static active: Scheduler;

  readonly random: Random;
  now = 0;
  steps = 0;
  /** Whose task is running. */
  current: Process;
  /** Whether faults are being injected. */
  stormy = true;
  failure: Failure | undefined;
  /** Set only while a trace is wanted, so that other runs build no text. */
  trace: ((line: string) => void) | undefined;
  /** The world outside: the user, the network and the browser itself. */
  readonly outside = new Process(this, 'outside');

  /** The next one last. */
  readonly #tasks: Task[] = [];
  #afterStep: (() => void)[] = [];
  #over = false;
  #names = 0;

  constructor(seed: number) {
    this.random = new Random(seed);
    Scheduler.active = this;
  }

  uuid(): string {
    return `u${++this.#names}`;
  }

  /** Whether a fault of this likelihood strikes now. */
  strikes(probability: number): boolean {
    return this.stormy && this.random.chance(probability);
  }

  /** Mostly up to `usualMs`, and in a storm sometimes far more. */
  latency(usualMs: number): number {
    const stretch = this.strikes(0.1) ? (this.strikes(0.15) ? 80 : 8) : 1;
    return this.random.int(0, usualMs * stretch);
  }

  sleep(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.outside.post(delayMs, resolve));
  }

  fail(invariant: string, detail: string, session?: string): void {
    if (this.#over) return;
    this.failure = { invariant, detail, session };
    this.#over = true;
  }

  afterStep(check: () => void): void {
    this.#afterStep.push(check);
  }

  enqueue(task: Task): void {
    const tasks = this.#tasks;
    let index = tasks.length;
    for (; index > 0 && tasks[index - 1].at <= task.at; index--) tasks[index] = tasks[index - 1];
    tasks[index] = task;
  }

  /** Steps until `story` ends or something fails. */
  async run(story: () => Promise<void>): Promise<void> {
    this.outside.post(0, () => void story().then(() => (this.#over = true)));
    const step = (): void => this.#step();
    while (!this.#over) {
      for (let count = 0; count < STEPS_PER_TURN; count++) setImmediate(step);
      await new Promise(setImmediate);
    }
  }

  #step(): void {
    if (this.#afterStep.length > 0) for (const check of this.#afterStep.splice(0)) check();
    while (!this.#over) {
      const task = this.#tasks.pop();
      if (!task) return this.fail('progress', 'Nothing is left to run.');
      if (!task.run || !task.process.alive) continue;
      if (task.process.parked) {
        task.process.parked.push(task);
        continue;
      }
      if (++this.steps > MAX_STEPS) return this.fail('progress', 'The run does not end.');
      this.now = task.at;
      this.current = task.process;
      return task.run();
    }
  }
}

/** A tab, a worker or the Host. Its tasks wait while it is frozen, and never run once it is dead. */
export class Process {
  readonly sim: Scheduler;
  readonly name: string;
  alive = true;
  /** Set while frozen. */
  parked: Task[] | undefined;
  readonly onDeath = new Set<() => void>();

  readonly runtime: Runtime = {
    now: () => this.sim.now,
    random: () => this.sim.random.next(),
    uuid: () => this.sim.uuid(),
    after: (delayMs, run) => {
      const at = this.sim.now + Math.ceil(delayMs);
      const task: Task = { at, process: this, isTimer: true, run };
      this.sim.enqueue(task);
      return () => void (task.run = undefined);
    },
  };

  constructor(sim: Scheduler, name: string) {
    this.sim = sim;
    this.name = name;
  }

  post(delayMs: number, run: () => void): void {
    this.sim.enqueue({ at: this.sim.now + delayMs, process: this, isTimer: false, run });
  }

  freeze(): void {
    this.parked ??= [];
  }

  /** Timers keep their order. Other sources of tasks come back in any. */
  thaw(): void {
    const { sim, parked = [] } = this;
    this.parked = undefined;
    for (const task of parked) {
      task.at = sim.now + (task.isTimer ? 10 : sim.random.int(0, 20));
      sim.enqueue(task);
    }
  }

  kill(): void {
    if (!this.alive) return;
    this.alive = false;
    for (const release of this.onDeath) release();
  }
}

/** Deliveries to one process that keep their order, whatever their delays. */
export class Lane {
  readonly #process: Process;
  readonly #queue: (() => void)[] = [];
  readonly #deliver = (): void => this.#queue.shift()!();
  #lastAt = 0;

  constructor(process: Process) {
    this.#process = process;
  }

  post(delayMs: number, run: () => void): void {
    const { now } = this.#process.sim;
    this.#lastAt = Math.max(this.#lastAt, now + delayMs);
    this.#queue.push(run);
    this.#process.post(this.#lastAt - now, this.#deliver);
  }
}
