import { Lane, Scheduler, type Process } from '../scheduler.ts';

const LATENCY_MS = 2;

type Listener = (event: { data: any }) => void;

/** Sees Comlink's calls pass. What `sent` returns runs when that message arrives. */
export interface Tap {
  sent(from: Port, method: string, args: any[]): ((to: Port) => void) | undefined;
}

/** One end of a MessageChannel, or a BroadcastChannel. Messages are not copied: none is changed. */
export class Port {
  static tap: Tap;

  readonly process: Process;
  /** The ends that are joined, this one included. */
  readonly #ends: Port[];
  readonly #lane: Lane;
  #listeners: Listener[] = [];
  #closed = false;

  constructor(process: Process, ends: Port[]) {
    this.process = process;
    this.#ends = ends;
    this.#lane = new Lane(process);
    ends.push(this);
  }

  addEventListener(type: string, listener: Listener): void {
    if (type === 'message') this.#listeners = [...this.#listeners, listener];
  }

  removeEventListener(_type: string, listener: Listener): void {
    this.#listeners = this.#listeners.filter((other) => other !== listener);
  }

  postMessage(data: any): void {
    if (this.#closed) return;
    const arrived = data.path && Port.tap.sent(this, data.path[0], data.argumentList);
    for (const end of this.#ends) {
      if (end === this || end.#closed) continue;
      end.#lane.post(this.process.sim.latency(LATENCY_MS), () => {
        if (end.#closed) return;
        arrived?.(end);
        for (const listener of end.#listeners) listener({ data });
      });
    }
  }

  close(): void {
    this.#closed = true;
  }
}

export function channel(first: Process, second: Process): [Port, Port] {
  const ends: Port[] = [];
  return [new Port(first, ends), new Port(second, ends)];
}

const channels = new WeakMap<Scheduler, Map<string, Port[]>>();

/** Stands in for the global. It belongs to the process whose task is running. */
export class SimBroadcastChannel extends Port {
  constructor(name: string) {
    const sim = Scheduler.active;
    const named = channels.get(sim) ?? new Map<string, Port[]>();
    const ends = named.get(name) ?? [];
    channels.set(sim, named.set(name, ends));
    super(sim.current, ends);
  }
}
